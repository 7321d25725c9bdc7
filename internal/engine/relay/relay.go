// Package relay holds a relay's use cases. A relay witnesses key logs, times recoveries and holds
// mail. It can withhold what it holds, and cannot forge any of it. Refusals are *relaywire.Refusal.
package relay

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/backstay/backstay/internal/capabilities/mailbox"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/httpsig"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// Options are the operator's.
type Options struct {
	// Create makes the relay if its folder has none.
	Create bool
	// Closed admits only the identities that have been allowed.
	Closed      bool
	MaxAccounts int
	// CredentialLife is cut to that of the run key.
	CredentialLife time.Duration
}

// Relay is safe for concurrent use.
type Relay struct {
	Options
	store  *store.Store
	signer keylog.Signer
}

// Open takes the folder of its store and its key.
func Open(dir string, o Options) (*Relay, error) {
	r, path := &Relay{Options: o}, filepath.Join(dir, "relay.db")
	_, err := os.Stat(path)
	fresh := errors.Is(err, fs.ErrNotExist)
	if fresh && !o.Create {
		return nil, fmt.Errorf("there is no relay in %s.\nName its folder with --data", dir)
	}
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = atomicfile.Update(filepath.Join(dir, "relay.key"), 0o600, func(old []byte) ([]byte, error) {
			if old == nil && fresh {
				var secret keylog.Secret
				_, _ = rand.Read(secret[:])
				old = []byte("# Agents name this relay by its key, so keep a copy.\n" + secret.Text())
			}
			secret, _, err := keylog.ParseSecret(old)
			r.signer = secret.Signer()
			return old, err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the relay's key in %s cannot be used: %w.\nPut relay.key back, or name a new folder with --data", dir, err)
	}
	if r.store, err = store.OpenRelay(path, o.Create); err != nil {
		return nil, err
	}
	return r, nil
}

// Close releases the store.
func (r *Relay) Close() error { return r.store.Close() }

// About gives its key and its time.
func (r *Relay) About() relaywire.About {
	return relaywire.About{Key: r.signer.Key(), At: keylog.TimeOf(time.Now())}
}

func now(tx *store.Tx) keylog.Time { return keylog.TimeOf(tx.Now()) }

// Sweep forgets what has expired.
func (r *Relay) Sweep(ctx context.Context) error {
	return r.store.Write(ctx, store.Lazy, func(tx *store.Tx) error { return mailbox.Sweep(tx, now(tx)) })
}

// authentic spends a request's nonce by itself, so that one which is refused now cannot be played again later.
func (r *Relay) authentic(ctx context.Context, s httpsig.Signed, key keylog.Key) error {
	created := time.Unix(s.Created, 0)
	switch {
	case s.Tag != r.signer.Key().String():
		return relaywire.Refuse(relaywire.WrongRelay, "the signature's tag is not this relay's key")
	case time.Since(created).Abs() > keylog.Skew:
		return relaywire.Refuse(relaywire.Unsigned, "the signature's time is more than %s from the relay's, %s. Set the clock", keylog.Skew, time.Now().UTC().Format(time.RFC3339))
	case !key.Verifies(s.Base, s.Signature):
		return relaywire.Refuse(relaywire.Unsigned, "the signature is wrong")
	}
	first := false
	err := r.store.Write(ctx, store.Lazy, func(tx *store.Tx) (err error) {
		first, err = mailbox.UseNonce(tx, keylog.Digest(sha256.Sum256(append(key[:], s.Nonce...))).Tag(), keylog.TimeOf(created).Add(2*keylog.Skew))
		return err
	})
	if err == nil && !first && !failpoint.Off(failpoint.Nonces) {
		return relaywire.Refuse(relaywire.Unsigned, "the request has been seen before. Sign it with a new nonce")
	}
	return err
}

// fromAnyone is for what proves itself, whoever brings it. Its keyid is the key.
func (r *Relay) fromAnyone(ctx context.Context, s httpsig.Signed) error {
	var key keylog.Key
	if key.UnmarshalText([]byte(s.KeyID)) != nil {
		return relaywire.Refuse(relaywire.Unsigned, "the signature's keyid is not a public key")
	}
	return r.authentic(ctx, s, key)
}

// decide runs a transaction that stands even if it ends in a refusal.
func (r *Relay) decide(ctx context.Context, d store.Durability, id keylog.ID, fn func(*store.Tx, *mailbox.Account) error) (err error) {
	var refusal *relaywire.Refusal
	err = r.store.Write(ctx, d, func(tx *store.Tx) error {
		a, err := mailbox.Get(tx, id)
		if err == nil {
			err = fn(tx, &a)
		}
		if refusal, _ = errors.AsType[*relaywire.Refusal](err); refusal != nil {
			return nil
		}
		return err
	})
	if err == nil && refusal != nil {
		return refusal
	}
	return err
}
