package console_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestActionSaysWhyItHasNoOutput(t *testing.T) {
	const why = "only the output of a success is recorded"
	s := newSite(t)
	s.doubt("pay")
	s.Backstay("do", "--key", "sum", "--", "expr", "4000", "+", "711").Want(0)
	operator := s.operator()
	operator.get(home+"/action?key=pay").want(http.StatusOK, why)
	operator.get(home+"/action?key=sum").want(http.StatusOK, "4711").lacks(why)
}

func TestPagesAndStatusSayThatTheFolderIsGone(t *testing.T) {
	const gone = "is not there"
	s := newSite(t)
	w := s.neighbour("mover")
	w.Write("notes", "one\n")
	id := strings.TrimSpace(w.Backstay("checkpoint").Want(0).Stdout)
	operator, pages := s.operator(), []string{"", "/checkpoints", "/forks", "/diff?from=" + id, "/rollback?to=" + id}
	for _, page := range pages {
		operator.get("/agents/mover" + page).want(http.StatusOK).lacks(gone)
	}
	must(t, os.Rename(w.Dir, w.Dir+"-moved"))
	for _, page := range pages {
		operator.get("/agents/mover"+page).want(http.StatusOK, gone)
	}
	operator.get("/").want(http.StatusOK, "no folder", "look at 1 agent")
	s.Backstay("status", "--agent", "mover").Want(0, gone)

	operator.get("/agents/mover/rollback?to="+id).want(http.StatusOK, "would make a new folder").decision().press("").want(http.StatusOK, "Rolled back")
	w.WantLines("notes", 1)
	operator.get("/agents/mover").lacks(gone)
}

func TestDiffSaysWhatItsLinesCannotShow(t *testing.T) {
	s := newSite(t)
	s.Sh(`printf 'a\n' >endings; printf 'b\r\nc' >windows; echo x >tool; chmod 644 tool`).Want(0)
	id := s.checkpoint("before")
	s.Sh(`printf 'a\r\n' >endings; printf 'd\r\nc' >windows; chmod 755 tool; : >empty; printf 'caf\351\n' >latin; printf '\0' >binary`).Want(0)
	s.operator().get(home+"/diff?from="+id).
		want(http.StatusOK, `a\r`, "Line endings differ", "from 644 to 755", "emptyIt is an empty file", "latinIt is not in UTF-8", "binaryIt is binary").lacks(`d\r`)
}

func TestLoginPageSaysThatTheLoginHasEnded(t *testing.T) {
	s := newSite(t)
	operator := s.operator()
	operator.post("/logout", nil).want(http.StatusSeeOther)
	operator.get("/").want(http.StatusUnauthorized, "no longer logged in")
	s.stranger().get("/").want(http.StatusUnauthorized).lacks("no longer logged in")
}
