// Package released_test holds this version to what each release stored and promised.
// The script named make, beside it, adds a release's fixtures. They are never changed.
package released_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

// release is a world, with what a release left behind unpacked beside its workspace.
type release struct{ *rig.World }

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	rig.Need(t, "tar")
	archives, err := filepath.Glob("testdata/*/data.tar.gz")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) {
			t.Parallel()
			r := release{rig.Bare(t)}
			archive, _ = filepath.Abs(archive)
			r.With("ARCHIVE=" + archive).Sh(`mkdir ../kept && tar -C ../kept -xzpof "$ARCHIVE"`).Want(0)
			test(t, r)
		})
	}
}

func (r release) kept(name string) string { return strings.TrimSpace(r.Read("../kept/" + name)) }

// wantReports runs each command whose JSON the release kept.
func (r release) wantReports() {
	reports, _ := filepath.Glob(r.Path("../kept/reports/*.json"))
	if len(reports) == 0 {
		r.T.Fatal("no reports were kept")
	}
	for _, report := range reports {
		command := strings.Split(strings.TrimSuffix(filepath.Base(report), ".json"), "_")
		now := r.Backstay(append(command, "--agent", "releaser", "--json")...).Want(0).Stdout
		// These are wording, or tell of the moment and the machine.
		loose := []string{"advice", "holding", ".at", ".backup", ".keeper", ".escalations"}
		for _, loss := range losses(decode(r.T, r.kept("reports/"+filepath.Base(report))), decode(r.T, now), "", loose) {
			r.T.Errorf("%s: %s", command, loss)
		}
	}
}

func decode(t testing.TB, text string) (v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %.200s", err, text)
	}
	return v
}

// losses lists what was there and is gone or different. Anything may be added to an object, or to the
// end of a list. A field that is loose, by its name or its path, must only keep its type.
func losses(was, is any, path string, loose []string) (found []string) {
	if reflect.TypeOf(was) != reflect.TypeOf(is) {
		return []string{path + " is gone, or has another type"}
	}
	if slices.Contains(loose, path) || slices.Contains(loose, path[strings.LastIndex(path, ".")+1:]) {
		return nil
	}
	switch was := was.(type) {
	case map[string]any:
		for name, field := range was {
			found = append(found, losses(field, is.(map[string]any)[name], path+"."+name, loose)...)
		}
	case []any:
		is := append(is.([]any), make([]any, len(was))...)
		for i, item := range was {
			found = append(found, losses(item, is[i], path+"."+strconv.Itoa(i), loose)...)
		}
	default:
		if was != is {
			found = append(found, path+" has another value")
		}
	}
	return found
}

func TestALossIsSeenAndAnAdditionIsNot(t *testing.T) {
	was := decode(t, `{"a": [1, 2], "b": {"c": "x"}, "words": "old"}`)
	for is, want := range map[string]int{
		`{"a": [1, 2, 3], "b": {"c": "x", "d": 1}, "words": "new"}`: 0,
		`{"a": [1], "b": {"c": "y"}}`:                               3,
	} {
		if got := losses(was, decode(t, is), "", []string{"words"}); len(got) != want {
			t.Errorf("%s: %q", is, got)
		}
	}
}

// wantLedger sees that the old keys still bind.
func (r release) wantLedger() {
	r.Backstay("do", "--key", "confirmed-1", "--", "echo", "the first output").Want(0, "the first output\n", "not run again")
	r.Backstay("do", "--key", "confirmed-1", "--", "echo", "another").Want(model.ExitKeyConflict)
	r.Backstay("do", "--key", "unknown-1", "--", "false").Want(model.ExitUnknown)
	if a := r.Action("unknown-1"); a.Attempts != 1 {
		r.T.Errorf("%+v", a)
	}
}

func (r release) wantFiles() {
	r.Sh("diff -r ../kept/workspace . && test -L src/link -a -x deploy.sh").Want(0)
}

func TestItsStoreAndCheckpointOpen(t *testing.T) {
	eachRelease(t, func(_ *testing.T, r release) {
		r.Sh("mv ../kept/state ../state && cp -R ../kept/workspace/. .").Want(0)
		r.wantReports()
		r.Backstay("init", "--name", "releaser").Want(0)
		r.wantLedger()
		r.Backstay("checkpoint", "verify").Want(0)
		r.Sh("rm -r src deploy.sh").Want(0)
		r.Backstay("rollback", r.kept("checkpoint")).Want(0)
		r.wantFiles()
		r.Backstay("state", "incr", "sent", "--by", "3", "--key", "batch-7").Want(0, "3\n")
		r.Backstay("compensate", "--key", "confirmed-1", "--dry-run").Want(0, "echo undone")
		r.Backstay("id", "recover", "../kept/shares/share-1.txt", "../kept/shares/share-3.txt", "../kept/shares/share-5.txt", "--offline").Want(0)
		r.Backstay("doctor").Want(0, "the hash chain holds")
		r.With("BACKSTAY_URL="+r.API().URL, "BACKSTAY_TOKEN="+r.kept("token")).Backstay("status", "--agent", "releaser").Want(0, "unknown-1")
	})
}

func TestItsDatabaseOpens(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		rig.Need(t, "psql")
		url := rig.Postgres(t)
		r.Start("psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", "../kept/postgres.sql", url).Wait().Want(0)
		r.World = r.With("BACKSTAY_DB=" + url)
		r.Sh("cp -R ../kept/workspace/. . && backstay init --name releaser --share").Want(0)
		r.Sh("rm ../kept/reports/status.json").Want(0) // it names the folder, which is now this machine's
		r.wantReports()
		r.wantLedger()
		r.Backstay("doctor").Want(0, "the hash chain holds")
	})
}

func TestItsBackupRestores(t *testing.T) {
	eachRelease(t, func(_ *testing.T, r release) {
		r.Backstay("restore", "--from", "../kept/backups", "--key-file", "../kept/backup.key", "--to", r.Dir, "--old-instance-stopped").Want(0)
		r.wantFiles()
		r.Backstay("restore", "--close-gap").Want(0)
		r.wantLedger()
	})
}

func TestItsKeyLogAndSignaturesVerify(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		id := decode(t, r.kept("reports/id_show.json")).(map[string]any)["id"].(string)
		verify := func(args ...string) rig.Result {
			return r.Backstay(append([]string{"id", "verify", "--id", id, "--log", "../kept/key.log"}, args...)...)
		}
		verify("../kept/workspace/deploy.sh", "--signature", "../kept/deploy.sh.sig").Want(0)
		verify("../kept/history.txt", "--history").Want(0)
		verify("../kept/workspace/MEMORY.md", "--signature", "../kept/deploy.sh.sig").Want(1)
	})
}
