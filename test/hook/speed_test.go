package hook_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

// traced gives the system calls with which a hook flushes anything, or opens the vault or a file of the workspace.
func (h *host) traced(name, payload string) (flushes, checkpoints int) {
	h.T.Helper()
	trace := h.User + "/trace"
	cmd := h.Command("strace", "-f", "-y", "-o", trace, "-e", "trace=fsync,fdatasync,sync,syncfs,sync_file_range,msync,open,openat", rig.Binary(), "hook", name)
	cmd.Stdin = strings.NewReader(payload)
	h.Launch(cmd).Wait().Want(0)
	for line := range strings.Lines(h.Sh("cat "+trace).Want(0, "backstay.db").Stdout) {
		switch {
		case strings.Contains(line, "sync("), strings.Contains(line, "syncfs("), strings.Contains(line, "sync_file_range("), strings.Contains(line, "SYNC"):
			flushes++
		case strings.Contains(line, "/vault"), strings.Contains(line, "work.txt"):
			checkpoints++
		}
	}
	return flushes, checkpoints
}

func TestReadOnlyCallTakesNoCheckpointAndNoFlush(t *testing.T) {
	rig.NeedSQLite(t)
	t.Parallel()
	rig.Need(t, "strace")
	for name, reader := range map[string]string{"claude-code": "Read", "codex": "view_image"} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			if r := h.Start("strace", "-o", "/dev/null", "true").Wait(); r.Code != 0 {
				rig.Skip(t, "strace cannot trace here: %s", r.Stderr)
			}
			h.bash("touch earlier") // so that the store has writes that were never flushed
			h.succeed()
			h.Write("work.txt", "not in any checkpoint")
			for _, use := range []fields{h.next("Bash", fields{"command": "git status && cat README | wc -l"}), h.next(reader, fields{"path": "README"})} {
				for _, event := range []string{"PreToolUse", "PostToolUse"} {
					if flushes, checkpoints := h.traced(name, h.payload(event, use)); flushes+checkpoints > 0 {
						t.Errorf("%s of %v: %d flush(es), and %d look(s) at the vault or the workspace", event, use, flushes, checkpoints)
					}
				}
			}
			if flushes, checkpoints := h.traced(name, h.payload("PreToolUse", h.next("Bash", fields{"command": "./deploy.sh prod"}))); flushes == 0 || checkpoints == 0 {
				t.Errorf("the trace misses what a guarded call does: %d flush(es), %d look(s)", flushes, checkpoints)
			}
		})
	}
}
