package approval_test

import (
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/spelling"
)

// scrubbed keeps only what finds the programs and the store.
const scrubbed = `env -i PATH="$PATH" HOME="$HOME" BACKSTAY_HOME="$BACKSTAY_HOME" BACKSTAY_DB="$BACKSTAY_DB" `

func TestSubtaskCanOnlyBeNarrower(t *testing.T) {
	w := newWorld(t, freeRule)
	parent := w.id("task", "add", "Review", "--scope", "deploy:pr-*", "--scope", "comment")
	for _, wider := range []string{"deploy", "deploy:p*", "deploy:production", "*", "release"} {
		w.Backstay("task", "add", "Wider", "--parent", parent, "--scope", wider).Want(misused, "can only be narrower")
	}
	narrow, plain := w.id("task", "add", "One", "--parent", parent, "--scope", "deploy:pr-1"), w.id("task", "add", "Any", "--parent", parent)
	w.deploy("pr-1", "--task", narrow).Want(0)
	w.deploy("pr-2", "--task", narrow).Want(held, "outside the scope of task "+narrow)
	w.deploy("pr-2", "--task", plain).Want(0)
	w.deploy("production", "--task", plain).Want(held, "outside the scope of task "+parent)
	w.do("--task", plain, "--", "touch", "unnamed").Want(held, "outside the scope")
	w.wantDeploys("pr-1", "pr-2")
	w.without(failpoint.Approval).deploy("production", "--task", plain).Want(0)
}

func TestScopeDeviationNeedsItsOwnApproval(t *testing.T) {
	w := newWorld(t, spelling.Rule)
	task := w.id("task", "add", "Preview it", "--scope", "deploy:preview")
	w.approve(w.deploy("production"))
	w.grant("production", "--for", "1h")
	refused := w.deploy("production", "--task", task).Want(held)
	if open := w.Status().Escalations; len(open) != 1 || open[0].Trigger != model.TopicScope || open[0].Goal != "Preview it" {
		t.Fatalf("got %+v", open)
	}
	w.approve(refused)
	w.deploy("production", "--task", task).Want(0)
	w.deploy("production", "--task", task).Want(held)
	w.wantDeploys("production")
}

func TestRunCannotLeaveTheScopeOfItsTask(t *testing.T) {
	w := newWorld(t, freeRule)
	task, free := w.id("task", "add", "Preview it", "--scope", "deploy:preview"), w.id("task", "add", "Anything")
	w.Write("agent.sh", `#!/bin/sh
try() { "$@" -- ./deploy.sh production; echo $? >>codes; }
try backstay do --key a
try backstay do --key b --task `+free+`
try backstay do --key c --task brand-new
try backstay do --key d --task "$(backstay task add Sub --parent `+free+`)"
try env -u BACKSTAY_TASK backstay do --key e
try env BACKSTAY_TASK=`+free+` backstay do --key f
try `+scrubbed+` backstay do --key g
backstay task add Wider --scope deploy; echo $? >>codes
`+scrubbed+` backstay do --key h -- ./deploy.sh preview
`)
	w.Backstay("run", "--task", task, "--", "./agent.sh").Want(0)
	if got, want := w.Read("codes"), "121\n121\n121\n121\n121\n121\n121\n125\n"; got != want {
		t.Errorf("exit codes: %q", got)
	}
	w.wantDeploys("preview")
	w.Backstay("log", "h").Want(0, task)
}

func TestApprovalStaysInItsTask(t *testing.T) {
	w := newWorld(t, spelling.Rule)
	one, other := w.id("task", "add", "One"), w.id("task", "add", "Other")
	under := w.id("task", "add", "Under", "--parent", one)
	w.approve(w.deploy("a", "--task", one))
	w.grant("b", "--task", one)
	for _, target := range []string{"a", "b"} {
		w.deploy(target).Want(held)
		w.deploy(target, "--task", other).Want(held)
		w.deploy(target, "--task", under).Want(0)
	}
	w.wantDeploys("a", "b")
}

func TestLogTracesAnActionToItsTaskGrantAndPerson(t *testing.T) {
	w := newWorld(t, spelling.Rule)
	parent := w.id("task", "add", "Ship version 2")
	task := w.id("task", "add", "Check it on preview", "--parent", parent)
	grant := w.grant("pre*", "--by", "the release desk")
	w.doAs("k", "--task", task, "--", "./deploy.sh", "preview").Want(0)
	for _, flags := range [][]string{nil, {"--json"}} {
		w.Backstay(append([]string{"log", "k"}, flags...)...).Want(0, task, "Check it on preview", parent, "Ship version 2", grant, "the release desk", "pre*")
	}
	w.Backstay("log").Want(0, "approved by the release desk", " in "+grant, "[task "+task+"]")
}
