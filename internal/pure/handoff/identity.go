package handoff

import (
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/dossier"
	"github.com/backstay/backstay/internal/pure/plain"
)

// Identity is how the agent's own stands, by what is on record.
type Identity struct {
	ID       string          `json:"id"`
	Warnings []string        `json:"warnings"`
	Relays   []dossier.Relay `json:"relays"`
	// Unread counts the mail that has come, and Unacknowledged what has gone out.
	Unread         int `json:"unread"`
	Unacknowledged int `json:"unacknowledged"`
}

func (i *Identity) write(b *strings.Builder) {
	if i == nil {
		return
	}
	for _, warning := range i.Warnings {
		fmt.Fprintf(b, "IDENTITY  %s\n", plain.Line(warning))
	}
	for _, r := range i.Relays {
		if r.Trouble != "" {
			fmt.Fprintf(b, "RELAY  %s\n", plain.Line(r.String()))
		}
	}
	if i.Unread+i.Unacknowledged > 0 {
		fmt.Fprintf(b, "Mail: %d unread, and %d sent and not yet acknowledged. Go on with: backstay mail receive\n", i.Unread, i.Unacknowledged)
	}
}
