// Package sandbox runs a command in a view of a folder, so that its writes land
// somewhere else. It confines the writes outside that folder as far as the kernel
// lets an ordinary user, and leaves nothing running. It stops mistakes, not attacks.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
)

// View is one isolated view of a workspace. All its paths are canonical.
type View struct {
	Isolation model.Isolation
	Workspace string
	// Dir holds all that belongs to the view.
	Dir string
	// State is backstay's state folder, which stays writable and is never copied.
	State    string
	Writable []string
	// Hidden are folders and sockets that an overlay shows as empty.
	Hidden  []string
	Offline bool
	// Keeper is a command that calls Keep.
	Keeper []string
}

// Root is where every isolation shows the view to what runs in it.
func (v View) Root() string { return filepath.Join(v.Dir, "view") }

// Shown is where commands start: the workspace's own path, if the view can cover it.
func (v View) Shown() string {
	if v.Isolation == model.Overlay {
		return v.Workspace
	}
	return v.Root()
}

// Written is where the view's files are, seen from outside. An overlay has only those that changed.
func (v View) Written() string {
	if v.Isolation == model.Overlay {
		return filepath.Join(v.Dir, "upper")
	}
	return v.Root()
}

// Temp is the view's TMPDIR. It has the same path outside.
func (v View) Temp() string { return filepath.Join(v.Dir, "tmp") }

// systemTemp is written to by many programs, whatever TMPDIR says.
const systemTemp = "/tmp"

func (v View) tempLayer() string { return filepath.Join(v.Dir, "upper-tmp") }

// Private reports whether path is a file in /tmp that only the view has.
func (v View) Private(path string) bool {
	rest, inTemp := strings.CutPrefix(path, systemTemp+"/")
	info, err := os.Lstat(filepath.Join(v.tempLayer(), rest))
	return inTemp && err == nil && !info.IsDir()
}

// Make sets the view up with the first of the isolations that works, and says why
// it passed over the others.
func (v *View) Make(ctx context.Context, choices []model.Isolation) (passedOver []string, err error) {
	for _, dir := range []string{v.Root(), v.Temp()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	for _, v.Isolation = range choices {
		if err := v.try(ctx); err != nil {
			passedOver = append(passedOver, fmt.Sprintf("%s is not available: %v", v.Isolation, err))
			continue
		}
		if v.Isolation == model.Overlay {
			return passedOver, nil
		}
		return passedOver, Copy(ctx, v.Workspace, v.Root(), v.State)
	}
	return nil, errors.New(strings.Join(passedOver, "\n"))
}

// try sets the confinement up around no command, as only that shows whether it works.
func (v View) try(ctx context.Context) error {
	switch v.Isolation {
	case model.Overlay:
		if err := v.makeLayers(); err != nil {
			return err
		}
	case model.Landlock:
		open := append([]string{v.State}, v.Writable...)
		if i := slices.IndexFunc(open, func(dir string) bool { return dir == "/" || strings.HasPrefix(v.Workspace+"/", dir+"/") }); i >= 0 {
			return fmt.Errorf("%s must be writable, and holds the workspace", open[i])
		}
	}
	_, err := v.Run(ctx, Command{})
	return err
}

// Remove deletes a folder, also where its modes forbid that, as an overlay's own do.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
