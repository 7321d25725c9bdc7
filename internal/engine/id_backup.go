package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/capabilities/identity"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/slip39"
	"github.com/backstay/backstay/internal/system/keyfolder"
)

// Brought is what a person has brought to show the master secret.
type Brought struct {
	// Master is set by a backup file, and Shares are still to be combined.
	Master *keylog.Secret
	Shares []slip39.Share
	// ID and Log are those that came with it, if any did.
	ID  keylog.ID
	Log keylog.Log
}

// Opener opens an encrypted backup.
type Opener struct {
	// KeyFile holds age keys, and may be empty.
	KeyFile    string
	Passphrase func() (string, error)
}

// Add takes a backup file, a master secret's own file, or shares.
func (b *Brought) Add(file []byte, o Opener) (err error) {
	if identity.IsSealed(file) {
		var keys backup.Key
		if o.KeyFile != "" {
			if keys, err = readKey(o.KeyFile); err != nil {
				return err
			}
		}
		if file, err = identity.Unseal(file, keys, o.Passphrase); err != nil {
			return fmt.Errorf("the backup cannot be opened: %w", err)
		}
	}
	text := page.Decode(file)
	if b.ID = cmp.Or(b.ID, keylog.FindID(text)); !keylog.HoldsSecret(text) {
		shares, err := slip39.Read(text)
		b.Shares = append(b.Shares, shares...)
		return err
	}
	master, lines, err := keylog.ParseSecret(file)
	if b.Master = &master; err == nil {
		b.Log, err = keylog.Log{}.Extend(lines...)
	}
	return err
}

// Secret combines the shares, if it is those that were brought.
func (b Brought) Secret() (*keylog.Secret, error) {
	if b.Master != nil {
		return b.Master, nil
	}
	secret, err := slip39.Combine(b.Shares, "")
	if err == nil && len(secret) != len(keylog.Secret{}) {
		err = fmt.Errorf("the shares hold a secret of %d bytes, so they are not backstay's, which have 33 words", len(secret))
	}
	if err != nil {
		return nil, err
	}
	return new(keylog.Secret(secret)), nil
}

func (e *Engine) withMaster(ctx context.Context, a Authority, doing string) (s self, master keylog.Secret, err error) {
	if err = e.RequireOperator(ctx, doing); err == nil {
		s, err = e.self(ctx)
	}
	if err == nil {
		master, err = s.master(a)
	}
	return s, master, err
}

// BackUpIdentity gives the text of an age file. With no recipient, the passphrase opens it.
func (e *Engine) BackUpIdentity(ctx context.Context, a Authority, recipients []string, passphrase func() (string, error)) ([]byte, error) {
	s, master, err := e.withMaster(ctx, a, "backing up the identity")
	words := ""
	if err == nil && len(recipients) == 0 {
		words, err = passphrase()
	}
	if err != nil {
		return nil, err
	}
	file, err := identity.Seal(master, s.Log, recipients, words)
	if err != nil {
		return nil, err
	}
	return file, e.changeOwn(ctx, a.By+" made an encrypted backup of the master secret", func(*identity.Own) {})
}

func digestOfShare(words string) keylog.Digest {
	return sha256.Sum256([]byte("backstay share\n" + words))
}

// Split makes word shares of the master secret. Earlier ones go on working.
func (e *Engine) Split(ctx context.Context, a Authority, need, count int) ([]string, error) {
	_, master, err := e.withMaster(ctx, a, "splitting the master secret")
	if err != nil {
		return nil, err
	}
	shares, err := slip39.Split(master[:], need, count, rand.Reader)
	if err != nil {
		return nil, err
	}
	return shares, e.changeOwn(ctx, fmt.Sprintf("%s split the master secret into %d shares, of which %d recover it", a.By, count, need), func(own *identity.Own) {
		const remembered = 16 * slip39.MaxShares
		for _, words := range shares {
			own.Shares = append(own.Shares[max(0, len(own.Shares)+1-remembered):], digestOfShare(words))
		}
	})
}

// Checked is what CheckBackup found.
type Checked struct {
	ID keylog.ID `json:"id"`
	// Shares counts those that were given, and Known those that this agent has made. Need is how many recover it.
	Shares int `json:"shares"`
	Known  int `json:"known"`
	Need   int `json:"need"`
	// Recovers means that they were enough, and do bring this identity back.
	Recovers bool `json:"recovers"`
	// Compared means that the secret was held against the agent's key log.
	Compared bool `json:"compared"`
}

// CheckBackup tests shares or a backup file, and changes no key. e is nil for a holder who has no agent.
func CheckBackup(ctx context.Context, e *Engine, b Brought, by string) (c Checked, err error) {
	var s self
	if e != nil {
		if s, err = e.self(ctx); errors.Is(err, ErrNoIdentity) {
			err = nil
		}
		if err = cmp.Or(err, e.RequireOperator(ctx, "checking a backup of the identity")); err != nil {
			return c, err
		}
	}
	c = Checked{ID: cmp.Or(s.ID, b.ID), Shares: len(b.Shares)}
	for _, share := range b.Shares {
		if c.Need = share.Threshold(); slices.Contains(s.own.Shares, digestOfShare(share.Words())) {
			c.Known++
		}
	}
	master, err := b.Secret()
	if errors.Is(err, slip39.ErrTooFew) && c.Shares > 0 {
		return c, slip39.Check(b.Shares)
	} else if err != nil {
		return c, err
	}
	if c.Recovers = true; s.ID == "" {
		c.ID = cmp.Or(b.ID, foundedBy(*master).ID)
		return c, nil
	}
	if _, err := s.master(Authority{Master: master}); err != nil {
		return c, err
	}
	c.Compared = true
	return c, e.changeOwn(ctx, by+" read a backup of the master secret back", func(own *identity.Own) { own.Checked = s.Root })
}

func foundedBy(master keylog.Secret) keylog.Log {
	line, _ := keylog.Found(master)
	l, _ := keylog.Log{}.Extend(line)
	return l
}

// Forget takes the master secret off this machine, and if asked the next key too.
func (e *Engine) Forget(ctx context.Context, by string, nextToo bool) error {
	if err := e.RequireOperator(ctx, "deleting keys"); err != nil {
		return err
	}
	return e.withSelf(ctx, func(s self) error {
		if s.own.Checked != s.Root {
			return errors.New("no backup of the master secret has been read back, so nothing was deleted.\nMake one with backstay id split or id backup, and then run: backstay id check")
		}
		detail := by + " took the master secret off this machine"
		if nextToo {
			detail += ", and the next key"
		}
		if err := e.changeOwn(ctx, detail, func(own *identity.Own) { own.NextAway = own.NextAway || nextToo }); err != nil {
			return err
		}
		err := s.keys.Remove(keyfolder.Name(keylog.Master, s.Commitment(keylog.Master)))
		if nextToo {
			err = cmp.Or(err, s.keys.Remove(string(keylog.Next)+"-"))
		}
		return err
	})
}
