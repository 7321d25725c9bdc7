// Package hook_test plays a host that, like real ones, runs the tool unless the
// hook gives a valid denial.
package hook_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const rules = `
[[rule]]
action    = "deploy"
match     = "./deploy.sh {env} ..."
target    = "{env}"
failed_on = [64]

[[rule]]
action  = "mail"
tool    = "send_mail"
target  = "{to}"
content = "{body}"
`

type fields = map[string]any

type reply struct {
	SystemMessage string
	Output        struct {
		Decision string `json:"permissionDecision"`
		Reason   string `json:"permissionDecisionReason"`
		Context  string `json:"additionalContext"`
		Input    fields `json:"updatedInput"`
	} `json:"hookSpecificOutput"`
}

func (r reply) runs() bool { return r.Output.Decision != "deny" }

type host struct {
	*rig.World
	// name is the host's, if it is not Claude Code.
	name  string
	calls int
	last  fields
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{World: rig.New(t, rules)}
	h.event("SessionStart", fields{"source": "startup"})
	h.event("UserPromptSubmit", fields{"prompt": "Ship it."})
	return h
}

func (h *host) raw(payload string) (r reply, code int) {
	h.T.Helper()
	cmd := h.Command("backstay", "hook", cmp.Or(h.name, "claude-code"))
	cmd.Stdin = strings.NewReader(payload)
	result := h.Launch(cmd).Wait()
	if result.Stdout != "" {
		if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
			h.T.Fatalf("%v in %q", err, result.Stdout)
		}
	}
	return r, result.Code
}

func (h *host) payload(name string, more ...fields) string {
	all := fields{"hook_event_name": name, "session_id": "one", "cwd": h.Dir, "field_of_a_newer_host": []int{1}}
	for _, m := range more {
		maps.Copy(all, m)
	}
	data, _ := json.Marshal(all)
	return string(data)
}

func (h *host) event(name string, more ...fields) reply {
	h.T.Helper()
	r, code := h.raw(h.payload(name, more...))
	if code != 0 {
		h.T.Fatalf("%s exited %d", name, code)
	}
	return r
}

func (h *host) next(tool string, input fields) fields {
	h.calls++
	h.last = fields{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("use-", h.calls)}
	return h.last
}

func (h *host) bash(command string) reply {
	h.T.Helper()
	return h.event("PreToolUse", h.next("Bash", fields{"command": command, "timeout": 5}))
}

func (h *host) succeed() {
	h.event("PostToolUse", h.last, fields{"tool_response": fields{"stdout": "receipt-1"}})
}

func (h *host) crash() reply { return h.event("SessionStart", fields{"source": "resume"}) }

func (h *host) want(r reply, runs bool, text string) {
	h.T.Helper()
	if r.runs() != runs || !strings.Contains(r.Output.Reason+r.Output.Context+r.SystemMessage, text) {
		h.T.Fatalf("got %+v; want runs=%v and %q", r, runs, text)
	}
}

func TestHookDeniesGuardedCallsWhateverIsBroken(t *testing.T) {
	t.Parallel()
	store := func(h *host) string { return filepath.Join(h.Home, "backstay.db") }
	for name, spoil := range map[string]func(*host){
		"locked":  func(h *host) { h.LockStore() },
		"damaged": func(h *host) { _ = os.WriteFile(store(h), []byte("junk"), 0o600) },
		"deleted": func(h *host) { _ = os.Remove(store(h)) },
	} {
		t.Run(name, func(t *testing.T) {
			if name != "locked" {
				rig.NeedSQLite(t)
			}
			h := newHost(t)
			spoil(h)
			h.want(h.bash("touch a"), true, "cannot keep its record")
			h.want(h.bash("cd . && ./deploy.sh prod"), false, "could not be recorded")
			for _, quiet := range []reply{h.bash("touch b"), h.bash("ls"), h.event("PreToolUse", h.next("Read", fields{}))} {
				if !quiet.runs() || quiet.SystemMessage != "" {
					t.Errorf("after one warning: %+v", quiet)
				}
			}
			h.World = h.Unprotected(failpoint.FailClosed)
			h.want(h.bash("./deploy.sh prod"), true, "")
		})
	}
}

func TestPayloadThatCannotBeReadLetsNoGuardedCallThrough(t *testing.T) {
	h := newHost(t)
	whole := h.payload("PreToolUse", h.next("Bash", fields{"command": "./deploy.sh prod"}))
	for _, payload := range []string{"", "[]", whole[:len(whole)-5], whole + strings.Repeat(" ", 33<<20), h.payload("PreToolUse", h.next("Bash", fields{"command": 1}))} {
		r, _ := h.raw(payload)
		h.want(r, false, "cannot read")
	}
	h.want(h.bash("./deploy.sh prod; fi"), false, "cannot be read")
	h.want(h.bash("D=./deploy.sh; $D prod"), false, "cannot be read")
	h.want(h.bash("./deploy.sh $ENV"), false, "cannot be read")
	h.want(h.bash("echo 'unclosed"), true, "")
}

func TestExitStatusCountsOnlyForTheCommandThatItBelongsTo(t *testing.T) {
	t.Parallel()
	for line, c := range map[string]struct {
		code int
		want model.State
	}{
		"make && ./deploy.sh a":   {0, model.Confirmed},
		"./deploy.sh a | tail":    {0, model.Unknown},
		"./deploy.sh a || true":   {0, model.Unknown},
		"./deploy.sh a; echo ok":  {0, model.Unknown},
		"./deploy.sh b":           {1, model.Unknown},
		"cd x && ./deploy.sh a":   {64, model.Failed},
		"./deploy.sh a && notify": {64, model.Unknown},
	} {
		t.Run(line, func(t *testing.T) {
			h := newHost(t)
			h.want(h.bash(line), true, "")
			if c.code == 0 {
				h.succeed()
			} else {
				h.event("PostToolUseFailure", h.last, fields{"error": fmt.Sprintf("Exit code %d\noutput", c.code)})
			}
			if actions := h.Status().Actions; len(actions) != 1 || actions[0].State != c.want {
				t.Errorf("got %+v", actions)
			}
		})
	}
}

func TestFailingWatchedCommandIsNotNaggedAbout(t *testing.T) {
	h := newHost(t)
	for range 2 {
		h.want(h.bash("npm test | tail"), true, "")
		h.event("PostToolUseFailure", h.last, fields{"error": "Exit code 1"})
		h.want(h.crash(), true, "No action is on record")
	}
}

func TestToolCallIsRecognisedByTargetAndContent(t *testing.T) {
	h := newHost(t)
	mail := func(to, body string) reply {
		return h.event("PreToolUse", h.next("mcp__post__send_mail", fields{"to": to, "body": body, "nonce": h.calls}))
	}
	h.want(mail("bob", "hello"), true, "")
	h.succeed()
	h.crash()
	h.want(mail("eve", "hello"), true, "")
	h.succeed()
	h.want(mail("bob", "hello"), false, "receipt-1")
	h.crash()
	h.want(mail("bob", "other news"), false, "may be a repeat")
	h.want(mail("bob", "other news"), true, "")
}

func TestReplayKeepsTheCallsOtherInputAndGrantsNoPermission(t *testing.T) {
	h := newHost(t)
	h.bash("V=1 ./deploy.sh prod")
	h.succeed()
	h.crash()
	r := h.bash("env V=1 ./deploy.sh prod")
	command, _ := r.Output.Input["command"].(string)
	if r.Output.Decision != "" || r.Output.Input["timeout"] != 5.0 || !strings.HasPrefix(command, "printf") {
		t.Errorf("got %+v", r)
	}
	h.crash()
	h.want(h.bash("V=2 ./deploy.sh prod"), false, "may be a repeat")
}

func TestHookKilledAtAnyPointLeadsToNoBlindRepeat(t *testing.T) {
	t.Parallel()
	for _, point := range []failpoint.Point{failpoint.AfterEffect, failpoint.InsideOutcome, failpoint.AfterOutcome} {
		t.Run(string(point), func(t *testing.T) {
			h := newHost(t)
			h.bash("./deploy.sh prod")
			doomed := &host{World: h.KilledAt(point)}
			if _, code := doomed.raw(h.payload("PostToolUse", h.last)); code != 137 {
				t.Fatalf("the point was not reached: exit %d", code)
			}
			h.crash()
			if r := h.bash("./deploy.sh prod"); r.runs() && r.Output.Input == nil {
				t.Errorf("it would run again: %+v", r)
			}
			h.World = h.Unprotected(failpoint.NoBlindRepeat)
			if r := h.bash("./deploy.sh prod"); !r.runs() || r.Output.Input != nil {
				t.Errorf("the control would not: %+v", r)
			}
		})
	}
}

func TestHookInstalledTwiceRecordsOneAction(t *testing.T) {
	h := newHost(t)
	h.bash("./deploy.sh prod")
	h.want(h.event("PreToolUse", h.last), true, "")
	h.succeed()
	h.succeed()
	if actions := h.Status().Actions; len(actions) != 1 || actions[0].State != model.Confirmed {
		t.Errorf("got %+v", actions)
	}
}

func TestStaleRunsHostStartsNothingButCanRead(t *testing.T) {
	h := newHost(t)
	h.Sh("backstay run -- true && backstay run -- true").Want(0)
	h.World = h.With("BACKSTAY_EPOCH=1")
	h.want(h.bash("./deploy.sh prod"), false, "stale")
	h.want(h.bash("touch a"), false, "stale")
	h.want(h.bash("git status"), true, "")
}
