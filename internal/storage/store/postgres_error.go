package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/backstay/backstay/internal/pure/model"
)

// The server's codes.
const (
	undefinedTable   = "42P01"
	lockNotAvailable = "55P03"
	invalidParameter = "22023"
)

// errStatement marks the refusal of one statement, which the others of its transaction need not share.
var errStatement = errors.New("a statement was refused")

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// explain words a failure that committed nothing.
func (p *postgres) explain(err error) error {
	if err == nil {
		return nil
	}
	state := sqlState(err)
	is := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(state, prefix) {
				return true
			}
		}
		return false
	}
	problem, next, kind := "cannot be used", "Run: backstay doctor", errStatement
	switch _, bad := errors.AsType[badValue](err); {
	case bad, errors.Is(err, errClosed):
	case errors.Is(err, errReplaced):
		problem, next = "was replaced", "Put the right database back, then start again."
	case is(lockNotAvailable, "40"):
		problem, next, kind = "stayed locked for "+p.options.Patience.String(), "Find the session that holds the lock in pg_locks, then try again.", errPassing
	case is("28", "3D", "42501"), strings.Contains(err.Error(), "authentication failed"):
		problem, next = "refused this user", "Check the user, the password and the database's name in BACKSTAY_DB, and the user's rights."
	case is("53100"):
		problem, next = "is on a full disk", "Free some space, then try again."
	case is("54000"):
		problem, next = "cannot index a name or path of over 2,600 bytes", "Use a shorter one."
	case is("25006", "55000"):
		problem, next = "cannot be written", "Point BACKSTAY_DB at the primary, not at a standby."
	case state == "", is("08", "57", "53300", "25P03"):
		problem, next, kind = "is out of reach", "Check the server, the network and BACKSTAY_DB, then try again.", errPassing
	}
	cause := strings.Join(strings.Fields(err.Error()), " ")
	return &model.Refusal{Class: model.ErrStore, Cause: errors.Join(err, kind), Text: fmt.Sprintf("the database %s %s: %s.\n%s", p.address, problem, cause, next)}
}
