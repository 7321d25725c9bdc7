package memory

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/system/proc"
)

// Reflogs asks git what moved HEAD, once for each folder. It only reads.
type Reflogs map[string][]headMove

type headMove struct {
	at       int64
	from, to string
	how      string
}

// Explain names the switch, pull, merge or rebase since a time that left a file as it
// is now. A commit or a reset explains nothing: either may be the accident itself.
func (r Reflogs) Explain(ctx context.Context, path string, missing bool, since time.Time) (how string) {
	dir := Above(path)
	if _, asked := r[dir]; !asked {
		r[dir] = headMoves(ctx, dir)
	}
	moves := slices.DeleteFunc(slices.Clone(r[dir]), func(m headMove) bool { return m.at < since.Unix() })
	name, err := filepath.Rel(dir, path)
	if err != nil || len(moves) == 0 || strings.Contains(name, "\n") {
		return ""
	}
	question := "HEAD:./" + name + "\n"
	for _, m := range moves {
		question += m.from + ":./" + name + "\n" + m.to + ":./" + name + "\n"
	}
	blobs := git(ctx, dir, question, "cat-file", "--batch-check=%(objectname)")
	for i, blob := range blobs {
		if strings.HasSuffix(blob, " missing") {
			blobs[i] = ""
		}
	}
	now := ""
	if !missing {
		now = strings.Join(git(ctx, dir, "", "hash-object", "--", name), "")
	}
	if len(blobs) != 1+2*len(moves) || blobs[0] != now || now == "" && !missing {
		return ""
	}
	for i, m := range moves {
		if from, to := blobs[1+2*i], blobs[2+2*i]; to == now && from != now {
			return m.how
		}
	}
	return ""
}

func headMoves(ctx context.Context, dir string) (moves []headMove) {
	lines := git(ctx, dir, "", "log", "--walk-reflogs", "--no-show-signature", "--max-count=200", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
	for i := 0; i+1 < len(lines); i++ {
		fields := strings.Fields(lines[i])
		if len(fields) < 3 {
			continue
		}
		at, _ := strconv.ParseInt(strings.Trim(fields[1], "HEAD@{}"), 10, 64)
		from, _, _ := strings.Cut(lines[i+1], " ")
		if how := strings.TrimSuffix(fields[2], ":"); slices.Contains([]string{"checkout", "pull", "merge", "rebase"}, how) {
			moves = append(moves, headMove{at, from, fields[0], how})
		}
	}
	return moves
}

// git gives no lines if there is no git or no repository.
func git(ctx context.Context, dir, input string, args ...string) []string {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	// A partial clone must not go to the network for a blob.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") }), "GIT_NO_LAZY_FETCH=1")
	cmd.Stdin = strings.NewReader(input)
	out, err := proc.Output(cmd)
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}
