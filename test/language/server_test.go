package language_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

const impatient = "TEST_PATIENCE_MS=1"

func TestLostAnswersCostNothing(t *testing.T) {
	each(t, served, func(t *testing.T, p program) {
		line := &tap{lose: func(_ string, nth int) bool { return nth == 1 }}
		p.through(line).run(step{}).Want(0, receipt)
		if asks := line.bodies("ask"); len(asks) != 2 || asks[0] != asks[1] {
			t.Errorf("%q", asks)
		}
		p.WantLines("effects", 1)

		// An intent that was never answered is withdrawn, so it needs no person.
		var mended atomic.Bool
		p = p.through(&tap{lose: func(string, int) bool { return !mended.Load() }})
		p.with(impatient).run(step{Item: "bob"}).Want(0, "StoreError store")
		p.WantLines("effects", 1)
		mended.Store(true)
		p.run(step{Item: "bob"}).Want(0, receipt)
	})
}

func TestWithTheServerOutOfReachNothingStartsAndAnOutcomeWaits(t *testing.T) {
	each(t, served, func(_ *testing.T, p program) {
		first := p.with(impatient).held(step{Do: "effect hold"}, step{Item: "bob"})
		p.server.Kill()
		p.release()
		first.Wait().Want(0, "UnknownError", "kept on this machine", "StoreError", "cannot be used")
		p.WantLines("attempts", 1)

		other := p.server.World.API()
		p.with("BACKSTAY_URL="+p.server.URL+", "+other.URL+"/").run(step{}).Want(0, receipt)
		p.WantLines("attempts", 1)
	})
}

func TestCommandDeliversWhatAClientKept(t *testing.T) {
	each(t, served, func(_ *testing.T, p program) {
		first := p.with(impatient, "BACKSTAY_AGENT=payer").held(step{Do: "effect hold"})
		p.server.Kill()
		p.release()
		first.Wait().Want(0, "kept on this machine")
		p.server.Restart()
		p.WantState(key, model.Confirmed)
	})
}

func TestLongAttemptSaysThatItAttends(t *testing.T) {
	t.Parallel()
	// Side by side, as each takes ten seconds.
	s := rig.Empty(t).API()
	typescript(t)
	var lines []*tap
	for name, argv := range map[string][]string{"py": {python(t), filepath.Join(built, "driver.py"), "sync"}, "js": {"node", filepath.Join(built, "driver.js")}} {
		w, _ := s.Agent(name)
		lines = append(lines, &tap{})
		program{World: w.With(site()), argv: argv, server: s}.through(lines[len(lines)-1]).held(step{Do: "hold"})
	}
	for _, line := range lines {
		s.World.Await("a word", func() bool { return len(line.bodies("attend")) > 0 })
		_, id, _ := strings.Cut(line.bodies("attend")[0], `"id":`)
		if id = strings.Trim(id, ` "}`); len(id) < 8 || !strings.Contains(line.bodies("ask")[0], id) {
			t.Errorf("%q", line.bodies("ask", "attend"))
		}
	}
}

func TestServersCertificateIsChecked(t *testing.T) {
	each(t, served, func(_ *testing.T, p program) {
		target, _ := url.Parse(p.server.URL)
		secure := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(target))
		secure.Config.ErrorLog = log.New(io.Discard, "", 0)
		secure.StartTLS()
		defer secure.Close()
		p = p.with("BACKSTAY_URL=" + secure.URL)
		p.run(step{}).Want(0, "StoreError", "is not trusted")
		p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
		p.with("SSL_CERT_FILE=ca.pem", "NODE_EXTRA_CA_CERTS=ca.pem").run(step{}).Want(0, receipt)
	})
}

func TestEachRefusalHasItsClass(t *testing.T) {
	codes := []string{api.Invalid, api.Unauthorized, api.Forbidden, api.TooFast, api.NeedsSite}
	for _, class := range api.Classes() {
		codes = append(codes, class.Code)
	}
	each(t, served, func(t *testing.T, p program) {
		var next atomic.Int32
		refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"detail": "no", "code": "`+codes[next.Add(1)-1]+`"}`, http.StatusConflict)
		}))
		defer refusing.Close()
		var steps []step
		var wanted []string
		for _, code := range codes {
			name := ""
			for word := range strings.SplitSeq(code, "_") {
				name += strings.ToUpper(word[:1]) + word[1:]
			}
			steps, wanted = append(steps, step{Op: "brief"}), append(wanted, name+"Error "+code)
		}
		p.with("TEST_PATIENCE_MS=0", "BACKSTAY_URL="+refusing.URL).run(steps...).Want(0, wanted...)

		for setting, text := range map[string]string{
			"BACKSTAY_TOKEN=bst_wrong": "UnauthorizedError", "BACKSTAY_TOKEN=": "holds no token", "TEST_AGENT=other": "ForbiddenError",
			"BACKSTAY_URL=127.0.0.1": "must be a server's address", "BACKSTAY_EPOCH=x": "not an epoch",
		} {
			p.with(setting).run(step{}).Want(0, text)
		}
		if p.Lines("attempts") > 0 {
			t.Error("a refused action ran")
		}
	})
}

func TestPrivateServerIsReplacedAndEndsWithItsProgram(t *testing.T) {
	each(t, private, func(t *testing.T, p program) {
		var proxied atomic.Bool
		proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { proxied.Store(true) }))
		defer proxy.Close()
		p = p.with("http_proxy="+proxy.URL, "HTTP_PROXY="+proxy.URL, "NODE_USE_ENV_PROXY=1")

		first := p.held(step{Do: "effect hold"}, step{Item: "bob", Copies: 4})
		if servers := privateServers(p.World); len(servers) != 1 || !proc.Signal(servers[0].Process, syscall.SIGKILL) {
			t.Fatalf("%+v", servers)
		}
		p.release()
		wantTimes(t, first.Wait(), "receipt", 5)
		p.WantState(key, model.Confirmed)
		p.run(step{Item: "eve", Do: "kill"}).Want(137)
		p.Await("the servers' end", func() bool { return len(p.Processes()) == 0 })
		if proxied.Load() {
			t.Error("a request went through the proxy")
		}
	})
}

func TestPrivateServerSaysWhatIsMissing(t *testing.T) {
	each(t, private, func(t *testing.T, p program) {
		p.World = rig.Bare(t).With(site())
		p.run(step{}).Want(0, "NoAgentError no_agent", "backstay init")
		p.with("TEST_AGENT=new").run(step{}).Want(0, receipt)
		p.Backstay("--agent", "new", "status").Want(0, key)

		p.argv[0], _ = exec.LookPath(p.argv[0])
		if err := os.Mkdir(p.Path("bin"), 0o700); err != nil {
			t.Fatal(err)
		}
		p.with("PATH="+p.Path("bin")).run(step{}).Want(0, "StoreError", "go install")
		p.WantLines("attempts", 1)
	})
}
