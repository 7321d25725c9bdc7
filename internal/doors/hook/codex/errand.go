package codex

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
)

// maxErrandBytes, even if all of it is quotes, fits in one argument of a process.
const maxErrandBytes = 30_000

// runErrand runs one of backstay's own commands for the agent, whose sandbox cannot write
// to the store. It returns shell text that gives the same output and exit code, or "".
func (v *visit) runErrand(ctx context.Context, by time.Time) string {
	args := errand(v.call().Command)
	self, err := os.Executable()
	if args == nil || err != nil || failpoint.Off(failpoint.Errands) {
		return ""
	}
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = v.Cwd, v.env.With(hook.ConversationVariable+"="+v.Session), time.Second
	printed, _ := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return ""
	}
	output, code := strings.ToValidUTF8(strings.ReplaceAll(string(printed), "\x00", ""), "?"), cmd.ProcessState.ExitCode()
	if len(output) > maxErrandBytes {
		output = plain.Clip(output, maxErrandBytes) + "\nbackstay: the rest is left out. Ask for less.\n"
	}
	if code < 0 {
		output, code = output+"backstay: it was stopped before it had finished, as a hook cannot wait longer. Run it again.\n", 124
	}
	return fmt.Sprintf("printf %%s %s; exit %d # backstay %s, as its hook ran it", shell.Quote(output), code, args[0])
}

// errand gives the arguments of a line that is one plain call of backstay on this agent's
// own record. What starts a command of the agent's choosing, or changes files, stays in the sandbox.
func errand(text string) (args []string) {
	if !strings.Contains(text, "backstay") {
		return nil
	}
	line, err := shell.Parse(text)
	if err != nil || len(line.Commands) != 1 {
		return nil
	}
	c := line.Commands[0]
	// Bare allows some wrappers, such as one that sets a time limit.
	if len(c.Args) < 2 || c.Args[0].Text != "backstay" || !c.Bare() || !c.ProvedBySuccess || c.Dir.Text != "" || !strings.HasPrefix(strings.TrimSpace(text), "backstay ") {
		return nil
	}
	for _, word := range c.Args[1:] {
		shortFlags := strings.HasPrefix(word.Text, "-") && !strings.HasPrefix(word.Text, "--")
		if !word.Known || shortFlags && strings.Contains(word.Text, "C") || strings.HasPrefix(word.Text, "--dir") || strings.HasPrefix(word.Text, "--agent") {
			return nil
		}
		args = append(args, word.Text)
	}
	switch args[0] {
	case "ack", "brief", "status", "log", "search", "note", "task", "escalate", "reconcile", "grants", "explain", "diff":
		return args
	case "checkpoint":
		if !slices.Contains(args, "drop") && !slices.Contains(args, "prune") {
			return args
		}
	}
	return nil
}

func errandAdvice(e hook.Record) string {
	self, _ := os.Executable()
	return "Run each backstay command alone, with no pipe or &&: only then does it work in the sandbox. " +
		"do, compensate, undo and rollback need escalated permissions, and this name: BACKSTAY_HOME=" + shell.Quote(string(e.Home())) + " " + shell.Join([]string{self})
}
