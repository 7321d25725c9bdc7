package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/backstay/backstay/internal/pure/shell"
)

// FieldError is a mistake in one field of a rule.
type FieldError struct {
	Field   string // as backstay.toml spells it
	Problem string // goes on from the field's name, and says what to do
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

func invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Validate returns the rule's first mistake as a *FieldError.
func (r Rule) Validate() error {
	r = r.withStandIns()
	for _, check := range []func() error{r.checkToolUses, r.checkFields, r.checkTerms, r.checkExitCodes, r.checkTemplates} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (r Rule) checkFields() error {
	switch {
	case strings.TrimSpace(r.Action) == "" && (r.Action != "" || r.ByName || !r.Allow && !r.Deny):
		return invalid("action", `is missing; name the effect, as in action = "deploy"`)
	case strings.ContainsFunc(r.Action, unicode.IsControl) || len(slotsIn(r.Action)) > 0:
		return invalid("action", "must be a fixed name on one line; put what varies in target")
	case r.Match == "" && r.Tool == "" && !r.ByName:
		return invalid("match", `is missing; add match = "./deploy.sh ..." for a command, tool = "NAME" for a tool, or by_name = true for callers that name the action`)
	case r.ByName && r.Match+r.Tool+r.Content+r.ContentFrom+r.Probe+r.Undo+r.UndoProbe+r.Fence != "", r.ByName && len(r.FailedOn)+len(slotsIn(r.Target)) > 0:
		return invalid("by_name", "leaves the command, its probe and its undo to the caller; keep only action, a fixed target, and keys such as approve")
	case r.Match != "" && r.Tool != "":
		return invalid("tool", "cannot be used with match; write two rules with the same action")
	case r.API() != "" && CheckRequest(r.Tool) != "":
		return invalid("tool", "%s", CheckRequest(r.Tool))
	case r.API() == "" && (strings.ContainsFunc(r.Tool, unicode.IsSpace) || strings.ContainsAny(r.Tool, "*{")):
		return invalid("tool", `must be the exact name of one tool, or a request such as "stripe POST /v1/refunds"; for a shell command use match`)
	case r.Content != "" && r.ContentFrom != "":
		return invalid("content_from", "cannot be used with content; keep one of them")
	case r.Settle != nil && *r.Settle < 0:
		return invalid("settle", `is negative; give a time such as "30s"`)
	case r.UndoProbe != "" && r.Undo == "":
		return invalid("undo_probe", "looks for the effect of an undo; add undo, or remove undo_probe")
	case r.Settle != nil && r.Probe+r.UndoProbe == "":
		return invalid("settle", "needs a probe to wait for; add probe, or remove settle")
	case len(r.AbsentOn) > 0 && r.Probe+r.UndoProbe == "":
		return invalid("absent_on", "lists exit codes of a probe; add probe, or remove absent_on")
	}
	return nil
}

func (r Rule) checkTerms() error {
	guards := r.Target+r.Content+r.ContentFrom+r.Probe+r.Undo+r.Fence != "" || len(r.FailedOn) > 0 || r.Terms != Terms{Allow: r.Allow, Deny: r.Deny, Reason: r.Reason}
	switch {
	case r.Deny && (r.Allow || r.Approve):
		return invalid("deny", "cannot be used with allow or approve; keep one of them")
	case r.Allow && r.Approve:
		return invalid("allow", "cannot be used with approve; keep one of them")
	case r.Action == "" && guards:
		return invalid("action", `is missing, and only a bare allow or deny can do without; name the effect, as in action = "deploy"`)
	}
	return nil
}

func (r Rule) checkExitCodes() error {
	for _, code := range r.AbsentOn {
		if code < 1 || code > 125 {
			return invalid("absent_on", "has %d; use exit codes from 1 to 125", code)
		}
	}
	for _, code := range r.FailedOn {
		if code < 1 || code > 255 || code >= 117 && code <= 125 {
			return invalid("failed_on", "has %d; use exit codes from 1 to 255, but not backstay's own 117 to 125", code)
		}
	}
	return nil
}

func (r Rule) checkTemplates() error {
	names, err := r.captureNames()
	if err != nil {
		return invalid("match", "%v", err)
	}
	values := func(name string) (shell.Word, bool) { return known(""), slices.Contains(names, name) }
	for _, t := range []struct {
		field, text string
		isCommand   bool
	}{
		{"target", r.Target, false}, {"content", r.Content, false},
		{"content_from", r.ContentFrom, true}, {"probe", r.Probe, true}, {"undo", r.Undo, true}, {"undo_probe", r.UndoProbe, true}, {"fence", r.Fence, true},
	} {
		if name, ok := strayCapture(t.text, names); ok && r.Match != "" {
			return invalid(t.field, "uses {%s}, which match does not capture; %s", name, captureAdvice(name, names))
		}
		if !t.isCommand || t.text == "" {
			continue
		}
		if strings.TrimSpace(t.text) == "" { // it would exit 0, which confirms
			return invalid(t.field, "is blank; give a command, or remove it")
		}
		holes, _ := holesIn(t.text, values)
		if _, err := shell.Fill(t.text, holes); err != nil {
			return invalid(t.field, "must be corrected: %v", err)
		}
	}
	return nil
}

func (r Rule) captureNames() ([]string, error) {
	if r.Match == "" {
		return nil, nil
	}
	p, err := parsePattern(r.Match)
	if err != nil {
		return nil, err
	}
	return p.captureNames()
}

func strayCapture(template string, names []string) (string, bool) {
	for _, s := range slotsIn(template) {
		if !s.optional && !slices.Contains(names, s.name) {
			return s.name, true
		}
	}
	return "", false
}

func captureAdvice(name string, names []string) string {
	advice := "add it to match"
	if len(names) > 0 {
		advice = "use {" + strings.Join(names, "} or {") + "}"
	}
	return advice + ", or write { " + name + " } if it is not a capture"
}
