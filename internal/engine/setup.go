package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/atomicfile"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Setup is what Init is asked for.
type Setup struct {
	Name string
	// Share lets this folder join an agent that another folder already has.
	Share bool
	// Afresh makes a new agent although its record seems to be in another store.
	Afresh bool
	// scratch stands in for the file.
	scratch *config.Config
}

// Init registers a folder as an agent's workspace and pins its backstay.toml,
// which it writes if there is none.
func Init(ctx context.Context, o Options, s Setup) (e *Engine, wroteFile bool, err error) {
	folder, err := o.folder()
	if err != nil {
		return nil, false, err
	}
	if s.Name != "" {
		if err := config.CheckName(s.Name); err != nil {
			return nil, false, err
		}
	}
	if e, err = connect(o, true); err != nil {
		return nil, false, err
	}
	// A new agent in a subfolder would have no rules, so that is for a person too.
	if inside, err := e.isAgent(ctx); err != nil || inside {
		return nil, false, errors.Join(cmp.Or(err, notForAgents("setting an agent up")), e.Close())
	}
	if wroteFile, err = e.register(ctx, folder, s); err != nil {
		return nil, false, errors.Join(err, e.Close())
	}
	return e, wroteFile, nil
}

// Enrol makes an agent that has no workspace, unless one of that name exists.
func Enrol(ctx context.Context, o Options) error {
	if err := config.CheckName(o.Agent); err != nil {
		return err
	}
	e, err := connect(o, true)
	if err != nil {
		return err
	}
	agent := registry.Agent{Name: o.Agent, Pinned: registry.Pinned{Config: config.Config{Agent: config.Agent{Name: o.Agent}}}}
	var existing *registry.Agent
	err = e.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		if existing, err = registry.ByName(tx, o.Agent); err != nil || existing != nil {
			return err
		}
		if err := e.keptElsewhere(""); err != nil {
			return err
		}
		return pin(tx, &agent, "set up by a program")
	})
	if err == nil && existing == nil {
		e.become(agent, "")
		err = e.cacheRules(ctx)
	}
	return errors.Join(err, e.Close())
}

func (e *Engine) register(ctx context.Context, folder string, s Setup) (wroteFile bool, err error) {
	pinned, err := e.readPinnable(folder)
	if s.scratch != nil {
		pinned, err = e.pinnable(folder, *s.scratch)
	}
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return false, err
	}
	inFile := pinned.Config.Agent.Name
	if s.Name != "" && inFile != "" && s.Name != inFile {
		return false, fmt.Errorf("%s names this agent %q, not %q.\nDrop --name, or change the name in the file", config.FileName, inFile, s.Name)
	}
	var agent registry.Agent
	err = e.store.Write(ctx, store.Durable, func(tx *store.Tx) error {
		existing, err := claimName(tx, folder, cmp.Or(s.Name, inFile), s.Share)
		if err == nil && existing.ID == 0 && !s.Afresh {
			err = e.keptElsewhere(folder)
		}
		if err != nil {
			return err
		}
		agent = registry.Agent{Name: existing.Name, Pinned: pinned}
		if missing && existing.ID != 0 {
			agent.Pinned = existing.Pinned // deleting the file must not drop the rules
		}
		agent.Pinned.Config.Agent.Name = agent.Name
		if err := pin(tx, &agent, "set up in "+folder); err != nil {
			return err
		}
		return registry.AddFolder(tx, agent.ID, folder)
	})
	if err != nil {
		return false, err
	}
	e.become(agent, folder)
	if err := e.cacheRules(ctx); err != nil || !missing || len(agent.Pinned.Config.Rules) > 0 {
		return false, err
	}
	return true, atomicfile.Write(filepath.Join(folder, config.FileName), config.Starter(agent.Name), 0o644)
}

// claimName returns the agent that the folder is to belong to. A new one has no ID.
func claimName(tx *store.Tx, folder, name string, share bool) (registry.Agent, error) {
	owner, err := registry.ByFolder(tx, folder)
	err = cmp.Or(err, refuseInFork(tx, folder))
	switch {
	case err != nil:
		return registry.Agent{}, err
	case owner != nil && (name == "" || name == owner.Name):
		return *owner, nil
	case owner != nil:
		return *owner, renameRefused(owner.Name, name)
	}
	name = cmp.Or(name, config.NameFor(filepath.Base(folder)))
	existing, err := registry.ByName(tx, name)
	if err != nil || existing == nil {
		return registry.Agent{Name: name}, err
	}
	elsewhere, err := registry.FoldersElsewhere(tx, existing.ID)
	if err != nil {
		return *existing, err
	}
	if len(elsewhere) > 0 && !share {
		return *existing, fmt.Errorf("the name %q belongs to the agent in %s on another machine.\nPick another with --name or in %s, or give both machines one ledger with --share", name, elsewhere[0], config.FileName)
	}
	folders, err := registry.Folders(tx, existing.ID)
	for _, other := range folders {
		if _, statErr := os.Stat(other); errors.Is(statErr, fs.ErrNotExist) {
			err = errors.Join(err, registry.DropFolder(tx, other)) // the workspace has moved
		} else if !share {
			return *existing, fmt.Errorf("the name %q belongs to the agent in %s.\nPick another with --name or in %s, or give both folders one ledger with --share", name, other, config.FileName)
		}
	}
	return *existing, err
}

func renameRefused(from, to string) error {
	return fmt.Errorf("this folder's agent is %q. As %q it would have an empty ledger, and repeat what it has done.\nKeep the name %q", from, to, from)
}

func pin(tx *store.Tx, agent *registry.Agent, detail string) error {
	before, err := registry.ByName(tx, agent.Name)
	if err := cmp.Or(err, registry.Put(tx, agent)); err != nil {
		return err
	}
	t := txn{Tx: tx, agent: agent.ID, now: tx.Now(), inForce: agent, posted: new(bool)}
	if _, err = t.log(model.EventConfig, "", fmt.Sprintf("%s, with %s", detail, plain.Count(len(agent.Pinned.Config.Rules), "rule"))); err != nil {
		return err
	}
	was := cmp.Or(before, &registry.Agent{}).Pinned.Config
	return cmp.Or(t.pinSchedules(was), t.readdress(was, agent.Pinned.Config))
}

// Apply pins the workspace's backstay.toml. On any error the pinned rules stay.
func (e *Engine) Apply(ctx context.Context, by string) error {
	if err := e.RequireOperator(ctx, "applying "+config.FileName); err != nil {
		return err
	}
	if err := e.read(ctx, func(t txn) error { return refuseInFork(t.Tx, e.root) }); err != nil {
		return err
	}
	pinned, err := e.readPinnable(e.root)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s in %s.\nPut it back; an empty one removes all rules", config.FileName, e.root)
	}
	if err != nil {
		return err
	}
	if name := pinned.Config.Agent.Name; name != "" && name != e.agent.Name {
		return renameRefused(e.agent.Name, name)
	}
	pinned.Config.Agent.Name = e.agent.Name
	agent := registry.Agent{Name: e.agent.Name, Pinned: pinned}
	if err := e.write(ctx, store.Durable, func(t txn) error { return pin(t.Tx, &agent, by+" applied "+config.FileName) }); err != nil {
		return err
	}
	e.inForce.Store(&agent)
	return e.cacheRules(ctx)
}

// readPinnable reads a folder's configuration, with the hashes of the scripts that it names.
func (e *Engine) readPinnable(folder string) (registry.Pinned, error) {
	const pastTheLimit = 2 << 20
	data, err := readAtMost(filepath.Join(folder, config.FileName), pastTheLimit)
	if err != nil {
		return registry.Pinned{}, err
	}
	parsed, err := config.Parse(data)
	if err != nil {
		return registry.Pinned{}, err
	}
	return e.pinnable(folder, parsed)
}

func (e *Engine) pinnable(folder string, parsed config.Config) (registry.Pinned, error) {
	pinned := registry.Pinned{Config: parsed, Scripts: map[string]string{}}
	texts := slices.Concat(parsed.Agent.Command, []string{parsed.Agent.Health}, parsed.KeysFrom(config.KeyEnv), parsed.KeysFrom(config.KeyFile))
	commands := slices.Concat(parsed.KeysFrom(config.KeyCommand), []string{parsed.Board.Command}, parsed.Drill.Commands())
	for _, rule := range parsed.Rules {
		texts, commands = append(texts, rule.Match, rule.Reason), append(commands, rule.Probe, rule.Undo, rule.UndoProbe, rule.Fence, rule.ContentFrom)
		if rule.ToolUses != (policy.ToolUses{}) {
			uses, _ := json.Marshal(rule.ToolUses)
			texts = append(texts, string(uses))
		}
	}
	for _, s := range parsed.Schedules {
		texts, commands = append(texts, s.Goal), append(commands, s.Command)
	}
	for _, canary := range parsed.Canaries {
		commands = append(commands, canary.Command)
	}
	ofLadders, err := pinLadders(folder, parsed.Ladders)
	if commands = append(commands, ofLadders...); err != nil {
		return pinned, err
	}
	for _, channel := range parsed.Channels {
		commands = append(commands, channel.Command)
	}
	for _, command := range slices.DeleteFunc(commands, func(command string) bool { return command == "" }) {
		texts = append(texts, command)
		for _, path := range shell.Scripts(command) {
			if _, done := pinned.Scripts[path]; !done && !installed(folder, path) {
				if err := checkRunnable(folder, path); err != nil {
					return pinned, err
				}
				// One that is missing now is pinned as missing, and will not run later.
				pinned.Scripts[path], _ = hashFile(workspace.Under(folder, path))
			}
		}
	}
	for _, text := range texts {
		if e.redactor.Surely(text) {
			return pinned, fmt.Errorf("%s holds a secret, which would be pinned in the store: %s\nRead it from a variable there, as in $TOKEN", config.FileName, e.storable(text, 200))
		}
	}
	return pinned, nil
}

// pinLadders reads each schema's file into its watcher, and returns the ladders' commands.
func pinLadders(folder string, ladders []ladder.Ladder) (commands []string, err error) {
	const maxSchemaBytes = 256 << 10
	for _, l := range ladders {
		for _, s := range l.Steps {
			if commands = append(commands, s.Join); s.Agent == "" {
				commands = append(commands, s.Command)
			}
		}
		for i := range l.Watchers {
			w := &l.Watchers[i]
			if commands = append(commands, w.Command); w.SchemaFile == "" || w.Schema != "" {
				continue
			}
			text, err := readAtMost(workspace.Under(folder, w.SchemaFile), maxSchemaBytes+1)
			if w.Schema = string(page.Normalize(text)); len(text) > maxSchemaBytes || err == nil && strings.TrimSpace(w.Schema) == "" {
				err = errors.New("it is empty, or larger than 256 KiB")
			} else if err == nil {
				_, err = w.Validate()
			}
			if err != nil { // not wrapped, or a missing schema would pass for a missing backstay.toml
				return nil, errors.New(w.SchemaFile + ", a schema of the ladder " + l.Name + ", cannot be used: " + err.Error() + ".\nMend it, and try again")
			}
		}
	}
	return commands, nil
}

// checkRunnable finds what the shell would report only as "not found", and only when the script is needed.
func checkRunnable(folder, path string) error {
	start, _ := readAtMost(workspace.Under(folder, path), 256)
	if first, _, _ := strings.Cut(string(start), "\n"); strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "sh\r") {
		return fmt.Errorf("%s has Windows line ends, which a shell cannot run.\nSave it with LF line ends, and try again", path)
	}
	return nil
}

// installed programs change with every upgrade of the system, so they are not pinned.
func installed(folder, path string) bool {
	return filepath.IsAbs(path) && !within(folder, path) && (within("/usr", path) || within("/bin", path) || within("/opt", path) || within("/nix", path))
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
