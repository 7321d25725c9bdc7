package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
)

// Identity is the [identity] table.
type Identity struct {
	Relays []string `json:"relays,omitempty"`
	// Peers, if there are any, are the only ones whose mail is taken.
	Peers       []keylog.ID   `json:"peers,omitempty"`
	RotateEvery time.Duration `json:"rotate_every,omitempty"`
	// TooFast is the wait under which a recovery is flagged.
	TooFast time.Duration `json:"too_fast,omitempty"`
}

// WithDefaults fills in what the file leaves out.
func (i Identity) WithDefaults() Identity {
	i.TooFast = cmp.Or(i.TooFast, 24*time.Hour)
	return i
}

// RelayURL gives a relay's address in its one spelling.
func RelayURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", errors.New(`a relay's address is like "https://relay.example.com", with no path and no password`)
	}
	return u.Scheme + "://" + strings.ToLower(u.Host), nil
}

func (i *Identity) set(key string, v value) (err error) {
	switch key {
	case "relays":
		if i.Relays, err = eachOnce(v, RelayURL); len(i.Relays) > keylog.MaxGuardians {
			err = fmt.Errorf("lists more than %d; remove some", keylog.MaxGuardians)
		}
	case "peers":
		i.Peers, err = eachOnce(v, keylog.ParseID)
	case "rotate_every":
		if i.RotateEvery, err = v.positiveDuration(); err == nil && i.RotateEvery < time.Second {
			err = errors.New(`must be a second or more, such as "30d"`)
		}
	case "too_fast":
		i.TooFast, err = v.positiveDuration()
	}
	return err
}

func eachOnce[T comparable](v value, parse func(string) (T, error)) (list []T, err error) {
	texts, err := v.texts()
	for n, text := range texts {
		item, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("has a mistake in entry %d: %w", n+1, err)
		}
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list, err
}
