package crash

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/rig"
)

// No kill can show this, because the kernel keeps what a dead process wrote.
func TestIntentIsFlushedBeforeTheCommandStarts(t *testing.T) {
	rig.NeedSQLite(t)
	t.Parallel()
	rig.Need(t, "strace")
	inScene(t, "protected", func(s scene) {
		if !flushedBeforeExec(s.World) {
			s.T.Error("the command started while its intent was not on disk")
		}
	})
	inScene(t, "control", func(s scene) {
		if flushedBeforeExec(s.Unprotected(failpoint.Fsync)) {
			s.T.Error("the trace shows a flush that was switched off")
		}
	})
}

// flushedBeforeExec reports whether the log of the store was flushed after its
// last write, the intent among them, and before the command's exec.
func flushedBeforeExec(w *rig.World) (flushed bool) {
	const traced = "key-to-find-in-the-trace"
	if r := w.Start("strace", "-o", "trace", "true").Wait(); r.Code != 0 {
		rig.Skip(w.T, "strace cannot trace here: %s", r.Stderr)
	}
	w.Start("strace", "-f", "-y", "-s", "65536", "-o", "trace", "-e", "trace=execve,write,pwrite64,fsync,fdatasync",
		"backstay", "do", "--key", traced, "--", "./send").Wait().Want(0)
	before, _, started := strings.Cut(w.Read("trace"), `execve("./send"`)
	written := false
	for line := range strings.Lines(before) {
		switch call, data, isLog := strings.Cut(line, "-wal>"); {
		case !isLog:
		case strings.Contains(call, "sync("):
			flushed = true
		default:
			flushed, written = false, written || strings.Contains(data, traced)
		}
	}
	if !started || !written {
		w.T.Fatalf("the trace shows the exec: %t, and the intent's write before it: %t", started, written)
	}
	return flushed
}
