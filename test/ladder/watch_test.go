package ladder_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

func TestWrongButWellFormedAnswerIsCaughtAndASimplerOneIsLabelled(t *testing.T) {
	t.Parallel()
	const wrong = `{"answer":"Monday","confidence":0.4,"file":"plan.md","quote":"We ship on Monday"}`
	const right = `{"answer":"Friday","confidence":0.9,"file":"plan.md","quote":"ship on Friday"}`
	judge := provider.New(t, func(r provider.Request) provider.Reply {
		if strings.Contains(r.Text(), "Monday") || !strings.Contains(r.Text(), "When do we ship?") {
			return provider.Reply{Text: "FAIL. The plan says otherwise."}
		}
		return provider.Reply{Text: "PASS"}
	})
	for name, c := range map[string]struct{ watcher, why string }{
		"schema":     {`schema = "answer.json"`, "does not fit the schema"},
		"length":     {"max_length = 80", "at most 80"},
		"pattern":    {`no_match = "Mon"`, `it says "Mon"`},
		"command":    {runs("grep -q Friday || { echo 'wrong day'; exit 1; }"), "wrong day"},
		"judge":      {`judge = "It agrees with the plan."` + "\n" + `model = "small"`, "The plan says otherwise."},
		"confidence": {"confidence = 0.7", "is 0.4"},
		"evidence":   {"evidence = true", `"We ship on Monday", which is not in "plan.md"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.Empty(t)
			w.Write("plan.md", "We ship on Friday.\n")
			w.Write("answer.json", "\ufeff{\"properties\":\r\n{\"answer\":{\"enum\":[\"Friday\"]}}}\r\n")
			w.Write("backstay.toml", judge.Table(provider.Messages)+job+step(runs("echo '"+wrong+"'"))+step(runs("echo '"+right+"'"))+watch(c.watcher))
			r := w.Sh("backstay init && echo 'When do we ship?' | backstay try job").Want(0, "tier SIMPLIFIED", "rejected by the "+name+" watcher", c.why)
			if r.Stdout != right+"\n" {
				t.Errorf("it printed %q", r.Stdout)
			}
			w.Backstay("log").Want(0, "job, full: quality first dropped here: step 1", "job, simplified: step 2")
			try(w.Unprotected(failpoint.Watchers), "", "full", wrong+"\n")
		})
	}
}

func TestWhatCannotBeCheckedDoesNotPass(t *testing.T) {
	down := provider.New(t, provider.Always(provider.Reply{Fault: provider.Quota}))
	w := newWorld(t, down.Table(provider.Chat), job, step(runs("echo 'see ../outside.txt:1'")), step(runs("echo 'see `inside.txt`'")), step(`template = "none"`),
		watch("evidence = true"), watch(`judge = "It is right."`, `model = "small"`))
	w.Write("../outside.txt", "there\n")
	w.Write("inside.txt", "here\n")
	wantIn(t, try(w, "", "template", "none\n").Reason, "is not in the workspace", "the judge could not be asked")
}

func TestSchemaFileIsPinned(t *testing.T) {
	w := newWorld(t)
	w.Write("backstay.toml", job+step(runs("echo 1"))+watch(`schema = "answer.json"`))
	w.Backstay("apply").Want(125, "answer.json, a schema of the ladder job")
	w.Write("answer.json", `{"type":"string"}`)
	w.Backstay("apply").Want(0)
	w.Write("answer.json", `{"type":"number"}`)
	w.Backstay("try", "job").Want(1, "differs from what is pinned", "does not fit")
}

func TestStepThatSaysDoneAgainstTheLedgerIsRejected(t *testing.T) {
	w := newWorld(t, job, step(runs("backstay do --key mail --failed-on 1 -- false; echo Sent.")), step(runs("echo Not sent.")))
	wantIn(t, try(w, "", "simplified", "Not sent.\n").Reason, "the claim watcher", "did not happen: mail")
	try(w.Unprotected(failpoint.Claims), "", "full", "Sent.\n")
}

func TestAgentCannotFinishATaskWhoseActionIsFailedOrUnknown(t *testing.T) {
	t.Parallel()
	for flags, code := range map[string]int{"--failed-on 1": model.ExitBreaker, "": model.ExitUnknown} {
		w := rig.New(t)
		w.Sh("backstay task add Ship --id ship; backstay do --task ship --key mail " + flags + " -- false")
		agent := w.With("BACKSTAY_KEY=a-step")
		agent.Backstay("task", "done", "ship").Want(code, "stays open", "mail", "--partial")
		w.Backstay("task", "list").Want(0, "ship")
		w.Backstay("log").Want(0, "the claim that ship is done was rejected")
		if code == model.ExitBreaker {
			agent.Unprotected(failpoint.Claims).Backstay("task", "done", "ship").Want(0)
		} else {
			agent.Backstay("task", "done", "--partial", "ship").Want(0, "half done")
		}
	}
}
