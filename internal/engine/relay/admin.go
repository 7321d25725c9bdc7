package relay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/capabilities/mailbox"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/storage/store"
)

// Order is an operator's word on one identity. None forgets its log, or it could come back with a fork.
type Order string

// The orders.
const (
	Allow      Order = "allow"
	Block      Order = "block"
	Deregister Order = "deregister"
	Expire     Order = "expire"
)

// Obey carries one out. It takes effect at once, also in a relay that another process serves.
func (r *Relay) Obey(ctx context.Context, o Order, id keylog.ID) error {
	return r.decide(ctx, store.Durable, id, func(tx *store.Tx, a *mailbox.Account) error {
		switch {
		case o == Allow || o == Block:
			a.Allowed, a.Blocked = o == Allow, o == Block
			return mailbox.Put(tx, *a)
		case !a.Registered:
			return fmt.Errorf("%s is not registered here.\nSee those that are with: backstay relay list", id)
		case o == Expire:
			return mailbox.EndSessions(tx, id)
		}
		a.Registered = false
		return cmp.Or(mailbox.Put(tx, *a), mailbox.Empty(tx, id))
	})
}

// Listed is one identity, as its operator is shown it.
type Listed struct {
	ID           keylog.ID `json:"id"`
	Registered   bool      `json:"registered"`
	Blocked      bool      `json:"blocked"`
	Allowed      bool      `json:"allowed"`
	Events       int       `json:"events"`
	Forks        int       `json:"forks"`
	Recoveries   int       `json:"recoveries"`
	WaitingBytes int       `json:"waiting_bytes"`
}

// List gives all that it knows.
func (r *Relay) List(ctx context.Context) (list []Listed, err error) {
	list = []Listed{}
	err = r.store.Read(ctx, func(tx *store.Tx) error {
		accounts, err := mailbox.All(tx)
		for _, a := range accounts {
			waiting, _, loadErr := mailbox.Load(tx, a.ID, "")
			list, err = append(list, Listed{a.ID, a.Registered, a.Blocked, a.Allowed, a.Log.Events, len(a.Forks), len(a.Recoveries), waiting}), cmp.Or(err, loadErr)
		}
		return err
	})
	return list, err
}
