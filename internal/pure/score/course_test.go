package score_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/score"
)

func TestCourseIsTheScoreAsItStood(t *testing.T) {
	at := func(halfLives int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(halfLives) * score.HalfLife) }
	result := func(event int, name string, o drill.Outcome) drill.Recorded {
		return drill.Recorded{Name: name, Area: drill.Identity, Outcome: o, At: at(event), Event: int64(event), Rules: "old"}
	}
	// Each of the five drills of identity is worth 20.
	results := []drill.Recorded{result(3, drill.KeyRotation, drill.Failed), result(1, drill.KeyRotation, drill.Passed), result(2, drill.BackupKey, drill.Passed)}
	lost := []score.Incidents{{Kind: score.KeyLoss, Ending: score.Unrecovered, At: at(3), Count: 1}}
	for want, course := range map[string][]score.Moment{
		"[20 10 30 15 10 5]": score.Course(results, nil, "old", 30, at(4)),
		"[30 15 10 5]":       score.Course(results, nil, "old", 2, at(4)),
		"[20 10 30 15 10 0]": score.Course(results, nil, "new", 30, at(4)),
		"[20 10 30 8 5 3]":   score.Course(results, lost, "old", 30, at(4)),
		"[0]":                score.Course(nil, nil, "old", 30, at(4)),
	} {
		var got []int
		for _, m := range course {
			got = append(got, m.Scores[0].Score)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
