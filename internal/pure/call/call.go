// Package call takes a host's tool call apart into the effects that it may have.
// Each simple command of a shell line is a part of its own.
package call

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/builtin"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/permit"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Call is one use of a tool.
type Call struct {
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// IsShell means that the tool runs Command as shell text.
	IsShell bool   `json:"is_shell,omitempty"`
	Command string `json:"command,omitempty"`
	// Summary describes a call of any other tool in one line.
	Summary string `json:"summary,omitempty"`
	// ReadOnly means that the host's tool is known to change nothing.
	ReadOnly bool `json:"read_only,omitempty"`
	// Digest is set for a request to an API, and tells it from any other.
	Digest string `json:"digest,omitempty"`
	// World lets the built-in rules look at the workspace. Without it they read only the words.
	World builtin.Opener `json:"-"`

	parsed func() (shell.Line, error)
}

// Parsed is the same call, whose shell text is parsed once however often it is asked for.
func (c Call) Parsed() Call {
	line, err := shell.Parse(c.Command)
	c.parsed = func() (shell.Line, error) { return line, err }
	return c
}

// Line is the call's shell text, parsed.
func (c Call) Line() (shell.Line, error) {
	if c.parsed != nil {
		return c.parsed()
	}
	return shell.Parse(c.Command)
}

// Part is one effect that a call may have.
type Part struct {
	// Index is its place among the line's commands.
	Index int
	// Name is its program or tool.
	Name string
	Text string
	// Input is that of a tool other than the shell.
	Input string
	// Words identify it, however its program is spelled.
	Words []string
	// Variables are the NAME=value words anywhere in its line. They may be its real arguments.
	Variables []string
	// Match is nil if no rule guards it.
	Match *policy.Match
	// Demand is nil if the rules have nothing to say on whether it may run.
	Demand *permit.Demand
	// Line is the whole text, where an approval of the part must cover all of it.
	Line string
	// AfterWrite means that an earlier part may change what this one carries.
	AfterWrite                   bool
	ProvedBySuccess, OwnsFailure bool
}

// Plan is what a call would do.
type Plan struct {
	Line  shell.Line
	Parts []Part
	// Operator names a command in it that only a person may run.
	Operator string
	// OnPurpose is the agent's word that it means to repeat an earlier effect.
	OnPurpose bool
}

// RepeatMark is the comment on a shell command that sets OnPurpose. A comment
// changes neither what runs nor how the host's permission rules match it.
const RepeatMark = "backstay:again"

// maxWatched keeps a generated script from filling the ledger. Past it, the
// line is watched as a whole.
const maxWatched = 32

// Guarded reports whether the plan may hold something that a rule covers.
func (p Plan) Guarded() bool { return slices.ContainsFunc(p.Parts, Part.ruled) }

func (p Part) ruled() bool { return p.Demand != nil }

// SharesOutput reports whether more than one of the line's commands may print.
func (p Plan) SharesOutput() bool {
	printers := 0
	for _, command := range p.Line.Commands {
		if name, _ := command.Program(); len(command.Args) > 0 && name != "cd" && name != "export" && name != "set" {
			printers++
		}
	}
	return printers > 1
}

// Split lists the parts of a call that are not known to be read-only.
func Split(p policy.Policy, c Call) Plan {
	if IsOwn(c.Tool) {
		return Plan{}
	}
	if c.IsShell {
		line, err := c.Line()
		if err == nil {
			return SplitLine(p, line, c.Command, c.World)
		}
		part := wholeLine(c.Command)
		if part.leave(p.Unmatched, true); mentions(p, c.Command) {
			part.doubt("cannot be read (" + err.Error() + ")")
		}
		return Plan{Parts: []Part{part}}
	}
	part := Part{Name: c.Tool, Text: c.Summary, Input: string(c.Input), Words: []string{c.Tool, string(c.Input)}, ProvedBySuccess: true}
	if match, ruled := p.Rules.ForTool(c.Tool, c.Input); ruled {
		if part.bind(match, p.Unmatched, false); !match.TargetKnown {
			part.Demand.Doubt += ", as an argument that it needs is missing or not plain text"
		}
	} else if match, found := builtin.ForTool(p, c.Tool, c.Input); found {
		part.bindBuiltin(match, false)
	} else if !c.ReadOnly {
		part.leave(p.Unmatched, false)
	}
	if c.Digest != "" && !c.ReadOnly && part.Match == nil {
		part.guardWrite(c)
	}
	if c.ReadOnly && !part.ruled() {
		return Plan{}
	}
	return Plan{Parts: []Part{part}}
}

// SplitLine is Split for a line that is already parsed from text.
func SplitLine(p policy.Policy, line shell.Line, text string, world builtin.Opener) Plan {
	plan := Plan{Line: line}
	for _, comment := range line.Comments {
		plan.OnPurpose = plan.OnPurpose || strings.TrimSpace(comment) == RepeatMark
	}
	wrote := false
	for i, command := range line.Commands {
		part := partOf(i, command)
		part.AfterWrite = wrote
		if plan.judge(p, &part, command, text, world) {
			plan.Parts = append(plan.Parts, part)
		}
		wrote = wrote || part.Match != nil || !command.ReadOnly()
	}
	if plan.Guarded() {
		plan.confine(text)
	}
	ruled := slices.DeleteFunc(slices.Clone(plan.Parts), func(part Part) bool { return !part.ruled() })
	if len(plan.Parts)-len(ruled) > maxWatched {
		plan.Parts = slices.Concat(ruled, []Part{wholeLine(text)})
	}
	return plan
}

// judge applies the policy to one command, and reports whether it is to be recorded.
func (p *Plan) judge(to policy.Policy, part *Part, command shell.Command, text string, world builtin.Opener) bool {
	match, ruled := to.Rules.ForCommand(command)
	if ruled {
		part.bind(match, to.Unmatched, command.Repeats)
	} else if !command.ReadOnly() && to.Unmatched != policy.DenyAll {
		part.bindNear(to.Rules, command)
	}
	if !ruled && !part.ruled() && !command.ReadOnly() {
		if match, found := builtin.ForCommand(to, p.Line, text, part.Index, world); found {
			part.bindBuiltin(match, command.Repeats)
		}
	}
	_, readable := command.Program()
	switch {
	case part.ruled():
		part.Variables = shell.Assignments(text)
		return true
	case command.ReadOnly():
		return false
	case part.Name == "backstay":
		return p.judgeOwn(to, part, command, text)
	case !ruled || !command.Bare(): // leave to run a program is no leave to redirect it
		part.leave(to.Unmatched, command.Repeats)
	}
	if !readable && len(command.Args) > 0 && mentions(to, text) {
		part.doubt(fmt.Sprintf("the program of %q cannot be read before it runs", command.Text))
	}
	return true
}

// judgeOwn leaves a call of backstay to keep its own record and apply the rules itself.
func (p *Plan) judgeOwn(to policy.Policy, part *Part, command shell.Command, text string) bool {
	switch subcommand := ownCommand(command); {
	case forOperators(subcommand, to.Rules) && !strings.Contains(command.Text, "BACKSTAY_HOME=") && !failpoint.Off(failpoint.Operator):
		p.Operator = subcommand
	case startsOthers(subcommand, command), subcommand == "do" && choosesAgent(command, text):
		// What a run starts passes through no door, and another agent has other rules.
		if part.leave(to.Unmatched, subcommand != "do"); mentions(to, command.Text) {
			part.doubt("these rules would not be applied to it")
		}
	case !command.Bare():
		part.leave(to.Unmatched, command.Repeats)
	}
	return part.ruled()
}

func mentions(p policy.Policy, text string) bool {
	return p.Rules.Mentions(text) || builtin.Mentions(p, text)
}

func partOf(index int, c shell.Command) Part {
	name, _ := c.Program()
	part := Part{Index: index, Name: name, Text: c.Text, Words: []string{name, c.Input.Text}, ProvedBySuccess: c.ProvedBySuccess, OwnsFailure: c.OwnsFailure}
	if name == "" {
		part.Words = append(part.Words, c.Text)
	}
	for _, word := range c.Args[min(1, len(c.Args)):] {
		part.Words = append(part.Words, word.Text)
	}
	return part
}

func wholeLine(text string) Part {
	return Part{Name: "sh", Text: text, Line: text, Words: []string{text}}
}
