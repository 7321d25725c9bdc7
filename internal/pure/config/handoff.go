package config

import "errors"

// Handoff is the [handoff] table.
type Handoff struct {
	// Verify holds guarded actions after a loss of context, until the brief is acknowledged.
	Verify bool `json:"verify,omitempty"`
	// Budget is the size of the brief in tokens, or 0 for the default.
	Budget int `json:"budget,omitempty"`
	// Pressure is a percentage, 0 for the default, or negative for never.
	Pressure int `json:"pressure,omitempty"`
	// Window is the model's context window in tokens, or 0 to go by the host.
	Window int64 `json:"window,omitempty"`
}

func (h *Handoff) set(key string, v value) (err error) {
	switch key {
	case "verify":
		h.Verify, err = v.boolean()
	case "pressure":
		h.Pressure, err = v.pressure()
	case "window":
		h.Window, err = v.window()
	case "budget":
		if h.Budget, err = v.count(); err != nil {
			err = errors.New("must be a number of tokens from 1 to 100,000")
		}
	}
	return err
}
