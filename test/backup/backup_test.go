package backup_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.Read(data)
	return string(data)
}

// decrypted reads every pack as docs/backup.md describes them.
func (s *site) decrypted() string {
	file, err := os.Open(s.key)
	s.must(err)
	defer file.Close()
	identities, err := age.ParseIdentities(file)
	s.must(err)
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	var all []byte
	for path, data := range s.objects() {
		if !strings.Contains(path, "/packs/") {
			continue
		}
		r, err := age.Decrypt(strings.NewReader(data), identities...)
		s.must(err)
		for pack, _ := io.ReadAll(r); len(pack) > 0; {
			end := 4 + int(pack[0])<<24 + int(pack[1])<<16 + int(pack[2])<<8 + int(pack[3])
			all, err = decoder.DecodeAll(pack[4:end], all)
			s.must(err)
			pack = pack[end:]
		}
	}
	return string(all)
}

func TestDestinationHoldsNoPlaintextAndNoKey(t *testing.T) {
	s := newSite(t)
	key, _ := os.ReadFile(s.key)
	secret := string(key[strings.Index(string(key), "AGE-SECRET-KEY-") : len(key)-1])
	s.Write("plans/merger.txt", "the heron lands at noon")
	s.Write("deep/backup.key", string(key))
	s.Write("env", "A=1\nKEY="+secret+"\n")
	s.Backstay("checkpoint", "-m", "early").Want(0)
	s.Write("state/keys/signing", "a signing key")
	s.Backstay("do", "--key", "wire-4711", "--", "cat", "deep/backup.key").Want(0)
	s.must(os.RemoveAll(s.Path("state")))
	s.must(os.Rename(s.Home, s.Path("state")))
	s.Write("state/keys/signing", "a signing key")
	s.Env = append(s.Env, "BACKSTAY_HOME="+s.Path("state"))
	s.backup()
	s.backup()

	inside := s.decrypted()
	for _, word := range []string{"heron", "merger", "wire-4711", "releaser", "send.sh"} {
		for path, data := range s.objects() {
			if strings.Contains(path[len(s.shelf):]+data, word) || strings.Contains(path+data, fmt.Sprintf("%x", sha256.Sum256([]byte("dthe heron lands at noon")))) {
				t.Errorf("%s shows %q", path, word)
			}
		}
		if !strings.Contains(inside, word) {
			t.Errorf("the backup lacks %q", word)
		}
	}
	if strings.Contains(inside, secret) || strings.Contains(inside, "a signing key") {
		t.Error("the backup holds a key")
	}

	fresh := s.lose()
	fresh.restore().Want(0, "deep/backup.key", "env held the backup's key")
	fresh.wantFile("deep/backup.key", "")
	fresh.wantFile("plans/merger.txt", "the heron lands at noon")
	fresh.Backstay("checkpoint", "verify").Want(0)
}

func TestBackupsAreIncrementalAndPruned(t *testing.T) {
	s := newSite(t, "keep = 2")
	s.Write("big", noise(1<<20))
	s.send("one").Want(0)
	if first, second := s.backup(), s.backup(); first.Uploaded < 1<<20 || second.Uploaded > 8<<10 {
		t.Fatalf("uploaded %d, and then %d", first.Uploaded, second.Uploaded)
	}
	neighbour := anotherSite(t)
	neighbour.backup("--to", s.shelf)
	s.Write("small", "new")
	if third := s.backup(); third.Dropped != 1 || third.Uploaded > 16<<10 {
		t.Fatalf("%+v", third)
	}
	if lines := s.Backstay("backup", "list").Want(0).Stdout; strings.Count(lines, "complete") != 3 {
		t.Fatal(lines)
	}
	s.Backstay("backup", "verify", "--key-file", s.key).Want(0, "and restores")
	s.Backstay("backup", "verify", "--key-file", neighbour.key).Want(0, "and restores")
}

func TestKilledBackupLeavesTheEarlierOnesWhole(t *testing.T) {
	s := newSite(t, "keep = 1")
	s.backup()
	for _, point := range failpoint.Backup() {
		s.Write("step", string(point))
		s.KilledAt(point).Backstay("backup").Want(128 + int(syscall.SIGKILL))
		s.Backstay("backup", "verify", "--from", s.shelf, "--key-file", s.key).Want(0, "and restores")
	}
	made, size := s.backup(), 0
	for path, data := range s.objects() {
		if strings.Contains(path, "/packs/") {
			size += len(data)
		}
	}
	if int64(size) != made.Bytes {
		t.Fatalf("%d bytes are stored for a backup of %d", size, made.Bytes)
	}
}

func TestDamageIsNamedAndAnOlderBackupOffered(t *testing.T) {
	s := newSite(t)
	s.Write("notes", "older")
	older, before := s.backup(), s.objects()
	s.Write("notes", "newer")
	s.backup()
	added := s.objects()
	maps.DeleteFunc(added, func(path, _ string) bool { return before[path] != "" })
	fresh := s.machine(t)
	for path, data := range added {
		flipped := []byte(data)
		flipped[len(flipped)/2] ^= 1
		s.must(os.WriteFile(path, flipped, 0o600))
		fresh.restore().Want(model.ExitOwnFailure, filepath.Base(path), "--backup "+older.ID)
		fresh.Backstay("backup", "verify", "--from", s.shelf).Want(model.ExitOwnFailure, "DAMAGED", filepath.Base(path))
		if s.must(os.Remove(path)); strings.Contains(path, "/packs/") {
			fresh.restore().Want(model.ExitOwnFailure, filepath.Base(path)+" is missing", "--backup "+older.ID)
		}
		s.Backstay("backup", "list").Want(0, "DAMAGED")
		s.must(os.WriteFile(path, []byte(data), 0o600))
	}
	fresh.wantFile("notes", "")
	fresh.Backstay("status", "--agent", "releaser").Want(model.ExitOwnFailure, "no agent")
	fresh.restore("--backup", older.ID).Want(0)
	fresh.wantFile("notes", "older")

	t.Log("the next backup rests on nothing that was found damaged")
	for path, data := range s.objects() {
		if strings.Contains(path, "/packs/") {
			s.must(os.WriteFile(path, []byte(noise(len(data))), 0o600))
		}
	}
	s.Backstay("backup", "verify").Want(model.ExitOwnFailure)
	s.Backstay("backup", "verify", s.backup().ID, "--key-file", s.key).Want(0, "and restores")
}

func TestDamagedVaultDoesNotStopABackup(t *testing.T) {
	s := newSite(t)
	s.Write("gone", "only in the old checkpoint")
	s.Backstay("checkpoint").Want(0)
	s.must(os.Remove(s.Path("gone")))
	s.Sh(`find "$BACKSTAY_HOME"/agents/1/vault -type f -size +100c -exec sh -c 'chmod u+w "$0"; printf XXXXXXXXXXXXXXXX | dd of="$0" bs=1 seek=40 conv=notrunc' {} \;`).Want(0)
	s.Backstay("backup", "verify", s.backup().ID, "--key-file", s.key).Want(0)
	s.must(os.RemoveAll(filepath.Join(s.Home, "agents", "1", "vault")))
	s.Backstay("backup").Want(0, "older checkpoints are damaged")
	s.moved().probed("works").Want(0)
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	s := newSite(t)
	fresh, other := s.machine(t), filepath.Join(s.User, "other.key")
	fresh.restore().Want(model.ExitOwnFailure, "there is no backup in")
	s.Backstay("backup", "keygen", s.key).Want(model.ExitOwnFailure, "left as it is")
	s.Backstay("backup", "keygen", other).Want(0)
	s.Backstay("backup", "--to", "inside").Want(model.ExitOwnFailure, "inside the workspace")
	s.Backstay("backup", "--to", s.User+"/not/mounted").Want(model.ExitOwnFailure, "is mounted")
	s.Backstay("backup", "--recipient", "age1typo").Want(model.ExitOwnFailure, "not an age recipient")
	s.Backstay("backup", "--to", "s3://bucket").Want(model.ExitOwnFailure, "assumes none")
	s.Backstay("do", "--key", "k", "--", "backstay", "backup", "--to", s.User).Want(model.ExitUnknown, "is for a person")
	s.Write("big", noise(2<<20))
	s.Backstay("checkpoint").Want(0)
	s.Sh("trap '' XFSZ; ulimit -f 2000; backstay backup").Want(model.ExitOwnFailure, "there is no room in")
	made := s.backup()

	fresh.restore("--key-file", other).Want(model.ExitOwnFailure, "not encrypted for this key")
	fresh.restore("--key-file", s.Path("backstay.toml")).Want(model.ExitOwnFailure, "only a public recipient")
	fresh.restore("--to", filepath.Dir(s.shelf)).Want(model.ExitOwnFailure, "one in the other")
	fresh.Backstay("restore", "--from", s.shelf, "--key-file", s.key).Want(model.ExitOwnFailure, "--old-instance-stopped", " old")
	fresh.Sh(fmt.Sprintf("trap '' XFSZ; ulimit -f 2000; backstay restore --from %s --key-file %s --old-instance-stopped", s.shelf, s.key)).Want(model.ExitOwnFailure, "The disk is full")
	head := `{"format":2}`
	name := fmt.Sprintf("%s/backups/29990101T000000.000Z_%s_b-%.6x.json", s.shelf, made.Series, sha256.Sum256([]byte(head)))
	s.must(os.WriteFile(name, []byte(head), 0o600))
	fresh.restore().Want(model.ExitOwnFailure, "format 2", "Upgrade backstay")
	fresh.wantFile("big", "")
}

func TestRunBacksUpAndTroubleIsTold(t *testing.T) {
	s := newSite(t, "every = '50ms'", "[[notify]]\nkind = 'command'\ncommand = 'cat >> \"$OUTSIDE\"'")
	s.Backstay("status").Want(0, "BACKUPS  none has been made")
	s.Backstay("run", "--", "sh", "-c", `until [ "$(backstay backup list | wc -l)" -ge 2 ]; do sleep 0.05; done`).Want(0)
	s.Backstay("doctor").Want(0, "ok       backups")

	s.must(os.RemoveAll(s.shelf))
	s.must(os.WriteFile(s.shelf, nil, 0o600))
	s.Backstay("run", "--", "sh", "-c", `until grep -qs "Backups need attention" "$OUTSIDE"; do sleep 0.05; done`).Want(0, "the backup failed")
	s.Backstay("status").Want(0, "The last try failed")
	s.Backstay("doctor").Want(0, "warning  backups")

	s.must(os.Remove(s.shelf))
	s.backup()
	s.Write("backstay.toml", strings.Replace(s.Read("backstay.toml"), "every = '50ms'", "every = '1ms'\nstale_after = '2ms'", 1))
	s.Backstay("apply").Want(0)
	s.Backstay("status").Want(0, "which is stale")
}
