package engine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/home"
)

// TokenVariable holds a token for the server that BACKSTAY_URL names.
const TokenVariable = "BACKSTAY_TOKEN"

// keptElsewhere is for an agent that this store lacks. It refuses if there is a sign that its record is in
// another, as a variable that went missing must lead neither to an empty record nor to hooks that do nothing.
// With a folder, only an agent of that very folder counts.
func (e *Engine) keptElsewhere(folder string) error {
	if failpoint.Off(failpoint.OneRecord) {
		return nil
	}
	refuse := func(text string) error {
		return &model.Refusal{Class: model.ErrStore, Cause: ErrNoStore, Text: text + " To start an empty record in " + e.place() + " on purpose, run: backstay init --afresh"}
	}
	known := func(stores []home.Dir) (string, bool) {
		_, cache, found := e.options.cachedIn(stores)
		return cache.Agent, found && (folder == "" || slices.Contains(cache.Folders, folder))
	}
	if name, found := known(slices.DeleteFunc(append(e.home.Databases(), e.home), func(d home.Dir) bool { return d == e.local })); found {
		return refuse("the agent " + name + " was set up here with another store.\nSet BACKSTAY_DB as it was then, or move a SQLite store with backstay migrate.")
	}
	if name, found := known(e.home.Servers()); found {
		return refuse("the agent " + name + " has its record on a server, and BACKSTAY_URL is not set.\nSet that and " + TokenVariable + ".")
	}
	if e.options.Environ.Get(TokenVariable) != "" {
		return refuse(TokenVariable + " is set, and BACKSTAY_URL is not.\nSet that to the server's address.")
	}
	return nil
}

// Remember leaves the sign that keptElsewhere looks for, with the rules for a hook that lacks the server's address.
func (l *Local) Remember(server home.Dir, name string, rules policy.Policy) {
	files := server.Agent(0)
	kept, _ := readCache(files)
	now := ruleCache{Agent: name, Folders: kept.Folders, Policy: rules}
	// Whoever picks an agent by a flag may be in any folder.
	if _, missing := os.Stat(filepath.Join(l.e.root, config.FileName)); missing == nil && l.e.options.Agent == "" && !slices.Contains(now.Folders, l.e.root) {
		now.Folders = append(slices.Clone(now.Folders), l.e.root)
	}
	if data, err := json.Marshal(now); err == nil && !sameJSON(kept, now) && files.Make() == nil {
		_ = atomicfile.Write(files.Rules(), data, 0o600) // the next call tries again
	}
}
