package escalation_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/backstay/backstay"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestEscalateWaitPrintsTheAnswer(t *testing.T) {
	t.Parallel()
	buckets, hold := []string{"--option", "prod-eu", "--option", "prod-us"}, []string{"--action", "drop"}
	for name, c := range map[string]struct {
		flags, answer []string
		code          int
		stdout        string
	}{
		"yes":                    {nil, []string{"yes"}, 0, "approve\n"},
		"no with a reason":       {nil, []string{"deny", "too", "risky"}, model.ExitApproval, ""},
		"an option":              {buckets, []string{"2"}, 0, "prod-us\n"},
		"none of the options":    {buckets, []string{"no"}, model.ExitApproval, ""},
		"own words":              {buckets, []string{"Use staging."}, 0, "Use staging.\n"},
		"words that are no yes":  {hold, []string{"Ask me tomorrow."}, model.ExitApproval, "Ask me tomorrow.\n"},
		"an option that says no": {[]string{"--option", "deny"}, []string{"deny"}, model.ExitApproval, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDesk(t)
			p := w.waiting(append([]string{"escalate", "Well?", "--wait"}, c.flags...)...)
			w.Backstay(append([]string{"answer", w.question().ID}, c.answer...)...).Want(0)
			if got := p.Wait().Want(c.code).Stdout; got != c.stdout {
				t.Errorf("printed %q, want %q", got, c.stdout)
			}
		})
	}
}

func TestWaitThatRunsOutLeavesTheQuestionOpen(t *testing.T) {
	w := newDesk(t)
	w.Backstay("escalate", "Well?", "--task", "job", "--wait=1ms").Want(model.ExitApproval, "stays open")
	w.Backstay("answer", w.question().ID, "Use staging.").Want(0)
	w.Backstay("escalate", "Well?", "--task", "job", "--wait").Want(0, "Use staging.")
	w.Backstay("brief").Want(0, "Use staging.")
	w.wantNoQuestion()
}

func TestDoWaitFollowsTheAnswer(t *testing.T) {
	w := newDesk(t)
	p := w.waiting(doArgs("refused", "--irreversible", "--wait")...)
	w.Backstay("deny", w.question().ID, "-m", "not today").Want(0)
	p.Wait().Want(model.ExitApproval, "not today")
	w.WantLines("effects", 0)

	flaky := []string{"--key", "k", "--", "sh", "-c", "./effect.sh; [ -e mended ]"}
	w.Backstay(append([]string{"do"}, flaky...)...).Want(model.ExitUnknown)
	p = w.waiting(append([]string{"do", "--wait"}, flaky...)...)
	w.Write("mended", "")
	w.Backstay("answer", w.question().ID, "failed").Want(0)
	p.Wait().Want(0)
	w.WantLines("effects", 2)
}

func TestQuestionHoldsItsActionUntilAYes(t *testing.T) {
	w := newDesk(t)
	question := []string{"Drop the tables?", "--action", "drop", "--target", "production"}
	drop := []string{"--action", "drop", "--target", "production"}
	id := w.ask(question...)
	w.do("k", drop...).Want(model.ExitApproval, id)
	w.do("elsewhere", "--action", "drop", "--target", "preview").Want(0)
	w.Backstay("deny", id).Want(0)
	w.do("k", drop...).Want(model.ExitApproval)
	w.WantLines("effects", 1)
	w.Backstay("approve", w.ask(question...)).Want(0)
	w.do("k", drop...).Want(0)
	w.wantNoQuestion()
}

func TestYesForOneTargetDoesNotLiftTheHoldOnAll(t *testing.T) {
	w := newDesk(t)
	w.Backstay("deny", w.ask("Drop the tables?", "--action", "drop")).Want(0)
	preview := []string{"--action", "drop", "--target", "preview"}
	w.do("a", preview...).Want(model.ExitApproval)
	w.Backstay("approve", w.question().ID).Want(0)
	w.do("a", preview...).Want(0)
	w.do("b", "--action", "drop", "--target", "production").Want(model.ExitApproval)
	w.WantLines("effects", 1)
}

func TestAnswerWakesARunAndIsInItsBrief(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]string{
		"its own question": "backstay escalate 'Which bucket?'; exit 1",
		"failed twice":     "backstay do --key k --failed-on 1 -- false; backstay do --key k --failed-on 1 -- false again",
	} {
		t.Run(name, func(t *testing.T) {
			w := newDesk(t)
			p := w.waiting(runArgs(`grep -q 'Use.stag[i]ng' "$BACKSTAY_BRIEF" && exit; ` + first)...)
			w.Backstay("answer", w.question().ID, "Use staging.").Want(0)
			p.Wait().Want(0)
			w.WantLines("starts", 2)
		})
	}
}

func TestRunEndsWhenItsAgentKeepsMeetingARefusal(t *testing.T) {
	w := newDesk(t)
	p := w.waiting(runArgs("backstay do --key k -- ./effect.sh deploy production")...)
	w.Backstay("deny", w.question().ID).Want(0)
	p.Wait().Want(model.ExitApproval, "nobody has a question to answer")
	w.WantLines("starts", 3)
	w.WantLines("effects", 0)
}

func TestAnswersThatBeatTheAgentsExitAreNotRefusals(t *testing.T) {
	w := newDesk(t)
	p := w.Start(append([]string{"backstay"}, runArgs(`for env in a b c; do
		backstay do --key $env -- ./effect.sh deploy $env && continue
		until [ -e answered-$env ]; do sleep 0.02; done; exit 121
	done`)...)...)
	for _, env := range []string{"a", "b", "c"} {
		w.Await("the question or the end", func() bool { return p.Ended() || len(w.open()) > 0 })
		if p.Ended() {
			break
		}
		w.Backstay("approve", w.question().ID).Want(0)
		w.Write("answered-"+env, "")
	}
	p.Wait().Want(0)
	w.WantLines("effects", 3)
}

func TestAnswerReachesAHookedConversationOnce(t *testing.T) {
	w := newDesk(t)
	hook := func(event string) string {
		payload, _ := json.Marshal(map[string]string{"hook_event_name": event, "session_id": "one", "cwd": w.Dir, "source": "startup", "prompt": "Go on."})
		cmd := w.Command("backstay", "hook", "claude-code")
		cmd.Stdin = strings.NewReader(string(payload))
		return w.Launch(cmd).Wait().Want(0).Stdout
	}
	hook("SessionStart")
	hook("UserPromptSubmit")
	w.Backstay("answer", w.ask("Which bucket?"), "Use staging.").Want(0)
	if first, second := hook("UserPromptSubmit"), hook("UserPromptSubmit"); !strings.Contains(first, "Use staging.") || strings.Contains(second, "Use staging.") {
		t.Errorf("the prompts were given %q and %q", first, second)
	}
}

func TestAnswerReachesTheLibrary(t *testing.T) {
	w := newDesk(t)
	agent, err := backstay.Open(t.Context(), backstay.Options{Dir: w.Dir, Home: w.Home, Database: w.Database})
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	answered := func(answer string, call func() (string, error)) string {
		result := make(chan string, 1)
		go func() {
			text, err := call()
			result <- fmt.Sprintf("%s refused=%v", text, errors.Is(err, backstay.ErrApproval))
		}()
		w.Backstay("answer", w.question().ID, answer).Want(0)
		return <-result
	}
	ask := func() (string, error) {
		return agent.Ask(t.Context(), backstay.Question{Text: "Which bucket?", Options: []string{"prod-eu", "prod-us"}})
	}
	send := func() (string, error) {
		return backstay.Do(t.Context(), agent, backstay.Action[string]{Key: "mail", Irreversible: true, Wait: backstay.Forever,
			Run: func(context.Context, backstay.Attempt) (string, error) { return "sent", nil }})
	}
	got := []string{answered("1", ask), answered("no", ask), answered("yes", send)}
	if want := "prod-eu refused=false| refused=true|sent refused=false"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
