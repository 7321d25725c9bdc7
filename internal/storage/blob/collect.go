package blob

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
)

const (
	smallPackBytes = 4 << 20
	// A large pack is rewritten once this share of it is dead.
	deadShare = 0.05
	// How long a collection that has begun waits for open stores to close.
	collectPatience = 5 * time.Second
)

// Census tells a collection which blobs are in use. It is asked several times, and
// what was live once must stay so.
type Census interface {
	// Roots learns what is referred to now. No store is open meanwhile.
	Roots() error
	// Mark finds what the roots reach.
	Mark(context.Context, *Store) error
	// Live reports whether Mark has reached the blob.
	Live(ID) bool
	// Whole reports whether Mark found every blob that it looked for.
	Whole() bool
}

type collection struct {
	*Store
	census Census
}

// Collect removes dead blobs and what killed writers left, and merges small packs.
// It marks and copies beside writers, and shuts them out only to catch up with what
// they did and to remove packs. It returns ErrBusy at once if a store is open, or
// later, with what it has freed, if one stays open.
func Collect(ctx context.Context, dir string, census Census) (freed int64, err error) {
	s, err := open(dir)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	release, err := s.lockPacks()
	if err != nil {
		return 0, err
	}
	defer release()
	c := collection{s, census}
	if err := c.alone(ctx, 0, func() (err error) { freed, err = c.removeLeftovers(); return err }); err != nil {
		return freed, err
	}
	if err := census.Mark(ctx, s); err != nil {
		return freed, err
	}
	groups, err := c.plan()
	for i := 0; err == nil && i < len(groups); i++ {
		var n int64
		n, err = c.replace(ctx, groups[i])
		freed += n
	}
	return max(freed, 0), err
}

// alone does work while no store is open, with fresh roots.
func (c collection) alone(ctx context.Context, patience time.Duration, work func() error) error {
	if !failpoint.Off(failpoint.VaultLock) {
		waiting, cancel := context.WithTimeoutCause(ctx, patience, ErrBusy)
		defer cancel()
		if err := awaitLock(waiting, c.lock, exclusive); err != nil {
			return err
		}
		defer unlock(c.lock)
	}
	c.forget()
	if err := c.census.Roots(); err != nil {
		return err
	}
	return work()
}

func (c collection) removeLeftovers() (freed int64, err error) {
	for dir, useless := range map[string]func(path string) bool{
		scratchDir: func(string) bool { return true },
		memosDir:   orphaned,
		damagedDir: func(path string) bool {
			pack, _, _ := strings.Cut(strings.TrimPrefix(path, c.path(damagedDir)), packSuffix)
			_, err := os.Lstat(c.path(packsDir, pack+packSuffix))
			return os.IsNotExist(err)
		},
	} {
		names, err := listNames(c.path(dir))
		if err != nil {
			return freed, err
		}
		for _, name := range names {
			path := c.path(dir, name)
			if info, err := os.Lstat(path); err == nil && useless(path) && os.Remove(path) == nil {
				freed += info.Size()
			}
		}
	}
	return freed, nil
}

// usage is how much of a pack is worth keeping.
type usage struct {
	*pack
	live, dead int64
}

func (c collection) survey() (all []usage, err error) {
	v, err := c.current()
	if err != nil {
		return nil, err
	}
	counted := map[ID]bool{}
	for _, p := range v.packs {
		slots, err := p.slots()
		if err != nil {
			return nil, err
		}
		u := usage{pack: p}
		for _, at := range slots {
			if c.census.Live(at.id) && !counted[at.id] && !v.isAside(p, at.id) {
				u.live, counted[at.id] = u.live+at.cost(), true
			} else {
				u.dead += at.cost()
			}
		}
		// A pack whose index is damaged may hold what is missing, so it stays for a person to save.
		if p.count > 0 || c.census.Whole() {
			all = append(all, u)
		}
	}
	return all, nil
}

// plan groups the packs to replace so that each group makes about one pack. Those
// with nothing to copy come first, which frees room on a full disk.
func (c collection) plan() (groups [][]*pack, err error) {
	all, err := c.survey()
	all = slices.DeleteFunc(all, func(u usage) bool {
		return u.live > 0 && u.size >= smallPackBytes && float64(u.dead) < deadShare*float64(u.size)
	})
	if len(all) == 1 && all[0].dead == 0 && all[0].live > 0 {
		return nil, err
	}
	slices.SortStableFunc(all, func(x, y usage) int { return cmp.Compare(x.live, y.live) })
	var live int64
	for i, u := range all {
		if i == 0 || live == 0 && u.live > 0 || live+u.live > packBytes {
			groups, live = append(groups, nil), 0
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], u.pack)
		live += u.live
	}
	return groups, err
}

func (c collection) replace(ctx context.Context, packs []*pack) (freed int64, err error) {
	safe := map[ID]bool{}
	rescue := func() error {
		written, err := c.repack(ctx, packs, c.census.Live, safe)
		freed -= written
		return err
	}
	if err := rescue(); err != nil {
		return 0, err
	}
	failpoint.Hit(failpoint.AfterRepack)
	// The kernel frees a pack's blocks when it is closed, and writers need not wait for that.
	defer c.drop(packs)
	err = c.alone(ctx, collectPatience, func() error {
		// A writer may have come to rely on a blob that was dead.
		if err := c.census.Mark(ctx, c.Store); err != nil {
			return err
		}
		if err := rescue(); err != nil {
			return err
		}
		// Durable before any blob goes, so that no memo outlives one that it names.
		if err := c.newGeneration(); err != nil {
			return err
		}
		failpoint.Hit(failpoint.BeforePacksGo)
		for _, p := range packs {
			if err := os.Remove(p.path); err != nil {
				return err
			}
			freed += p.size
			failpoint.Hit(failpoint.AfterPackGone)
		}
		return nil
	})
	return freed, err
}

func (c collection) drop(packs []*pack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range packs {
		p.close()
		delete(c.packs, p.name)
	}
	c.view = nil
}
