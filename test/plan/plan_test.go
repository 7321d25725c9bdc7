// Package plan_test makes things go wrong, and reads of them in the plan.
package plan_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/plan"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

func read(w *rig.World, args ...string) (p plan.Plan) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Backstay(append([]string{"plan", "--json"}, args...)...).Want(0).Stdout), &p); err != nil {
		w.T.Fatal(err)
	}
	return p
}

// wantSeen also wants every other failure to have been counted no times.
func wantSeen(w *rig.World, want map[string]int, args ...string) {
	w.T.Helper()
	p, got := read(w, args...), map[string]int{}
	for _, f := range slices.Concat(p.Failures, p.Handoffs) {
		if f.Seen != nil && f.Seen.Count > 0 {
			got[f.ID] = f.Seen.Count
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.T.Errorf("the plan counts %v, want %v, in\n%s", got, want, w.Backstay(append([]string{"log"}, args...)...).Stdout)
	}
}

func wantHole(w *rig.World, id string, open bool) {
	w.T.Helper()
	if holes := read(w).Holes; slices.ContainsFunc(holes, func(h plan.Hole) bool { return h.ID == id }) != open {
		w.T.Errorf("want %s open: %t, got %v", id, open, holes)
	}
}

func TestPlanIsOfWhatIsPinnedAndChangesNothing(t *testing.T) {
	t.Parallel()
	const rule = "[[rule]]\naction = 'wipe'\nmatch = 'wipe ...'\nirreversible = true\n"
	w := rig.New(t, rule+"allow = true")
	w.Write("backstay.toml", rule)
	before := w.Backstay("log").Stdout
	w.Backstay("plan").Want(0, "1. **Serious.** Irreversible, and run with no approval: `wipe`", "differs from what is pinned",
		"## Failures", "## Handoffs", "## Actions", "```mermaid", "## What the user sees", "## Test protocol")
	w.Backstay("plan", "--strict").Want(1, "## Test protocol", "serious hole")
	if after := w.Backstay("log").Stdout; strings.Count(after, "\n") != strings.Count(before, "\n") {
		t.Errorf("the plan added to the history:\n%s", after)
	}
	w.Backstay("apply").Want(0)
	wantHole(w, "irreversible-unapproved", false)
	if got := w.Backstay("plan", "--json").Stdout; strings.Contains(got, `"handoffs": null`) || strings.Contains(got, `"channels": null`) {
		t.Errorf("a list is null in %s", got)
	}
}

func TestMendingACallerClosesItsHole(t *testing.T) {
	t.Parallel()
	w := rig.New(t).With("SHOP_TOKEN=sesame-open")
	w.Backstay("do", "--key", "a", "--action", "mail", "--", "false").Want(120)
	w.Backstay("plan").Want(0, "not idempotent: `mail`", "1 use, 1 unknown now, 1 with no probe")
	w.Backstay("do", "--key", "b", "--action", "mail", "--probe", "true", "--settle", "1s", "--", "true").Want(0)
	wantHole(w, "no-probe", false)

	w.Backstay("do", "--key", "c", "--", "sh", "-c", "echo start && touch sent").Want(0)
	w.Backstay("plan").Want(0, "not idempotent: `touch`")
	w.Write("backstay.toml", "[agent]\nhealth = 'ping sesame-open'\n[[rule]]\naction = 'send'\nmatch = 'touch ...'\nprobe = 'true'")
	w.Backstay("apply").Want(0)
	wantHole(w, "no-probe", false)
	w.Backstay("plan").Want(0, "`ping [redacted]`")
}

func TestApprovalIsClaimedOnlyWhereItHolds(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[agent]\nunmatched = 'approve'\n[[rule]]\nmatch = 'touch ...'\nallow = true",
		"[[rule]]\naction = 'free'\nby_name = true\nallow = true\n[[rule]]\naction = 'named'\nby_name = true\nallow = true")
	w.Backstay("do", "--key", "a", "--action", "free", "--irreversible", "--", "touch", "a").Want(0)
	w.Backstay("do", "--key", "b", "--action", "named", "--", "mkdir", "b").Want(121)
	w.Backstay("do", "--key", "c", "--action", "plain", "--", "touch", "c").Want(0)
	w.Backstay("do", "--key", "d", "--action", "final", "--irreversible", "--", "touch", "d").Want(121)
	w.Backstay("do", "--key", "e", "--action", "held", "--", "mkdir", "e").Want(121)
	w.Backstay("plan").Want(0, "run with no approval: `free`.", "Approval is needed for `named`, `held` and `final`,")
}

func TestBuiltInRuleIsListedWhileItIsUsedAndInForce(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Sh(`git init -q --bare ../remote && git init -q -b main && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first &&
		git remote add origin ../remote && backstay do --key push -- git push origin main`).Want(0)
	w.Backstay("plan").Want(0, "| `git-push`: keyed |", "if its probe still misses it 15s after")

	call, _ := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": "s", "cwd": w.Path("."), "tool_name": "Bash", "tool_use_id": "1",
		"tool_input": map[string]string{"command": "git push origin main:other"},
	})
	w.Write("../call.json", string(call))
	w.Sh("backstay hook claude-code < ../call.json").Want(0)
	w.Backstay("plan").Want(0, "| `git-push`: built-in rule |", "twice is the same as once", "2 uses")
	w.Write("backstay.toml", "[builtin]\npreset = 'off'")
	w.Backstay("apply").Want(0)
	w.Backstay("plan").Want(0, "the record shows none", "The built-in rules are off")
}

func TestFailuresOfARunAreCounted(t *testing.T) {
	t.Parallel()
	w := rig.Empty(t)
	w.Write("MEMORY.md", "Invoices go to accounts.\n")
	w.Write("backstay.toml", "[handoff]\nverify = true")
	w.Backstay("init").Want(0)
	w.Write("agent.sh", `#!/bin/sh
echo >> starts
case $(wc -l < starts | tr -d ' ') in
1) rm MEMORY.md; exit 3 ;;
2) kill -9 $$ ;;
3) touch ill; exec sleep 600 ;;
esac
rm ill; backstay ack --task "$BACKSTAY_TASK"`)
	w.Backstay("run", "--health", "test ! -e ill || test $(wc -l < starts) -gt 3", "--health-every", "50ms", "--", "./agent.sh").Want(0)
	wantSeen(w, map[string]int{"crash": 2, "hang": 1, "lost-memory": 1, "lost-context": 1})
}

func TestFailuresOfModelsAreCounted(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasPrefix(r.URL.Path, "/gone"):
			w.WriteHeader(http.StatusNotFound)
		case r.Header.Get("Authorization") != "Bearer the-good-key":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, `{"choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":9}}`)
		}
	}))
	defer provider.Close()
	const model = "[[model]]\nprotocol = 'openai'\nurl = '%s/%s'\nmodel = '%[2]s'\n"
	w := rig.New(t, fmt.Sprintf(model, provider.URL, "gone"), fmt.Sprintf(model, provider.URL, "well"), "key_env = ['OLD_KEY', 'NEW_KEY']", "[[budget]]\nper = 'month'\ntokens = 5")
	g := w.With("OLD_KEY=the-revoked-key", "NEW_KEY=the-good-key").Gateway()
	w.Await("the budget to be used up", func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/v1/chat/completions", strings.NewReader(`{"model":"m","messages":[{"role":"user","content":"hi"}]}`))
		request.Header.Set("Authorization", "Bearer "+g.Token)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.StatusCode == http.StatusBadRequest
	})
	g.Stop()
	wantSeen(w, map[string]int{"model-outage": 1, "revoked-key": 1, "overspending": 1})
}

func TestHandoffShowsOnBothSides(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[agent]\nname = 'lead'\n[[ladder]]\nname = 'draft'\n[[ladder.step]]\nagent = 'helper'\n[[ladder.step]]\ntemplate = 'none'")
	wantHole(w, "missing-agent", true)
	w.Sh(`mkdir ../helper && cd ../helper && printf '[agent]\ncommand = ["false"]\n' > backstay.toml && backstay init`).Want(0)
	wantHole(w, "missing-agent", false)
	w.Sh(`backstay task add Ship --id ship && backstay do --task ship --key k --action mail --probe true --settle 1s -- true &&
		backstay task hand ship --to helper && backstay try draft </dev/null`).Want(0)
	wantSeen(w, map[string]int{"task-to": 1, "ladder-to": 1})
	w.Backstay("plan", "--agent", "helper").Want(0, "A task from `lead`", "a step of `lead`'s ladder `draft`", "the record shows none")

	var all struct{ Agents []plan.Plan }
	if err := json.Unmarshal([]byte(w.Sh("cd / && backstay plan --all --json").Want(0).Stdout), &all); err != nil || len(all.Agents) != 2 || all.Agents[0].Agent != "helper" {
		t.Errorf("got %v, %v", all, err)
	}
	w.Backstay("plan", "--all", "--strict").Want(1, "# Recovery plan: `helper`", "# Recovery plan: `lead`")
	w.Backstay("plan", "--all", "--agent", "lead").Want(125, "only one of them")
	rig.Empty(t).Backstay("plan", "--all").Want(125, "backstay init")
}

func TestBackupsAndKeysAreJudgedByTheRecord(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[agent]\nname = 'shop'")
	wantHole(w, "no-backup", true)
	w.Sh(`printf '\n[backup]\nto = "%s/../shelf"\nrecipients = ["%s"]\n' "$PWD" "$(backstay backup keygen ../key)" >> backstay.toml && backstay apply`).Want(0)
	wantHole(w, "stale-backup", true)
	w.Backstay("backup").Want(0)
	wantHole(w, "stale-backup", false)
	elsewhere := w.With("BACKSTAY_HOME="+w.Path("../second-home"), "BACKSTAY_DB=")
	elsewhere.Backstay("restore", "--from", w.Path("../shelf"), "--key-file", w.Path("../key"), "--to", w.Path("../again"), "--old-instance-stopped").Want(0)
	wantSeen(elsewhere, map[string]int{"lost-state": 1}, "--agent", "shop")

	w.Backstay("id", "init").Want(0)
	wantHole(w, "identity-unchecked", true)
	w.Sh("backstay id split | backstay id check").Want(0)
	wantHole(w, "identity-unchecked", false)
}
