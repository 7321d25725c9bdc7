package relaywire

import "github.com/backstay/backstay/internal/pure/score"

// The routes of scores. An id follows the first, and the second follows that.
const (
	PathScores            = "/v1/scores/"
	PathCountersignatures = "/countersignatures"
)

// Scored is an identity's published score. Label and Scores are the relay's own reading, for one who does not verify.
type Scored struct {
	Label             score.Label    `json:"label"`
	Scores            []score.Score  `json:"scores"`
	Signature         score.Signed   `json:"signature"`
	Countersignatures []score.Signed `json:"countersignatures,omitempty"`
}
