package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/spend"
)

// decoder works on the syntax tree, since decoding into a struct loses the
// line of each key.
type decoder struct {
	config  Config
	tables  map[string][]*table
	current *table // nil before the first header
}

// table is one table of the file, such as [agent] or one [[rule]].
type table struct {
	name   string
	offset int
	keys   map[string]int // where each was set
	set    func(key string, v value) error
}

func decode(text []byte) (Config, error) {
	d := decoder{tables: map[string][]*table{}}
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		if err := d.expression(parser.Expression()); err != nil {
			return Config{}, err
		}
	}
	if err := parser.Error(); err != nil {
		return Config{}, syntaxMistake(text, err)
	}
	return d.config, cmp.Or(
		d.validateRules(), d.validateChannels(), d.validateSchedules(), d.validateServe(),
		d.validateDecay(), d.validateBackup(), d.validatePlace(), d.validateSearch(),
		d.validateGateway(), d.validateAPIs(), d.validateLadders(), d.validateDrill(),
	)
}

func (d *decoder) expression(node *unstable.Node) error {
	key, offset := keyOf(node)
	switch {
	case node.Kind != unstable.KeyValue:
		return d.open(key, node.Kind == unstable.ArrayTable, offset)
	case d.current != nil:
		return d.current.assign(key, node.Value(), offset)
	}
	defer func() { d.current = nil }()
	return d.topLevel(key, node.Value(), offset)
}

// keyOf returns a node's dotted key in lower case, and where it begins.
func keyOf(node *unstable.Node) (key string, offset int) {
	var parts []string
	for it := node.Key(); it.Next(); {
		if parts == nil {
			offset = int(it.Node().Raw.Offset)
		}
		parts = append(parts, strings.ToLower(string(it.Node().Data)))
	}
	return strings.Join(parts, "."), offset
}

func (d *decoder) open(name string, isArray bool, offset int) error {
	i := len(d.tables[name])
	switch {
	case keysOf(name) == nil:
		return unknownTable(name, offset)
	case isArray && !isList(name):
		return mistakeAt(offset, "there is only one %s; write [%[1]s] with single brackets", name)
	case !isArray && isList(name):
		return mistakeAt(offset, "there can be many of these; write [[%s]] with double brackets", name)
	case !isArray && i > 0:
		return mistakeAt(offset, "[%s] is given twice; merge the two", name)
	case strings.HasPrefix(name, "ladder.") && len(d.config.Ladders) == 0:
		return mistakeAt(offset, "this belongs to no ladder; begin one above it with [[ladder]] and a name")
	case name == "rule" && i == maxRules:
		return mistakeAt(offset, "there are more than 10,000 rules; merge some by using captures")
	case name == "notify" && i == maxChannels:
		return mistakeAt(offset, "there are more than %d channels; remove some", maxChannels)
	}
	d.current = &table{name: name, offset: offset, keys: map[string]int{}, set: d.setter(name, i)}
	d.tables[name] = append(d.tables[name], d.current)
	return nil
}

// setter makes room for the ith table of a name, and returns what fills it in.
func (d *decoder) setter(name string, i int) func(string, value) error {
	c := &d.config
	switch name {
	case "rule":
		c.Rules = append(c.Rules, policy.Rule{})
		return func(key string, v value) error { return setRule(&c.Rules[i], key, v) }
	case "notify":
		c.Channels = append(c.Channels, notice.Channel{})
		return func(key string, v value) error { return setChannel(&c.Channels[i], key, v) }
	case "schedule":
		c.Schedules = append(c.Schedules, Schedule{})
		return func(key string, v value) error { return c.Schedules[i].set(key, v) }
	case "model":
		c.Models = append(c.Models, Model{})
		return func(key string, v value) error { return c.Models[i].set(key, v) }
	case "api":
		c.APIs = append(c.APIs, API{})
		return func(key string, v value) error { return c.APIs[i].set(key, v) }
	case "budget":
		c.Budgets = append(c.Budgets, spend.Budget{})
		return func(key string, v value) error { return setBudget(&c.Budgets[i], key, v) }
	case "loop":
		return func(key string, v value) error { return setLoop(&c.Loop, key, v) }
	case "ladder", "ladder.step", "ladder.watch":
		return d.ladderSetter(name)
	case "identity":
		return c.Identity.set
	case "drill":
		return c.Drill.set
	case "drill.custom":
		c.Drill.Custom = append(c.Drill.Custom, OwnDrill{})
		return func(key string, v value) error { return c.Drill.Custom[i].set(key, v) }
	case "team":
		return c.Team.set
	case "retention":
		return c.Retention.set
	case "gateway":
		return c.Gateway.set
	case "builtin":
		return func(key string, v value) error { return setBuiltins(&c.Builtins, key, v) }
	case "search":
		return c.Search.set
	case "board":
		return c.Board.set
	case "heartbeat":
		return c.Heartbeat.set
	case "canary":
		c.Canaries = append(c.Canaries, Canary{})
		return func(key string, v value) error { return c.Canaries[i].set(key, v) }
	case "decay":
		return c.Decay.set
	case "escalation":
		return c.Escalation.set
	case "checkpoints":
		return c.Checkpoints.set
	case "memory":
		return c.Memory.set
	case "handoff":
		return c.Handoff.set
	case "modes":
		return c.setMode
	case "backup":
		return c.Backup.set
	case "serve":
		return c.Serve.set
	}
	return c.Agent.set
}

// topLevel reads TOML's other spellings of a table: agent.name = "x",
// agent = {…} and rule = [{…}].
func (d *decoder) topLevel(key string, node *unstable.Node, offset int) error {
	if name, field, ok := strings.Cut(key, "."); ok && keysOf(name) != nil && !isList(name) {
		if len(d.tables[name]) == 0 {
			_ = d.open(name, false, offset) // only a second one can fail
		}
		return d.tables[name][0].assign(field, node, offset)
	}
	if node.Kind == unstable.InlineTable {
		return d.inline(key, false, node, offset)
	}
	if !isList(key) || node.Kind != unstable.Array {
		return unknownKey(key, "", offset)
	}
	for it := node.Children(); it.Next(); {
		if it.Node().Kind != unstable.InlineTable {
			return mistakeAt(offset, "a %s is a table; begin each with a line [[%[1]s]]", key)
		}
		if err := d.inline(key, true, it.Node(), max(offset, int(it.Node().Raw.Offset))); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) inline(name string, isArray bool, node *unstable.Node, offset int) error {
	err := d.open(name, isArray, offset)
	for it := node.Children(); err == nil && it.Next(); {
		err = d.expression(it.Node())
	}
	return err
}

func (t *table) assign(key string, node *unstable.Node, offset int) error {
	if !slices.Contains(keysOf(t.name), key) {
		return unknownKey(key, t.name, offset)
	}
	if _, ok := t.keys[key]; ok {
		if isList(t.name) {
			return mistakeAt(offset, "%s is given twice; remove one, or begin a new one with [[%s]]", key, t.name)
		}
		return mistakeAt(offset, "%s is given twice; remove one", key)
	}
	t.keys[key] = offset
	if err := t.set(key, value{node}); err != nil {
		return mistakeAt(offset, "%s %v", key, err)
	}
	return nil
}

func (d *decoder) validateRules() error {
	for i, rule := range d.config.Rules {
		t := d.tables["rule"][i]
		if _, stated := t.keys["approve"]; stated && rule.Irreversible && !rule.Approve && !rule.Deny {
			d.config.Rules[i].Allow = true // approve = false overrides the default
		}
		if field, ok := errors.AsType[*policy.FieldError](rule.Validate()); ok {
			return t.mistakeIn(field.Field, field)
		}
		if j, hidden := d.config.Rules.Hider(i); hidden {
			earlier := d.config.Rules[j]
			return mistakeAt(t.offset, "this rule can never apply: the first match wins, and the milder rule for %q takes all its calls; move it above that one", earlier.Match+earlier.Tool)
		}
	}
	return nil
}

// mistakeIn points at a key, or at the table if the key is missing.
func (t *table) mistakeIn(key string, err error) error {
	return mistakeAt(max(t.offset, t.keys[key]), "%v", err)
}
