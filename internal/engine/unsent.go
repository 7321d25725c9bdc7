package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/spool"
)

// resendAfter is how long an outcome may be in memory alone, and the time between tries to deliver the spool.
const resendAfter = time.Second

// unsent is a result that a database may not have. It holds no secret, and delivering it again changes nothing.
type unsent struct {
	// Key is empty for a host's call, which Call names.
	Key     string `json:"key,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// Began tells the attempt from another that got its number because its own intent never landed.
	Began   time.Time     `json:"began,omitzero"`
	Epoch   int64         `json:"epoch,omitempty"`
	Outcome model.Outcome `json:"outcome,omitzero"`
	// Status is that of an API's answer.
	Status int         `json:"status,omitempty"`
	Call   *CallResult `json:"call,omitempty"`
	// written is the incarnation of the server that took it without a flush, if one did.
	written string
}

func unsentFor(a model.Action, o model.Outcome) unsent {
	return unsent{Key: a.Key, Attempt: a.Attempt.Number, Began: a.Attempt.StartedAt, Epoch: a.Attempt.Epoch, Outcome: o}
}

// resender sees this process's results onto the database's disk. Without it, an
// attempt whose result was lost would look attended for as long as the process lives.
type resender struct {
	// passing is held for a pass, so that Close waits for one that is under way.
	passing sync.Mutex
	mu      sync.Mutex
	held    []unsent
	timer   *time.Timer
	closed  bool
}

// resendSoon keeps results in memory until the next pass, and sees that there is one.
func (e *Engine) resendSoon(results ...unsent) {
	r := e.resender
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held = append(r.held, results...); r.timer == nil && !r.closed {
		r.timer = time.AfterFunc(resendAfter, func() { e.resend(false) })
	}
}

// keepUnsent reports whether the results are safe on this machine's disk.
func (e *Engine) keepUnsent(results ...unsent) bool {
	if e.resender == nil || len(results) == 0 || failpoint.Off(failpoint.Spool) {
		return false
	}
	if putUnsent(e.Files(), results) != nil {
		e.resendSoon(results...)
		return false
	}
	e.resendSoon()
	return true
}

func putUnsent(files home.Agent, results []unsent) error {
	data, err := json.Marshal(results)
	if err != nil {
		return err
	}
	return spool.Dir(files.Spool()).Put(data)
}

// resend makes one pass. The last leaves the spool to the next command.
func (e *Engine) resend(last bool) {
	ctx, r := context.Background(), e.resender
	r.passing.Lock()
	defer r.passing.Unlock()
	r.mu.Lock()
	held, closed := r.held, r.closed
	if r.timer != nil {
		r.timer.Stop()
	}
	r.held, r.timer, r.closed = nil, nil, closed || last
	r.mu.Unlock()
	switch {
	case closed:
	case len(held) > 0 && e.send(ctx, held) != nil:
		e.keepUnsent(held...)
	case !last && e.sendSpool(ctx) != nil:
		e.resendSoon()
	}
}

// sendSpool delivers what any process of this machine has had to keep.
func (e *Engine) sendSpool(ctx context.Context) error {
	if e.resender == nil {
		return nil
	}
	return spool.Dir(e.Files().Spool()).Drain(func(message []byte) error {
		var results []unsent
		if json.Unmarshal(message, &results) != nil {
			return spool.ErrUnreadable
		}
		return e.send(ctx, results)
	})
}

func (e *Engine) send(ctx context.Context, results []unsent) error {
	return e.writeUnfenced(ctx, store.Durable, func(t txn) error {
		for _, u := range results {
			if u.written != t.Incarnation() {
				t.epoch = u.Epoch
				if err := t.receive(u); err != nil {
					return err
				}
			}
		}
		return t.Flush()
	})
}

func (t txn) receive(u unsent) error {
	if u.Key == "" && u.Call != nil {
		_, err := t.reportUnreported(*u.Call)
		return err
	}
	a, found, err := ledger.Get(t.Tx, t.agent, u.Key)
	if err != nil || !found {
		return err
	}
	attempts, err := ledger.Attempts(t.Tx, a)
	unreported := slices.ContainsFunc(attempts, func(at model.Attempt) bool {
		return at.Number == u.Attempt && at.Result == "" && (u.Began.IsZero() || at.StartedAt.Equal(u.Began))
	})
	// Of an attempt that has been replaced, only a success is news, and only once.
	news := a.Attempt.Number == u.Attempt || u.Outcome.Result == model.Succeeded && a.State != model.Confirmed && a.State != model.Compensated
	switch {
	case err != nil || !unreported || !news:
		return err
	case u.Call != nil:
		return t.reportRelayed(&a, *u.Call)
	case u.Status != 0 && u.Outcome.Result == model.Succeeded && a.Attempt.Call != nil:
		a.Attempt.Call.Status = u.Status
	}
	return t.report(&a, u.Attempt, u.Outcome, func(*model.Action, model.Outcome, time.Time) {})
}

// withdraw is for intents whose commit is in doubt. Nothing is started on one, so if it did land, that is its outcome.
func (e *Engine) withdraw(begun []model.Action, err error) {
	if !errors.Is(err, store.ErrInDoubt) {
		return
	}
	var results []unsent
	for _, a := range begun {
		if a.Kind != model.Watched { // which runs even so
			results = append(results, unsentFor(a, model.Outcome{Result: model.NotStarted, Reason: "it was not started, as the database did not confirm its intent", Final: true}))
		}
	}
	e.keepUnsent(results...)
}

func (e *Engine) unsentCall(r CallResult) unsent {
	r.Visit, r.Complaint = Visit{Conversation: r.Conversation}, e.storable(r.Complaint, model.MaxOutputBytes)
	r.Output, r.OutputInfo = e.storableOutput(r.Output, r.OutputInfo)
	return unsent{Call: &r, Epoch: e.Epoch()}
}

// KeepResult keeps a host's result for the next command, while the database cannot be opened.
func KeepResult(o Options, r CallResult) error {
	dir, err := home.Locate(o.Environ.Get)
	if err != nil || o.Environ.Get(DatabaseVariable) == "" || failpoint.Off(failpoint.Spool) {
		return err
	}
	files, cache, found := o.cachedIn([]home.Dir{o.lastLocal(dir)})
	if !found {
		return nil
	}
	e := &Engine{options: o, redactor: redact.New(o.Environ), agent: named{Name: cache.Agent}}
	return cmp.Or(e.joinRun(), putUnsent(files, []unsent{e.unsentCall(r)}))
}
