//go:build linux

package failover_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/machine"
	"github.com/backstay/backstay/test/rig"
)

func noise(bytes int) string {
	data := make([]byte, bytes)
	_, _ = rand.Read(data)
	return string(data)
}

func TestMachineWithAnEmptyVaultReadsFromS3(t *testing.T) {
	f := newFleet(t, "")
	bucket, server := rig.Seaweed(t)
	f.Ports, f.Env = []int{machine.PortOf(bucket.Endpoint.String())}, []string{"S3_ID=" + bucket.AccessKey, "S3_SECRET=" + bucket.SecretKey}
	f.Files["backstay.toml"] = fmt.Sprintf("[agent]\nname = 'mover'\n[checkpoints]\nto = 's3://shelf/team'\nendpoint = %q\naccess_key_env = 'S3_ID'\nsecret_key_env = 'S3_SECRET'", bucket.Endpoint)
	a, b, c, d := f.Add("a"), f.Add("b"), f.Add("c"), f.Add("d")
	big := noise(9 << 20)
	a.Write("deep/big", big)
	a.Backstay("checkpoint").Want(0) // by itself, or the notes would share a bundle with a random part of it
	a.Write("notes", "first\n")
	a.Write("MEMORY.md", "The deploy key is in the safe.\n")
	a.Backstay("checkpoint", "-m", "one", "--json").Want(0, `"shared": true`)
	a.Write("notes", "second\n")
	a.Backstay("checkpoint", "-m", "two").Want(0)

	b.Backstay("diff", "one", "two").Want(0, "-first", "+second")
	if size := b.Sh(`du -sk "$BACKSTAY_HOME" | cut -f1`).Stdout; len(strings.TrimSpace(size)) > 3 {
		t.Errorf("a comparison fetched %s KB", size)
	}
	c.Backstay("memory", "check").Want(0)
	want(t, "the repaired memory", c.Read("MEMORY.md"), a.Read("MEMORY.md"))
	b.Backstay("rollback", "one").Want(0)
	want(t, "the files after a rollback", b.Read("notes") == "first\n" && b.Read("deep/big") == big, true)
	wantIn(t, b.Backstay("doctor").Stdout, "s3://shelf/team holds 9.0 MiB")
	want(t, "the secret is in the database", rig.SQL(t, f.Database, "SELECT count(*) FROM agents WHERE pinned LIKE '%"+bucket.SecretKey+"%'"), "0")

	server.Signal(syscall.SIGKILL)
	server.Wait()
	if said := d.Backstay("rollback", "one").Want(model.ExitOwnFailure, "cannot be reached"); strings.Contains(said.Stderr, "damaged") {
		t.Errorf("what is out of reach was called damaged: %s", said.Stderr)
	}
	a.Write("notes", "third\n")
	a.Backstay("checkpoint", "-m", "three").Want(0, "is on this machine only")
	a.Backstay("checkpoint", "list").Want(0, "(not shared) three")
}

// lone is a world on SQLite with a shared folder. Deleting its vault makes it as good as another machine.
type lone struct {
	*rig.World
	place string
}

func newLone(t *testing.T) lone {
	t.Parallel()
	place := filepath.Join(t.TempDir(), "shared")
	return lone{rig.New(t, "[checkpoints]", fmt.Sprintf("to = %q", place)), place}
}

func (w lone) bundles() []string {
	names, _ := filepath.Glob(w.place + "/*/*")
	return names
}

func (w lone) wantWholeElsewhere(code int) {
	w.T.Helper()
	w.Sh(`find "$BACKSTAY_HOME" -name vault -prune -exec rm -r {} +`).Want(0)
	w.Backstay("checkpoint", "verify").Want(code)
}

func TestSharedPlaceIsCollectedAndStaysWholeWhereverThatIsKilled(t *testing.T) {
	w := newLone(t)
	w.Write("kept", noise(600<<10))
	w.Write("gone", noise(3<<20))
	w.KilledAt(failpoint.AfterBundleStored).Backstay("checkpoint", "-m", "old").Want(137)
	w.Backstay("checkpoint", "list").Want(0, "(not shared) old")
	w.Backstay("checkpoint", "share").Want(0)
	must(t, os.Remove(w.Path("gone")))
	for i := range 3 {
		w.Write("small", fmt.Sprint(i))
		w.Backstay("checkpoint").Want(0)
	}
	w.Backstay("checkpoint", "drop", "old").Want(0)
	for _, point := range []failpoint.Point{failpoint.AfterBundleStored, failpoint.BeforeSweep} {
		w.KilledAt(point).Backstay("checkpoint", "share").Want(137)
		w.wantWholeElsewhere(0)
	}
	var done struct{ Size int64 }
	must(t, json.Unmarshal([]byte(w.Backstay("checkpoint", "share", "--json").Want(0).Stdout), &done))
	var stored int64
	for _, name := range w.bundles() {
		info, err := os.Stat(name)
		must(t, err)
		stored += info.Size()
	}
	if stored != done.Size || stored > 700<<10 {
		t.Errorf("the place holds %d bytes, and the record says %d", stored, done.Size)
	}
	w.wantWholeElsewhere(0)
}

func TestWhatHasGoneFromTheSharedPlaceIsNamedAndSentAgain(t *testing.T) {
	w := newLone(t)
	w.Write("big", noise(1<<20))
	w.Backstay("checkpoint").Want(0)
	must(t, os.Truncate(w.bundles()[0], 10))
	w.Backstay("doctor").Want(model.ExitOwnFailure, "1 object has gone")
	w.Backstay("checkpoint", "share").Want(0, "1 object had gone")

	must(t, os.Rename(w.place, w.place+"-unmounted"))
	w.Backstay("checkpoint", "share").Want(model.ExitOwnFailure, "Check that it is mounted", "--afresh")
	w.Backstay("checkpoint", "share", "--afresh").Want(0)
	w.wantWholeElsewhere(0)
}

var slowBucketKeys = []string{"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=not-a-real-one"}

// slowBucket is a bucket in memory. held, if it has a value, makes the next PUT wait for that to be closed.
func slowBucket(t *testing.T) (settings string, held chan chan struct{}) {
	var objects sync.Map
	held = make(chan chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, found := objects.Load(r.URL.Path)
		switch {
		case r.Method == http.MethodPut:
			var body strings.Builder
			_, _ = io.Copy(&body, r.Body)
			select {
			case release := <-held:
				select {
				case <-release:
				case <-t.Context().Done():
				}
			default:
			}
			objects.Store(r.URL.Path, body.String())
		case r.Method == http.MethodDelete:
			objects.Delete(r.URL.Path)
		case r.URL.Query().Has("prefix"):
			fmt.Fprint(w, "<ListBucketResult>")
			objects.Range(func(path, data any) bool {
				fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size></Contents>", strings.TrimPrefix(path.(string), "/b/"), len(data.(string)))
				return true
			})
			fmt.Fprint(w, "</ListBucketResult>")
		case found:
			fmt.Fprint(w, data)
		default:
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("[checkpoints]\nto = 's3://b'\nendpoint = %q", server.URL), held
}

func TestHookDoesNotWaitForTheSharedPlace(t *testing.T) {
	t.Parallel()
	settings, held := slowBucket(t)
	w, release := lone{World: rig.New(t, settings).With(slowBucketKeys...)}, make(chan struct{})
	held <- release
	hook := w.Command("backstay", "hook", "claude-code")
	hook.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": %q, "tool_name": "Bash", "tool_use_id": "u", "tool_input": {"command": "touch x"}}`, w.Dir))
	w.Launch(hook).Wait().Want(0)
	w.Backstay("checkpoint", "list").Want(0, "(not shared)")
	close(release)
	w.Await("it to be shared", func() bool { return !strings.Contains(w.Backstay("checkpoint", "list").Stdout, "(not shared)") })
	w.wantWholeElsewhere(0)
}

func TestSenderDoesNotRelyOnWhatIsCollectedMeanwhile(t *testing.T) {
	withControl(t, func(t *testing.T, control bool) {
		t.Parallel()
		settings, held := slowBucket(t)
		url := rig.Postgres(t)
		settings = "[agent]\nname = 'mover'\n" + settings
		sender, collector := lone{World: rig.NewOnDatabase(t, url, settings).With(slowBucketKeys...)}, rig.OnDatabase(t, url).With(slowBucketKeys...)
		collector.Write("backstay.toml", settings)
		collector.Backstay("init", "--share").Want(0)
		sender.Write("big", noise(1<<20))
		old := strings.TrimSpace(sender.Backstay("checkpoint").Want(0).Stdout)
		sender.Backstay("checkpoint", "drop", old).Want(0)

		code, release := 0, make(chan struct{})
		if control {
			sender.World, code = sender.Unprotected(failpoint.ShareGeneration), model.ExitOwnFailure
		}
		held <- release
		sender.Write("small", "new")
		sending := sender.Start("backstay", "checkpoint", "--json")
		sender.Await("the upload", func() bool { return len(held) == 0 })
		collector.Backstay("checkpoint", "share").Want(0)
		close(release)
		sending.Wait().Want(0, `"shared": true`)
		sender.wantWholeElsewhere(code)
	})
}

func TestSharedPlaceMustBeTheSameEverywhere(t *testing.T) {
	t.Parallel()
	for settings, complaint := range map[string]string{
		`to = "shared"`: "absolute path", `to = "https://127.0.0.1/b"`: "s3://bucket/prefix", `every = "5s"`: "to is missing",
		"to = 's3://b'\nsecret_key_env = 'abc/def'": "name of a variable",
	} {
		w := rig.Empty(t)
		w.Write("backstay.toml", "[checkpoints]\n"+settings)
		w.Backstay("init").Want(model.ExitOwnFailure, complaint)
	}
}
