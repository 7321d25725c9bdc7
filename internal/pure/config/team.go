package config

import (
	"fmt"
	"strings"
)

// Team is the [team] table. Agents of one store that name the same team share its queue, its locks and its state.
type Team struct {
	Name string `json:"name,omitempty"`
	// Can lists the agent's capabilities, in lower case, which a queued task may ask for.
	Can []string `json:"can,omitempty"`
}

func (t *Team) set(key string, v value) (err error) {
	if key == "can" {
		t.Can, err = v.capabilities()
	}
	if key == "name" {
		if t.Name, err = v.trimmed(); err == nil && CheckName(t.Name) != nil {
			err = fmt.Errorf(`must be a short word of letters, digits, '.', '_' and '-', such as %q`, "billing")
		}
	}
	return err
}

func (v value) capabilities() ([]string, error) {
	words, err := v.texts()
	for i, word := range words {
		if words[i] = strings.ToLower(word); CheckName(word) != nil {
			return nil, fmt.Errorf(`must list short words of letters, digits, '.', '_' and '-', such as [%q]`, "gpu")
		}
	}
	return words, err
}
