package mailbox

import (
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/score"
	"github.com/backstay/backstay/internal/storage/store"
)

// Judged is a signature that was valid when its signer's key log ended in Last.
type Judged struct {
	score.Signed
	Last keylog.Digest `json:"last"`
}

// Score is what a relay holds of an identity's. It is the zero value if there is none.
type Score struct {
	Signature Judged   `json:"signature"`
	Peers     []Judged `json:"peers,omitempty"`
}

// GetScore reads one.
func GetScore(tx *store.Tx, id keylog.ID) (s Score, err error) {
	_, err = tx.Get("SELECT record FROM scores WHERE identity = ?", []any{string(id)}, store.JSON(&s))
	return s, err
}

// PutScore stores one.
func PutScore(tx *store.Tx, id keylog.ID, s Score) error {
	return tx.Exec("INSERT INTO scores (identity, record) VALUES (?, ?) ON CONFLICT (identity) DO UPDATE SET record = excluded.record", string(id), store.JSON(&s))
}
