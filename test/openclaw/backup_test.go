package openclaw_test

import (
	"database/sql"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

func openDatabase(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	return db
}

func ask(t testing.TB, db *sql.DB, query string) (answer string) {
	t.Helper()
	if err := db.QueryRow(query).Scan(&answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

// backUpAndRestore restores as on another machine, and returns the folder of OpenClaw's state there.
func backUpAndRestore(w *rig.World, said ...string) string {
	w.T.Helper()
	shelf := w.T.TempDir()
	recipient := strings.TrimSpace(w.Backstay("backup", "keygen", shelf+"/key").Want(0).Stdout)
	w.Backstay("backup", "--to", shelf, "--recipient", recipient).Want(0, said...)
	w.Backstay("backup", "verify", "--from", shelf, "--key-file", shelf+"/key").Want(0)
	var restored struct {
		HostState string `json:"host_state"`
	}
	out := rig.Empty(w.T).Backstay("restore", "--from", shelf, "--key-file", shelf+"/key", "--old-instance-stopped", "--json").Want(0)
	if err := json.Unmarshal([]byte(out.Stdout), &restored); err != nil {
		w.T.Fatal(err)
	}
	return restored.HostState
}

const agentDatabase = "agents/main/agent/openclaw-agent.sqlite"

// liveDatabase has one row in its file, a second only in its log, and a third that is not committed.
func liveDatabase(t *testing.T, w *rig.World) {
	t.Helper()
	write(t, stateOf(w.User, agentDatabase), "")
	if _, err := openDatabase(t, stateOf(w.User, agentDatabase)).Exec(`PRAGMA journal_mode = WAL; CREATE TABLE keys (key);
		INSERT INTO keys VALUES ('old'); PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO keys VALUES ('new');
		BEGIN; INSERT INTO keys VALUES ('half')`); err != nil {
		t.Fatal(err)
	}
}

func TestBackupHoldsALiveDatabaseAsOfItsLastCommit(t *testing.T) {
	t.Parallel()
	for off, want := range map[failpoint.Protection]string{"": "old,new", failpoint.LiveCopy: "old"} {
		w := attached(t)
		liveDatabase(t, w)
		restored := backUpAndRestore(w.Unprotected(off), "with its credentials")
		if got := ask(t, openDatabase(t, filepath.Join(restored, agentDatabase)), "SELECT group_concat(key) FROM keys"); got != want {
			t.Errorf("with %q off the copy has %s, want %s", off, got, want)
		}
	}
}

func TestCredentialsAreOnlyInTheBackupAndForTheirOwner(t *testing.T) {
	t.Parallel()
	w := attached(t)
	const secret = "kq83mzp1vx7w0rt5"
	write(t, stateOf(w.User, "credentials/chat/keys.json"), secret)
	write(t, stateOf(w.User, "state/openclaw.sqlite"), "this is no database, and is long enough to be read as one")
	restored := backUpAndRestore(w, "openclaw.sqlite is not whole in the backup")
	wantText(t, read(filepath.Join(restored, "credentials/chat/keys.json"))+read(filepath.Join(restored, "openclaw.json")), secret, "backstay")
	for _, path := range []string{restored, filepath.Join(restored, "openclaw.json")} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	_ = filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, _ error) error {
		wantNone(t, path+read(path), secret, "host-copy")
		return nil
	})
}

func TestBackupLeavesTheHostOutWhenToldOrWhenTheWorkspaceIsNotIts(t *testing.T) {
	t.Parallel()
	w := attached(t)
	recipient := strings.TrimSpace(w.Backstay("backup", "keygen", t.TempDir()+"/key").Stdout)
	w.Write("backstay.toml", "[backup]\nhost_state = false\nrecipients = ['"+recipient+"']")
	w.Backstay("apply").Want(0)
	for _, agent := range []*rig.World{w, rig.New(t).With("HOME=" + w.User)} {
		if restored := backUpAndRestore(agent); restored != "" {
			t.Errorf("it was restored to %s", restored)
		}
	}
}
