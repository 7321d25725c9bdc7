package registry

import (
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/storage/store"
)

// SetGap opens a gap, or with nil closes it.
func SetGap(tx *store.Tx, agent int64, g *model.Gap) error {
	forgetStanding(tx, agent)
	var gap any = ""
	if g != nil {
		gap = store.JSON(g)
	}
	return tx.Exec("UPDATE agents SET gap = ? WHERE id = ?", gap, agent)
}

// Rename gives an agent that has been restored its own name.
func Rename(tx *store.Tx, agent int64, name string) error {
	return tx.Exec("UPDATE agents SET name = ? WHERE id = ?", name, agent)
}
