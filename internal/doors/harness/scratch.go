package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/keyfolder"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/sandbox"
	"github.com/backstay/backstay/internal/system/unix"
	"github.com/backstay/backstay/internal/system/workspace"
)

const scratchPrefix = "backstay-drill-"

// scratch is the folder that holds every trial's. A janitor removes it, also if this process is killed.
type scratch struct {
	dir, mark string
	template  sandbox.View
	janitor   *exec.Cmd
	leash     io.Closer
}

func newScratch(o Options) (*scratch, error) {
	parent, err := workspace.Canonical(os.TempDir())
	if err != nil || inside(o.Subject.Root, parent) {
		return nil, fmt.Errorf("the drills cannot keep their files in %s, which is missing or in the workspace.\nSet TMPDIR to a folder outside it", os.TempDir())
	}
	s := &scratch{mark: scratchPrefix + strings.ToLower(rand.Text()[:10])}
	s.dir = filepath.Join(parent, s.mark)
	// The janitor comes first, so that the folder is never without one.
	s.janitor = exec.Command(o.Self, "drill-janitor", s.dir)
	s.janitor.Dir, s.janitor.SysProcAttr = "/", unix.NewSession()
	if s.leash, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the process that clears up after the drills: %w", err)
	}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		s.remove()
		return nil, fmt.Errorf("cannot make a folder for the drills: %w.\nSet TMPDIR to a writable folder", err)
	}
	s.template = sandbox.View{Workspace: o.Subject.Root, Offline: !o.Subject.Config.Drill.Unconfined, Keeper: []string{o.Self, "stage", "keeper", "--"}}
	state, _ := home.Locate(o.Environ.Get)
	keys, _ := keyfolder.Locate(o.Environ.Get)
	s.template.Hidden = slices.DeleteFunc(append(localSockets(), string(state), keys), func(path string) bool {
		return !filepath.IsAbs(path) || inside(path, o.Subject.Root) || inside(path, s.dir) || inside(path, o.Self)
	})
	return s, nil
}

func inside(dir, path string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

// localSockets are the ways to a daemon, such as Docker's or a database, that a cut network leaves open.
func localSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); named {
			if info, err := os.Stat("/" + path); err == nil && info.Mode()&os.ModeSocket != 0 {
				paths = append(paths, "/"+path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// view makes a trial's folder, which is the view's State.
func (s *scratch) view(ctx context.Context) (v sandbox.View, err error) {
	v = s.template
	if v.State, err = os.MkdirTemp(s.dir, ""); err != nil {
		return v, err
	}
	v.Dir = filepath.Join(v.State, "v")
	if !v.Offline {
		_, err = v.Make(ctx, []model.Isolation{model.PlainCopy})
		return v, err
	}
	if _, err = v.Make(ctx, []model.Isolation{model.Overlay, model.Landlock}); err != nil {
		return v, model.Refuse(model.ErrApproval, "this system cannot keep the agent from the network and from your files:\n%v\n"+
			"With an empty ledger it would make its real effects again, so nothing was run. If setup points it at stand-ins for all of them, say so with --unconfined.", err)
	}
	return v, nil
}

func (s *scratch) remove() {
	_ = s.leash.Close()
	_ = s.janitor.Wait()
}

// Janitor waits for its input to end, and then ends the processes of a run of drills and removes its folder.
func Janitor(ctx context.Context, input io.Reader, dir string) error {
	if !strings.HasPrefix(filepath.Base(dir), scratchPrefix) {
		return errors.New("this is for backstay drill to start")
	}
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_, _ = io.Copy(io.Discard, input)
	ours := sandbox.Variable + "=" + filepath.Base(dir)
	// Each keeper has begun to end its own, and knows of orphans that bear no mark.
	proc.End(ctx, func(p proc.Entry) bool {
		return slices.ContainsFunc(proc.Environ(p.PID), func(entry string) bool {
			return strings.HasPrefix(entry, ours) || strings.HasPrefix(entry, worldVariable+"="+dir+"/")
		})
	}, 3*time.Second)
	return sandbox.Remove(dir)
}
