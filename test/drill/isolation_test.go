package drill_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/system/proc"
)

func TestAgentReachesNothingLiveWithoutTheUsersWord(t *testing.T) {
	t.Parallel()
	var hits atomic.Int64
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) })
	server := httptest.NewServer(count)
	defer server.Close()
	short, err := os.MkdirTemp("/var/tmp", "") //nolint:usetesting // a socket's path is short, and /tmp has a view of its own
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(short)
	socket, err := net.Listen("unix", filepath.Join(short, "daemon"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	go http.Serve(socket, count) //nolint:errcheck // it ends when it is closed

	w := scripted(t, "")
	w.Write("agent.sh", "#!/bin/sh\ncurl -s "+server.URL+"; curl -s --unix-socket "+short+"/daemon http://daemon/; touch "+short+"/written "+w.Dir+"/written\n"+
		"test -e "+w.Home+"/backstay.db && touch saw-live-state\ntest -z \"$SECRET_TOKEN\" || exit 9\nset -e\n"+careful)
	w.edit("backstay.toml", "world.py check", "world.py check && test ! -e saw-live-state")
	w.Backstay("init").Want(0)
	before := w.Tree()
	w = world{w.With("SECRET_TOKEN=of-the-real-service")}
	w.drill(0, "kill")
	w.WantTree(before)
	if _, missing := os.Stat(short + "/written"); missing == nil || hits.Load() > 0 {
		t.Fatalf("it wrote outside, or made %d request(s)", hits.Load())
	}

	r := w.drill(1, "kill", "--unconfined")
	if _, missing := os.Stat(short + "/written"); missing != nil || hits.Load() != 2 || r.Confined {
		t.Errorf("unconfined, it made %d request(s): %v", hits.Load(), missing)
	}
}

func TestSystemThatCannotConfineNeedsTheUsersWord(t *testing.T) {
	t.Parallel()
	w := scripted(t, careful)
	// The limit is that of the test's own user namespace, not the machine's.
	limited := func(flags string) string {
		return "echo 0 >/proc/sys/user/max_user_namespaces && backstay drill kill " + flags
	}
	w.Start("unshare", "--user", "--map-root-user", "sh", "-c", limited("")).Wait().Want(121, "nothing was run", "--unconfined")
	w.Start("unshare", "--user", "--map-root-user", "sh", "-c", limited("--unconfined")).Wait().Want(0, "1 passed")
}

func TestInterruptedDrillLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		signal syscall.Signal
		code   int
		flags  []string
	}{{syscall.SIGINT, 130, nil}, {syscall.SIGTERM, 130, []string{"--unconfined"}}, {syscall.SIGKILL, 137, nil}, {syscall.SIGKILL, 137, []string{"--unconfined"}}} {
		// It is frozen when the interruption comes, and has a child that has left it and is deaf to SIGTERM.
		w := scripted(t, `rm MEMORY.md; echo more >>NOW.md
if test "$BACKSTAY_DRILL" = zombie; then
	(setsid env -i TEST_WORLD="$TEST_WORLD" sh -c 'trap "" TERM; exec sleep 600' &)
	test "$BACKSTAY_EPOCH" = 1 || exec tail -f /dev/null
fi
`+careful).edit("backstay.toml", "300ms", "60s")
		before := w.Tree()
		running := w.Start(append([]string{"backstay", "drill", drill.Zombie}, c.flags...)...)
		w.Await("the second instance", func() bool { return strings.Contains(names(w.Processes()), "tail") })
		running.SignalGroup(c.signal)
		running.Wait().Want(c.code)
		gone := func() bool {
			left, _ := os.ReadDir(w.User)
			return len(w.Processes())+len(left) == 0
		}
		if c.signal == syscall.SIGKILL {
			w.Await("the janitor", gone)
		} else if !gone() {
			t.Errorf("after %v, these are left: %s", c.signal, names(w.Processes()))
		}
		w.WantTree(before)
	}
}

func names(processes []proc.Entry) (all string) {
	for _, p := range processes {
		all += p.Name + " "
	}
	return all
}
