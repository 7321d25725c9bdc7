package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/object"
)

// newestOf finds an agent's newest backup, even if that is damaged: passing it
// over unasked would hide that a later one was made. Only the key tells whose a series is.
func newestOf(ctx context.Context, from object.Store, entries []backup.Entry, key backup.Key, agent string, anyAgent bool) (backup.Entry, error) {
	owners, foreign := map[string]string{}, map[string]bool{}
	for _, e := range entries {
		if owners[e.Series] != "" {
			continue
		}
		switch r, err := backup.Open(ctx, from, e, key); {
		case err == nil:
			owners[e.Series], foreign[e.Series] = r.Manifest.Agent, false
		case errors.Is(err, backup.ErrWrongKey):
			foreign[e.Series] = true
		case !errors.Is(err, backup.ErrDamaged) && !errors.Is(err, backup.ErrTooNew):
			return e, err
		}
	}
	names := slices.Compact(slices.Sorted(maps.Values(owners)))
	if agent == "" && len(names) > 1 && !anyAgent {
		return backup.Entry{}, fmt.Errorf("%s holds backups of several agents: %s.\nName one with --agent", from, plain.Line(strings.Join(names, ", ")))
	}
	for _, e := range entries {
		if owner := owners[e.Series]; !foreign[e.Series] && (agent == "" || owner == "" || owner == agent) {
			return e, nil
		}
	}
	if len(names) == 0 {
		return entries[0], explainBackup(entries[0], backup.ErrWrongKey)
	}
	return backup.Entry{}, fmt.Errorf("%s holds no backup of %q that this key opens, only of: %s.\nCheck --agent and --key-file", from, agent, plain.Line(strings.Join(names, ", ")))
}

// explainBackup adds the next step to an error of reading a backup.
func explainBackup(e backup.Entry, err error) error {
	switch {
	case errors.Is(err, backup.ErrWrongKey):
		return fmt.Errorf("the backup %s %w.\nGive the key of a recipient that was set when it was made", e.ID, err)
	case errors.Is(err, backup.ErrTooNew):
		return fmt.Errorf("the backup %s %w.\nUpgrade backstay", e.ID, err)
	case errors.Is(err, backup.ErrDamaged):
		return fmt.Errorf("the backup %s %w.\nNothing was restored", e.ID, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w.\nThe disk is full. Free some space, then repeat this command", err)
	case errors.Is(err, context.Canceled):
		return errors.New("it was stopped.\nRepeat this command to finish")
	}
	return err
}

// offerOlder adds to an error the nearest older backup of the same agent that reads back whole.
func (r *restorer) offerOlder(ctx context.Context, from object.Store, entries []backup.Entry, bad backup.Entry, key backup.Key, cause error) error {
	told := explainBackup(bad, cause)
	if !errors.Is(cause, backup.ErrDamaged) && !errors.Is(cause, backup.ErrWrongKey) {
		return told
	}
	agent, checker := r.options.Agent, backup.Checker{In: from, Read: true, Progress: r.Progress}
	if r.backup != nil {
		agent = r.backup.Manifest.Agent
	}
	for _, e := range entries[slices.Index(entries, bad)+1:] {
		older, err := backup.Open(ctx, from, e, key)
		if err != nil || older.Manifest.Agent != cmp.Or(agent, older.Manifest.Agent) {
			continue
		}
		if l, err := checker.Check(ctx, e); err == nil && len(l.Faults) == 0 {
			return fmt.Errorf("%w. The one from %s earlier is intact: repeat this command with --backup %s", told, plain.Span(bad.At.Sub(e.At)), e.ID)
		}
	}
	return fmt.Errorf("%w. No older one that this key opens is intact; look for another copy of %s", told, from)
}
