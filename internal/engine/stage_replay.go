package engine

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/child"
)

const mixedLine = "it shares its line with other commands"

// replayOfCall keeps only a line whose success would prove its one action, and that does nothing else.
func (e *Engine) replayOfCall(s model.Stage, c ToolCall, judged []call.Judged) (*model.Replay, string) {
	switch {
	case !c.IsShell:
		return nil, "it is a call of the host's tool " + e.storable(c.Tool, 100)
	case len(judged) > 1 || !judged[0].ProvedBySuccess:
		return nil, mixedLine
	}
	program := "bash"
	if _, err := exec.LookPath(program); err != nil {
		program = "sh"
	}
	return e.replayOf(s, Command{Argv: []string{program, "-c", c.Command}, Dir: c.Dir})
}

// replayOf gives all that is needed to run a command later, or else why that cannot be kept.
func (e *Engine) replayOf(s model.Stage, c Command) (*model.Replay, string) {
	texts := append([]string{c.Probe, c.Undo, c.UndoProbe, c.Fence}, c.Argv...)
	all := strings.Join([]string{shell.Join(c.Argv), c.Probe, c.Undo, c.UndoProbe, c.Fence}, "\n")
	words := strings.FieldsFunc(all, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=@<;|&()", r) })
	switch {
	case len(all) > model.MaxTextBytes || !utf8.ValidString(strings.Join(texts, c.Dir)):
		return nil, "its text is too long to keep, or is not UTF-8"
	case slices.ContainsFunc(append(texts, all), func(text string) bool { return e.redactor.Text(text) != text }):
		return nil, "its text holds a secret, which is not stored"
	case c.Stdin != nil && child.Unread(c.Stdin, s.Origin.Stdin):
		return nil, "it was given input, which is not stored"
	case slices.ContainsFunc(words, e.viewOf(s).Private):
		return nil, "it names a file in /tmp that only the view has"
	}
	r := &model.Replay{
		Setting: e.settingOf(s, all, c.Dir), Probe: e.outOfView(c.Probe), Undo: e.outOfView(c.Undo), UndoProbe: e.outOfView(c.UndoProbe),
		Irreversible: c.Irreversible, Confidence: c.Confidence, AbsentOn: c.AbsentOn, FailedOn: c.FailedOn, Settle: c.Settle,
		Fence: e.outOfView(c.Fence), IdempotentFor: c.IdempotentFor, Retries: c.Retries, Timeout: c.Timeout,
	}
	for _, word := range c.Argv {
		r.Argv = append(r.Argv, e.outOfView(word))
	}
	if path, err := exec.LookPath(c.Argv[0]); err == nil && !strings.Contains(c.Argv[0], "/") {
		r.Program = e.outOfView(path)
	}
	return r, ""
}

// settingOf keeps the variables that a probe's would, and all that were set inside
// the stage, since the commit may come from another terminal.
func (e *Engine) settingOf(s model.Stage, text, dir string) model.Script {
	mentioned := e.capture(text, dir)
	setting := model.Script{Dir: e.outOfView(canonicalOr(dir)), Env: map[string]string{}, Secrets: mentioned.Secrets}
	maps.Copy(setting.Env, mentioned.Env)
	for _, entry := range e.options.Environ {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case setPerProcess(name) || name == "TMPDIR" || strings.HasPrefix(name, "CLAUDE") || strings.HasPrefix(name, "CODEX_") || slices.Contains(s.Origin.Variables, e.variablePrint(entry)):
		case redact.SecretVariable(name) || len(value) > model.MaxTextBytes || e.redactor.Text(value) != value:
			setting.Secrets = append(setting.Secrets, name)
		default:
			setting.Env[name] = value
		}
	}
	for name, value := range setting.Env {
		setting.Env[name] = e.outOfView(value)
	}
	slices.Sort(setting.Secrets)
	setting.Secrets = slices.Compact(setting.Secrets)
	return setting
}

// variablePrint says nothing of a secret's value.
func (e *Engine) variablePrint(entry string) string {
	if name, _, _ := strings.Cut(entry, "="); redact.SecretVariable(name) {
		entry = name
	}
	return e.Fingerprint(entry)[:8]
}
