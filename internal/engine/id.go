package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/capabilities/mail"
	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/keyfolder"
)

// ErrNoIdentity is for an agent that has none.
var ErrNoIdentity = errors.New("the agent has no identity.\nMake one with: backstay id init, or bring one back with: backstay id recover")

// errLogMoved means that another process has added to the key log since it was read.
var errLogMoved = errors.New("the key log keeps changing.\nTry again")

// self is the agent's identity as it stood at one moment. No lock is held: an
// event is added only if the log still ends where it did, and key files never change.
type self struct {
	dossier.Dossier
	own  identity.Own
	keys keyfolder.Folder
}

func (s self) secret(role keylog.Role) (keylog.Secret, error) {
	return s.keys.Get(role, s.Commitment(role))
}

func randomSecret() (s keylog.Secret) {
	_, _ = rand.Read(s[:])
	return s
}

func randomTag() (t keylog.Tag) {
	_, _ = rand.Read(t[:])
	return t
}

func (e *Engine) keysOf(id keylog.ID) (keyfolder.Folder, error) {
	dir, err := keyfolder.Locate(e.options.Environ.Get)
	return keyfolder.Folder(filepath.Join(dir, string(id))), err
}

// OutsideWorkspace refuses a place for secrets that checkpoints, and so backups, would cover.
func (e *Engine) OutsideWorkspace(path, remedy string) error {
	above := path
	for _, err := os.Lstat(above); err != nil && above != filepath.Dir(above); _, err = os.Lstat(above) {
		above = filepath.Dir(above)
	}
	if !e.homeless && within(e.root, canonicalOr(above)) {
		return fmt.Errorf("%s is inside the workspace, where the agent and its checkpoints would have the secrets.\n%s", path, remedy)
	}
	return nil
}

func (e *Engine) newKeyFolder(id keylog.ID) (keyfolder.Folder, error) {
	keys, err := e.keysOf(id)
	if err != nil {
		return keys, err
	}
	return keys, e.OutsideWorkspace(filepath.Dir(string(keys)), "Set BACKSTAY_KEYS to a folder outside it")
}

func (e *Engine) dossier(t txn, id keylog.ID) (d dossier.Dossier, err error) {
	cached, _ := e.keyLogs.Load(id)
	known, _ := cached.(keylog.Log)
	if d.Log, err = identity.Log(t.Tx, t.agent, id, known); err != nil {
		return d, err
	}
	e.keyLogs.Store(id, d.Log)
	d.Hearsay, err = identity.Hearsay(t.Tx, t.agent, id)
	return d, err
}

func (e *Engine) selfIn(t txn) (s self, err error) {
	if s.own, err = identity.Get(t.Tx, t.agent); err != nil || s.own.ID == "" {
		return s, cmp.Or(err, ErrNoIdentity)
	}
	if s.Dossier, err = e.dossier(t, s.own.ID); err != nil {
		return s, err
	}
	s.keys, err = e.keysOf(s.own.ID)
	return s, err
}

func (e *Engine) self(ctx context.Context) (s self, err error) {
	err = e.read(ctx, func(t txn) error {
		s, err = e.selfIn(t)
		return err
	})
	return s, err
}

// withSelf tries again whatever has failed while another process changed the keys.
func (e *Engine) withSelf(ctx context.Context, fn func(self) error) error {
	const tries = 20
	s, err := e.self(ctx)
	for n := 0; err == nil; n++ {
		failure := fn(s)
		if _, after := errors.AsType[afterword](failure); failure == nil || after {
			return failure
		}
		last := s.Last
		if s, err = e.self(ctx); err != nil || s.Last == last || n == tries {
			return failure
		}
	}
	return err
}

// changeOwn changes what is recorded beside the log.
func (e *Engine) changeOwn(ctx context.Context, detail string, change func(*identity.Own)) error {
	return e.write(ctx, store.Durable, func(t txn) error {
		own, err := identity.Get(t.Tx, t.agent)
		if change(&own); err != nil {
			return err
		}
		_, err = t.log(model.EventIdentity, "", detail)
		return cmp.Or(err, identity.Put(t.Tx, t.agent, own))
	})
}

func (s self) putKeys(keys keylog.Keys) error {
	if err := s.keys.Put(keylog.Working, keys.Working); err != nil || s.own.NextAway {
		return err
	}
	return s.keys.Put(keylog.Next, keys.Next)
}

// extend adds an event. Its keys are on disk before it is, and the old ones go only after, so a kill leaves the keys of whichever event is last.
func (e *Engine) extend(ctx context.Context, s self, d keylog.Draft, why string) error {
	if !failpoint.Off(failpoint.KeysFirst) {
		if err := s.putKeys(d.Keys()); err != nil {
			return err
		}
	}
	failpoint.Hit(failpoint.AfterKeysWritten)
	if err := e.write(ctx, store.Durable, func(t txn) error { return e.addEvent(t, s, d, why) }); err != nil {
		return err
	}
	failpoint.Hit(failpoint.AfterKeyEvent)
	if failpoint.Off(failpoint.KeysFirst) {
		_ = s.putKeys(d.Keys())
	}
	if err := e.afterEvent(ctx); err != nil {
		return afterword{fmt.Errorf("the keys were changed, but then: %w", err)}
	}
	return nil
}

// afterword marks a failure that came after an event was recorded, so that the event is not made again.
type afterword struct{ error }

func (a afterword) Unwrap() error { return a.error }

func (e *Engine) addEvent(t txn, s self, d keylog.Draft, why string) error {
	now, err := e.selfIn(t)
	if err != nil || now.Last != s.Last {
		return cmp.Or(err, errLogMoved)
	}
	past := keylog.Seal{Partial: now.own.Whole != s.Last}
	if past.Head, err = t.head(); err != nil {
		return err
	}
	if past.Signed, err = identity.TakeSignatures(t.Tx, t.agent); err != nil {
		return err
	}
	line := s.Sign(d, keylog.TimeOf(t.now), past)
	longer, err := s.Extend(line)
	if err != nil {
		return err
	}
	words := longer.History[s.Events].Words()
	if _, err := t.log(model.EventIdentity, "", fmt.Sprintf("key %d: %s (%s)", s.Events, words, why)); err != nil {
		return err
	}
	if now.own.Whole, now.own.Superseded, now.Run = longer.Last, false, ""; longer.Basis != s.Basis {
		now.Recoveries, now.own.Claim = nil, keylog.Proof{}
	}
	if e.keyLogs.Store(s.ID, longer); d.Role == keylog.Master && d.Successor == "" || d.Inherits != "" {
		err = cmp.Or(t.tellPeers(), t.news(model.TopicIdentity, "", "The agent's identity was "+words))
	}
	if d.Role == keylog.Master && d.Successor == "" {
		err = cmp.Or(err, t.incident(score.KeyLoss, fmt.Sprint(s.Events), score.Helped))
	}
	defer failpoint.Hit(failpoint.InsideKeyEvent)
	return cmp.Or(err, identity.PutLines(t.Tx, t.agent, s.ID, s.Events, []keylog.Line{line}), identity.PutHearsay(t.Tx, t.agent, s.ID, now.Hearsay), identity.Put(t.Tx, t.agent, now.own))
}

func (t txn) head() (h keylog.Head, err error) {
	if h.Seq, err = history.Head(t.Tx, t.agent); err != nil || h.Seq == 0 {
		return h, err
	}
	hash, err := history.HashAt(t.Tx, t.agent, h.Seq)
	h.Hash = digestOfHex(hash)
	return h, err
}

// afterEvent also delegates anew, so that a run's work goes on at once.
func (e *Engine) afterEvent(ctx context.Context) error {
	return e.withSelf(ctx, func(s self) error {
		if err := e.tidyKeys(ctx, s); err != nil || s.Successor != "" {
			return err
		}
		failpoint.Hit(failpoint.AfterKeysRetired)
		working, err := s.secret(keylog.Working)
		if err == nil {
			_, err = e.delegate(ctx, s, working)
		}
		return err
	})
}

// tidyKeys keeps the log's copy beside the keys, and then deletes the keys that the log has retired.
func (e *Engine) tidyKeys(ctx context.Context, s self) error {
	names := s.keys.Names()
	if len(names) == 0 {
		return nil
	}
	if info, err := os.Stat(s.keys.Log()); err != nil || info.Size() != int64(s.Bytes+s.Events) {
		if err == nil && info.Size() > int64(s.Bytes+s.Events) {
			if err := e.adoptCopy(ctx, s); err != nil {
				return err
			}
		}
		// The store's lock keeps an older copy from being written over a newer.
		if err := e.writeUnfenced(ctx, store.Lazy, func(t txn) error {
			if now, err := e.selfIn(t); err != nil || now.Last != s.Last {
				return cmp.Or(err, errLogMoved)
			}
			return atomicfile.Write(s.keys.Log(), []byte(keylog.Text(s.Lines...)), 0o600)
		}); err != nil {
			return err
		}
		failpoint.Hit(failpoint.AfterLogCopied)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc([]keylog.Role{keylog.Working, keylog.Next, keylog.Master}, func(r keylog.Role) bool { return name == keyfolder.Name(r, s.Commitment(r)) })
	})
	var err error
	for i := 0; len(names) > 0 && i < s.Seq(); i++ {
		for _, retired := range []string{keyfolder.Name(keylog.Working, s.History[i].Key.Digest()), keyfolder.Name(keylog.Next, s.History[i].Next)} {
			if slices.Contains(names, retired) {
				err = cmp.Or(err, s.keys.Remove(retired))
			}
		}
	}
	return err
}

func copyIn(keys keyfolder.Folder, id keylog.ID) keylog.Log {
	text, _ := readAtMost(keys.Log(), 2*keylog.MaxLogBytes)
	if l, err := keylog.Parse(text); err == nil && l.ID == id {
		return l
	}
	return keylog.Log{}
}

// adoptCopy is for a store that has come back from an older backup than the keys.
func (e *Engine) adoptCopy(ctx context.Context, s self) error {
	copied := copyIn(s.keys, s.ID)
	if copied.Shared(s.Log) < s.Events {
		return nil
	}
	return e.writeUnfenced(ctx, store.Durable, func(t txn) error {
		if now, err := e.selfIn(t); err != nil || now.Last != s.Last {
			return cmp.Or(err, errLogMoved)
		}
		return identity.PutLines(t.Tx, t.agent, s.ID, s.Events, copied.Lines[s.Events:])
	})
}

// InitIdentity makes one. An agent that has one keeps it.
func (e *Engine) InitIdentity(ctx context.Context, by string) (made bool, err error) {
	if err := e.RequireOperator(ctx, "making an identity"); err != nil {
		return false, err
	}
	if _, err := e.self(ctx); !errors.Is(err, ErrNoIdentity) {
		return false, err
	}
	s, _, err := e.found()
	if err != nil {
		return false, err
	}
	if err := e.write(ctx, store.Durable, func(t txn) error {
		own, err := identity.Get(t.Tx, t.agent)
		if made = own.ID == ""; err != nil || !made {
			return err
		}
		return t.become(s, by+" made the identity "+string(s.ID))
	}); err != nil || !made {
		return false, errors.Join(err, os.RemoveAll(string(s.keys))) // nobody has heard of it
	}
	return true, e.afterEvent(ctx)
}

// found puts a new identity's keys on disk.
func (e *Engine) found() (s self, keys keylog.Keys, err error) {
	master := randomSecret()
	line, keys := keylog.Found(master)
	if s.Log, err = s.Extend(line); err != nil {
		return s, keys, err
	}
	s.own = identity.Own{ID: s.ID, Since: e.clock.Now(), Whole: s.Last}
	if s.keys, err = e.newKeyFolder(s.ID); err != nil {
		return s, keys, err
	}
	return s, keys, cmp.Or(s.keys.Put(keylog.Master, master), s.putKeys(keys))
}

func (t txn) become(s self, detail string) error {
	_, err := t.log(model.EventIdentity, "", detail)
	return cmp.Or(err, identity.PutLines(t.Tx, t.agent, s.ID, 0, s.Lines), identity.Put(t.Tx, t.agent, s.own))
}

// loseIdentityRecord is for a ledger that has come back from a backup, and lacks what was signed and received since.
func (t txn) loseIdentityRecord() error {
	own, err := identity.Get(t.Tx, t.agent)
	if own.Whole = (keylog.Digest{}); err != nil || own.ID == "" {
		return err
	}
	counters, err := mail.GetCounters(t.Tx, t.agent)
	counters.Floor = t.now.UnixMilli()
	return cmp.Or(err, mail.PutCounters(t.Tx, t.agent, counters), identity.Put(t.Tx, t.agent, own))
}
