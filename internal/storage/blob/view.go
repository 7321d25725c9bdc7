package blob

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// view is the store's packs at one moment. It never changes.
type view struct {
	packs []*pack         // newest first, as most reads are of recent blobs
	aside map[string]bool // copies that were found damaged
}

func asideName(p *pack, id ID) string { return p.name + "-" + id.String() }

func (v *view) isAside(p *pack, id ID) bool { return len(v.aside) > 0 && v.aside[asideName(p, id)] }

func (s *Store) current() (*view, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.view != nil {
		return s.view, nil
	}
	names, err := s.listPacks()
	if err != nil {
		return nil, err
	}
	aside, err := listNames(s.path(damagedDir))
	if err != nil {
		return nil, err
	}
	v := &view{aside: map[string]bool{}}
	for _, name := range aside {
		v.aside[name] = true
	}
	// A pack that has gone may still have readers, so the runtime closes it after the last.
	packs := make(map[string]*pack, len(names))
	for _, name := range slices.Backward(names) {
		if packs[name] = s.packs[name]; packs[name] == nil {
			packs[name] = &pack{name: name, path: s.path(packsDir, name)}
		}
		v.packs = append(v.packs, packs[name])
	}
	s.view, s.packs = v, packs
	return v, nil
}

// listPacks lists until two listings agree: one made beside a merge can miss both
// the new pack and those that it replaced.
func (s *Store) listPacks() (names []string, err error) {
	for first := true; ; first = false {
		again, err := listNames(s.path(packsDir))
		if err != nil {
			return nil, err
		}
		again = slices.DeleteFunc(again, func(name string) bool { return !isPackName(name) })
		if slices.Sort(again); !first && slices.Equal(names, again) {
			return names, nil
		}
		names = again
	}
}

// forget makes the next lookup list the packs again.
func (s *Store) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view = nil
}

// locate finds the newest copy of a blob that is not known to be damaged, and
// returns a nil pack if the current view has none.
func (s *Store) locate(id ID) (*pack, slot, error) {
	var before *view
	for {
		v, err := s.current()
		if err != nil {
			return nil, slot{}, err
		}
		p, at, err := v.locate(id)
		if !errors.Is(err, fs.ErrNotExist) || before != nil && slices.Equal(before.packs, v.packs) {
			return p, at, err
		}
		before = v
		s.forget() // a pack was merged into a newer one
	}
}

func (v *view) locate(id ID) (*pack, slot, error) {
	for _, p := range v.packs {
		at, found, err := p.find(id)
		if err != nil || found && !v.isAside(p, id) {
			return p, at, err
		}
	}
	return nil, slot{}, nil
}

// require is locate for a blob that should exist, if only in another process's newest pack.
func (s *Store) require(id ID) (*pack, slot, error) {
	p, at, err := s.locate(id)
	if p == nil && err == nil {
		s.forget()
		p, at, err = s.locate(id)
	}
	if p == nil && err == nil && s.fetch != nil {
		if err = s.fetch(id); err == nil {
			p, at, err = s.locate(id)
		}
	}
	if p == nil && (err == nil || errors.Is(err, ErrDamaged)) {
		_ = s.newGeneration() // the damage is the error to report
		err = cmp.Or(err, damaged(id, "is missing, or was found damaged before"))
	}
	return p, at, err
}

// Get returns a blob's plain bytes, checked against its ID.
func (s *Store) Get(id ID) ([]byte, error) {
	for fetches := s.fetch != nil; ; {
		p, at, err := s.require(id)
		if err != nil {
			return nil, err
		}
		plain, _, err := p.read(at)
		if !errors.Is(err, ErrDamaged) || s.setAside(p, id) != nil {
			return plain, err
		}
		if other, _, _ := s.locate(id); other == nil {
			if !fetches {
				return nil, err
			}
			fetches = false
		}
	}
}

// TagOf says what kind of blob this is, without reading it.
func (s *Store) TagOf(id ID) (Tag, error) {
	_, at, err := s.require(id)
	if err != nil || at.tag == Data || at.tag == List || at.tag == Tree {
		return at.tag, err
	}
	plain, err := s.Get(id) // sets the damaged slot aside
	if err != nil {
		return 0, err
	}
	return plain[0], nil
}

// setAside stops every process from trusting one copy of a blob.
func (s *Store) setAside(p *pack, id ID) error {
	if err := os.WriteFile(s.path(damagedDir, asideName(p, id)), nil, 0o600); err != nil {
		return err
	}
	s.forget()
	return errors.Join(syncDir(s.path(damagedDir)), s.newGeneration())
}

// Generation changes whenever a blob may have been lost. What was in the store
// under one generation is still there for as long as that lasts.
func (s *Store) Generation() (string, error) {
	raw, err := os.ReadFile(s.path(generationFile))
	if errors.Is(err, fs.ErrNotExist) {
		raw, err = nil, s.newGeneration()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.generation != string(raw) {
		s.generation, s.view = string(raw), nil
	}
	return s.generation, err
}

// newGeneration ends the current one.
func (s *Store) newGeneration() error {
	return overwrite(s.path(generationFile), []byte(rand.Text()))
}
