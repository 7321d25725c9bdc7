// Package clients_test puts real clients behind the gateway: the official SDKs, Claude Code
// and Codex. None has hooks, so the gateway is all that backstay sees of them.
package clients_test

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/enclave"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))) // the tests mostly wait out stalls
	os.Exit(rig.Main(func() int { return enclave.Main(m, nodeVariable, claudeVariable, codexVariable) }))
}

// stall is how long the gateway, or a client alone, waits for a silent model.
const stall = 3 * time.Second

// route is where a client sends its requests.
type route struct {
	url, key string
	// direct means that no gateway watches for stalls, so the client has to.
	direct bool
}

// world is one client with a workspace.
type world struct {
	*rig.World
	client  client
	gateway rig.Gateway
}

func newWorld(t testing.TB, c client) *world {
	t.Helper()
	w := &world{World: rig.Empty(t), client: c}
	w.Write("step.sh", stepScript)
	return w
}

func alone(s *provider.Server) route { return route{s.URL, "dummy", true} }

// serve starts a gateway with a link to each server. Each link has two accounts, which issue a new key when asked.
func (w *world) serve(hold string, servers []*provider.Server, off ...failpoint.Protection) route {
	w.T.Helper()
	// The loop guard would take a slow machine for an agent that waits.
	config := fmt.Sprintf("[loop]\nwait = \"30s\"\n[gateway]\nhold = %q\nstall = %q\ntimeout = %[2]q\npatience = \"20s\"\n", hold, stall)
	for i, s := range servers {
		config += s.Table(w.client.protocol, fmt.Sprintf(`key_command = ["echo dummy-%d-a-$$", "echo dummy-%[1]d-b-$$"]`, i))
	}
	w.Write("backstay.toml", config)
	w.Backstay("init").Want(0)
	w.gateway = w.Unprotected(off...).Gateway()
	return route{url: w.gateway.URL, key: w.gateway.Token}
}

func (w *world) start(r route) *enclave.Process {
	w.T.Helper()
	return w.client.start(w.T, w.Dir, r)
}

func each(t *testing.T, clients []client, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, c))
		})
	}
}

func tail(text string) string { return text[max(0, len(text)-1500):] }
