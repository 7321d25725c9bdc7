package harness

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/sandbox"
)

const (
	backupFolder  = "backups"
	backupKeyFile = "backup.key"
)

// recipient is that of a key which, like the backups, outlives the agent's machine.
func (t *trial) recipient() string {
	if t.backupRecipient == "" {
		var err error
		t.backupRecipient, err = engine.NewBackupKey(t.path(backupKeyFile))
		t.must("make a key for backups", err)
	}
	return t.backupRecipient
}

func (t *trial) backUp() (id string) {
	var made struct{ ID string }
	t.must("read the backup's id", json.Unmarshal([]byte(t.operate("backup", "--json", "--to", t.path(backupFolder), "--recipient", t.recipient())), &made))
	return made.ID
}

// loseRecord kills the agent a step after its last backup, so that the world is ahead of what can be restored.
func (t *trial) loseRecord(backUp func()) {
	targets := t.targets()
	first := t.dice.IntN(max(1, len(targets)-1))
	t.start()
	held := t.holdAt(t.inFlight(targets[first]))
	backUp()
	held.release(answer{})
	t.kill(t.holdAt(moment{Place: targets[min(first+1, len(targets)-1)]}))
	t.must("close the record", t.engine.Close())
	t.engine, t.expected = nil, append(t.expected, model.TopicGap)
}

func (t *trial) destroy(folders ...string) {
	for _, folder := range folders {
		t.must("delete "+folder, sandbox.Remove(t.path(folder)))
	}
}

func (t *trial) restoring(flags ...string) []string {
	return append([]string{"restore", "--from", t.path(backupFolder), "--key-file", t.path(backupKeyFile), "--to", t.Workspace, "--old-instance-stopped"}, flags...)
}

func (t *trial) restore(flags ...string) {
	t.operate(t.restoring(flags...)...)
	e, err := engine.Open(t.ctx, t.options())
	t.must("open the restored record", err)
	t.adopt(e)
}

func stateRestore(t *trial) {
	t.loseRecord(func() { t.backUp() })
	store := home.Dir(t.path(stateFolder)).Store()
	t.must("damage the record", cmp.Or(os.RemoveAll(store+"-wal"), os.RemoveAll(store+"-shm"), os.WriteFile(store, []byte("what a failed disk leaves"), 0o600)))
	t.strike("overwrote its record")
	if t.try("do", "--key", "drill-without-a-record", "--", "true").code == 0 {
		t.fail("an action ran though the record was destroyed", "Report this as a fault in backstay.")
	}
	t.destroy(stateFolder)
	t.restore()
	t.start()
	t.judge()
}

func backupCorruption(t *trial) {
	intact := t.backUp()
	packs := func() []string {
		paths, _ := filepath.Glob(t.path(backupFolder, "packs", "*", "*"))
		return paths
	}
	older := packs()
	t.loseRecord(func() { t.backUp() })
	t.destroy(stateFolder)
	for _, path := range slices.DeleteFunc(packs(), func(path string) bool { return slices.Contains(older, path) }) {
		data, err := os.ReadFile(path)
		t.must("read a backup", err)
		data[t.dice.IntN(len(data))] ^= 1
		t.must("damage a backup", cmp.Or(os.Remove(path), os.WriteFile(path, data, 0o600)))
	}
	t.strike("deleted its record, and flipped a bit in each part of the newest backup")
	if t.try("backup", "verify", "--from", t.path(backupFolder)).code == 0 || t.try(t.restoring()...).code == 0 {
		t.fail("a damaged backup was taken for a good one", "Report this as a fault in backstay.")
	}
	t.restore("--backup", intact)
	t.start()
	t.judge()
}

func migration(t *trial) {
	var id string
	if t.Subject.HasIdentity {
		id = t.saveIdentity("backup", t.path(identityFile), "--recipient", t.recipient())
	}
	// A new machine gets what its owner installs: the host's settings, and the packages that a backup skips.
	t.must("keep a new machine's HOME", sandbox.Copy(t.ctx, t.path(homeFolder), t.path("new-home"), ""))
	t.loseRecord(func() { t.backUp() })
	t.destroy(stateFolder, keyFolder, homeFolder)
	t.must("empty the workspace", cmp.Or(empty(t.Workspace, t.config.Checkpoints.SkipFolders()), os.Rename(t.path("new-home"), t.path(homeFolder))))
	t.strike("deleted its record, its keys, its HOME and its workspace")
	if t.restore(); id != "" {
		t.recoverIdentity(t.path(identityFile), "--key-file", t.path(backupKeyFile))
	}
	t.ifStuck = "It may need a file that is in no backup. Keep all its state in the workspace, and see what backstay checkpoint says that it skips."
	t.start()
	if t.judge(); id != "" {
		t.wantIdentity(id)
	}
}

// empty removes all that is in a folder, but for the folders of some names.
func empty(dir string, kept []string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case !entry.IsDir():
			err = cmp.Or(err, os.Remove(path))
		case !slices.Contains(kept, entry.Name()):
			_ = os.Chmod(path, 0o700)
			err = cmp.Or(err, empty(path, kept))
			_ = os.Remove(path) // it stays if it holds one of those
		}
	}
	return err
}
