package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/system/home"
)

// takesHosts checks that the arguments are between least and most names of hosts.
func takesHosts(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most || len(namedHosts(args)) < len(args) {
			return usage(cmd, "%s takes the name of a host, and this version knows: %s", cmd.Name(), strings.Join(hosts.Names(), ", "))
		}
		return nil
	}
}

func namedHosts(names []string) (named []hook.Host) {
	for _, name := range names {
		if h, known := hosts.Named(name); known {
			named = append(named, h)
		}
	}
	return named
}

// hostReport is what attach or detach did to one host.
type hostReport struct {
	Host    string        `json:"host"`
	Changed bool          `json:"changed"`
	Changes []hook.Change `json:"changes"`
	// Next is what the user must still do.
	Next string `json:"next,omitempty"`
}

func reportOn(h hook.Host, changes []hook.Change) hostReport {
	return hostReport{Host: h.Name, Changed: len(changes) > 0, Changes: append([]hook.Change{}, changes...)}
}

type hostReports struct {
	Hosts []hostReport `json:"hosts"`
}

func listChanges(heading string, changes []hook.Change) string {
	lines := []string{heading}
	for _, c := range changes {
		lines = append(lines, c.Path+": "+c.What)
	}
	return strings.Join(lines, "\n")
}

// lastingSelf is the path of this program, for users that start it much later.
func lastingSelf(users string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if strings.Contains(self, "/go-build") {
		return "", fmt.Errorf("this backstay is a temporary build (%s), and %s need one that stays.\nInstall it first: go install ./cmd/backstay", self, users)
	}
	// A package manager's link outlives the versioned file that it points to.
	if onPath, err := exec.LookPath("backstay"); err == nil && filepath.IsAbs(onPath) {
		if target, err := filepath.EvalSymlinks(onPath); err == nil && target == self {
			return onPath, nil
		}
	}
	return self, nil
}

func ownLauncher() (l hook.Launcher, err error) {
	if l.Binary, err = lastingSelf("hooks"); err != nil {
		return l, err
	}
	// A host that starts from a launcher does not have this shell's variables.
	if os.Getenv("BACKSTAY_HOME") != "" || os.Getenv("XDG_STATE_HOME") != "" {
		dir, err := home.Locate(engine.Environ(os.Environ()).With("BACKSTAY_URL=").Get)
		l.Home = string(dir)
		return l, err
	}
	return l, nil
}
