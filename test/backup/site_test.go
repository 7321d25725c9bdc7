// Package backup_test loses machines, and brings their agents back from a backup and its key.
package backup_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// site is a machine. Its backups, its key and the outside world outlive it.
type site struct {
	*rig.World
	shelf, key, outside, recipient string
}

// newSite sets an agent up. The lines go on from its [backup] table.
func newSite(t *testing.T, lines ...string) *site {
	t.Helper()
	t.Parallel()
	return anotherSite(t, lines...)
}

func anotherSite(t *testing.T, lines ...string) *site {
	t.Helper()
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	s := (&site{shelf: filepath.Join(dir, "shelf"), key: filepath.Join(dir, "key"), outside: filepath.Join(dir, "outside")}).machine(t)
	s.recipient = strings.TrimSpace(s.Backstay("backup", "keygen", s.key).Want(0, "Keep it elsewhere").Stdout)
	s.Write("send.sh", "#!/bin/sh\necho \"$1\" >> \"$OUTSIDE\"; echo \"sent $1\"\n")
	s.Write("sent.sh", "#!/bin/sh\ngrep -qx \"$1\" \"$OUTSIDE\" 2>/dev/null || exit 3; echo \"found $1 since $BACKSTAY_STARTED_UNIX\"\n")
	s.Write("backstay.toml", fmt.Sprintf("[agent]\nname = 'releaser'\n[backup]\nto = %q\nrecipients = [%q]\n%s\n", s.shelf, s.recipient, strings.Join(lines, "\n")))
	s.Backstay("init").Want(0)
	return s
}

// machine is a new one with nothing on it.
func (s *site) machine(t testing.TB) *site { return s.on(rig.Empty(t).With("OUTSIDE=" + s.outside)) }

func (s *site) on(w *rig.World) *site {
	other := *s
	other.World = w
	return &other
}

// lose destroys the machine, and returns a new one.
func (s *site) lose() *site {
	s.T.Helper()
	s.must(os.RemoveAll(s.Dir))
	s.must(os.RemoveAll(s.Home))
	return s.machine(s.T)
}

func (s *site) must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

func (s *site) backup(args ...string) (made engine.BackedUp) {
	s.T.Helper()
	s.must(json.Unmarshal([]byte(s.Backstay(append([]string{"backup", "--json"}, args...)...).Want(0).Stdout), &made))
	return made
}

func (s *site) restore(args ...string) rig.Result {
	s.T.Helper()
	return s.Backstay(append([]string{"restore", "--from", s.shelf, "--key-file", s.key, "--old-instance-stopped"}, args...)...)
}

// moved loses the machine, and restores its agent on a new one.
func (s *site) moved() *site {
	s.T.Helper()
	fresh := s.lose()
	fresh.restore().Want(0, "A gap is open")
	fresh.Backstay("doctor").Want(0, "the hash chain holds")
	return fresh
}

// send makes an effect that nothing can probe, and probed one that a probe can prove absent.
func (s *site) send(name string, flags ...string) rig.Result {
	s.T.Helper()
	return s.Backstay(append(append([]string{"do", "--key", name}, flags...), "--", "./send.sh", name)...)
}

func (s *site) probed(name string, flags ...string) rig.Result {
	s.T.Helper()
	return s.send(name, append(flags, "--probe", "./sent.sh "+name, "--settle", "1ms")...)
}

func (s *site) effects() string {
	data, _ := os.ReadFile(s.outside)
	return strings.Join(strings.Fields(string(data)), " ")
}

func (s *site) wantEffects(want string) {
	s.T.Helper()
	if got := s.effects(); got != want {
		s.T.Fatalf("the effects are %q, want %q", got, want)
	}
}

func (s *site) wantFile(name, want string) {
	s.T.Helper()
	if got := s.Read(name); got != want {
		s.T.Fatalf("%s holds %.200q, want %.200q", name, got, want)
	}
}

// objects maps each path on the shelf to its bytes.
func (s *site) objects() map[string]string {
	found := map[string]string{}
	s.must(filepath.WalkDir(s.shelf, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			data, _ := os.ReadFile(path)
			found[path] = string(data)
		}
		return err
	}))
	return found
}
