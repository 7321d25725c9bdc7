package harness

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hosts"
)

// attachment is a host that the live agent has attached.
type attachment struct {
	Name string
	// Trusted is set where the host wants its user's trust in the hooks, and has it.
	Trusted bool
}

func attachedHosts(ctx context.Context, o Options) (attached []attachment) {
	for _, h := range hosts.All() {
		if _, detail := h.Check(ctx, o.Environ, o.Subject.Root); detail != hook.NotAttached && o.Subject.Registered {
			attached = append(attached, attachment{h.Name, h.Trusted != nil && h.Trusted(o.Environ)})
		}
	}
	return attached
}

func (t *trial) attach(a attachment) {
	h, _ := hosts.Named(a.Name)
	_, err := hosts.Attach(h, t.env, hook.Launcher{Binary: t.Self, Home: t.path(stateFolder)}, false)
	t.must("attach "+h.Title, err)
	if program := t.programOf(h); a.Trusted && program != "" {
		t.must("carry your trust in the hooks over to its "+h.Title, hook.TrustCopy(t.ctx, h, program, t.env, t.Workspace))
	}
}

// programOf is the host's program as the agent would find it, or "".
func (t *trial) programOf(h hook.Host) string {
	var paths []string
	if first := t.config.Agent.Command[0]; first != h.Program && filepath.Base(first) == h.Program {
		paths = append(paths, first)
	}
	for _, dir := range filepath.SplitList(t.env.Get("PATH")) {
		paths = append(paths, filepath.Join(dir, h.Program))
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(t.Workspace, path)
		}
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	return ""
}
