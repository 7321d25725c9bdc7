package manager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/service"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// Folder is where a user's manager finds its services.
type Folder struct {
	Launchd      bool
	user, config string
}

// Locate finds launchd's folder, or systemd's.
func Locate(launchd bool, getenv func(string) string) (Folder, error) {
	f := Folder{launchd, getenv("HOME"), getenv("XDG_CONFIG_HOME")}
	if !filepath.IsAbs(f.user) {
		return f, errors.New("there is no folder for services, as HOME is not an absolute path.\nSet it")
	}
	if !filepath.IsAbs(f.config) {
		f.config = filepath.Join(f.user, ".config")
	}
	return f, nil
}

// Path is a service's file.
func (f Folder) Path(name string) string {
	if f.Launchd {
		return filepath.Join(f.user, "Library", "LaunchAgents", name+".plist")
	}
	return filepath.Join(f.config, "systemd", "user", name+".service")
}

// Secrets is the file of variables that a person keeps for a service.
func (f Folder) Secrets(name string) string { return filepath.Join(f.config, "backstay", name+".env") }

// Log is the file for a service's output, where the manager keeps none.
func (f Folder) Log(name string) string { return filepath.Join(f.user, "Library", "Logs", name+".log") }

// Names lists the services that look like backstay's.
func (f Folder) Names() (names []string) {
	sample := f.Path("backstay-")
	entries, _ := os.ReadDir(filepath.Dir(sample))
	for _, entry := range entries {
		if name, is := strings.CutSuffix(entry.Name(), filepath.Ext(sample)); is && strings.HasPrefix(name, "backstay-") {
			names = append(names, name)
		}
	}
	return names
}

// own fails unless the path is missing or as backstay wrote it. A link, as to mask a unit, is not.
func own(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || failpoint.Off(failpoint.OwnService) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		if text, err := os.ReadFile(path); err != nil || service.Own(text) {
			return err
		}
	}
	return fmt.Errorf("%s was not written by backstay, or has been edited since, so it is left as it is.\nMove it away, and try again", path)
}

// Install writes a service's file, in place of none but backstay's own.
func (f Folder) Install(name string, text []byte) error {
	path := f.Path(name)
	if err := own(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, text, 0o644)
}

// Uninstall removes such a file, and the link by which systemd was told to start it.
func (f Folder) Uninstall(name string) error {
	path := f.Path(name)
	if err := own(path); err != nil {
		return err
	}
	wanted := filepath.Join(filepath.Dir(path), "default.target.wants", filepath.Base(path))
	if _, err := os.Readlink(wanted); err == nil {
		if err := os.Remove(wanted); err != nil {
			return err
		}
	}
	return os.Remove(path)
}
