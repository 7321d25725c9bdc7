package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/dburl"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/remote"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/workspace"
)

func (e *Engine) pinned() *registry.Pinned { return &e.inForce.Load().Pinned }

// refresh takes up a configuration that was pinned since this process read it.
func (e *Engine) refresh(ctx context.Context) error {
	return e.read(ctx, func(t txn) error {
		standing, err := registry.StandingOf(t.Tx, t.agent)
		if err != nil || standing.Revision == t.inForce.Revision {
			return err
		}
		agent, err := registry.ByName(t.Tx, e.agent.Name)
		if agent != nil {
			e.inForce.Store(agent)
		}
		return err
	})
}

// Drift lists how the workspace differs from what is pinned.
func (e *Engine) Drift() []string {
	const remedy = "; what is pinned stays in force until: backstay apply"
	drift := []string{}
	if e.site != nil || e.root == remote.Workspace || e.observer() != "" { // the file is elsewhere, or a drill has pinned other addresses
		return drift
	}
	now, err := e.readPinnable(e.root)
	if now.Config.Agent.Name == "" {
		now.Config.Agent.Name = e.agent.Name
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if !sameJSON(now.Config, e.pinned().Config) {
			drift = append(drift, config.FileName+" is missing; what is pinned stays in force")
		}
	case err != nil:
		drift = append(drift, config.FileName+" differs from what is pinned, and has a mistake"+remedy)
	case !sameJSON(now.Config, e.pinned().Config):
		drift = append(drift, config.FileName+" differs from what is pinned"+remedy)
	}
	for _, path := range slices.Sorted(maps.Keys(e.pinned().Scripts)) {
		switch sum, _ := hashFile(workspace.Under(e.root, path)); {
		case sum == "":
			drift = append(drift, path+" is named in "+config.FileName+" but is missing; add it, then: backstay apply")
		case sum != e.pinned().Scripts[path]:
			drift = append(drift, path+" differs from what is pinned, and will not be run until: backstay apply")
		}
	}
	return drift
}

func sameJSON(a, b any) bool {
	left, errLeft := json.Marshal(a)
	right, errRight := json.Marshal(b)
	return errLeft == nil && errRight == nil && bytes.Equal(left, right)
}

// ruleCache is the copy of an agent's rules that outlives a broken store.
type ruleCache struct {
	Agent   string   `json:"agent"`
	Folders []string `json:"folders"`
	policy.Policy
}

func (e *Engine) currentCache(ctx context.Context) (cache ruleCache, err error) {
	cache = ruleCache{Agent: e.agent.Name, Policy: e.Policy()}
	err = e.read(ctx, func(t txn) error {
		cache.Folders, err = registry.Places(t.Tx, t.agent)
		return err
	})
	return cache, err
}

func (e *Engine) cacheRules(ctx context.Context) error {
	cache, err := e.currentCache(ctx)
	if err != nil {
		return err
	}
	data, err := json.Marshal(cache)
	if err == nil {
		err = e.Files().Make()
	}
	if err == nil {
		err = atomicfile.Write(e.Files().Rules(), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the rules are pinned, but their copy for hooks was not written: %w.\nFix that, then run: backstay apply", err)
	}
	return nil
}

func readCache(files home.Agent) (cache ruleCache, err error) {
	data, err := os.ReadFile(files.Rules())
	if err == nil {
		err = json.Unmarshal(data, &cache)
	}
	return cache, err
}

// CachedRules finds the agent's rules without the store. It reports false where
// there is no agent.
func CachedRules(o Options) (policy.Policy, bool) {
	dir, err := home.Locate(o.Environ.Get)
	if err != nil {
		return policy.Policy{}, false
	}
	// Any store's copy is better than none: the variable may be what is wrong.
	_, cache, found := o.cachedIn(slices.Concat([]home.Dir{o.lastLocal(dir), dir}, dir.Databases(), dir.Servers()))
	if !found && o.Environ.Get(TokenVariable) != "" { // its rules are on a server that has never been heard
		return policy.Policy{Unmatched: policy.ApproveAll}, true
	}
	return cache.Policy, found
}

// lastLocal is the folder of the store that the options led to when it was last in reach.
func (o Options) lastLocal(dir home.Dir) home.Dir {
	if url, err := dburl.Parse(o.Environ.Get(DatabaseVariable)); err == nil {
		return dir.Database(cmp.Or(dir.StoreAt(url.String()), "unknown"))
	}
	return dir
}

// cachedIn looks for the agent among the copies of each store in turn.
func (o Options) cachedIn(stores []home.Dir) (home.Agent, ruleCache, bool) {
	for _, dir := range stores {
		caches, byFolder := map[home.Agent]ruleCache{}, map[string]home.Agent{}
		for _, files := range dir.Agents() {
			cache, err := readCache(files)
			if err != nil {
				continue
			}
			if caches[files] = cache; cache.Agent == o.wantedName() {
				return files, cache, true
			}
			for _, folder := range cache.Folders {
				byFolder[folder] = files
			}
		}
		if len(byFolder) == 0 {
			continue
		}
		for _, candidate := range o.candidates() {
			if files, found := byFolder[candidate.Registered]; found {
				return files, caches[files], true
			}
		}
	}
	return "", ruleCache{}, false
}
