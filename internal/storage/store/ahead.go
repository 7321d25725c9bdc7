package store

import "time"

// Ahead sends a query to a server along with whatever goes next, so that Behind need not wait for
// its rows. Whoever changes those rows must Forget the tag. For a file it does nothing.
func (tx *Tx) Ahead(tag any, query string, args ...any) {
	r := tx.remote
	if r == nil || r.ahead[tag] != nil {
		return
	}
	if r.ahead == nil {
		r.ahead = map[any]*answer{}
	}
	r.ahead[tag] = &answer{}
	r.send(query, args, r.ahead[tag])
	r.feed(time.Now().Add(r.patience))
}

// Behind is Each for a query that may have gone ahead under a tag.
func (tx *Tx) Behind(tag any, query string, args []any, row func(Scan) error) error {
	if r := tx.remote; r != nil && r.ahead[tag] != nil {
		return tx.store.server.rows(r, r.ahead[tag], row)
	}
	return tx.Each(query, args, row)
}

// GetBehind is Get for such a query, of one row at most.
func (tx *Tx) GetBehind(tag any, query string, args []any, into ...any) (found bool, err error) {
	if r := tx.remote; r == nil || r.ahead[tag] == nil {
		return tx.Get(query, args, into...)
	}
	err = tx.Behind(tag, query, args, func(scan Scan) error {
		found = true
		return scan(into...)
	})
	return found && err == nil, err
}

// Forget drops the rows that were read ahead under a tag.
func (tx *Tx) Forget(tag any) {
	if tx.remote != nil {
		delete(tx.remote.ahead, tag)
	}
}

// Reserve asks ahead for the id of one Insert into a table whose {{serial}} column is named id. An unused one leaves a gap.
func (tx *Tx) Reserve(table string) {
	r := tx.remote
	if r == nil {
		return
	}
	if r.wanted == nil {
		r.wanted, r.reserved = map[string]int{}, map[string]*answer{}
	}
	r.wanted[table]++
}
