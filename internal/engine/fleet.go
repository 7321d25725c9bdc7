package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/storage/store"
)

// Fleet is a whole store, as a server holds it. All that it keeps of an agent is a copy of what is pinned.
type Fleet struct {
	base *Engine
	// agents holds each *registry.Agent as it was last read, by name.
	agents sync.Map
	// Posted, if set, is told of an agent that has a new notification to send. It must not block.
	Posted func(agent string)
}

// OpenFleet is for a person. It makes the store if it is told to.
func OpenFleet(ctx context.Context, o Options, create bool, doing string) (*Fleet, error) {
	o.Posted = nil
	e, err := connect(o, create)
	if errors.Is(err, model.ErrNoAgent) {
		return nil, errors.New("there is no store here yet.\nMake one, with its first token, by: backstay token create --scope operator")
	} else if err != nil {
		return nil, err
	}
	if inside, err := e.isAgent(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	} else if inside {
		return nil, errors.Join(notForAgents(doing), e.Close())
	}
	return &Fleet{base: e}, nil
}

// FleetOf shares an agent's store. Closing it closes the engine.
func FleetOf(e *Engine) *Fleet { return &Fleet{base: e} }

// Close releases the store.
func (f *Fleet) Close() error { return f.base.Close() }

// Caller is who a request comes from.
type Caller struct {
	Operator                  bool
	Epoch                     int64
	Task, Conversation, Claim string
}

func (f *Fleet) agent(ctx context.Context, name string) (agent *registry.Agent, err error) {
	if config.CheckName(name) != nil {
		return nil, noSuchAgent(name)
	}
	known, _ := f.agents.Load(name)
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		if agent, _ = known.(*registry.Agent); agent != nil {
			if standing, err := registry.StandingOf(tx, agent.ID); err != nil || standing.Revision == agent.Revision {
				return err
			}
		}
		if agent, err = registry.ByName(tx, name); agent != nil {
			f.agents.Store(name, agent)
		}
		return err
	})
	if err == nil && agent == nil {
		return nil, noSuchAgent(name)
	}
	return agent, err
}

func noSuchAgent(name string) error {
	return model.Refuse(model.ErrNoAgent, "there is no agent named %.64q on this server.\nA person sets it up in its workspace, with an operator's token: backstay init", name)
}

func (f *Fleet) view(agent *registry.Agent, root string) *Engine {
	b := f.base
	e := &Engine{store: b.store, clock: b.clock, home: b.home, local: b.local, redactor: b.redactor, unrecorded: new(sync.Map), homeless: true}
	if e.become(*agent, root); f.Posted != nil {
		e.options.Posted = func(*Engine) { f.Posted(agent.Name) }
	}
	return e
}

// For is an agent's engine for one request. It touches no file that the caller names, and runs nothing. It is not to be closed.
func (f *Fleet) For(ctx context.Context, name string, c Caller) (*Engine, error) {
	agent, err := f.agent(ctx, name)
	if err != nil {
		return nil, err
	}
	e := f.view(agent, remote.Workspace)
	e.site, e.task, e.options.Conversation = &site{operator: c.Operator}, c.Task, c.Conversation
	e.epoch.Store(c.Epoch)
	if own := f.base; own.agent.ID == agent.ID && !own.homeless { // a program's own server, in its workspace
		e.site.workspace = own
	}
	return e, errors.Join(e.joinClaim(c.Claim), e.checkName("task", c.Task), e.checkName("conversation", c.Conversation))
}

// At tells a request's engine of its caller's machine, and lets it ask for more.
func (e *Engine) At(s remote.Site) *Engine {
	e.site.Site, e.site.asks = s, true
	e.options.Environ = slices.DeleteFunc(s.Variables, func(entry string) bool {
		return strings.HasPrefix(entry, "BACKSTAY_") || strings.HasPrefix(entry, "HOME=") || strings.HasPrefix(entry, "XDG_")
	})
	e.redactor = redact.New(e.options.Environ)
	return e
}

// Revision counts the times that the agent's rules were pinned.
func (e *Engine) Revision() int64 { return e.inForce.Load().Revision }

// Pinning is a workspace's configuration, as its operator sends it.
type Pinning struct {
	File string `json:"file" required:"true" doc:"The text of backstay.toml."`
	// Scripts are checked where they are run.
	Scripts map[string]string `json:"scripts,omitempty" doc:"The SHA-256 of each script that it names."`
	// Join lets it take the place of the rules of an agent that is there.
	Join bool `json:"replace,omitempty" doc:"Needed if the agent is there already."`
}

// Pin sets an agent up, or changes its rules. A channel can run a command here and read this server's files, and a team
// shares its data, so only one who is trusted with the whole store may name those.
func (f *Fleet) Pin(ctx context.Context, name string, p Pinning, trusted bool, by string) error {
	parsed, err := config.Parse([]byte(p.File))
	if err = errors.Join(config.CheckName(name), err); err != nil {
		return err
	}
	if parsed.Agent.Name != "" && parsed.Agent.Name != name {
		return renameRefused(name, parsed.Agent.Name)
	}
	if len(parsed.Ladders)+len(parsed.Schedules)+len(parsed.Canaries) > 0 || parsed.HasGateway() || parsed.Backup.To != "" || parsed.Board.Command != "" {
		return errors.New("ladders, schedules, canaries, a board, backups and the gateway need the store itself, and would do nothing through the API.\nRemove them from " + config.FileName + ", or use BACKSTAY_DB in place of BACKSTAY_URL")
	}
	if f.base.redactor.Surely(p.File) {
		return errors.New(config.FileName + " holds a secret, which would be pinned in the store.\nRead it from a variable there, as in $TOKEN")
	}
	parsed.Agent.Name = name
	return f.base.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		existing, err := registry.ByName(tx, name)
		switch was := cmp.Or(existing, &registry.Agent{}).Pinned.Config; {
		case err != nil:
			return err
		case existing != nil && !p.Join:
			return fmt.Errorf("the name %q belongs to an agent on this server.\nPick another with --name, or give this folder its ledger and these rules with --share", name)
		case !trusted && (!sameJSON(was.Channels, parsed.Channels) || !sameJSON(was.Team, parsed.Team)):
			return model.Refuse(model.ErrApproval, "channels and the team reach past one agent, and this token is for one.\nLeave them as they are, or use an operator's token for every agent")
		}
		return pin(tx, &registry.Agent{Name: name, Pinned: registry.Pinned{Config: parsed, Scripts: p.Scripts}}, by+" applied "+config.FileName)
	})
}

// Agents lists up to limit names that follow one.
func (f *Fleet) Agents(ctx context.Context, after string, limit int) (names []string, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		names, err = registry.NamesAfter(tx, after, limit)
		return err
	})
	return names, err
}

// Census is how the whole store stands.
type Census = registry.Census

// Census counts what is open.
func (f *Fleet) Census(ctx context.Context) (c Census, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		c, err = registry.Count(tx)
		return err
	})
	return c, err
}

// Ready says why the store cannot be written, if it cannot.
func (f *Fleet) Ready(ctx context.Context) error {
	return f.base.store.Write(ctx, store.Lazy, func(tx *store.Tx) error { return tx.Touch() })
}

// Waiting names the agents that have an open question, or a notification to send.
func (f *Fleet) Waiting(ctx context.Context) (names []string, err error) {
	err = f.base.store.Read(ctx, func(tx *store.Tx) error {
		names, err = registry.Waiting(tx)
		return err
	})
	return names, err
}

// own is an agent's engine for the server's own work, with the server's environment, which holds the channels' secrets.
func (f *Fleet) own(ctx context.Context, name string) (*Engine, error) {
	agent, err := f.agent(ctx, name)
	if err != nil {
		return nil, err
	}
	e := f.view(agent, "/")
	e.options.Environ, e.options.Posted = f.base.options.Environ, nil
	return e, e.Files().Make()
}

// Prune drops what an agent's retention says is old, if that is due.
func (f *Fleet) Prune(ctx context.Context, name string) error {
	e, err := f.own(ctx, name)
	for more := true; more && err == nil; {
		var pruned RecordPruned
		pruned, err = e.pruneRecordIfDue(ctx)
		more = pruned.More
	}
	return err
}

// Tend ends an agent's questions whose time is over, and sends its notifications.
func (f *Fleet) Tend(ctx context.Context, name string) error {
	e, err := f.own(ctx, name)
	if err != nil {
		return err
	}
	err = e.Tidy(ctx)
	_, undelivered := e.Deliver(ctx)
	return errors.Join(err, undelivered)
}
