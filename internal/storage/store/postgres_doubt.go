package store

import (
	"cmp"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
)

// inquire finds out what became of a commit whose answer was lost. It returns nil if it took
// effect, an error that lets the write be repeated if it did not, and otherwise ErrInDoubt.
func (p *postgres) inquire(r *remote, lost error, deadline time.Time) error {
	if failpoint.Off(failpoint.CommitInquiry) {
		return p.explain(lost)
	}
	for rest := time.Millisecond; time.Until(deadline) > 0; rest = min(2*rest, 100*time.Millisecond) {
		var a answer
		var status, incarnation string
		err := p.once(deadline, func(w *wire) {
			w.send("SELECT coalesce(pg_xact_status(?::xid8), ''), "+serverIncarnation, []any{r.xid}, &a)
		})
		err = cmp.Or(err, a.scan(&status, &incarnation))
		if status == "aborted" || sqlState(err) == invalidParameter { // or its number was lost in a crash
			return p.explain(lost)
		}
		if status == "committed" && incarnation == r.incarnation {
			return nil
		}
		if err == nil && incarnation != r.incarnation {
			break // after a crash, another transaction may have been given its number
		}
		time.Sleep(min(rest, time.Until(deadline)))
	}
	return &model.Refusal{Class: model.ErrStore, Cause: ErrInDoubt, Text: fmt.Sprintf(
		"the database %s did not answer a commit (%v), and it is not known whether that took effect.\nWhen it is back, see: backstay status", p.address, lost)}
}

// Incarnation differs between two writes if the server may have lost a lazy write in between. For a file it is empty.
func (tx *Tx) Incarnation() string {
	if tx.remote == nil {
		return ""
	}
	return tx.remote.incarnation
}

// Flush makes a durable write carry all earlier lazy ones to the disk, even if it changes nothing.
func (tx *Tx) Flush() error {
	if tx.remote == nil {
		return tx.Touch()
	}
	return tx.Exec("SELECT pg_logical_emit_message(true, 'backstay', '')")
}
