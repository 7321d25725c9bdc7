//go:build linux

// Package machine makes machines for tests out of namespaces. Each has its own host name,
// processes, state folder, workspace and network. That network is only loopback, with
// links to chosen ports of the test's own, which can be cut. A test package opts in:
//
//	func TestMain(m *testing.M) { machine.Init(); os.Exit(rig.Main(m.Run)) }
package machine

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

// Machine is one. Its World's paths are as the test sees them.
type Machine struct {
	*rig.World
	Name string
	// Links are by the port that they lead to, which is the same on both sides.
	Links map[int]*Link

	plan    plan
	initPID int
	space   string
}

// New makes a machine whose workspace is at a path that others can have too, and whose
// HOME is beside that. Both folders must exist.
func New(t testing.TB, name, workspace, home string, ports ...int) *Machine {
	t.Helper()
	rig.Need(t, "nsenter")
	sockets, err := os.MkdirTemp("", "link") //nolint:usetesting // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	m := &Machine{World: rig.Empty(t), Name: name, Links: map[int]*Link{}}
	m.plan = plan{Name: name, Workspace: workspace, Mounts: map[string]string{workspace: m.Dir, home: m.User}, Sockets: map[int]string{}}
	m.World = m.With("HOME="+home, "TMPDIR="+home)
	for _, port := range ports {
		m.plan.Sockets[port] = filepath.Join(sockets, strconv.Itoa(port))
		m.Links[port] = newLink(t, m.plan.Sockets[port], port)
	}
	m.boot()
	return m
}

func (m *Machine) boot() {
	encoded, _ := json.Marshal(m.plan)
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stderr = []string{planVariable + "=" + string(encoded)}, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNS}
	if uid := os.Geteuid(); uid != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	power, _ := cmd.StdinPipe()
	says, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		rig.Skip(m.T, "namespaces cannot be made (run as root, or allow user namespaces): %v", err)
	}
	// With its first process, the kernel ends all that a machine runs. So it does if the test dies.
	m.T.Cleanup(func() {
		_ = power.Close()
		_ = cmd.Wait()
	})
	if word, _ := bufio.NewReader(says).ReadString('\n'); word != "up\n" {
		rig.Skip(m.T, "a machine cannot be set up in its namespaces: %s", word)
	}
	m.initPID, m.space = cmd.Process.Pid, spaceOf(cmd.Process.Pid)
}

func spaceOf(pid int) string {
	link, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid))
	return link
}

// Start starts a program in the machine's workspace.
func (m *Machine) Start(argv ...string) *rig.Process {
	m.T.Helper()
	enter := []string{"nsenter", "--no-fork", "--target", strconv.Itoa(m.initPID), "--net", "--pid", "--uts", "--mount"}
	if os.Geteuid() != 0 {
		enter = append(enter, "--user", "--preserve-credentials")
	}
	// The shell forks in place of nsenter, which would stop along with its child.
	return m.World.Start(append(append(enter, "sh", "-c", `"$@"; exit`, "sh", "env", "-C", m.plan.Workspace), argv...)...)
}

// Backstay runs backstay there to its end.
func (m *Machine) Backstay(args ...string) rig.Result {
	m.T.Helper()
	return m.Start(append([]string{"backstay"}, args...)...).Wait()
}

// Sh runs shell text there to its end.
func (m *Machine) Sh(script string) rig.Result {
	m.T.Helper()
	return m.Start("sh", "-c", script).Wait()
}

// Processes lists all that has been started in the machine.
func (m *Machine) Processes() []proc.Entry {
	return proc.Family(func(p proc.Entry) bool { return m.space != "" && p.PID != m.initPID && spaceOf(p.PID) == m.space })
}

// Signal signals all of them, and any that they start meanwhile. SIGKILL is a crash of the machine.
func (m *Machine) Signal(sig syscall.Signal) {
	if sig == syscall.SIGKILL {
		m.Signal(syscall.SIGSTOP) // or some would see others die, and act on that
	}
	for done, fresh := map[int]bool{}, true; fresh; {
		fresh = false
		// Children go first, as the kernel wakes a stopped group whose parent has died.
		for _, p := range slices.Backward(m.Processes()) {
			if !done[p.PID] {
				done[p.PID], fresh = true, sig != syscall.SIGCONT
				proc.Signal(p.Process, sig)
			}
		}
	}
}

// Cut cuts every link, and Heal heals them.
func (m *Machine) Cut() {
	for _, l := range m.Links {
		l.Cut()
	}
}

// Heal ends every cut.
func (m *Machine) Heal() {
	for _, l := range m.Links {
		l.Heal()
	}
}
