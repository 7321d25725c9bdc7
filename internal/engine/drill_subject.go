package engine

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Subject is what a drill needs to know of the live agent.
type Subject struct {
	Name, Root string
	Config     config.Config
	// Registered is false for a folder that has only a backstay.toml.
	Registered bool
	// HasIdentity is also true of such a folder, if its file names relays. Unsaved means that the identity has no checked backup.
	HasIdentity, Unsaved bool
}

// AsSubject describes this agent as it is pinned.
func (e *Engine) AsSubject(ctx context.Context) Subject {
	s := Subject{Name: e.agent.Name, Root: e.root, Config: *e.Config(), Registered: true}
	if report, err := e.OwnReport(ctx); err == nil && report.Holding != nil {
		s.HasIdentity, s.Unsaved = true, !report.Holding.BackedUp
	}
	return s
}

// UnpinnedJudge names a script of the drills that is not as it was pinned, if there is one.
func (e *Engine) UnpinnedJudge() string {
	for _, command := range e.Config().Drill.Commands() {
		for _, path := range shell.Scripts(command) {
			pinned, isPinned := e.pinned().Scripts[path]
			if sum, _ := hashFile(workspace.Under(e.root, path)); isPinned && sum != pinned {
				return path
			}
		}
	}
	return ""
}

// Stranger is an agent that has not been set up. It has a file and keys, and no record.
type Stranger struct {
	Subject
	engine *Engine
}

// MeetStranger reads the backstay.toml of a folder, or of the nearest above it, and writes nothing.
func MeetStranger(o Options) (*Stranger, error) {
	folder, err := o.folder()
	if err != nil {
		return nil, err
	}
	e := &Engine{options: o, clock: systemClock{}, redactor: redact.New(o.Environ)}
	for e.root = folder; ; e.root = filepath.Dir(e.root) {
		pinned, err := e.readPinnable(e.root)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && e.root != filepath.Dir(e.root):
			continue
		case missing:
			return nil, model.Refuse(model.ErrNoAgent, "there is no %s in %s or a folder above it.\nWrite one with command under [agent], and check under [drill]. See: backstay drill --help", config.FileName, folder)
		case err != nil:
			return nil, err
		}
		e.inForce.Store(&registry.Agent{Pinned: pinned})
		s := Subject{Name: pinned.Config.Agent.Name, Root: e.root, Config: pinned.Config, HasIdentity: len(pinned.Config.Identity.Relays) > 0}
		if s.Name == "" {
			s.Name = config.NameFor(filepath.Base(e.root))
		}
		return &Stranger{s, e}, nil
	}
}

// KeyringsIn gives its keyrings, which keep what they must in a folder.
func (s *Stranger) KeyringsIn(dir string) func(config.Credentials) *Keyring {
	s.engine.home = home.Dir(dir)
	return s.engine.Keyring
}

// InitScratch is Init for a drill's copy of a workspace, with a configuration that leads to the stand-ins in place of the file's.
func InitScratch(ctx context.Context, o Options, name string, c config.Config) (*Engine, error) {
	e, _, err := Init(ctx, o, Setup{Name: name, Afresh: true, scratch: &c})
	return e, err
}

// CheckHistory says what is wrong with the hash chain and the actions that it describes, if anything.
func (e *Engine) CheckHistory(ctx context.Context) error {
	health, detail, err := e.checkHistory(ctx)
	if err == nil && health == Broken {
		return errors.New(detail)
	}
	return err
}
