package config

import (
	"errors"
	"time"
)

// leastKept is as long as a brief tells of answers and of calls that were cut off.
const leastKept = 7 * 24 * time.Hour

// Retention is the [retention] table.
type Retention struct {
	// Keep is how long the detail of what is settled stays. With 0, it stays for good.
	Keep time.Duration `json:"keep,omitempty"`
}

func (r *Retention) set(key string, v value) (err error) {
	if key == "keep" {
		if r.Keep, err = v.duration(); err == nil && r.Keep < leastKept {
			err = errors.New(`must be at least "7d", as a brief looks that far back; to keep everything, remove it`)
		}
	}
	return err
}
