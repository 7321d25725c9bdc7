package fork_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

// pathCases each run in a folder of their own. want is shell text that checks the result.
var pathCases = []struct{ name, base, ours, theirs, conflicts, want string }{
	{"apart", "seq 9 >x", "sed -i s/1/A/ x", "sed -i s/9/Z/ x", "", "grep A x; grep Z x"},
	{"lines", "echo 1 >x", "echo A >x", "echo Z >x", "x lines", "grep '^<<<<<<< workspace' x; grep A x; grep Z x"},
	{"crlf", `printf '1\r\n2\r\n3' >x`, "sed -i s/1/A/ x", "sed -i s/3/Z/ x", "", `printf 'A\r\n2\r\nZ' | cmp - x`},
	{"same", "echo 1 >x", "echo 2 >x; echo n >n", "echo 2 >x; echo n >n", "", "grep -x 2 x"},
	{"add-add", "true", "echo A >x", "echo Z >x", "x lines", "grep A x; grep Z x"},
	{"binary", `printf '\0' >x; echo taken >x~f`, "echo A >>x", "echo Z >>x", "x content", "grep A x; grep Z x~f-2; grep taken x~f"},
	{"large", "seq 700000 >x", "sed -i 1s/1/A/ x", "echo Z >>x", "x content", "grep A x; grep Z x~f"},
	{"long-name", "true", `printf 'A\0' >$(printf %0255d 0)`, `printf 'Z\0' >$(printf %0255d 0)`, strings.Repeat("0", 255) + " content", "grep Z *~f"},
	{"deleted", "mkdir d; echo 1 >d/x", "true", "rm -r d", "", "test ! -e d"},
	{"deleted-here", "mkdir d; echo 1 >d/x; echo 1 >d/y", "rm -r d", "echo Z >d/x", "d/x deleted-here", "grep Z d/x; test ! -e d/y"},
	{"deleted-there", "mkdir d; echo 1 >d/x; echo 1 >d/y", "echo A >d/x", "rm -r d", "d/x deleted-there", "grep A d/x; test ! -e d/y"},
	{"mode-and-text", "echo 1 >x", "echo A >x", "chmod 755 x", "", "grep A x; test -x x"},
	{"mode", "echo 1 >x", "chmod 600 x", "chmod 755 x", "x mode", "test ! -x x; test -x x~f"},
	{"link", "ln -s 1 x; ln -s 1 y", "ln -sf A x", "ln -sf Z x; ln -sf Z y", "x link", "test $(readlink x)$(readlink x~f)$(readlink y) = AZZ"},
	{"link-file", "echo 1 >x", "echo A >x", "ln -sf Z x", "x type", "grep A x; test -L x~f"},
	{"to-folder", "echo 1 >x", "true", "rm x; mkdir -p x/y; echo Z >x/y/z", "", "grep Z x/y/z"},
	{"to-file", "mkdir x; echo 1 >x/y", "true", "rm -r x; echo Z >x", "", "grep Z x"},
	{"file-folder", "echo 1 >x", "echo A >x", "rm x; mkdir -p x/y; echo Z >x/y/z", "x type", "grep A x; grep Z x~f/y/z"},
	{"folder-file", "mkdir x; echo 1 >x/y", "echo A >x/new", "rm -r x; echo Z >x", "x type", "grep A x/new; grep Z x~f"},
	{"through-link", "mkdir x out; echo 1 >x/y", "rm -r x; ln -s out x", "echo Z >x/y", "x type", "test ! -e out/y; grep Z x~f/y"},
	{"over-unsaved", "mkdir -p x/node_modules", "true", "rm -r x; echo Z >x", "x type", "test -d x/node_modules; grep Z x~f"},
	{"rebuildable", "mkdir node_modules; echo 1 >node_modules/x", "true", "mkdir node_modules; echo Z >node_modules/x", "", "grep 1 node_modules/x"},
	{"new-repository", "true", "true", "git init -q --template=; git commit -qm Z --allow-empty", "", "git log | grep Z"},
}

func TestMergeKeepsBothSidesOfEveryConflictOnce(t *testing.T) {
	rig.Need(t, "git")
	var scripts [3]string
	for _, c := range pathCases {
		for i, script := range []string{c.base, c.ours, c.theirs} {
			scripts[i] += fmt.Sprintf("mkdir -p %s; (cd %[1]s; %s); ", c.name, script)
		}
	}
	w := world(t, scripts[0])
	sh(fork(w, "f"), scripts[2])
	sh(w, scripts[1])
	before := w.Tree()
	foreseen := decode[engine.Merged](w, 1, "merge", "f", "--dry-run")
	w.WantTree(before)

	merged, got := decode[engine.Merged](w, 1, "merge", "f"), map[string]string{}
	if fmt.Sprint(merged.Changes, merged.Conflicts) != fmt.Sprint(foreseen.Changes, foreseen.Conflicts) || len(merged.Left) > 0 {
		t.Errorf("the dry run said %+v\nand the merge %+v", foreseen, merged)
	}
	for _, c := range merged.Conflicts {
		name, path, _ := strings.Cut(c.Path, "/")
		got[name] += path + " " + string(c.Kind)
	}
	for _, c := range pathCases {
		if r := w.Sh("set -e; cd " + c.name + "; " + c.want); r.Code != 0 || got[c.name] != c.conflicts {
			t.Errorf("%s: conflicts %q, want %q; the check exited %d: %s", c.name, got[c.name], c.conflicts, r.Code, r.Stderr)
		}
	}
	after := w.Tree()
	w.Backstay("checkpoint", "prune").Want(0)
	w.Backstay("merge", "f").Want(0, " 0 paths")
	w.WantTree(after)
	w.Backstay("undo").Want(0)
	w.WantTree(before)
	w.Backstay("merge", "f").Want(1, "see the markers", "the other version is mode/x~f")
	w.WantTree(after)
}

func TestLaterMergeBringsWhatTheWorkspaceHasNotTakenIn(t *testing.T) {
	w := world(t, "echo 1 >a; echo 1 >b; backstay checkpoint -m start")
	f := fork(w, "f")
	sh(w, "echo A >b")
	sh(f, "rm b")
	w.Backstay("merge", "f").Want(1, "deleted there") // it changes no file
	sh(f, "echo 2 >a")
	w.Backstay("merge", "f").Want(0)
	sh(f, "echo 3 >a")
	w.Backstay("merge", "f").Want(0)
	wantFile(w, "a", "3\n")
	sh(w, "backstay rollback start; backstay merge f")
	w.WantTree(f.Tree())

	inner := fork(f, "inner")
	sh(inner, "echo 4 >a")
	f.Backstay("merge", "inner").Want(0)
	wantFile(f, "a", "4\n")
	f.Backstay("merge", "f").Want(model.ExitOwnFailure, "itself")
}

func TestForkOfAForkBringsBothTheirChanges(t *testing.T) {
	w := world(t, "echo 1 >a")
	f := fork(w, "f")
	sh(f, "echo 2 >a")
	w.Backstay("merge", "f").Want(0)
	sh(f, "echo 3 >a; echo outer >b")
	inner := fork(f, "inner")
	sh(inner, "echo inner >c")
	w.Backstay("merge", "inner").Want(0)
	w.WantTree(inner.Tree())
}

func TestMergeLeavesGitAloneAndSaysHowToGetTheCommits(t *testing.T) {
	rig.Need(t, "git")
	w := world(t, "git init -q -b main; git add .; git commit -qm first")
	sh(fork(w, "f"), "echo 1 >a; git add a; git commit -qm second")
	repository := in(w, w.Path(".git"))
	before := repository.Tree()
	_, fetch, _ := strings.Cut(decode[engine.Merged](w, 0, "merge", "f").Notes[0], "with: ")
	repository.WantTree(before)
	if log := sh(w, fetch+"; git log --format=%s f/main"); log != "second\nfirst" {
		t.Errorf("%s brought %q", fetch, log)
	}
}

func TestKilledMergeIsFinishedOnceAndCanBeUndone(t *testing.T) {
	w := world(t, "echo 1 >a; echo 1 >b")
	sh(fork(w, "f"), "echo Z >a; rm b; mkdir d; echo Z >d/c")
	sh(w, "echo A >a")
	before := w.Tree()
	w.Backstay("merge", "f").Want(1)
	after := w.Tree()
	for _, point := range append(failpoint.Move(), applyPoints...) {
		w.Backstay("undo").Want(0)
		w.WantTree(before)
		w.KilledAt(point).Backstay("merge", "f").Want(137)
		w.Backstay("merge", "f").Want(1, "a: both changed the same lines")
		w.WantTree(after)
	}
}
