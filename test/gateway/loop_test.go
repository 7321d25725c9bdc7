package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

// noWaits keeps a busy machine's delays from passing for an agent's.
const noWaits = "[loop]\nwait = \"1m\"\n"

func cycling(length int) provider.Script {
	return func(r provider.Request) provider.Reply {
		return provider.Reply{Calls: []provider.Call{{Name: "poll", Arguments: fmt.Sprintf(`{"job":%d}`, len(r.Results())%length)}}}
	}
}

// stubborn goes on until it is refused, or has had 60 answers.
func stubborn(t *testing.T, c provider.Client, turns []provider.Turn, result func(n int) string) (_ []provider.Turn, answers int, end provider.Heard) {
	for ; answers < 60; answers++ {
		if end = c.Ask(t.Context(), turns...); len(end.Calls) == 0 {
			break
		}
		turns = append(turns, end.Turn, returned(end.Calls[0].ID, result(answers)))
	}
	return turns, answers, end
}

func pending(int) string { return "pending" }

func TestModelCallsStopForALoopAndOnlyForThat(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cycle, answers int
		result         func(int) string
		header         http.Header
		off            failpoint.Protection
		nudges         int
	}{
		"one call":        {1, 13, pending, nil, "", 4},
		"a cycle of four": {4, 43, pending, nil, "", 4},
		"progress":        {1, 60, func(n int) string { return fmt.Sprint(n, "% done") }, nil, "", 0},
		"a person":        {1, 60, pending, http.Header{"Backstay-Interactive": {"true"}}, "", 1},
		"control":         {1, 60, pending, nil, failpoint.Loops, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := provider.New(t, cycling(c.cycle))
			client := clientOf(rig.New(t, server.Table(provider.Chat), noWaits, "[checkpoints]\nauto = false").Unprotected(c.off).Gateway(), provider.Chat, true)
			client.Header = c.header
			_, answers, end := stubborn(t, client, []provider.Turn{hello}, c.result)
			if nudges := strings.Count(last(server).Text(), "times in a row"); answers != c.answers || nudges != c.nudges {
				t.Errorf("%d answers and %d nudges, want %d and %d", answers, nudges, c.answers, c.nudges)
			}
			if wantRequests(t, server, c.answers); c.answers < 60 {
				wantError(t, end, http.StatusBadRequest, "backstay resume")
			}
		})
	}
}

func TestPauseIsOfOneConversationOutlastsTheGatewayAndEndsWithAPersonsWord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p provider.Protocol) {
		server := provider.New(t, cycling(1))
		w := rig.New(t, server.Table(p), noWaits)
		c := clientOf(w.Gateway(), p, false)
		turns, _, _ := stubborn(t, c, []provider.Turn{hello}, pending)
		wantError(t, c.Ask(t.Context(), turns...), http.StatusBadRequest, "is paused")
		wantError(t, clientOf(w.Gateway(), p, false).Ask(t.Context(), turns...), http.StatusBadRequest, "is paused")
		work(t, c, []provider.Turn{hello}, 3, pending)

		status := w.Status()
		if len(status.Loops) != 1 || len(status.Escalations) != 1 || status.Pause != nil {
			t.Fatalf("want one pause and one question: %+v", status)
		}
		w.Backstay("answer", status.Escalations[0].ID, "The queue is down; use the mirror.").Want(0)
		work(t, c, turns, 3, pending)
		wantIn(t, last(server).Text(), "use the mirror")
	})
}

func TestLocalTroubleIsNotFedToTheChain(t *testing.T) {
	t.Parallel()
	first, second := provider.New(t, says("one")), provider.New(t, says("two"))
	w := rig.New(t, first.Table(provider.Chat), second.Table(provider.Chat))
	const ask = `curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"model":"big","messages":[]}' "$OPENAI_BASE_URL/chat/completions"`
	rig.Need(t, "curl")
	holder := w.Start("backstay", "run", "--", "sh", "-c", "echo up >up; exec sleep 600")
	w.AwaitLines("up", 1)
	w.Backstay("run", "--", "sh", "-c", ask).Want(122)
	holder.Signal(9)
	holder.Wait()
	w.Backstay("run", "--", "sh", "-c", ask).Want(0, "one")
	wantRequests(t, first, 1)
	wantRequests(t, second, 0)
}
