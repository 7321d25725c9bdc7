package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/home"
)

// Restoring asks for a backup to be brought back.
type Restoring struct {
	Shelf
	// Key is the file of an identity. ID, if set, is the beginning of the backup's.
	Key, ID string
	// To is absolute. Without it, the files go to the agent's workspace here, or else to the current folder.
	To, By string
	// Stopped asks for the operator's word that the old instance is stopped.
	Stopped  func(agent string, age time.Duration) bool
	Progress Progress
}

// Restored is what a restore did.
type Restored struct {
	Agent      string    `json:"agent"`
	Backup     string    `json:"backup"`
	At         time.Time `json:"at"`
	AgeSeconds int64     `json:"age_seconds"`
	// Folder and Checkpoint are empty for an agent with no workspace.
	Folder     string `json:"folder"`
	Checkpoint string `json:"checkpoint"`
	Files      Moved  `json:"files"`
	// HostState is the folder that has been given a host's own state, if the backup held one's.
	HostState string `json:"host_state,omitempty"`
	// LedgerKept means that this home had the agent already, so the rest is zero.
	LedgerKept   bool       `json:"ledger_kept"`
	Epoch        int64      `json:"epoch"`
	VoidedGrants int        `json:"voided_grants"`
	HeldMessages int        `json:"held_messages"`
	Gap          *model.Gap `json:"gap"`
}

type restorer struct {
	*Engine
	Restoring
	backup *backup.Reader
	done   Restored
}

const restoringIs = "restoring a backup"

// Restore needs nothing but the backup and its key. After a kill, the same call finishes it.
func Restore(ctx context.Context, o Options, asked Restoring) (Restored, error) {
	if err := RequireOperatorOffline(o.Environ, restoringIs); err != nil {
		return Restored{}, err
	}
	at, err := asked.shelfHere(ctx, o)
	if err != nil {
		return Restored{}, err
	}
	from, err := at.open()
	key, keyErr := readKey(asked.Key)
	if err := cmp.Or(err, keyErr); err != nil {
		return Restored{}, err
	}
	entries, err := backup.Entries(ctx, from)
	if err != nil {
		return Restored{}, err
	}
	wanted, err := narrow(from, entries, asked.ID)
	if err != nil {
		return Restored{}, err
	}
	entry, err := newestOf(ctx, from, wanted, key, o.Agent, false)
	if err != nil {
		return Restored{}, err
	}
	r := &restorer{Engine: &Engine{options: o, unrecorded: new(sync.Map)}, Restoring: asked}
	if r.backup, err = backup.Open(ctx, from, entry, key); err == nil {
		defer r.backup.Close()
		if err = r.run(ctx, from.String()); err == nil {
			err = r.restoreHostState(ctx)
		}
	}
	if err != nil {
		return Restored{}, r.offerOlder(ctx, from, entries, entry, key, err)
	}
	return r.done, nil
}

func (s Shelf) shelfHere(ctx context.Context, o Options) (shelf, error) {
	e, err := agentIfAny(ctx, o, s)
	if e != nil {
		defer e.Close()
	}
	return s.over(e, o.Environ), err
}

func (r *restorer) run(ctx context.Context, source string) error {
	e, err := connectToRestore(r.options)
	if err != nil {
		return err
	}
	defer e.Close()
	if inside, err := e.isAgent(ctx); err != nil || inside {
		return cmp.Or(err, notForAgents(restoringIs))
	}
	unlock, err := beacon.Exclusive(ctx, e.home.Restoring())
	if err != nil {
		return err
	}
	defer unlock()
	m := r.backup.Manifest
	if err := config.CheckName(m.Agent); err != nil {
		return fmt.Errorf("%w: %w", backup.ErrDamaged, err)
	}
	age := max(e.clock.Now().Sub(m.At), 0)
	r.Engine = e
	r.done = Restored{Agent: m.Agent, Backup: r.backup.Entry.ID, At: m.At, AgeSeconds: int64(age.Seconds()), Files: newMoved("", "")}
	var here *registry.Agent
	if err := e.store.Read(ctx, func(tx *store.Tx) (err error) {
		here, err = r.survey(tx, source)
		return err
	}); err != nil {
		return err
	}
	if here != nil {
		return r.refill(ctx, *here)
	}
	if !r.Stopped(m.Agent, age) {
		return fmt.Errorf("%s is not in %s, so its ledger would come from a backup that is %s old. Two instances would repeat each other's actions. Nothing was restored.\n"+
			"Make sure that the old one is stopped for good, then repeat this command with --old-instance-stopped", m.Agent, e.home, plain.Span(age))
	}
	return r.revive(ctx)
}

func connectToRestore(o Options) (*Engine, error) {
	e, err := connect(o, true)
	if dir, _ := home.Locate(o.Environ.Get); errors.Is(err, model.ErrStore) && o.Environ.Get(DatabaseVariable) == "" && len(dir.Agents()) > 0 {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("%s\nIf it cannot be put right, move %s away, and repeat this command", first, dir)
	}
	return e, err
}

// survey chooses the folder, and returns the agent if this home has it. It refuses
// one whose history does not hold the backup's, as neither ledger could stand for both.
func (r *restorer) survey(tx *store.Tx, source string) (here *registry.Agent, err error) {
	m := r.backup.Manifest
	if here, err = registry.ByName(tx, m.Agent); err != nil {
		return nil, err
	}
	var folders []string
	if here != nil {
		hash, err := history.HashAt(tx, here.ID, m.Event)
		if pruned, _ := history.GetPruning(tx, here.ID); err == nil && hash == "" && m.Event <= pruned.Anchor.Seq {
			err = fmt.Errorf("the backup is older than what retention has kept of the history of %s, so the two cannot be compared. Nothing was changed.\n"+
				"Restore into another state folder by setting BACKSTAY_HOME, with no init before it", m.Agent)
		}
		if err != nil || hash != m.Hash {
			return nil, cmp.Or(err, fmt.Errorf("%s has an agent named %s whose history has diverged from the backup's, or ends before it. A restore replaces no ledger, so nothing was changed.\n"+
				"Restore into another state folder by setting BACKSTAY_HOME, with no init before it", r.home, m.Agent))
		}
		if folders, err = registry.Folders(tx, here.ID); err != nil {
			return nil, err
		}
	}
	if r.homeless = m.Checkpoint == nil; r.homeless {
		return here, nil
	}
	r.root = resolved(cmp.Or(r.To, likeliest(folders, m.Checkpoint.Folder), r.options.Dir, "."))
	r.done.Folder, r.done.Checkpoint = r.root, m.Checkpoint.ID
	return here, r.checkTarget(tx, source)
}

// likeliest is the preferred folder if it is one of them, or else the first.
func likeliest(folders []string, preferred string) (folder string) {
	for _, f := range folders {
		if folder == "" || f == preferred {
			folder = f
		}
	}
	return folder
}

func (r *restorer) checkTarget(tx *store.Tx, source string) error {
	const another = "Nothing was changed.\nName another folder with --to"
	owner, err := registry.ByPlace(tx, r.root)
	info, statErr := os.Stat(r.root)
	switch {
	case err != nil:
		return err
	case owner != nil && owner.Name != r.done.Agent:
		return fmt.Errorf("%s belongs to the agent %s. %s", r.root, owner.Name, another)
	case statErr == nil && !info.IsDir(), statErr != nil && !errors.Is(statErr, fs.ErrNotExist):
		return fmt.Errorf("%s is not a folder that can be used. %s", r.root, another)
	case filepath.IsAbs(source) && (within(r.root, source) || within(source, r.root)):
		return fmt.Errorf("the workspace %s and the backups in %s would lie one in the other. %s", r.root, source, another)
	case within(r.realHome(), r.root):
		return fmt.Errorf("%s is in the state folder. %s", r.root, another)
	}
	return nil
}
