package config

import "fmt"

// Team is the [team] table. Agents of one store that name the same team share its queue, its locks and its state.
type Team struct {
	Name string `json:"name,omitempty"`
}

func (t *Team) set(key string, v value) (err error) {
	if key == "name" {
		if t.Name, err = v.trimmed(); err == nil && CheckName(t.Name) != nil {
			err = fmt.Errorf(`must be a short word of letters, digits, '.', '_' and '-', such as %q`, "billing")
		}
	}
	return err
}
