package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backstay/backstay/internal/pure/model"
)

// makeLayers gives each upper layer the mode that the overlay's root is to show.
func (v View) makeLayers() error {
	var st unix.Stat_t
	if err := unix.Stat(v.Workspace, &st); err != nil {
		return err
	}
	if os.Geteuid() != 0 && (int(st.Uid) != os.Geteuid() || int(st.Gid) != os.Getegid()) {
		return errors.New("the workspace belongs to another user or group, whose files it could not change")
	}
	return errors.Join(
		os.Mkdir(v.Written(), 0o700), unix.Chmod(v.Written(), st.Mode&0o7777),
		os.Mkdir(v.tempLayer(), 0o700), unix.Chmod(v.tempLayer(), 0o1777),
	)
}

// graft is a detached mount, and where it belongs.
type graft struct {
	fd int
	at string
}

// mount takes hold of all that is to be writable, makes every mount read-only,
// and then puts the former back on top, outer paths first.
func (v View) mount() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("this user may not mount: %w", err)
	}
	grafts, err := v.grafts()
	if err != nil {
		return err
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("the other mounts cannot be made read-only, which needs Linux 5.12: %w", err)
	}
	// A sandbox inside this one has to write its id maps.
	_ = unix.MountSetattr(unix.AT_FDCWD, "/proc", 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	slices.SortStableFunc(grafts, func(a, b graft) int { return cmp.Compare(len(a.at), len(b.at)) })
	for _, g := range grafts {
		if err := unix.MoveMount(g.fd, "", unix.AT_FDCWD, g.at, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return fmt.Errorf("%s cannot be made writable: %w", g.at, err)
		}
	}
	return v.hide()
}

func (v View) hide() error {
	for _, path := range v.Hidden {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			continue // what this user cannot find, the command cannot
		case info.IsDir():
			err = unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "")
		default:
			err = unix.Mount(os.DevNull, path, "", unix.MS_BIND, "")
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%s cannot be hidden: %w", path, err)
		}
	}
	return nil
}

func (v View) grafts() (grafts []graft, err error) {
	add := func(from, at string) error {
		fd, err := unix.OpenTree(unix.AT_FDCWD, from, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return fmt.Errorf("%s cannot be made writable: %w", at, err)
		}
		grafts = append(grafts, graft{fd, at})
		return nil
	}
	// These two are conveniences: without them, TMPDIR still works. Each is made at the view's
	// root, and taken off it again, as Codex's sandbox trips over a mount that is listed but covered.
	if v.overlay(systemTemp, v.tempLayer()) == nil {
		err = cmp.Or(add(v.Root(), systemTemp), unix.Unmount(v.Root(), unix.MNT_DETACH))
	}
	if info, statErr := os.Lstat("/dev/shm"); statErr == nil && info.IsDir() && unix.Mount("tmpfs", v.Root(), "tmpfs", 0, "mode=1777") == nil {
		// A workspace or a state folder in there would be left with no place.
		if !slices.ContainsFunc(append([]string{v.Workspace, v.State}, v.Writable...), inSharedMemory) {
			err = cmp.Or(err, add(v.Root(), "/dev/shm"))
		}
		err = cmp.Or(err, unix.Unmount(v.Root(), unix.MNT_DETACH))
	}
	if err := v.overlay(v.Workspace, v.Written()); err != nil {
		return nil, fmt.Errorf("the kernel refused to mount one over the workspace: %w", err)
	}
	// The state folder brings the view's root along with it.
	for _, dir := range append([]string{v.State}, v.Writable...) {
		err = cmp.Or(err, add(dir, dir))
	}
	err = cmp.Or(err, add(v.Root(), v.Workspace))
	return grafts, err
}

func inSharedMemory(path string) bool {
	rest, err := filepath.Rel("/dev/shm", path)
	return err == nil && filepath.IsLocal(rest)
}

// overlay mounts one at the view's root. It names the layers by descriptor, as a
// path may hold a comma or a colon. Being volatile spares a sync of the whole disk
// at its end, and spoils the work folder for another mount.
func (v View) overlay(lower, upper string) error {
	work, err := os.MkdirTemp(v.Dir, "work-")
	if err != nil {
		return err
	}
	options := "userxattr,index=off,volatile"
	for _, layer := range [][2]string{{"lowerdir", lower}, {"upperdir", upper}, {"workdir", work}} {
		fd, err := unix.Open(layer[1], unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		options += fmt.Sprintf(",%s=/proc/self/fd/%d", layer[0], fd)
	}
	if err := unix.Mount("overlay", v.Root(), "overlay", 0, options); err != nil {
		return err
	}
	// Where the upper layer's file system falls short, the kernel goes on without it.
	if err := unix.Access(v.Root(), unix.W_OK); err != nil {
		return err
	}
	if _, err := unix.Getxattr(upper, opaque, nil); errors.Is(err, unix.ENOTSUP) {
		return errors.New("the state folder's file system has no extended attributes")
	}
	return nil
}

const opaque = "user.overlay.opaque"

// Deletes reports whether a path under Written is a whiteout, which stands for a deletion.
func (v View) Deletes(path string) bool {
	var st unix.Stat_t
	err := unix.Lstat(filepath.Join(v.Written(), path), &st)
	return v.Isolation == model.Overlay && err == nil && st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == 0
}

// Hides reports whether a folder under Written shows nothing of the workspace's through it.
func (v View) Hides(dir string) bool {
	if v.Isolation != model.Overlay {
		return true
	}
	var value [1]byte
	n, err := unix.Lgetxattr(filepath.Join(v.Written(), dir), opaque, value[:])
	return err == nil && n == 1 && value[0] == 'y'
}
