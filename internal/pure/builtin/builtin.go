// Package builtin holds the rules that need no backstay.toml: one file for each
// tool, which reads that tool's own options, output and state.
//
// A rule that is in doubt says less. It never calls an effect refused, present or
// absent on a guess, and never lets a call pass for a repeat unless all that it
// carries could be read.
package builtin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/shell"
)

// The actions of the built-in rules.
const (
	gitPush       = "git-push"
	githubRelease = "github-release"
	githubPR      = "github-pr"
	githubIssue   = "github-issue"
	githubComment = "github-comment"
	githubMerge   = "github-merge"
	githubWrite   = "github-write"
	npmPublish    = "npm-publish"
	cargoPublish  = "cargo-publish"
	twineUpload   = "twine-upload"
	dockerPush    = "docker-push"
	kubectlWrite  = "kubectl"
	helmRelease   = "helm"
	terraformRun  = "terraform"
	httpWrite     = "http-write"
	sendMail      = "send-mail"
	sqlWrite      = "sql-write"
	slackMessage  = "slack-message"
	chatMessage   = "chat-message"
)

// Actions lists the names under which built-in rules record effects.
func Actions() []string {
	return []string{
		gitPush, githubRelease, githubPR, githubIssue, githubComment, githubMerge, githubWrite, npmPublish, cargoPublish,
		twineUpload, dockerPush, kubectlWrite, helmRelease, terraformRun, httpWrite, sendMail, sqlWrite, slackMessage, chatMessage,
	}
}

// tool is all that is known of one program, or of one family of MCP tools.
type tool struct {
	// programs are its names, separated by spaces.
	programs string
	actions  string
	// steeredBy lists the beginnings of the variables that can point it elsewhere.
	steeredBy string
	// effect is nil for a read or a dry run.
	effect func(*site) *effect
	// verdict reads what a call printed.
	verdict func(Result) Verdict
	// errsQuietly means that it can report success although it was refused.
	errsQuietly bool
	probe       func(World, []string, time.Time) Sight
	// looks is the fewest arguments that probe takes.
	looks int
	// made reads in a result that something new was made, and gives the words that end its undo.
	made func(result string) (words []string, found bool)
	// quiet tells the uses of the program that print nothing which verdict looks for.
	quiet func(shell.Command) bool
}

func tools() []tool {
	return []tool{
		gitTool(), ghTool(), npmTool(), cargoTool(), twineTool(), dockerTool(), kubectlTool(), helmTool(), terraformTool(),
		curlTool(), mailTool(), psqlTool(), mysqlTool(), sqliteTool(), mcpTool(),
	}
}

func toolFor(program string) (tool, bool) {
	all := tools()
	i := slices.IndexFunc(all, func(t tool) bool { return oneOf(program, t.programs) })
	if i < 0 {
		return tool{}, false
	}
	return all[i], true
}

// effect is what one call would do.
type effect struct {
	action          string
	target, content shell.Word
	// label is the part of the content that is short and fit to be stored.
	label string
	model.Builtin
	// look holds the arguments of the tool's probe, and probe says what that does.
	look   []string
	probe  string
	settle time.Duration
	// probeTool is the probe of an MCP tool, which only a proxy can run.
	probeTool *model.ToolUse
	// undo is a command that the tool's made completes.
	undo   []string
	costly bool
}

// ForCommand applies the built-in rules to the ith command of a line, which was parsed
// from text. open may be nil, and then only the words of the command are read.
func ForCommand(p policy.Policy, line shell.Line, text string, i int, open Opener) (policy.Match, bool) {
	program, _ := line.Commands[i].Program()
	t, found := toolFor(program)
	if !found || t.effect == nil || !anyAction(t, p.Builtins.Covers) || asksForHelp(line.Commands[i]) {
		return policy.Match{}, false
	}
	s := newSite(t, line, text, i, open)
	e := t.effect(s)
	if e == nil {
		return policy.Match{}, false
	}
	e.Tool = program
	s.qualify(t, e)
	m, ok := e.match(p)
	m.Dir = s.dir
	return m, ok
}

func anyAction(t tool, test func(action string) bool) bool {
	return slices.ContainsFunc(strings.Fields(t.actions), test)
}

// asksForHelp looks only at the last word, as --help elsewhere may be an option's value.
func asksForHelp(c shell.Command) bool {
	n := len(c.Args)
	return n > 1 && c.Args[n-1] == known("--help") && !strings.HasPrefix(c.Args[n-2].Text, "-")
}

func (e *effect) match(p policy.Policy) (policy.Match, bool) {
	terms, applies := termsOf(p, e.action, e.target)
	if !applies {
		return policy.Match{}, false
	}
	terms.Costly = terms.Costly || e.costly
	m := policy.Match{
		Rule:   policy.Rule{Action: e.action, Terms: terms},
		Target: e.target.Text, TargetKnown: e.target.Known,
		Content: e.content.Text, ContentKnown: e.content.Known,
		Sure: true, Dir: known(""), Undo: shell.Join(e.undo), Builtin: &e.Builtin, Label: e.label,
	}
	m.ProbeTool = e.probeTool
	if e.look != nil && !failpoint.Off(failpoint.BuiltinProbe) {
		m.Probe, m.Look = e.probe, append([]string{e.Tool}, e.look...)
		if e.settle > 0 {
			m.Rule.Settle = new(cmp.Or(p.Builtins.Settle, e.settle))
		}
	}
	return m, true
}

// Terms are those on which a built-in action runs. applies is false if its rule is not in force.
func Terms(p policy.Policy, action, target string) (terms policy.Terms, applies bool) {
	return termsOf(p, action, known(target))
}

// termsOf never lets a built-in rule allow what the default would have held.
func termsOf(p policy.Policy, action string, target shell.Word) (terms policy.Terms, applies bool) {
	if !p.Builtins.Covers(action) {
		return terms, false
	}
	named := p.Rules.Naming(action)
	if !target.Known {
		target.Text = ""
	}
	terms, found := named.ForName(action, target.Text)
	if found && (terms.Allow || terms.Deny) {
		return terms, true
	}
	terms.Approve = terms.Approve || p.Builtins.Preset == policy.StrictPreset || !found && p.Unmatched == policy.ApproveAll
	return terms, found || p.Unmatched != policy.DenyAll
}

// Mentions reports whether text that cannot be read names a program whose effects
// the policy does not let run freely.
func Mentions(p policy.Policy, text string) bool {
	gated := func(action string) bool {
		terms, applies := termsOf(p, action, shell.Word{})
		return applies && terms.Gated() && (p.Builtins.Preset == policy.StrictPreset || len(p.Rules.Naming(action)) > 0)
	}
	var stand policy.Rules
	for _, t := range tools() {
		if t.effect != nil && anyAction(t, gated) {
			for program := range strings.SplitSeq(t.programs, " ") {
				stand = append(stand, policy.Rule{Match: program})
			}
		}
	}
	return stand.Mentions(text)
}
