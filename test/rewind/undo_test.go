package rewind_test

import (
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

const commit = "git -c user.name=t -c user.email=t@example.com commit -q"

func TestUndoOfAHardResetIsItselfUndoable(t *testing.T) {
	rig.Need(t, "git")
	w := newWorld(t)
	w.Sh(rig.Repository).Want(0)
	dirty := w.Tree()
	w.step("one", "git reset -q --hard && git clean -qffdx")
	clean := w.Tree()
	if dirty.Differences(clean) == "" {
		t.Fatal("the reset destroyed nothing")
	}
	w.Backstay("undo").Want(0, "git reset")
	w.WantTree(dirty)
	w.Backstay("undo", "--redo").Want(0)
	w.WantTree(clean)
	w.Backstay("undo").Want(0)
	w.WantTree(dirty)
}

func TestUndoBringsBackAWorkspaceThatIsGone(t *testing.T) {
	w := newWorld(t)
	before := w.Tree()
	outside := *w.World
	outside.Dir = w.User
	_, _ = w.begin("one", "Bash", fields{"command": "rm -rf " + w.Dir})
	w.Sh("cd .. && rm -rf workspace").Want(0)
	// The host's next hook starts elsewhere, but still names the project.
	world{outside.With("CLAUDE_PROJECT_DIR=" + w.Dir), w.calls}.hook("one", "PostToolUse", fields{"tool_name": "Bash", "tool_use_id": "use-1"})
	outside.Backstay("undo", "--agent", "workspace").Want(0)
	w.WantTree(before)
}

func TestEachUndoGoesOneStepFurtherBack(t *testing.T) {
	w := newWorld(t)
	w.step("one", "echo 1 >file")
	w.step("one", "echo 2 >file")
	w.step("one", "touch -c missing") // changes nothing, so it is no step
	w.step("one", "echo 3 >file")
	for _, want := range []string{"2\n", "1\n", ""} {
		w.Backstay("undo").Want(0)
		w.wantFile("file", want)
	}
	w.Backstay("undo").Want(125, "no step to undo")
}

func TestUndoAfterARollbackThatChangedNothingGoesNoFurther(t *testing.T) {
	w := newWorld(t)
	w.step("one", "echo 1 >file")
	w.Backstay("rollback", w.checkpoint()).Want(0, "0 paths")
	w.Backstay("undo").Want(0, "undid the rollback")
	w.wantFile("file", "1\n")
}

func TestUndoLeavesWhatAPersonHasChangedSince(t *testing.T) {
	for _, protected := range []bool{true, false} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t)
			w.Sh("echo old | tee shared >own && mkdir dir && echo old >dir/file").Want(0)
			w.step("one", "echo agent | tee shared >own; rm -r dir; mkdir made; touch made/by-agent")
			w.Sh("echo person | tee shared dir made/by-person >new").Want(0)
			if !protected {
				w.Unprotected(failpoint.ChangedSince).Backstay("undo").Want(0)
				w.wantFile("shared", "old\n")
				return
			}
			w.Backstay("undo").Want(0, "shared: it has been changed since", "dir/file: it has been changed since")
			w.wantFile("own", "old\n")
			for _, name := range []string{"shared", "dir", "made/by-person", "new"} {
				w.wantFile(name, "person\n")
			}
			w.Sh("test ! -e made/by-agent").Want(0)
		})
	}
}

func TestUndoReversesOneConversationAlone(t *testing.T) {
	w := newWorld(t)
	_, endLong := w.begin("one", "Bash", fields{"command": "make"})
	w.Write("built", "one\n")
	w.step("two", "echo two >during")
	_, endEdit := w.begin("two", "Write", fields{"file_path": w.Path("edited")})
	w.Write("edited", "two\n")
	w.Write("built-later", "one\n")
	endLong()
	endEdit()
	w.step("two", "echo two >after")

	w.With("CLAUDE_CODE_SESSION_ID=one").Backstay("undo").Want(0, "make")
	for name, want := range map[string]string{"built": "", "built-later": "", "during": "two\n", "edited": "two\n", "after": "two\n"} {
		w.wantFile(name, want)
	}
	w.Backstay("undo", "--conversation", "one").Want(125, "no step")
}

func TestDeclinedCallIsNoStep(t *testing.T) {
	w := newWorld(t)
	w.step("one", "echo agent >earlier")
	_, _ = w.begin("one", "Bash", fields{"command": "rm -r src"})
	w.Write("../one.jsonl", `{"type":"user","toolDenialBeforeRun":true,"message":{"content":[{"tool_use_id":"use-2"}]}}`+"\n")
	w.Write("mine", "person\n")
	w.Backstay("undo").Want(0, "echo agent")
	w.wantFile("mine", "person\n")
}

func TestUndoOfACallThatWasCutOffSaysSo(t *testing.T) {
	w := newWorld(t)
	w.Write("file", "before\n")
	_, _ = w.begin("one", "Bash", fields{"command": "./rewrite.sh"})
	w.Write("file", "half\n")
	w.Backstay("undo").Want(125, "still running")
	w.hook("one", "SessionStart", fields{"source": "resume"})
	w.Backstay("undo").Want(0, "was not seen")
	w.wantFile("file", "before\n")
}

func TestUndoNeverBreaksARepositoryThatWasWorkedOnSince(t *testing.T) {
	rig.Need(t, "git")
	w := newWorld(t)
	w.Sh(rig.Repository).Want(0)
	w.step("one", "echo agent >made && git add made && "+commit+"m agent")
	w.Sh("echo person >theirs && git add theirs && " + commit + "m person").Want(0)
	w.Backstay("undo").Want(0, "the repository has been worked on since")
	w.wantFile("made", "")
	w.Sh("git fsck --strict && git log --format=%s").Want(0, "person\nagent\nfirst")
}

func TestUndoReversesAnOutsideEffectOnlyWhenTold(t *testing.T) {
	w := newWorld(t, deployRule)
	w.step("one", "./deploy.sh preview")
	w.step("one", "./deploy.sh production")
	w.Backstay("undo").Want(0, "deploy production", "backstay compensate --key call-")
	w.wantFile("../outside", "deployed preview\ndeployed production\n")
	w.Backstay("undo", "--effects").Want(0)
	w.wantFile("../outside", "deployed preview\ndeployed production\nreverted preview\n")
}

func TestUndoAsksOnATerminal(t *testing.T) {
	rig.Need(t, "script")
	w := newWorld(t, deployRule)
	for answer, want := range map[string]int{"n": 0, "y": 1} {
		_ = os.Remove(w.Path("../outside"))
		w.step("one", "./deploy.sh for-"+answer)
		w.Sh("echo "+answer+" | script -qec 'backstay undo' /dev/null").Want(0, "Run its undo, ./revert.sh 'for-"+answer+"'? [y/N]")
		if got := strings.Count(w.Read("../outside"), "reverted"); got != want {
			t.Errorf("after %q it was reverted %d time(s)", answer, got)
		}
	}
}
