//go:build linux

package install_test

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

// managed is a world whose processes tell a socket of the test's own what they would tell systemd.
type managed struct {
	*rig.World
	ready, pets atomic.Int64
}

func manage(w *rig.World, socket string) *managed {
	conn, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { _ = conn.Close() })
	m := &managed{World: w.With("NOTIFY_SOCKET="+socket, "WATCHDOG_USEC=100000")}
	go func() {
		for message := make([]byte, 64); ; {
			n, _, err := conn.ReadFrom(message)
			switch {
			case err != nil:
				return
			case string(message[:n]) == "READY=1":
				m.ready.Add(1)
			case string(message[:n]) == "WATCHDOG=1":
				m.pets.Add(1)
			}
		}
	}()
	return m
}

func abstract() string { return "@backstay-test-" + rand.Text() }

func (m *managed) awaitPets(while string) {
	m.T.Helper()
	from := m.pets.Load()
	m.Await("pets while "+while, func() bool { return m.pets.Load() > from+8 })
	if m.ready.Load() != 1 {
		m.T.Fatalf("it said READY=1 %d times", m.ready.Load())
	}
}

func (m *managed) silent() bool {
	from := m.pets.Load()
	return stays(func() bool { return m.pets.Load() == from })
}

func TestRunPetsTheWatchdogWhereverItWaits(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	m := manage(w, filepath.Join(openDir(t), "notify"))
	run := m.Start("backstay", "run", "--backoff", "30s", "--", "sh", "-c", `env >>seen; echo >>starts; [ -e crash ] && exit 1
backstay do --key k -- sh -c 'echo >>began; until [ -e proceed ]; do sleep 0.02; done' &
until [ -e crash ]; do sleep 0.02; done; exit 1`)
	w.AwaitLines("began", 1)
	m.awaitPets("the agent runs")
	if seen := w.Read("seen"); strings.Contains(seen, "NOTIFY_SOCKET") || strings.Contains(seen, "WATCHDOG_") {
		t.Errorf("the agent could speak for its supervisor:\n%s", seen)
	}

	refused, standby := manage(w, abstract()), manage(w, abstract())
	refused.Backstay("run", "--", "true").Want(model.ExitFenced)
	second := standby.Start("backstay", "run", "--standby", "--", "true")
	standby.awaitPets("it stands by")
	second.Signal(syscall.SIGTERM)
	second.Wait().Want(0)
	if refused.ready.Load() != 0 {
		t.Error("a run that was refused said that it was ready")
	}

	w.Write("crash", "")
	awaitSaid(w, run, "giving k up to")
	m.awaitPets("an action drains")
	w.Backstay("pause").Want(0)
	w.Write("proceed", "")
	awaitSaid(w, run, "waits for")
	m.awaitPets("it is paused")
	w.Backstay("resume").Want(0)
	awaitSaid(w, run, "restarting in")
	m.awaitPets("it backs off")
	run.Signal(syscall.SIGTERM)
	run.Wait().Want(0)
}

// blocked starts a run whose next word on stderr blocks, as under a logger that has stopped reading.
func (m *managed) blocked(flags ...string) {
	reader, writer, err := os.Pipe()
	if err != nil {
		m.T.Fatal(err)
	}
	m.T.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	size, _ := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	_, _ = writer.Write(make([]byte, size))
	cmd := m.Command(append(append([]string{"backstay", "run"}, flags...), "--", "sh", "-c", `until [ -e crash ]; do sleep 0.02; done; exit 1`)...)
	cmd.Stderr = writer
	m.Launch(cmd)
	m.awaitPets("the agent runs")
}

func TestStuckSupervisorStopsPetting(t *testing.T) {
	t.Parallel()
	for name, stick := range map[string]func(*managed){
		"in its loop":  func(m *managed) { m.Write("crash", "") },
		"in a renewal": func(m *managed) { m.T.Cleanup(m.LockStore()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, control := manage(rig.Bare(t), abstract()), manage(rig.Bare(t).Unprotected(failpoint.Watchdog), abstract())
			for _, each := range []*managed{control, m} {
				each.Backstay("init").Want(0)
				each.blocked("--lease", "300ms")
				stick(each)
			}
			m.Await("the pets to stop", m.silent)
			control.awaitPets("a timer alone sends them")
		})
	}
}

func TestWatchdogOfAnotherProcessIsLeftAlone(t *testing.T) {
	t.Parallel()
	m := manage(rig.New(t).With("WATCHDOG_PID=1"), abstract())
	m.Start("backstay", "run", "--", "sleep", "600")
	m.Await("READY=1", func() bool { return m.ready.Load() == 1 })
	if !m.silent() {
		t.Fatal("it was petted")
	}
}

func TestServersSayWhenTheyListen(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for _, flag := range []string{"--api", "--listen"} {
		m := manage(w, abstract())
		m.Backstay("serve", flag, taken.Addr().String()).Want(125, "cannot listen")
		server := m.Start("backstay", "serve", flag, "127.0.0.1:0")
		m.awaitPets("it serves")
		server.Signal(syscall.SIGTERM)
		server.Wait().Want(0)
	}
}
