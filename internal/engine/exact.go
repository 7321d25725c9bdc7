package engine

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/workspace"
)

// wantOf ties a part's demand to its exact call. env is that of the command, where it is known.
func (e *Engine) wantOf(plan call.Plan, part call.Part, dir string, content model.Content, env Environ) want {
	w := want{Demand: e.storableDemand(*part.Demand)}
	w.call = sync.OnceValue(func() model.Call { return e.exactCall(plan, part, dir, content, env) })
	if w.NeedsApproval() || w.Doubt != "" {
		w.call() // now, so that no file is read while the store is locked
	}
	return w
}

// storableDemand doubts a target that cannot be stored whole, as what is left
// of it may be another's too.
func (e *Engine) storableDemand(d permit.Demand) permit.Demand {
	stored := e.storable(d.Target, model.MaxKeyBytes)
	if stored != d.Target && d.NeedsApproval() {
		d.Doubt = "its target is too long, or holds a secret, so no grant can be compared with it"
	}
	d.Target, d.Doubt = stored, e.storable(d.Doubt, 500)
	return d
}

// exactCall gathers all that an approval of the part is to cover.
func (e *Engine) exactCall(plan call.Plan, part call.Part, dir string, content model.Content, env Environ) model.Call {
	text := part.Text
	if part.Input != "" {
		text = part.Name + " " + part.Input // all of a tool's input, not its summary
	}
	dir = e.canonical(dir)
	c := model.Call{Command: e.storable(text, model.MaxTextBytes), Folder: dir, Scripts: map[string]string{}}
	if part.Line != part.Text {
		c.Line = e.storable(part.Line, model.MaxTextBytes)
	}
	commands, start := plan.Line.Commands, ""
	if part.Line == "" && len(commands) > 0 {
		commands, start = commands[part.Index:part.Index+1], commands[part.Index].Dir.Text
	}
	if start != "" {
		c.Folder = e.canonical(workspace.Under(dir, start))
	}
	covered := []string{part.Demand.Action, part.Demand.Target, text, part.Line, c.Folder}
	for _, path := range e.filesRun(commands, part) {
		sum := e.sumOf(workspace.Under(dir, path))
		c.Scripts[e.storable(path, model.MaxKeyBytes)] = cmp.Or(sum, "missing")
		covered = append(covered, sum)
	}
	for _, variable := range variablesIn(cmp.Or(part.Line, part.Text), env) {
		c.Variables, covered = append(c.Variables, e.storable(variable, 1000)), append(covered, variable)
	}
	if m := part.Match; m != nil && m.Rule.ContentFrom != "" {
		c.Content, covered = content.Text, append(covered, content.Digest)
	}
	c.Digest = e.digest(covered)
	return c
}

// digest covers secrets too, which a fingerprint leaves out: other credentials can
// mean another account. They are hashed slowly, as a stored password would be.
func (e *Engine) digest(covered []string) string {
	const rounds = 100_000
	digest := e.Fingerprint(covered...)
	if !slices.ContainsFunc(covered, func(text string) bool { return e.redactor.Text(text) != text }) {
		return digest
	}
	sum, _ := pbkdf2.Key(sha256.New, fmt.Sprintf("%q", covered), []byte(digest), rounds, 16) // fails only on a bad length
	return hex.EncodeToString(sum)
}

func canonicalOr(dir string) string {
	if canonical, err := workspace.Canonical(dir); err == nil {
		return canonical
	}
	return dir
}

// filesRun lists the scripts and programs of the commands, but for installed ones.
func (e *Engine) filesRun(commands []shell.Command, part call.Part) (paths []string) {
	for _, command := range commands {
		path, found := command.Script()
		switch {
		case found:
			paths = append(paths, path)
		case len(command.Args) == 0 || command.ReadOnly():
		case command.Args[0].Known && !strings.Contains(command.Args[0].Text, "/"):
			if path := e.which(command.Args[0].Text); path != "" {
				paths = append(paths, path)
			}
		case part.Match != nil: // a path such as "$PWD/deploy.sh" most likely leads to the rule's own script
			for _, path := range shell.Scripts(part.Match.Rule.Match) {
				paths = append(paths, workspace.Under(e.root, path))
			}
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return installed(e.root, path) })
}

// variablesIn gives as NAME=value those that shell text expands.
func variablesIn(text string, env Environ) (variables []string) {
	for _, name := range slices.Sorted(maps.Keys(wordsIn(text))) {
		if value, set := env.Lookup(name); set && !setPerProcess(name) && (strings.Contains(text, "$"+name) || strings.Contains(text, "${"+name)) {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}
