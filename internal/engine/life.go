package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/proc"
)

// recordedLife is what the record alone says of an attempt.
func recordedLife(at model.Attempt) model.Life {
	switch {
	case !at.DeadAt.IsZero():
		return model.Dead
	case at.Unseen:
		return model.Unseen
	case at.Detached:
		return model.Orphaned
	}
	return model.Attended
}

type attemptID struct {
	key    string
	number int
}

// life looks at the processes of an action's latest attempt. Three signs cover
// each other's gaps: the beacon has none around fork but can be closed, the
// child's identity misses its descendants, and the marker can be scrubbed.
func (e *Engine) life(a model.Action) model.Life {
	at := a.Attempt
	if !a.State.Open() || !at.DeadAt.IsZero() {
		return model.Dead
	}
	if at.Trace.Remote {
		return e.lifeOfRemote(at)
	}
	_, returned := e.unrecorded.Load(attemptID{a.Key, at.Number})
	owner, light := proc.Check(at.Trace.Owner), e.beaconsOf(at).Look(at.Trace.Beacon)
	attended := owner == proc.Alive || owner == proc.Unseen && light == beacon.Lit
	switch {
	case attended && !at.Detached && !returned:
		return model.Attended
	case failpoint.Off(failpoint.Liveness), returned && at.Trace.Marker == "":
		return model.Dead
	case light == beacon.Lit, owner != proc.Unseen && at.Trace.Marker != "" && !proc.Extinct(proc.Traced(at.Trace)):
		return model.Orphaned
	case owner == proc.Unseen && light == beacon.Missing:
		return lifeAfar(at, e.clock.Now())
	}
	return model.Dead
}

func survivors(t model.Trace) []proc.Entry {
	if t.Marker == "" {
		return nil
	}
	return proc.Family(proc.Traced(t))
}

// asSeen returns the action as it would be recorded after a look at its
// processes, and what there is to say about that if anything changed.
func (e *Engine) asSeen(a model.Action) (seen model.Action, life model.Life, news string) {
	life = e.life(a)
	at := &a.Attempt
	switch {
	case recovery.Lapse(&a, e.clock.Now()):
		news = a.Basis
	case a.State.Open() && at.Call != nil && !at.Call.Relayed && at.Result == "" && e.options.NeverRan != nil && e.options.NeverRan(*at.Call):
		recovery.Report(&a, at.Number, model.Outcome{Result: model.NotStarted, Reason: "the host did not run it"}, e.clock.Now())
		return a, model.Dead, a.Basis
	case recovery.RetryPending(a, e.clock.Now()) && proc.Check(at.Trace.Owner) == proc.Gone:
		at.RetryAt = time.Time{}
		news = "the process that meant to retry it is gone"
	case !a.State.Open():
	case life == model.Dead && at.DeadAt.IsZero():
		recovery.SeenDead(&a, e.clock.Now())
		news = fmt.Sprintf("nothing is left running of attempt %d", at.Number)
	case life == model.Unseen && !at.Unseen:
		at.Unseen = true
		recovery.Abandoned(&a)
		news = fmt.Sprintf("attempt %d ran on %s, where its processes cannot be seen", at.Number, at.Trace.Owner.Host)
	case life == model.Orphaned && !at.Detached:
		at.Detached = true
		news = fmt.Sprintf("attempt %d has lost its owner and is still running", at.Number)
	}
	return a, life, news
}

// observe brings the record up to date with what can be seen of an action's processes.
func (e *Engine) observe(ctx context.Context, a model.Action) (model.Action, model.Life, error) {
	for {
		seen, life, news := e.asSeen(a)
		if news == "" {
			return a, life, nil
		}
		current := false
		stored, err := e.update(ctx, a.Key, func(t txn, stored *model.Action) error {
			// The owner may have reported, and then exited, since a was read.
			if current = stored.LastEvent == a.LastEvent && stored.Attempt.Trace == a.Attempt.Trace; !current {
				return nil
			}
			*stored = seen
			return t.save(stored, change{kind: model.EventObserved, detail: news})
		})
		if err != nil {
			return a, life, err
		}
		if a = stored; current {
			failpoint.Hit(failpoint.AfterSeenDead)
			return a, life, nil
		}
	}
}

// ownTrace identifies this process as the owner of work done inside it.
func (e *Engine) ownTrace() (model.Trace, error) {
	e.presence.Lock()
	defer e.presence.Unlock()
	if e.presence.Beacon == nil {
		b, err := e.light()
		if err != nil {
			return model.Trace{}, err
		}
		e.presence.Beacon = b
	}
	return model.Trace{Owner: proc.Self(), Beacon: e.presence.Name}, nil
}

func (e *Engine) light() (*beacon.Beacon, error) {
	b, err := e.beacons.Light()
	if err != nil {
		return nil, model.Refuse(model.ErrStore, "the state folder cannot be written: %v.\nCheck that it is writable and its disk is not full, then try again.", err)
	}
	return b, nil
}
