package escalation_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestOptionMeansWhatItSays(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for _, c := range []struct {
		options, answer, prints string
		code                    int
	}{
		{"--option 2 --option 3", "2", "2\n", 0},
		{"--option none --option 1", "1", "1\n", 0},
		{"--option Yes --option no", "no", "", 121},
		{"--option yes --option no --action migrate", "yes", "approve\n", 0},
	} {
		ask := "backstay escalate Which? --task job " + c.options
		id := strings.TrimSpace(w.Sh(ask).Want(0).Stdout)
		if strings.Contains(w.Backstay("status").Stdout, id+" 2  # no\n") {
			t.Error("no is offered as an option that exits 0")
		}
		w.Backstay("answer", id, c.answer).Want(0)
		if got := w.Sh(ask + " --wait").Want(c.code).Stdout; got != c.prints {
			t.Errorf("%s, answered %s, printed %q", c.options, c.answer, got)
		}
	}
}
