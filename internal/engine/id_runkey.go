package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/backstay/backstay/internal/capabilities/lease"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// delegationWait is how long a run's process waits for its supervisor, which looks every second.
const delegationWait = 5 * time.Second

// runKey is all that a run's processes sign with. They never open the key folder.
type runKey struct {
	keylog.Delegation
	line   keylog.Line
	signer keylog.Signer
}

// signingEpoch is the run's, or outside one that of the last run. It fails for a run that has been replaced.
func (e *Engine) signingEpoch(ctx context.Context) (epoch int64, err error) {
	err = e.read(ctx, func(t txn) error {
		l, err := lease.Get(t.Tx, t.agent)
		epoch = cmp.Or(t.epoch, l.Epoch)
		return cmp.Or(err, t.fence(lease.Fence))
	})
	return epoch, err
}

func (e *Engine) runKeyPath(s self, epoch int64) string {
	return filepath.Join(e.Files().RunKeys(), fmt.Sprintf("%d-%d", s.Seq(), epoch))
}

// readRunKey gives one that lasts for that long yet.
func (e *Engine) readRunKey(s self, epoch int64, lasts time.Duration) (k runKey, ok bool) {
	text, _ := os.ReadFile(e.runKeyPath(s, epoch))
	secret, rest, err := keylog.ParseSecret(text)
	if err != nil || len(rest) != 1 {
		return k, false
	}
	k = runKey{line: rest[0], signer: secret.Signer()}
	k.Delegation, err = keylog.OpenDelegation(k.line)
	now := keylog.TimeOf(e.clock.Now())
	return k, err == nil && k.By == s.Key && k.Key == k.signer.Key() && k.Covers(now) && now.Add(lasts) < k.Expires
}

// delegate makes a run key unless a fresh one is there, and deletes those that it succeeds.
func (e *Engine) delegate(ctx context.Context, s self, working keylog.Secret) (runKey, error) {
	epoch, err := e.signingEpoch(ctx)
	if k, ok := e.readRunKey(s, epoch, keylog.RunKeyLife/2); ok || err != nil {
		return k, err
	}
	secret, dir := randomSecret(), e.Files().RunKeys()
	k := runKey{signer: secret.Signer()}
	k.line = s.Delegate(working.Signer(), k.signer.Key(), epoch, keylog.TimeOf(e.clock.Now()))
	k.Delegation, err = keylog.OpenDelegation(k.line)
	if err := cmp.Or(err, os.MkdirAll(dir, 0o700), atomicfile.Write(e.runKeyPath(s, epoch), []byte(secret.Text()+keylog.Text(k.line)), 0o600)); err != nil {
		return k, fmt.Errorf("the run key cannot be stored: %w.\nCheck that the state folder is writable", err)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var old keylog.Delegation
		if _, err := fmt.Sscanf(entry.Name(), "%d-%d", &old.Seq, &old.Epoch); err == nil && k.Succeeds(old) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // it expires anyway
		}
	}
	return k, nil
}

// runKey gives the key to sign with now.
func (e *Engine) runKey(ctx context.Context) (s self, k runKey, err error) {
	if e.InRun() && !e.supervises.Load() {
		return e.awaitRunKey(ctx)
	}
	err = e.withSelf(ctx, func(now self) error {
		working, err := e.workingKey(ctx, now)
		if s = now; err == nil {
			k, err = e.delegate(ctx, s, working)
		}
		return err
	})
	return s, k, err
}

func (e *Engine) awaitRunKey(ctx context.Context) (s self, k runKey, err error) {
	for began := e.clock.Now(); ; {
		epoch, fenced := e.signingEpoch(ctx)
		if s, err = e.self(ctx); err != nil || fenced != nil {
			return s, k, cmp.Or(err, fenced)
		}
		if k, ok := e.readRunKey(s, epoch, time.Second); ok {
			return s, k, nil
		}
		if e.clock.Now().Sub(began) > delegationWait {
			return s, k, errors.New("this run has no key to sign with, as its supervisor could not delegate one.\nA person can see why with: backstay doctor")
		}
		if err := e.clock.Sleep(ctx, 10*time.Millisecond); err != nil {
			return s, k, err
		}
	}
}

// KeepKeys replaces the keys that are lost or due, and renews the run key. An agent with no identity has none.
func (e *Engine) KeepKeys(ctx context.Context) error {
	if _, _, err := e.runKey(ctx); !errors.Is(err, ErrNoIdentity) {
		return err
	}
	return nil
}
