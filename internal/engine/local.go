package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/system/beacon"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Local is this machine, for an agent whose record is on a server. It runs what the server says, and decides nothing.
type Local struct{ e *Engine }

// NewLocal takes for the workspace the nearest folder that has a backstay.toml, or else the current one.
func NewLocal(o Options) (*Local, error) {
	if i := slices.IndexFunc(o.Folders, func(folder string) bool { return folder != "" }); i >= 0 && o.Dir == "" {
		o.Dir, _ = workspace.Nearest(o.Folders[i])
	}
	folder, err := o.folder()
	e := &Engine{options: o, clock: systemClock{}, redactor: redact.New(o.Environ), root: folder, unrecorded: new(sync.Map)}
	for dir := folder; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, config.FileName)); missing == nil {
			e.root = dir
			break
		}
	}
	e.inForce.Store(&registry.Agent{})
	return &Local{e}, err
}

// Root is the workspace.
func (l *Local) Root() string { return l.e.root }

// Use gives it a folder for its beacons, and the hashes of the scripts that are pinned.
func (l *Local) Use(state home.Dir, files home.Agent, scripts map[string]string) {
	if beacons := beacon.Dir(files.Beacons()); beacons != l.e.beacons {
		l.e.beacons, l.e.home, l.e.brand = beacons, state, proc.BrandOn(os.Getpid())
	}
	l.e.inForce.Store(&registry.Agent{Pinned: registry.Pinned{Scripts: scripts}})
}

// Pinning reads the workspace's file, and the name that it gives the agent. With no file, the error is fs.ErrNotExist.
func (l *Local) Pinning() (p Pinning, name string, err error) {
	pinned, err := l.e.readPinnable(l.e.root)
	if err != nil {
		return p, "", err
	}
	text, err := os.ReadFile(filepath.Join(l.e.root, config.FileName))
	return Pinning{File: string(page.Normalize(text)), Scripts: pinned.Scripts}, pinned.Config.Agent.Name, err
}

// NamedAgent is the one that the flags, the run or the workspace's file names, if any does.
func (l *Local) NamedAgent() (string, error) {
	if name := l.e.options.wantedName(); name != "" {
		return name, nil
	}
	text, err := readAtMost(filepath.Join(l.e.root, config.FileName), 2<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	parsed, mistake := config.Parse(text)
	return parsed.Agent.Name, cmp.Or(err, mistake)
}

// Site gives of the environment only what some texts name or hold, so that the server can cover it and redact it.
func (l *Local) Site(texts ...string) remote.Site {
	const maxVariables, shortestSecret = 200, 6
	text := strings.Join(texts, "\n")
	s := remote.Site{Started: proc.Self().Start, Answers: map[string]remote.Answer{}, Variables: variablesIn(text, l.e.options.Environ)}
	for _, entry := range l.e.options.Environ {
		if name, value, _ := strings.Cut(entry, "="); redact.SecretVariable(name) && len(value) >= shortestSecret && strings.Contains(text, value) {
			s.Variables = append(s.Variables, entry)
		}
	}
	s.Variables = firstN(s.Variables, maxVariables)
	return s
}

// Answer finds out what a server has asked.
func (l *Local) Answer(ctx context.Context, q remote.Query) remote.Answer {
	return l.e.answerQuery(ctx, q)
}

// Redact takes this machine's secrets out of a text before it is sent.
func (l *Local) Redact(text string) string { return l.e.Redact(text) }

// Storable is an output as it may be sent.
func (l *Local) Storable(output []byte, info model.OutputInfo) ([]byte, model.OutputInfo) {
	return l.e.storableOutput(output, info)
}

// Fingerprint is the engine's.
func (l *Local) Fingerprint(texts ...string) string { return l.e.Fingerprint(texts...) }

// StillRuns is the engine's.
func (l *Local) StillRuns(c OpenCall) bool { return l.e.StillRuns(c) }

// See carries out a look. own, if there is one, takes the place of a recorded probe that no rule gave.
func (l *Local) See(ctx context.Context, key string, r remote.Reply, own ProbeFunc) (*remote.Seen, error) {
	look, e := r.Look, l.e
	if err := e.clock.Sleep(ctx, look.Wait.Duration()); err != nil {
		return nil, err
	}
	a := ActionOf(key, r)
	a.State, a.Attempt.Trace = model.Running, look.Trace
	a.Attempt.Trace.Remote, a.Attempt.Detached = false, look.Detached
	seen := &remote.Seen{Attempt: r.Attempt, At: look.At}
	seen.Life = map[model.Life]remote.Life{model.Dead: remote.Dead, model.Attended: remote.Attended, model.Orphaned: remote.Orphaned}[e.life(a)]
	if c := look.Call; c != nil && !c.Relayed && e.options.NeverRan != nil {
		if c.Transcript = LocalTranscript(c.Transcript); e.options.NeverRan(*c) {
			seen.Life = remote.NeverRan
		}
	}
	if !look.Probe {
		return seen, nil
	}
	sight := Sight{Finding: model.CannotTell, Detail: "this caller has no probe"}
	if s := look.Script; own != nil && (s == nil || !s.Ruled) {
		sight = own(ctx, a)
	} else if s != nil {
		sight = e.look(ctx, *s, look.AbsentOn, r.Variables)
	}
	seen.Finding, seen.Detail = sight.Finding, e.storable(sight.Detail, 300)
	seen.Output, seen.Flaws = e.storableOutput(sight.Output, sight.OutputInfo)
	return seen, context.Cause(ctx)
}

// ActionOf is as much of an action as a reply tells.
func ActionOf(key string, r remote.Reply) model.Action {
	a := model.Action{Key: key, State: r.State}
	a.IdempotencyKey, a.DoubtSince, a.Basis, a.UpdatedAt, a.Output = r.IdempotencyKey, r.Since, r.Basis, r.UpdatedAt, r.Flaws
	a.Attempt.Number, a.Spec.FailedOn = r.Attempt, r.FailedOn
	return a
}

// Effect is what a remote caller runs, and how it looks for that.
type Effect struct {
	// Begin gives the id of the next attempt, and the function that makes it. drop is for one that is not to be made.
	Begin func() (id string, run func(context.Context, remote.Reply) model.Outcome, drop func(), err error)
	Probe func(remote.Reply) ProbeFunc
}

// Process makes a command an effect. Its context ends at a signal to stop, and done must be called.
func (l *Local) Process(ctx context.Context, c Command) (_ context.Context, effect Effect, done func(), err error) {
	ctx, p, done, err := l.e.newProcess(ctx, c, l.e.options.Environ)
	effect.Begin = func() (string, func(context.Context, remote.Reply) model.Outcome, func(), error) {
		light, err := l.e.light()
		if err != nil {
			return "", nil, nil, err
		}
		return light.Name, func(ctx context.Context, r remote.Reply) model.Outcome {
			a, self := ActionOf(c.Key, r), proc.Self()
			a.Attempt.Trace = model.Trace{Owner: self, Beacon: light.Name, Marker: attemptVariable + "=" + light.Name, From: self.Start}
			outcome := p.run(ctx, Dispatch{a, light, r.Variables})
			if !outcome.Lingering {
				light.Remove()
			}
			return outcome
		}, light.Remove, nil
	}
	effect.Probe = func(r remote.Reply) ProbeFunc {
		if c.Probe == "" {
			return nil
		}
		return func(ctx context.Context, _ model.Action) Sight {
			return l.e.look(ctx, model.Script{Text: c.Probe, Dir: c.Dir}, c.AbsentOn, r.Variables)
		}
	}
	return ctx, effect, done, err
}

// Attending calls speak at the intervals that a server expects, until stop is called.
func Attending(speak func()) (stop func()) { return repeatedly(speak) }

// Tidy removes the beacons of attempts that died long ago.
func (l *Local) Tidy() {
	for _, name := range l.e.beacons.Stale(24 * time.Hour) {
		l.e.beacons.Remove(name)
	}
}

// remoteTranscript marks a path as another machine's, so that nobody who opens the store reads a file that a caller named.
const remoteTranscript = remote.Workspace + "/"

// RemoteTranscript is a caller's path as it is recorded.
func RemoteTranscript(path string) string {
	if path == "" {
		return ""
	}
	return remoteTranscript + url.PathEscape(path)
}

// LocalTranscript reverses that.
func LocalTranscript(path string) string {
	path, _ = url.PathUnescape(strings.TrimPrefix(path, remoteTranscript))
	return path
}
