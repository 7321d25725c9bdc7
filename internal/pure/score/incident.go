package score

import (
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
)

// Kind is a kind of real incident.
type Kind string

// The kinds.
const (
	Crash         Kind = "crash"
	Takeover      Kind = "takeover"
	UnknownAction Kind = "unknown"
	MemoryLoss    Kind = "memory"
	Restore       Kind = "restore"
	KeyLoss       Kind = "key"
)

func (k Kind) area() drill.Area {
	switch k {
	case KeyLoss:
		return drill.Identity
	case MemoryLoss, Restore:
		return drill.State
	}
	return drill.Behaviour
}

// Ending is what has become of an incident.
type Ending string

// The endings.
const (
	Unrecovered Ending = "unrecovered"
	// Helped means that it took a person, and Unaided that it did not.
	Helped  Ending = "helped"
	Unaided Ending = "unaided"
)

func (e Ending) credit() float64 { return map[Ending]float64{Helped: 0.5, Unaided: 1}[e] }

// IncidentsLast is how long one is kept. By then it has faded to a 4,096th.
const IncidentsLast = 12 * HalfLife

// Incidents are some of one kind and ending, at about one time.
type Incidents struct {
	Kind   Kind
	Ending Ending
	At     time.Time
	Count  int
}

// Tally is the faded weight of an area's incidents, and of the credit for their recovery.
type Tally struct {
	Happened  float64 `json:"happened"`
	Recovered float64 `json:"recovered"`
}
