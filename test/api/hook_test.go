package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

// hook plays one of Claude Code's, and returns what backstay prints.
func hook(w *rig.World, conversation, event string, fields map[string]any) string {
	w.T.Helper()
	fields["session_id"], fields["hook_event_name"], fields["cwd"], fields["permission_mode"] = conversation, event, w.Dir, "default"
	payload, _ := json.Marshal(fields)
	// The shell stands for the host, and is gone when the hook has ended.
	cmd := w.Command("sh", "-c", "CLAUDE_PID=$$ backstay hook claude-code; true")
	cmd.Stdin = strings.NewReader(string(payload))
	return w.Launch(cmd).Wait().Want(0).Stdout
}

func bash(id, command string) map[string]any {
	return map[string]any{"tool_name": "Bash", "tool_use_id": id, "tool_input": map[string]string{"command": command}, "tool_response": map[string]string{"stdout": "done"}}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in: %s", part, text)
		}
	}
}

func TestHookedCallThatWasCutOffIsProbedOnItsOwnMachine(t *testing.T) {
	w, _ := deployer(serve(t))
	hook(w, "c1", "UserPromptSubmit", map[string]any{"prompt": "Deploy. Never touch billing."})
	if said := hook(w, "c1", "PreToolUse", bash("t1", "./deploy.sh prod")); said != "" {
		t.Fatalf("it was told %s", said)
	}
	w.Sh("./deploy.sh prod").Want(0)
	wantIn(t, hook(w, "c2", "PreToolUse", bash("t2", "cd . && sh ./deploy.sh 'prod'")), "has already happened", "updatedInput")
	wantIn(t, hook(w, "c2", "SessionStart", map[string]any{"source": "startup"}), "# backstay brief", "deploy prod")

	hook(w, "c2", "PreToolUse", bash("t3", "./deploy.sh test | tail -1"))
	w.Sh("./deploy.sh test").Want(0)
	wantIn(t, hook(w, "c2", "PostToolUse", bash("t3", "./deploy.sh test | tail -1")), "did happen")
}

func TestBuiltInRuleLooksAtTheAgentsRepository(t *testing.T) {
	rig.Need(t, "git")
	w, _ := serve(t).Agent("pusher")
	w.Sh(rig.Repository + " && git init -q --bare ../origin && git remote add origin ../origin").Want(0)
	hook(w, "c1", "PreToolUse", bash("t1", "git push origin main"))
	w.Sh("git push -q origin main").Want(0)
	w.Backstay("reconcile").Want(0, "its probe found it")
	if a := w.Status().Actions[0]; a.State != model.Confirmed || !strings.Contains(a.Target, "main") {
		t.Errorf("%+v", a)
	}
}

func TestHookFailsClosedWithoutItsServer(t *testing.T) {
	s := serve(t)
	w, _ := deployer(s)
	hook(w, "c1", "PreToolUse", bash("t1", "./deploy.sh prod"))
	key := w.Status().Actions[0].Key
	s.Kill()
	hook(w, "c1", "PostToolUse", bash("t1", "./deploy.sh prod"))
	wantIn(t, hook(w, "c1", "PreToolUse", bash("t2", "./deploy.sh test")), `"deny"`, "could not be recorded")
	if said := hook(w, "c1", "PreToolUse", bash("t3", "touch notes")); strings.Contains(said, "deny") {
		t.Errorf("a call that no rule guards was told %s", said)
	}
	// A machine that has never heard the rules cannot tell what is guarded.
	wantIn(t, hook(w.With("BACKSTAY_HOME="+t.TempDir()), "c1", "PreToolUse", bash("t4", "touch notes")), `"deny"`)
	wantIn(t, hook(w.With("BACKSTAY_TOKEN="), "c1", "PreToolUse", bash("t5", "./deploy.sh test")), `"deny"`)
	s.Restart()
	w.WantState(key, model.Confirmed)
}

func TestAgentCannotClaimThatAPersonIsAtItsPrompt(t *testing.T) {
	s := serve(t)
	w, _ := s.Agent("a", "[[rule]]\naction = 'pay'\ntool = 'pay'\napprove = true")
	request(t, w.Getenv("BACKSTAY_TOKEN"), "POST", s.URL+"/v1/agents/-/calls/before", `{"conversation": "c", "id": "1", "tool": "pay", "input": {}, "can_ask": true}`).want(200, "backstay approve")
	if len(w.Status().Approvals) != 1 {
		t.Errorf("%+v", w.Status())
	}
}
