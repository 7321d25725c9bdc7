package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/login"
	"github.com/backstay/backstay/internal/capabilities/token"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// How long a login link waits to be used, and how long a login lasts.
const (
	LoginLinkLife = 10 * time.Minute
	LoginLife     = 7 * 24 * time.Hour
)

// ErrNoLogin means that what was offered lets nobody in. Its text is for the person who offered it.
var ErrNoLogin = errors.New("not logged in")

// Person is who a login stands for.
type Person struct {
	// Name is what they are called, and Signature how the record names them.
	Name, Signature string
	// Operator is false for one who may only look.
	Operator bool
	// Agent, if set, is the only one that they may see.
	Agent string
}

// Sees reports whether they may look at an agent.
func (p Person) Sees(agent string) bool { return p.Agent == "" || p.Agent == agent }

// Login is a browser's. Both halves are needed, and the console has them travel apart.
type Login struct{ Key, Secret string }

// The two are hashed under different words, so that neither a link nor a login can pass for the other.
func (l Login) stored() string      { return "login " + l.Key + " " + l.Secret }
func storedLink(code string) string { return "link " + code }

// NewLoginLink makes the code of a link that lets an operator in once.
func (f *Fleet) NewLoginLink(ctx context.Context, by string) (code string, err error) {
	code = rand.Text()
	return code, f.base.store.Write(ctx, store.Lazy, func(tx *store.Tx) error {
		return login.Add(tx, storedLink(code), login.Login{Name: f.base.storable(by, 100), ExpiresAt: tx.Now().Add(LoginLinkLife)})
	})
}

// LogIn takes a link's code or a token of the API.
func (f *Fleet) LogIn(ctx context.Context, offered string) (made Login, err error) {
	// A stranger's guess is turned away by a read, so that it keeps no agent from writing.
	if err := f.base.store.Read(ctx, func(tx *store.Tx) error {
		_, err := loginFor(tx, offered, login.Find)
		return err
	}); err != nil {
		return made, err
	}
	use := login.Take
	if failpoint.Off(failpoint.OneTimeLink) {
		use = login.Find
	}
	made = Login{Key: strings.ToLower(rand.Text()[:16]), Secret: rand.Text()}
	return made, f.base.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		l, err := loginFor(tx, offered, use)
		if err != nil {
			return err
		}
		l.ExpiresAt = tx.Now().Add(LoginLife)
		return login.Add(tx, made.stored(), l)
	})
}

func loginFor(tx *store.Tx, offered string, link func(*store.Tx, string) (login.Login, bool, error)) (login.Login, error) {
	t, found, err := token.Holding(tx, offered)
	switch {
	case err != nil:
		return login.Login{}, err
	case found && !t.Valid(tx.Now()):
		return login.Login{}, model.Refuse(ErrNoLogin, "That token has expired or was revoked.")
	case found && t.Scope == model.ScopeAgent && !failpoint.Off(failpoint.TokenScope):
		return login.Login{}, model.Refuse(ErrNoLogin, "That is an agent's token, and the console is for people. Use one whose scope is operator or read.")
	case found:
		return login.Login{Token: t.ID}, nil
	}
	l, found, err := link(tx, storedLink(offered))
	if err == nil && !found {
		err = model.Refuse(ErrNoLogin, "That is not a token of this store, or it is a link that has been used or has expired.")
	}
	return l, err
}

// PersonOf says who holds a login. It reads the token afresh, so that revoking that ends the login.
func (f *Fleet) PersonOf(ctx context.Context, held Login) (p Person, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		l, found, err := login.Find(tx, held.stored())
		p = Person{Name: l.Name, Signature: l.Name + " (in the console)", Operator: true}
		if found && l.Token != "" {
			var t model.Token
			t, found, err = token.Get(tx, l.Token)
			found = found && t.Valid(tx.Now())
			p = Person{t.Name, t.Name + " (token " + t.ID + ", in the console)", t.Scope == model.ScopeOperator || failpoint.Off(failpoint.TokenScope), t.Agent}
		}
		if failpoint.Off(failpoint.TokenAgent) {
			p.Agent = ""
		}
		if err == nil && !found {
			err = ErrNoLogin
		}
		return err
	})
	if err != nil {
		return Person{}, err
	}
	return p, nil
}

// LogOut ends a login.
func (f *Fleet) LogOut(ctx context.Context, held Login) error {
	return f.base.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		_, _, err := login.Take(tx, held.stored())
		return err
	})
}

// LogOutEveryone ends every login and link.
func (f *Fleet) LogOutEveryone(ctx context.Context, p Person) error {
	if !p.Operator || p.Agent != "" {
		return model.Refuse(model.ErrApproval, "only an operator of every agent can end other people's logins. Nothing was changed")
	}
	return f.base.store.Write(ctx, store.Durable, login.DropAll)
}
