package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestRacingClicksMakeOneGrant(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	s.hold("preview")
	approval := s.stranger().logIn(s.token("--scope", "operator", "--name", "on-call")).get("/").want(http.StatusOK, "2 things need you").decision()
	var taken, refused atomic.Int64
	var all sync.WaitGroup
	for range 12 {
		all.Go(func() {
			switch approval.press("approve").status {
			case http.StatusSeeOther:
				taken.Add(1)
			case http.StatusConflict:
				refused.Add(1)
			}
		})
	}
	if all.Wait(); taken.Load() != 1 || refused.Load() != 11 || len(s.Status().Grants) != 1 {
		t.Fatalf("%d were taken and %d refused, with the grants %+v", taken.Load(), refused.Load(), s.Status().Grants)
	}
	s.Backstay(deploy("preview")...).Want(model.ExitApproval)
	s.Backstay(deploy("production")...).Want(0)
	s.Backstay("log", "deploy-production").Want(0, "given by on-call (token ")
}

func TestStalePageApprovesNoOtherCommand(t *testing.T) {
	s := newSite(t)
	s.hold("production")
	operator := s.operator()
	stale := operator.get("/").decision()
	other := append(deploy("production"), "--drop-tables")
	s.Backstay(other...).Want(model.ExitApproval)
	stale.press("approve").want(http.StatusConflict, "nothing was done")

	fresh := operator.get("/").want(http.StatusOK, "--drop-tables").decision()
	fresh.press("yes").want(http.StatusUnprocessableEntity, "not one of the options")
	fresh.shown = stale.shown
	fresh.press("approve").want(http.StatusConflict)
	s.Backstay(other...).Want(model.ExitApproval)

	fresh.by(operator.at(s.without(failpoint.AsShown))).press("approve").want(http.StatusSeeOther)
}

func TestStalePageResolvesNoOtherAttempt(t *testing.T) {
	s := newSite(t)
	s.doubt("pay")
	operator := s.operator()
	stale := operator.get("/").want(http.StatusOK, "Did releaser do this?", "exit 9").decision()
	stale.press("failed").want(http.StatusSeeOther)
	stale.press("confirmed").want(http.StatusConflict)
	s.doubt("pay")
	stale.press("failed").want(http.StatusConflict)
	s.doubt("pay")
	s.WantLines("payments", 2)

	stale.by(operator.at(s.without(failpoint.AsShown))).press("failed").want(http.StatusSeeOther)
	s.doubt("pay")
	s.WantLines("payments", 3)
}

func TestCrashThatNobodyHasRecordedNeedsAPerson(t *testing.T) {
	s := newSite(t)
	p := s.Start("backstay", "do", "--key", "../a key?", "--", "sh", "-c", "echo paid >> payments; sleep 600")
	s.AwaitLines("payments", 1)
	operator := s.operator()
	operator.get("/").want(http.StatusOK, "Nothing needs you")
	for _, process := range s.Processes() {
		if process.PID != s.PID {
			_ = syscall.Kill(process.PID, syscall.SIGKILL)
		}
	}
	p.Wait()
	s.Await("the unknown", func() bool { return strings.Contains(operator.get("/").body, "It happened") })
	d := operator.get("/").decision()
	d.post(d.path, url.Values{"shown": {d.shown}, "option": {"confirmed"}, "note": {"It is on the statement."}}).want(http.StatusSeeOther)
	s.WantState("../a key?", model.Confirmed)
	operator.get(d.path).want(http.StatusOK, "(in the console) resolved it as confirmed: It is on the statement.")
}

func TestRollbackMakesOnlyThePreviewedChanges(t *testing.T) {
	s := newSite(t)
	s.Write("notes", "one\n")
	id := s.checkpoint("before")
	s.Write("notes", "one\ntwo\n")
	s.Backstay("do", "--key", "mail", "--", "true").Want(0)
	operator, control := s.operator(), s.without(failpoint.AsShown)
	stale := operator.get(home+"/rollback?to="+id).want(http.StatusOK, "two", "still stand", "mail").decision()
	s.Write("unseen", "new work\n")
	stale.press("").want(http.StatusConflict, "The workspace is no longer as it was shown")
	s.WantLines("unseen", 1)

	rollback := operator.get(home + "/rollback?to=" + id).decision()
	undo := rollback.press("").want(http.StatusOK, "Rolled back", "2 paths changed").decision()
	rollback.press("").want(http.StatusConflict)
	s.WantLines("notes", 1)
	s.Backstay("log").Want(0, "rolled back to "+id+", at the word of ", "(in the console)")
	s.Write("later", "more\n")
	s.Backstay("rollback", s.checkpoint("later"), "notes").Want(0)
	undo.press("").want(http.StatusConflict, "The last step")

	s.Write("unseen", "new work\n")
	stale.by(operator.at(control)).press("").want(http.StatusOK)
	s.WantLines("unseen", 0)
}

func TestTimelineIsPagedAndFiltered(t *testing.T) {
	s := newSite(t)
	s.Sh("backstay run -- sh -c '[ -e crashed ] || { touch crashed; kill -9 $$; }'").Want(0)
	s.doubt("100%_sure")
	s.Sh("for i in $(seq 35); do backstay do --key job-$i. -- true; done").Want(0)
	operator := s.operator()
	first := operator.get(home+"/timeline").want(http.StatusOK, "job-35.", "job-6.").lacks("job-5.", "SIGKILL")
	first.follow("Older events").want(http.StatusOK, "job-5.", "SIGKILL", "100%_sure").lacks("job-6.", "Older events")
	first.follow("Runs and crashes").want(http.StatusOK, "run started", "SIGKILL").lacks("job-", "Older events")
	first.follow("Recoveries").want(http.StatusOK, "100%_sure").lacks("job-").follow("100%_sure").want(http.StatusOK, "Did releaser do this?", "Attempt 1")
	first.follow("Actions").follow("Older events").want(http.StatusOK, "job-1.").lacks("run started")
	operator.get(home+"/timeline?show=runs&q=sigkill").want(http.StatusOK, "SIGKILL").lacks("run started")
	for text, want := range map[string]int{"JOB-7.": 2, "%_s": 2, "job_": 0} {
		page := operator.get(home + "/timeline?show=actions&q=" + url.QueryEscape(text)).want(http.StatusOK)
		if got := strings.Count(page.body, "<li data-item"); got != want {
			t.Errorf("%q finds %d events, want %d", text, got, want)
		}
	}
}

func TestCheckpointsAndAgentsArePaged(t *testing.T) {
	s := newSite(t)
	s.Sh("for i in $(seq 32); do echo line-$i >> notes; backstay checkpoint -m number-$i.; done").Want(0)
	s.Sh(fmt.Sprintf("cd %q; for i in $(seq 10 30); do mkdir $i; backstay -C $i init --name worker-$i; done", t.TempDir())).Want(0)
	operator := s.operator()
	first := operator.get(home+"/checkpoints").want(http.StatusOK, "number-32.", "number-3.").lacks("number-1.")
	first.follow("What changed").want(http.StatusOK, "line-32").lacks("line-20")
	first.follow("Older checkpoints").want(http.StatusOK, "number-2.", "number-1.").lacks("number-3.")
	operator.get("/agents").want(http.StatusOK, "worker-28").lacks("worker-29").follow("More agents").want(http.StatusOK, "worker-29", "worker-30")
}
