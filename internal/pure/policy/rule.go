// Package policy says which rule guards a shell command or a tool call, and
// what its action, target and content are. A call that might match does match,
// and a target that cannot be read with certainty is marked as not known.
package policy

import (
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Rule is one [[rule]] of backstay.toml. Its JSON form is what gets pinned.
type Rule struct {
	Action string `json:"action,omitempty"`
	Match  string `json:"match,omitempty"` // a pattern for a shell command
	Tool   string `json:"tool,omitempty"`  // or the name of a tool
	// ByName stands in for both, where callers name the action themselves.
	ByName bool   `json:"by_name,omitempty"`
	Target string `json:"target,omitempty"`
	// Content is a template for what tells a repeat from a new action.
	Content string `json:"content,omitempty"`
	// ContentFrom is a command that prints the content.
	ContentFrom string `json:"content_from,omitempty"`
	Terms
	ToolUses
	Probe     string         `json:"probe,omitempty"`
	Undo      string         `json:"undo,omitempty"`
	UndoProbe string         `json:"undo_probe,omitempty"`
	Fence     string         `json:"fence,omitempty"`
	Settle    *time.Duration `json:"settle,omitempty"` // nil: the probe can only confirm
	AbsentOn  []int          `json:"absent_on,omitempty"`
	FailedOn  []int          `json:"failed_on,omitempty"`
}

// Rules are tried in order, and the first that matches wins.
type Rules []Rule

// Match is a rule applied to one call.
type Match struct {
	Rule Rule
	// Target holds source text where it is not known.
	Target      string
	TargetKnown bool
	// Content comes from Rule.Content. Without that it is a command's arguments
	// and input, or a tool's input as canonical JSON.
	Content      string
	ContentKnown bool
	// Guessed means that the call may well be something else than the rule describes.
	Guessed bool
	// Sure means that, however the call is read, it is not left to the default.
	Sure bool
	// These are shell text with the captures filled in, or empty if one that
	// they need cannot be read.
	Probe, Undo, UndoProbe, Fence, ContentFrom string
	// ToolUses are the rule's, with the values of their captures.
	ToolUses
	// Dir is the folder that a command acts in: its Dir, moved by git -C.
	Dir shell.Word
	// Builtin is set by a built-in rule. Its Probe then only describes Look, and
	// Label is as much of its Content as may be stored.
	Builtin *model.Builtin
	Look    []string
	Label   string
}

func (r Rule) apply(values lookup, content shell.Word) Match {
	if r.Content != "" {
		content = fillText(r.Content, values)
	}
	target := fillText(r.Target, values)
	return Match{
		Rule:   r,
		Target: target.Text, TargetKnown: target.Known,
		Content: content.Text, ContentKnown: content.Known,
		Probe:       fillCommand(r.Probe, values),
		Undo:        fillCommand(r.Undo, values),
		UndoProbe:   fillCommand(r.UndoProbe, values),
		Fence:       fillCommand(r.Fence, values),
		ContentFrom: fillCommand(r.ContentFrom, values),
		Dir:         known(""),
		Sure:        true,
	}
}

func known(text string) shell.Word { return shell.Word{Text: text, Known: true} }
