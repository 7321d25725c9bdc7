// Package backstay lets a Go program make real-world effects that survive its
// own crashes without being repeated blindly.
//
// [Do] records an action's intent on disk before it runs, and its result after.
// A confirmed action returns its recorded result. An action that was cut off is
// unknown: it runs again only if it is idempotent, if its probe proves it absent,
// or if a person says so with the backstay command, which shares the record.
package backstay

import (
	"context"
	"errors"
	"os"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/postman"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/system/unix"
)

// Options says which agent to open. With none set, it is the agent of the
// "backstay run" that started this program, or else of the current folder.
type Options struct {
	// Name picks the agent by name, and Dir by its workspace folder.
	Name, Dir string
	// Create makes the agent called Name if there is none. Leave it off where a
	// missing record should be an error and not a fresh start.
	Create bool
	// Home replaces BACKSTAY_HOME, the folder that holds the record.
	Home string
	// Database replaces BACKSTAY_DB, the URL of a PostgreSQL database that holds
	// the record instead. The agents of one program share its connections.
	Database string
	// URL and Token name a server, in place of BACKSTAY_URL and BACKSTAY_TOKEN.
	URL, Token string
}

// Agent is one agent's record. It is safe for concurrent use, and concurrent
// actions share their writes to disk.
type Agent struct {
	record record
	// engine is nil for an agent on a server.
	engine *engine.Engine
	post   *postman.Resident
}

// Open opens an agent's record.
func Open(ctx context.Context, o Options) (*Agent, error) {
	if !unix.Available {
		return nil, unix.ErrWindows
	}
	post := postman.NewResident()
	options := engine.Options{Environ: os.Environ(), Agent: o.Name, Dir: o.Dir, Posted: post.Wake}
	if o.Home != "" {
		options.Environ = options.Environ.With("BACKSTAY_HOME=" + o.Home)
	}
	if o.Database != "" {
		options.Environ = options.Environ.With(engine.DatabaseVariable + "=" + o.Database)
	}
	if o.URL != "" {
		options.Environ = options.Environ.With("BACKSTAY_URL="+o.URL, "BACKSTAY_TOKEN="+o.Token)
	}
	if client.Wanted(options.Environ) {
		return openOnServer(ctx, options)
	}
	e, err := engine.Open(ctx, options)
	if o.Create && (errors.Is(err, ErrNoAgent) || errors.Is(err, engine.ErrNoStore)) {
		if err = engine.Enrol(ctx, options); err == nil {
			e, err = engine.Open(ctx, options)
		}
	}
	if err != nil {
		return nil, err
	}
	if e.HasLetters(ctx) {
		post.Wake(e)
	}
	return &Agent{e, e, post}, nil
}

// Close releases the record. Call it after every [Do] has returned. It gives
// notifications that are on their way a moment; the rest wait in the record.
func (a *Agent) Close() error {
	a.post.Stop()
	return a.record.Close()
}

// Brief says in words what is confirmed, what is unknown and what is safe to do
// next. Give it to a model that has lost its context.
func (a *Agent) Brief(ctx context.Context) (string, error) {
	brief, err := a.record.Briefed(ctx, 0)
	return brief.Text, err
}

// Ack is what an agent says of its brief.
type Ack struct {
	// Task is the first of the current tasks, and Unknown holds the key of each unknown action.
	Task    string
	Unknown []string
	// Digests are those of the tasks that were handed over.
	Digests []string
	// Lost admits that the brief did not bring the context back, which is put before a person.
	Lost bool
}

// Acknowledge lets actions start again after [ErrUnacknowledged]. It returns that error if ack is wrong.
func (a *Agent) Acknowledge(ctx context.Context, ack Ack) (err error) {
	if ack.Lost {
		_, err = a.record.AdmitLoss(ctx, "")
	} else {
		_, err = a.record.Acknowledge(ctx, handoff.Ack{Task: ack.Task, Unknown: ack.Unknown, Digests: ack.Digests})
	}
	return err
}
