package identity_test

import (
	"fmt"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/test/rig"
	"github.com/backstay/backstay/test/shamir"
)

func TestEveryThreeOfFiveSharesRecoverTheIDAndNoTwoDo(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	shares, recovered := a.shares(), 0
	a.Sh("echo report >f && backstay id sign f >f.sig").Want(0)
	for subset := range uint(1 << 5) {
		n, text := bits.OnesCount(subset), ""
		if n != 2 && n != 3 {
			continue
		}
		for i, share := range shares {
			if subset>>i&1 == 1 {
				text += share + "\n"
			}
		}
		must(t, os.RemoveAll(filepath.Dir(a.keys())))
		for _, w := range []*rig.World{a.World, rig.New(t)} {
			if n == 2 {
				feed(w, text, "id", "recover").Want(125, "too few")
				w.Sh("echo | backstay id sign").Want(125)
			} else {
				feed(w, text, "id", "recover").Want(0, a.id)
				w.Sh("echo | backstay id sign").Want(0)
				recovered++
			}
		}
	}
	if a.wantKey(10); recovered != 20 || len(a.files(keylog.Master)) > 0 {
		t.Errorf("%d recoveries, with %q", recovered, a.files(keylog.Master))
	}
	a.Backstay("id", "verify", "f").Want(0)
}

func TestSharesGoBothWaysBetweenTheCommandAndTheReference(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	secret := shamir.Combine(t, a.shares()[1:4])
	if master, _ := a.steal(keylog.Master); string(secret) != string(master[:]) {
		t.Fatal("the reference has combined them into another secret")
	}
	feed(rig.New(t), strings.Join(shamir.Split(t, secret, 2, 3)[1:], "\n"), "id", "recover").Want(0, a.id)
	feed(rig.New(t), strings.Join(shamir.Split(t, secret[:16], 2, 3)[1:], "\n"), "id", "recover").Want(125, "not backstay's")
}

func TestMistakesInSharesAreNamedAndNoWordIsEchoed(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	s, again, others := a.shares(), a.shares(), newAgent(t).shares()
	feed(a.World, s[0]+"\n"+s[1]+"\n"+s[2], "id", "recover").Want(125, "in order", "--replace")
	a.lose(keylog.Master, keylog.Next, keylog.Working)
	words := strings.Fields(s[1])
	for want, r := range map[string]rig.Result{
		"share 2":               feed(a.World, s[0]+"\n"+strings.Join(words[:9], " ")+" zzyzx "+strings.Join(words[10:], " ")+"\n"+s[2], "id", "recover"),
		"different sets":        feed(a.World, s[0]+"\n"+s[1]+"\n"+again[2], "id", "recover"),
		"repeated":              feed(a.World, s[0]+"\n"+s[1]+"\n"+s[1], "id", "recover"),
		"too few":               feed(a.World, "", "id", "recover"),
		"not the master secret": feed(a.World, strings.Join(others[:3], "\n"), "id", "recover"),
		"never the words":       a.Backstay("id", "recover", s[0], s[1], s[2]),
		"no such command":       a.Backstay("id", s[0]),
	} {
		if r.Want(125, want); strings.Contains(r.Stderr, strings.Join(words[:2], " ")) || strings.Contains(r.Stderr, "zzyzx") || len(a.files("*")) > 0 {
			t.Errorf("%s: it said %s, and left %q", want, r.Stderr, a.files("*"))
		}
	}
	typed := "\ufeffShare 1:\r\n" + strings.ToUpper(s[0]) + "\r\n\r\n2) " + strings.ReplaceAll(s[4], " ", ",\t ") + "\r\n"
	for i, word := range words {
		typed += fmt.Sprintf("%d. %s\r\n", i+1, word)
	}
	feed(a.World, typed, "id", "recover").Want(0, a.id)
}

func TestSharesAreAskedForAtATerminalAndNotShown(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	s, w := a.shares(), rig.New(t)
	cmd := w.Command("backstay", "id", "recover")
	cmd.SysProcAttr = nil
	tty, err := pty.Start(cmd)
	must(t, err)
	defer tty.Close()
	var mu sync.Mutex
	var screen []byte
	shown := func() string { mu.Lock(); defer mu.Unlock(); return string(screen) }
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := tty.Read(buffer)
			mu.Lock()
			screen = append(screen, buffer[:n]...)
			if mu.Unlock(); err != nil {
				return
			}
		}
	}()
	for i, line := range []string{s[0], s[0], "acid " + s[1], s[1], s[2]} {
		w.Await("the prompt", func() bool { return strings.Count(shown(), "it is not shown") == i+1 && !echoes(tty) })
		_, err := io.WriteString(tty, line+"\n")
		must(t, err)
	}
	must(t, cmd.Wait())
	if w.Await("the id", func() bool { return strings.Contains(shown(), a.id) }); !strings.Contains(shown(), "repeated") || strings.Contains(shown(), s[0][:20]) {
		t.Errorf("the screen has: %s", shown())
	}
}

func TestTheMasterSecretLeavesOnlyOnceItsBackupWasReadBack(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.Backstay("id", "split", "--to", "shares").Want(125, "inside the workspace")
	a.Backstay("id", "split", "--to", "../shares").Want(0, "share-5.txt")
	a.Backstay("id", "split", "--to", "../shares").Want(125, "not empty")
	a.Backstay("id", "check", "../shares/share-2.txt").Want(0, "3 recover it", "making 1 of them")
	rig.Empty(t).Backstay("id", "check", a.Path("../shares/share-2.txt")).Want(0, "whole")
	a.Backstay("id", "forget").Want(125, "nothing was deleted")
	a.Sh("backstay doctor; backstay id check ../shares/share-[135].txt && backstay id forget && backstay id rotate").Want(0, "no backup of its master secret", "would bring "+a.id)
	a.Backstay("id", "split").Want(125, "--from")

	a.Backstay("id", "forget", "--next").Want(0)
	a.Backstay("id", "rotate").Want(121, "--from")
	a.Sh("cat ../shares/share-[234].txt | backstay id rotate --from - && echo | backstay id sign").Want(0)
	if r := show(a.World); r.Seq != 2 || len(r.Recoveries) > 0 || len(a.files("*")) != 1 || r.Holding.Next != "away" {
		t.Errorf("%+v, with %q", r, a.files("*"))
	}
}

func TestAnEncryptedBackupBringsTheIdentityAndItsLogBack(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.Sh(`echo report >f && backstay id sign f >f.sig && backstay id rotate && printf 'horse staple\r\n' >../words &&
backstay id backup ../by-key --recipient "$(backstay backup keygen ../age.key)" && backstay id backup ../by-words --passphrase-file ../words &&
backstay id sign f >later.sig && sed 's/$/\r/' ../by-key >../mailed`).Want(0)
	a.Backstay("id", "backup", "../by-key", "--passphrase-file", "../words").Want(125, "exists")
	a.Backstay("id", "backup", "../third").Want(125, "--passphrase-file")
	a.Backstay("id", "check", "../by-key").Want(125, "--key-file")
	a.Backstay("id", "check", "../by-words", "--passphrase-file", "f").Want(125, "passphrase is wrong")
	for _, args := range [][]string{{a.Path("../mailed"), "--key-file", a.Path("../age.key")}, {a.Path("../by-words"), "--passphrase-file", a.Path("../words")}} {
		w := rig.New(t)
		w.Backstay(append([]string{"id", "recover"}, args...)...).Want(0, a.id, "key 2")
		w.Backstay("id", "verify", a.Path("f")).Want(0)
		w.Backstay("id", "verify", a.Path("f"), "--signature", a.Path("later.sig")).Want(120, "Only its own date")
	}
}

func TestAStateBackupHasTheLogAndNoKey(t *testing.T) {
	t.Parallel()
	away := rig.Empty(t)
	recipient := strings.TrimSpace(away.Backstay("backup", "keygen", "age.key").Want(0).Stdout)
	a := newAgent(t, fmt.Sprintf("[backup]\nto = %q\nrecipients = [%q]", away.Path("backups"), recipient))
	shares := a.shares()
	a.Sh("echo report >f && backstay id sign f >f.sig && backstay backup").Want(0)
	w := rig.Empty(t)
	w.Backstay("restore", "--from", away.Path("backups"), "--key-file", away.Path("age.key"), "--to", w.Dir, "--old-instance-stopped").Want(0)
	w.Backstay("id", "sign", "f").Want(125, "backstay id recover")
	feed(w, strings.Join(shares[2:], "\n"), "id", "recover").Want(0, a.id)
	w.Sh("backstay id verify f && backstay id history | backstay id verify --history").Want(0)
}

func echoes(tty *os.File) bool {
	state, err := unix.IoctlGetTermios(int(tty.Fd()), getTermios)
	return err != nil || state.Lflag&unix.ECHO != 0
}
