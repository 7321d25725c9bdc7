package mailbox

import (
	"errors"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
	"github.com/backstay/backstay/internal/storage/store"
)

// Hold keeps a message unless that try of it, or a later one, has been here. It returns how many more bytes now wait.
func Hold(tx *store.Tx, to keylog.ID, e relaywire.Envelope, expires keylog.Time) (grown int, err error) {
	key := []any{string(to), string(e.From), e.ID.String()}
	var try, old int
	found, err := tx.Get("SELECT try, size FROM mail WHERE recipient = ? AND sender = ? AND id = ?", key, &try, &old)
	if err != nil || found && try >= e.Try {
		return 0, err
	}
	size := len(e.Statement) + len(e.Delegation)
	return size - old, tx.Exec(`INSERT INTO mail (recipient, sender, id, try, size, expires, envelope) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (recipient, sender, id)
			DO UPDATE SET try = excluded.try, size = excluded.size, expires = excluded.expires, envelope = excluded.envelope`, append(key, e.Try, size, int64(expires), store.JSON(&e))...)
}

// Release drops a message that its reader has stored, and remembers it until a time.
func Release(tx *store.Tx, to keylog.ID, c relaywire.Copy, until keylog.Time) error {
	return tx.Exec("UPDATE mail SET size = 0, envelope = '', expires = ? WHERE recipient = ? AND sender = ? AND id = ? AND try = ?", int64(until), string(to), string(c.From), c.ID.String(), c.Try)
}

var errPageFull = errors.New("the page is full")

// Waiting gives a page of a reader's mail, oldest first.
func Waiting(tx *store.Tx, to keylog.ID, now keylog.Time) (page []relaywire.Envelope, err error) {
	bytes := 0
	err = tx.Each("SELECT size, envelope FROM mail WHERE recipient = ? AND size > 0 AND expires + 0 >= ? ORDER BY number LIMIT ?", []any{string(to), int64(now), relaywire.MaxBatch}, func(scan store.Scan) error {
		var e relaywire.Envelope
		var size int
		if err := scan(&size, store.JSON(&e)); err != nil {
			return err
		}
		if bytes += size; bytes > relaywire.MaxPageBytes {
			return errPageFull
		}
		page = append(page, e)
		return nil
	})
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return page, err
}

// Load is how many bytes wait for a reader, in all and from one sender.
func Load(tx *store.Tx, to, from keylog.ID) (all, ofSender int, err error) {
	_, err = tx.Get("SELECT coalesce(sum(size), 0), coalesce(sum(CASE WHEN sender = ? THEN size ELSE 0 END), 0) FROM mail WHERE recipient = ? AND size > 0", []any{string(from), string(to)}, &all, &ofSender)
	return all, ofSender, err
}

// Empty drops all of a reader's mail.
func Empty(tx *store.Tx, to keylog.ID) error {
	return tx.Exec("DELETE FROM mail WHERE recipient = ?", string(to))
}
