// Package engine holds backstay's use cases. Each decision is one transaction:
// it loads the recorded facts, asks a pure function, and writes the answer with
// its event. Every door calls it, so every door gives the same answer.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/queue"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// Options says which agent to open, and on whose behalf.
type Options struct {
	// Environ is the caller's environment. It names the state folder and the
	// run that the caller belongs to, and holds the secrets to redact.
	Environ Environ
	// Agent and Dir override the agent of the run, and of the current folder.
	Agent, Dir string
	// Folders are tried in order in place of the current folder. The run's agent outranks them.
	Folders []string
	// Conversation is the one whose host started the caller, if one did.
	Conversation string
	// ForAgent means that the caller speaks for an agent, whoever started it.
	ForAgent bool
	// Patience is how long to wait for a store that another process has locked.
	Patience time.Duration
	// NeverRan asks a host's own record whether it declined to run a call.
	NeverRan func(model.HostCall) bool
	// Branch has a host make a conversation from a saved one, and returns the command that resumes it.
	Branch func(model.Branching) (string, error)
	// ReadTalk reads on in a host's transcript from a bookmark, for about maxBytes.
	ReadTalk func(path, bookmark string, maxBytes int) (model.Talk, error)
	// Residence says what a host keeps for a workspace, or gives nil if it is no host's own.
	Residence func(workspace string) *Residence
	// Posted is called after a transaction has put a letter in the outbox. It must not block.
	Posted func(*Engine)
	// Saved is called outside a run, when the vault holds what a shared place may lack. It must not block.
	Saved func(*Engine)
	// UseTool is the command that makes the tool use in ToolUseVariable, and exits as a probe or an undo would.
	UseTool []string
	// Fronted is set for a proxy.
	Fronted *Fronted
	Clock   Clock
}

// Environ is a list of NAME=value.
type Environ []string

// Lookup reads a variable. The last entry counts, as in os/exec.
func (env Environ) Lookup(name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if n, value, _ := strings.Cut(entry, "="); n == name {
			return value, true
		}
	}
	return "", false
}

// Get reads a variable, which is empty if it is not set.
func (env Environ) Get(name string) string {
	value, _ := env.Lookup(name)
	return value
}

// With returns a copy with more entries.
func (env Environ) With(entries ...string) Environ { return slices.Concat(env, entries) }

// Engine acts for one agent. It is safe for concurrent use.
type Engine struct {
	store    *store.Store
	options  Options
	clock    Clock
	home     home.Dir
	agent    named
	root     string
	beacons  beacon.Dir
	redactor redact.Redactor

	// local holds the agents' folders, and address names the database if the store is in one.
	local   home.Dir
	address string
	// release lets go of the store.
	release func() error
	// glancing spares a status the effects that moves went back past, which can be a long search.
	glancing bool
	// homeless means that the agent has no workspace, and root is only where its caller is.
	homeless bool
	// inForce is replaced when a decision finds that newer rules were pinned.
	inForce atomic.Pointer[registry.Agent]
	// brand is this process's own, if it has one.
	brand proc.Brand
	// reached is reach, worked out once.
	reached func() model.Script
	// observed is what observer has read.
	observed atomic.Pointer[string]
	// site is nil unless the caller comes through the API.
	site *site
	// stage is nil unless this process runs in one.
	stage *enclosure

	// epoch and task are those of the caller's run. Outside a run they are zero.
	epoch atomic.Int64
	task  string
	// claim is the one on a queued task that the caller works under, if any.
	claim queue.Claim

	// presence is this process's own beacon, lit when it first owns something.
	presence struct {
		sync.Mutex
		*beacon.Beacon
	}
	// unrecorded holds the attempts of this process that returned but whose
	// outcome could not be written, so that it does not wait for itself.
	unrecorded *sync.Map
	// resender is nil unless the store is in a database.
	resender *resender
	// residences holds what Options.Residence has said, by folder.
	residences sync.Map
	// keyrings holds each Keyring, by its sources.
	keyrings sync.Map
	// keyLogs holds those that were last read, by their id.
	keyLogs sync.Map
	// supervises is set in the process that holds the run's lease.
	supervises atomic.Bool
}

type named struct {
	ID   int64
	Name string
}

// Open opens the store and finds the agent. With none, the error is model.ErrNoAgent.
func Open(ctx context.Context, o Options) (*Engine, error) {
	e, err := connect(o, false)
	if err != nil {
		return nil, err
	}
	if err := e.store.Read(ctx, e.locate); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := e.joinRun(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if e.inDatabase() {
		e.recache(ctx)
		_ = e.sendSpool(ctx) // what is not delivered stays
	}
	return e, nil
}

func connect(o Options, create bool) (*Engine, error) {
	if !unix.Available {
		return nil, unix.ErrWindows
	}
	dir, err := home.Locate(o.Environ.Get)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: o, clock: o.Clock, home: dir, local: dir, redactor: redact.New(o.Environ), brand: proc.BrandOn(os.Getpid()), unrecorded: new(sync.Map)}
	if o.Fronted != nil {
		e.redactor, e.reached = e.redactor.With(o.Fronted.Secrets), sync.OnceValue(e.reach)
	}
	if e.clock == nil {
		e.clock = systemClock{}
	}
	if url := o.Environ.Get(DatabaseVariable); url != "" {
		return e, e.connectDatabase(url, create)
	}
	e.release = func() error { return e.store.Close() }
	storeOptions := store.Options{Patience: o.Patience, Now: e.clock.Now}
	e.store, err = store.Open(dir.Store(), storeOptions)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return e, err
	case len(dir.Agents()) > 0:
		// Another process may have made both since the first look.
		if e.store, err = store.Open(dir.Store(), storeOptions); !errors.Is(err, fs.ErrNotExist) {
			return e, err
		}
		return nil, model.Refuse(model.ErrStore, "the store %s is missing, though agents were set up here. An empty one would forget what they have done.\nPut it back. To start afresh on purpose, move %s away and run: backstay init", dir.Store(), dir)
	case !create:
		return nil, e.noAgent()
	}
	if err := dir.Make(); err != nil {
		return nil, model.Refuse(model.ErrStore, "cannot make the state folder: %v.\nSet BACKSTAY_HOME to a writable folder.", err)
	}
	if err := store.Create(dir.Store()); err != nil {
		return nil, model.Refuse(model.ErrStore, "cannot make the store: %v\nCheck that %s is writable and its disk is not full.", err, dir)
	}
	e.store, err = store.Open(dir.Store(), storeOptions)
	return e, err
}

// joinRun takes on the epoch of the run that started this process, if that run is this agent's.
func (e *Engine) joinRun() error {
	env := e.options.Environ
	if path := env.Get("BACKSTAY_HEARTBEAT"); path != "" {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
	if name := env.Get("BACKSTAY_AGENT"); name != "" && name != e.agent.Name {
		return nil
	}
	e.task = env.Get("BACKSTAY_TASK")
	if err := e.joinClaim(e.options.Environ.Get(ClaimVariable)); err != nil {
		return err
	}
	epoch, err := EpochIn(env)
	e.epoch.Store(epoch)
	return err
}

// EpochIn is that of the run which started a process, or 0.
func EpochIn(env Environ) (int64, error) {
	text := env.Get("BACKSTAY_EPOCH")
	if text == "" {
		return 0, nil
	}
	epoch, err := strconv.ParseInt(text, 10, 64)
	if err != nil || epoch <= 0 {
		return 0, fmt.Errorf("BACKSTAY_EPOCH is %q, which is not an epoch.\nLeave it to backstay run, or unset it", text)
	}
	return epoch, nil
}

// Close releases the store.
func (e *Engine) Close() error {
	if e.resender != nil {
		e.resend(true)
	}
	e.presence.Lock()
	defer e.presence.Unlock()
	if b := e.presence.Beacon; b != nil {
		b.Remove()
	}
	return e.release()
}

// Name is the agent's name.
func (e *Engine) Name() string { return e.agent.Name }

// Root is the agent's workspace folder.
func (e *Engine) Root() string { return e.root }

// Files is the agent's folder in the state folder.
func (e *Engine) Files() home.Agent { return e.local.Agent(e.agent.ID) }

// Home is the state folder.
func (e *Engine) Home() home.Dir { return e.home }

// Config is all that is pinned.
func (e *Engine) Config() *config.Config { return &e.pinned().Config }

// Redact takes the secrets out of text that is to be shown.
func (e *Engine) Redact(text string) string { return e.redactor.Text(text) }

// Settings is the pinned [agent] table.
func (e *Engine) Settings() config.Agent { return e.pinned().Config.Agent }

// Rules are the pinned rules.
func (e *Engine) Rules() policy.Rules { return e.pinned().Config.Rules }

// Policy is the pinned rules with their default.
func (e *Engine) Policy() policy.Policy { return e.pinned().Config.Policy() }

// Epoch is that of the caller's run, or 0.
func (e *Engine) Epoch() int64 { return e.epoch.Load() }

// InRun reports whether this process is a run, or was started by one.
func (e *Engine) InRun() bool { return e.epoch.Load() != 0 }
