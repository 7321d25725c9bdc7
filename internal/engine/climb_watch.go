package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/internal/pure/watch"
)

const maxCitedBytes = 16 << 20

// watch puts an output before the ledger and then each watcher, and fills the verdict in.
func (c *climber) watch(ctx context.Context, step ladder.Step, output []byte, v *ladder.Verdict) (passed bool, err error) {
	_, notDone, err := c.ledgerSays(ctx)
	if err != nil || notDone != "" && !failpoint.Off(failpoint.Claims) {
		v.Watcher, v.Why = "claim", "it ended as if done, and the ledger says that this did not happen: "+notDone
		return false, err
	}
	var checked, waived []string
	for i, w := range c.Climbing.Ladder.Watchers {
		if w.Relax && step.Tier != ladder.Full || failpoint.Off(failpoint.Watchers) {
			waived = append(waived, w.Label())
			continue
		}
		if problem := c.problemOf(ctx, i, step, output); problem != "" || ctx.Err() != nil {
			v.Watcher, v.Why = w.Label(), problem
			return false, context.Cause(ctx)
		}
		checked = append(checked, w.Label())
	}
	if v.Why = strings.Join(append([]string{"claim"}, checked...), ", "); len(waived) > 0 {
		v.Why += "; not held to " + strings.Join(waived, ", ")
	}
	return true, nil
}

// problemOf runs a watcher's checks, the cheapest first.
func (c *climber) problemOf(ctx context.Context, i int, step ladder.Step, output []byte) (problem string) {
	w, text := c.Climbing.Ladder.Watchers[i], string(output)
	if c.Funcs != nil && strings.HasPrefix(text, `"`) { // a program's string is held to what it says
		text = rawjson.Value(output).Text()
	}
	if problem = w.Plainly(text); problem == "" && w.Evidence {
		problem = watch.Unfounded(text, string(c.Input), c.readCited)
	}
	var err error
	if problem == "" && w.Own {
		err = c.Funcs.Check(ctx, i, output)
	}
	if problem == "" && w.Command != "" {
		_, err = c.filter(ctx, w.Command, step, output)
	}
	if err != nil {
		return err.Error()
	}
	if problem != "" || w.Judge == "" {
		return problem
	}
	instructions, question := w.Hearing(c.redactor.Text(string(c.Input)), c.redactor.Text(text), "====="+rand.Text())
	answer, err := c.Judge(ctx, w, instructions, question)
	if err != nil {
		return "the judge could not be asked: " + err.Error()
	}
	return watch.Ruling(answer)
}

// readCited reads nothing outside the workspace, whatever an output names.
func (e *Engine) readCited(path string) (string, error) {
	if relative, err := filepath.Rel(e.root, path); err == nil {
		path = relative
	}
	root, err := os.OpenRoot(e.root)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", errors.New("is not in the workspace")
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxCitedBytes {
		return "", errors.New("is not a file of at most 16 MiB")
	}
	data, err := io.ReadAll(file)
	return string(data), err
}
