package api_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestDoKeepsItsContractOnAServer(t *testing.T) {
	w, operator := deployer(serve(t))
	w.Backstay(deploy...).Want(0, "deployed prod")
	w.Backstay(deploy...).Want(0, "deployed prod", "was not run again")
	w.WantLines("deploys", 1)
	if a := w.Action("d1"); a.Action != "deploy" || a.Target != "prod" {
		t.Errorf("%+v", a)
	}
	w.Backstay("do", "--key", "d1", "--", "true").Want(123)
	w.Sh("backstay do --key f --failed-on 7 --retries 1 -- sh -c 'echo x >>tries; exit 7'").Want(7, "Retry 1 of 1")
	w.WantLines("tries", 2)
	w.Backstay("do", "--key", "m", "--", "./missing").Want(127)
	w.Sh(`backstay do --key i --idempotent --retries 1 -- sh -c 'echo $BACKSTAY_IDEMPOTENCY_KEY >>keys; exit 1'; test $(sort -u keys | wc -w) = 1`).Want(0)
	w.WantLines("keys", 2)
	for range 2 {
		w.Sh("backstay do --key u -- sh -c 'echo x >>once; exit 1'").Want(120, "resolve u")
	}
	w.WantLines("once", 1)
	w.Backstay("resolve", "u", "--as", "confirmed").Want(121)
	operator.Backstay("resolve", "u", "--as", "confirmed").Want(0)
	operator.Backstay("log", "u").Want(0, "on-call")
	w.Backstay("checkpoint").Want(125, "needs the store itself")
	w.Backstay("do", "--key", "\xff", "--", "true").Want(125, "not UTF-8")
}

func TestKilledCallerIsSettledFromItsOwnMachine(t *testing.T) {
	s := serve(t)
	w, _ := deployer(s)
	w.KilledAt(failpoint.AfterEffect).Backstay(deploy...).Want(137)
	w.Backstay(deploy...).Want(0, "its probe found it")
	w.WantLines("deploys", 1)

	w.KilledAt(failpoint.AfterIntent).Backstay("do", "--key", "d2", "--", "./deploy.sh", "test").Want(137)
	w.Backstay("reconcile", "--wait").Want(0, "proved it absent")
	w.Backstay("do", "--key", "d2", "--", "./deploy.sh", "test").Want(0, "deployed test")
	w.WantLines("deploys", 2)
}

func TestOrphanThatMayStillWriteIsNotRepeated(t *testing.T) {
	w, _ := serve(t).Agent("late")
	late := []string{"do", "--key", "k", "--probe", "test -s effects || exit 3", "--settle", "1ms", "--timeout", "1s", "--",
		"sh", "-c", "echo >>begun; while test -e hold; do sleep 0.02; done; echo >>effects"}
	w.Write("hold", "")
	first := w.Start(append([]string{"backstay", "do", "--key", "k", "--"}, late[10:]...)...)
	w.AwaitLines("begun", 1)
	first.Signal(syscall.SIGKILL)
	first.Wait()
	w.Backstay(late...).Want(120)
	w.Sh("rm hold").Want(0)
	w.AwaitLines("effects", 1)
	w.Backstay(late...).Want(0, "its probe found it")
	w.WantLines("begun", 1)
}

func TestTwoServersLetOneOfManyCallersAct(t *testing.T) {
	s := serve(t)
	other := s.World.API()
	w, _ := deployer(s)
	var callers []*rig.Process
	for i := range 8 {
		callers = append(callers, w.With("BACKSTAY_URL="+[]string{s.URL, other.URL}[i%2]).Start(append([]string{"backstay"}, deploy...)...))
	}
	for _, c := range callers {
		c.Wait().Want(0, "prod")
	}
	w.WantLines("deploys", 1)
	s.Kill()
	w.With("BACKSTAY_URL="+s.URL+","+other.URL).Backstay(deploy...).Want(0, "was not run again")
}

func TestApprovalCoversTheScriptOnTheAgentsMachine(t *testing.T) {
	w, operator := deployer(serve(t), withApproval)
	w.Backstay(deploy...).Want(121)
	asked := w.Status().Approvals[0]
	if len(asked.Call.Scripts["./deploy.sh"]) != 64 {
		t.Errorf("%+v", asked.Call)
	}
	operator.Backstay("approve", asked.ID).Want(0)
	w.Write("deploy.sh", deployScript+"echo changed")
	w.Backstay(deploy...).Want(121)

	waiting := w.Start("backstay", "do", "--key", "d1", "--wait", "--", "./deploy.sh", "prod")
	w.Await("the wait", func() bool { return strings.Contains(waiting.Stderr(), "waiting") })
	operator.Backstay("approve", w.Status().Approvals[0].ID).Want(0)
	waiting.Wait().Want(0, "changed")
	w.WantLines("deploys", 1)
}

func TestWithTheServerOutOfReachNothingStartsAndAnOutcomeWaits(t *testing.T) {
	s := serve(t)
	w, _ := deployer(s)
	w.Write("hold", "")
	first := w.Start(append([]string{"backstay"}, deploy...)...)
	w.AwaitLines("deploys", 1)
	s.Kill()
	w.Sh("rm hold").Want(0)
	second := w.Start("backstay", "do", "--key", "d2", "--", "./deploy.sh", "test")
	first.Wait().Want(120, "kept on this machine")
	second.Wait().Want(125, "cannot be used")
	w.WantLines("deploys", 1)

	s.Restart()
	w.Sh("rm deploys").Want(0) // so that no probe can find it
	w.Backstay(deploy...).Want(0, "deployed prod", "was not run again")
	w.WantLines("deploys", 0)
}

// losing passes each request on, and cuts the answer to the first of each path that succeeds.
func losing(t *testing.T, s *rig.API) string {
	target, _ := url.Parse(s.URL)
	var lost sync.Map
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode != http.StatusOK {
			return nil
		}
		if _, before := lost.LoadOrStore(r.Request.URL.Path, true); !before {
			return errors.New("lost")
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return "BACKSTAY_URL=" + server.URL
}

func TestLostAnswersCostNothing(t *testing.T) {
	t.Parallel()
	for off, code := range map[failpoint.Protection]int{"": 0, failpoint.SameAsk: 120} {
		s := rig.Empty(t).Unprotected(off).API()
		w, _ := s.Agent("a")
		w.With(losing(t, s)).Sh("backstay do --key k --timeout 1s -- sh -c 'echo >>effects'").Want(code)
		if off == "" {
			w.WantLines("effects", 1)
			if log := w.Backstay("log", "k").Stdout; strings.Count(log, "outcome") != 1 || strings.Contains(log, "late") {
				t.Errorf("the report was taken twice:\n%s", log)
			}
		}
	}
}

func TestCallersSecretsReachNeitherTheRecordNorTheLog(t *testing.T) {
	s := serve(t, "--log-level", "debug")
	const secret = "hunter2-of-this-machine"
	w, _ := s.Agent("a")
	w = w.With("SHOP_PASSWORD=" + secret)
	w.Sh(`backstay do --key k -- echo "$SHOP_PASSWORD" "$BACKSTAY_TOKEN" && backstay note --fact "it is $SHOP_PASSWORD" && backstay task add "use $SHOP_PASSWORD"`).Want(0)
	kept := w.Sh("backstay log --json; backstay brief --json").Want(0, "echo").Stdout + s.Stderr()
	files, _ := filepath.Glob(s.World.Home + "/backstay.db*")
	for _, path := range files {
		data, _ := os.ReadFile(path)
		kept += string(data)
	}
	for _, text := range []string{secret, w.Getenv("BACKSTAY_TOKEN"), s.Operator} {
		if strings.Contains(kept, text) {
			t.Errorf("%s was kept", text)
		}
	}
}

func TestCommandsOfContextAndDecisionWorkOnAServer(t *testing.T) {
	w, operator := deployer(serve(t), withApproval)
	w.Sh(`set -e
backstay task add "Ship it" --id 'ship ✓' --step build --constraint "Never on Friday"
backstay task start 'ship ✓'; backstay task step done build --result dist; backstay task set 'ship ✓' --priority high
backstay note --decision "Use v2" --because "v1 is gone"; backstay note list; backstay task list; backstay task next; backstay task show 'ship ✓'
BACKSTAY_TASK='ship ✓' backstay do --key k -- true
backstay ack --task 'ship ✓'; backstay brief; backstay task done 'ship ✓'`).Want(0, "Never on Friday", "v1 is gone", "dist")

	asking := w.Start("backstay", "escalate", "--wait", "--option", "eu", "--option", "us", "Which region?")
	w.Await("the question", func() bool { return len(w.Status().Escalations) > 0 })
	operator.Backstay("answer", w.Status().Escalations[0].ID, "eu").Want(0)
	asking.Wait().Want(0, "eu")

	operator.Backstay("grant", "--action", "deploy", "--target", "prod").Want(0)
	w.Backstay("grants").Want(0, "prod")
	w.Backstay("pause").Want(0, "deployer is paused")
	w.Backstay(deploy...).Want(118)
	operator.Backstay("resume").Want(0)
	w.Backstay(deploy...).Want(0)

	w.Write("backstay.toml", "[agent]\nname = 'deployer'\n[[rule]]\naction = 'x'\nmatch = 'true'\ndeny = true")
	operator.Backstay("init").Want(125, "--share")
	operator.Backstay("apply").Want(0, "1 rule")
	w.Backstay("do", "--key", "t", "--", "true").Want(121)
}

func TestLibraryWorksOnAServer(t *testing.T) {
	s := serve(t)
	w, _ := s.Agent("program")
	agent, err := backstay.Open(t.Context(), backstay.Options{URL: s.URL, Token: w.Getenv("BACKSTAY_TOKEN"), Home: w.Home, Dir: w.Dir})
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	var effects atomic.Int64
	action := backstay.Action[int64]{
		Key: "k", Input: 1, Settle: time.Millisecond, Retries: 1,
		Run: func(context.Context, backstay.Attempt) (int64, error) {
			return effects.Add(7), errors.New("the answer was lost")
		},
		Probe: func(context.Context, backstay.Attempt) (int64, error) { return effects.Load(), nil },
	}
	for range 2 {
		if got, err := backstay.Do(t.Context(), agent, action); got != 7 || err != nil {
			t.Fatalf("got %d, %v", got, err)
		}
	}
	action.Input = 2
	if _, err := backstay.Do(t.Context(), agent, action); !errors.Is(err, backstay.ErrKeyConflict) {
		t.Errorf("got %v", err)
	}
	func() {
		defer func() { _ = recover() }()
		_, _ = backstay.Do(t.Context(), agent, backstay.Action[int]{Key: "p", Run: func(context.Context, backstay.Attempt) (int, error) { panic("oh") }})
	}()
	w.WantState("p", model.Unknown)
	if brief, err := agent.Brief(t.Context()); err != nil || !strings.Contains(brief, "it panicked") {
		t.Errorf("%v: %s", err, brief)
	}
}
