//go:build linux

// Package install_test holds the packages, the services and the containers to what docs/install.md says.
package install_test

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/test/rig"
)

const module = "github.com/backstay/backstay"

var checkout, _ = filepath.Abs(filepath.Join("..", ".."))

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))
	os.Exit(rig.Main(m.Run))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func write(t *testing.T, path, text string, mode os.FileMode) {
	t.Helper()
	syscall.ForkLock.RLock() // or running it could meet ETXTBSY
	defer syscall.ForkLock.RUnlock()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), mode))
	must(t, os.Chmod(path, mode))
}

func awaitSaid(w *rig.World, p *rig.Process, text string) {
	w.T.Helper()
	w.Await(strconv.Quote(text), func() bool { return strings.Contains(p.Stderr(), text) || p.Ended() })
	if !strings.Contains(p.Stderr(), text) {
		w.T.Fatalf("it ended without saying %q:\n%s", text, p.Stderr())
	}
}

// stays is for what must not happen, and reports whether a condition holds for a second.
func stays(holds func() bool) bool {
	for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if !holds() {
			return false
		}
	}
	return true
}
