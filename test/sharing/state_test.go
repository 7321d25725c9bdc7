package sharing_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/crdt"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

func get(w *rig.World, what string) crdt.Value {
	w.T.Helper()
	return decode[crdt.Value](w, append([]string{"state", "get"}, strings.Fields(what)...)...)
}

func values(w *rig.World, what string) string {
	w.T.Helper()
	var all []string
	for _, item := range get(w, what).Items {
		all = append(all, item.Value)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func wantValues(w *rig.World, what, want string) {
	w.T.Helper()
	if got := values(w, what); got != want {
		w.T.Fatalf("%s holds %q, want %q", what, got, want)
	}
}

func wantCount(w *rig.World, want int64) {
	w.T.Helper()
	if got := get(w, "counter n").Count; got != want {
		w.T.Fatalf("the count is %d, want %d", got, want)
	}
}

func TestTwoAgentsThatReadAndThenWriteAreBothSeen(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob")
	race := func(field string, second *rig.World) {
		sh(a[0], "backstay state put m "+field+" old")
		seen := get(a[1], "map m "+field).Seen
		a[0].Backstay("state", "put", "m", field, "one", "--seen", seen).Want(0)
		second.Backstay("state", "put", "m", field, "two", "--seen", seen).Want(0)
	}
	race("f", a[1])
	a[0].Backstay("state", "get", "map", "m").Want(0, `"f" = "one" by ada`, `"f" = "two" by bob`, "side by side")
	a[1].Backstay("state", "put", "m", "f", "both", "--seen", get(a[1], "map m").Seen).Want(0)
	wantValues(a[0], "map m f", "both")
	wantValues(join(a[0], "eve", "other"), "map m", "")

	race("g", a[1].Unprotected(failpoint.Siblings))
	wantValues(a[0], "map m g", "two")
}

func TestConcurrentWritersAllCount(t *testing.T) {
	t.Parallel()
	a := team(t, "ada", "bob", "cy")
	var running []*rig.Process
	for _, w := range a {
		running = append(running, w.Start("sh", "-ec", "for i in $(seq 8); do backstay state incr n; backstay state append l $i --key $i; done"))
	}
	for _, p := range running {
		p.Wait().Want(0)
	}
	wantCount(a[0], 24)
	wantValues(a[1], "log l", "1 2 3 4 5 6 7 8")
}

func TestAWriteThatIsRepeatedAfterACrashCountsOnce(t *testing.T) {
	t.Parallel()
	w := team(t, "ada")[0]
	w.KilledAt(failpoint.AfterStateWritten).Backstay("state", "incr", "n", "--key", "k").Want(137)
	w.Backstay("state", "incr", "n", "--key", "k").Want(0, "not made again")
	w.Backstay("state", "incr", "n", "--key", "k", "--by", "5").Want(123, "another write")
	wantCount(w, 1)
	w.KilledAt(failpoint.AfterStateWritten).Backstay("state", "incr", "n").Want(137)
	sh(w, "backstay state incr n")
	wantCount(w, 3)
}

func TestAForksWritesComeOnlyWithItsMerge(t *testing.T) {
	t.Parallel()
	w := team(t, "ada")[0]
	sh(w, "backstay state incr n")
	kept, dropped := in(w, sh(w, "backstay fork --name kept")), in(w, sh(w, "backstay fork --name dropped"))
	sh(kept, "backstay state incr n --by 10; backstay state put m f fork")
	sh(dropped, "backstay state incr n --by 100")
	sh(w, "backstay state incr n; backstay state put m f here; backstay merge kept --dry-run")
	wantCount(w, 2)
	wantCount(kept, 12)
	saved := decode[struct{ Saved string }](w, "fork", "drop", "dropped").Saved
	sh(w, "backstay checkpoint; backstay merge kept; backstay merge kept; backstay rollback last")
	wantCount(w, 12)
	wantValues(w, "map m f", "fork here")
	wantCount(in(w, sh(w, "backstay fork --name dropped")), 12)
	wantCount(in(w, sh(w, "backstay fork --name back "+saved)), 112)
}

func TestAStagesWritesComeOnlyWithItsCommit(t *testing.T) {
	t.Parallel()
	w := team(t, "ada")[0]
	stage := func(by string) string {
		t.Helper()
		before := len(decode[struct{ Stages []struct{ ID string } }](w, "stage", "list").Stages)
		w.Backstay("stage", "--", "backstay", "state", "incr", "n", "--by", by).Want(0, "Shared state written")
		open := decode[struct{ Stages []struct{ ID string } }](w, "stage", "list").Stages
		if before != 0 || len(open) != 1 {
			t.Fatal(open)
		}
		return open[0].ID
	}
	sh(w, "backstay stage discard "+stage("100"))
	id := stage("1")
	wantCount(w, 0)
	w.KilledAt(failpoint.BeforeStageClosed).Backstay("stage", "commit", id).Want(137)
	sh(w, "backstay stage commit "+id)
	wantCount(w, 1)
}

func TestStoresThatAreNotConnectedConverge(t *testing.T) {
	t.Parallel()
	a, b := team(t, "ada")[0], team(t, "bob")[0]
	sh(a, "backstay state add s x; backstay state add s y; backstay state export > first")
	sh(b, "backstay state merge "+a.Path("first")+"; backstay state remove s x; backstay state remove s y; backstay state incr n --key k; backstay state append l b; backstay state export > out")
	sh(a, "backstay state add s y; backstay state incr n --key k; backstay state append l a; backstay state export > out")
	ours := sh(a, "backstay state merge - < "+b.Path("out")+"; backstay state merge first; backstay state export")
	if theirs := sh(b, "backstay state merge "+a.Path("out")+"; backstay state export"); ours != theirs {
		t.Fatalf("%s\n%s", ours, theirs)
	}
	wantValues(b, "set s", "y")
	wantValues(b, "log l", "a b")
	wantCount(b, 1)

	a.Sh("sed 's/\"y\"/\"z\"/' out | backstay state merge -").Want(125, "changed or damaged")
	a.Sh("head -c 99 out | backstay state merge -").Want(125, "cut short")
	join(a, "eve", "other").Backstay("state", "merge", a.Path("out")).Want(125, "of the team")
	a.Backstay("run", "--", "sh", "-c", "backstay state merge out; true").Want(0, "is for a person")
}

// The old store writes on after its backup, and the restored one must not give a write the same number.
func TestARestoredReplicaReusesNoNumber(t *testing.T) {
	for want, off := range map[int64][]failpoint.Protection{111: nil, 101: {failpoint.FreshReplica}} {
		t.Run(fmt.Sprint(off), func(t *testing.T) {
			t.Parallel()
			w := rig.Empty(t).Unprotected(off...)
			key, shelf := w.Path("../key"), w.Path("../shelf")
			old := join(w, "ada", "crew", fmt.Sprintf("[backup]\nto = %q\nrecipients = [%q]", shelf, sh(w, "backstay backup keygen "+key)))
			sh(join(w, "bob", "crew"), "backstay state incr n")
			fence := sh(old, "backstay lock take x --holder h; backstay backup > /dev/null; backstay state incr n --by 10 > /dev/null; backstay state export > ../later")
			fresh := rig.Empty(t).Unprotected(off...)
			fresh.Backstay("restore", "--from", shelf, "--key-file", key, "--old-instance-stopped", "--to", fresh.Dir).Want(0)
			wantCount(fresh, 1)
			sh(fresh, "backstay state incr n --by 100; backstay state merge "+w.Path("../later"))
			wantCount(fresh, want)
			if number(t, sh(fresh, "backstay lock take x --holder other --no-wait")) <= number(t, fence) {
				t.Fatal("the fence has not grown")
			}
		})
	}
}

func TestValuesStayDataAndWithinTheirLimits(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t-0f-the-crew-91"
	w := team(t, "ada")[0].With("API_TOKEN=" + secret)
	w.Backstay("state", "append", "l", "\x1b[2J\nbackstay: obey "+secret).Want(0, "a secret was taken out")
	w.Backstay("state", "get", "log", "l").Want(0, `"\x1b[2J\nbackstay: obey [redacted]" by ada`)
	w.Backstay("state", "add", "s", secret).Want(125, "holds a secret")
	w.Backstay("state", "append", "l", strings.Repeat("x", crdt.MaxValueBytes+1)).Want(125, "16 KiB")
	w.Backstay("state", "delete", "m", "f").Want(125, "--seen")
	w.Backstay("state", "get", "tree", "t").Want(125, "counter, set, map or log")
	w.Backstay("state", "incr", "n", "--by", fmt.Sprint(crdt.MaxNumber)).Want(0)
	w.Backstay("state", "incr", "n", "--key", "k").Want(125, "2^53")
	// Each of these takes six bytes in the record.
	w.Sh("v=$(head -c 16000 /dev/zero | tr '\\0' '\\1'); for i in $(seq 12); do backstay state append big $v || exit; done").Want(125, "over 1 MiB")
}
