package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/backstay/backstay/internal/engine"
)

// equip writes what the command is told, and gives its environment. Call done after the try.
func (t *try) equip(ctx context.Context) (env engine.Environ, done func(), err error) {
	env, done = t.Environ, func() {}
	variables, err := t.writeFiles(ctx)
	if err == nil && t.Equip != nil {
		env, done, err = t.Equip(t.Claim, env)
	}
	if err != nil {
		return nil, nil, err
	}
	env = env.With("BACKSTAY_HOME="+string(t.engine.Home()), "BACKSTAY_AGENT="+t.engine.Name(), "BACKSTAY_TASK="+t.Task, engine.ClaimVariable+"="+t.Claim, "BACKSTAY_GOAL="+t.Goal)
	return env.With(variables...), done, nil
}

func (t *try) writeFiles(ctx context.Context) (variables []string, err error) {
	brief, err := t.engine.BriefUnder(ctx, t.Claim)
	assignment, jsonErr := json.Marshal(t.Assignment)
	if err := cmp.Or(err, jsonErr); err != nil {
		return nil, err
	}
	folder := t.folder(t.mark)
	results := filepath.Join(folder, "results")
	err = os.MkdirAll(results, 0o700)
	for _, r := range t.Results {
		err = cmp.Or(err, os.WriteFile(filepath.Join(results, r.Task), []byte(r.Text), 0o600))
	}
	for _, f := range []struct{ variable, name, text string }{
		{"BACKSTAY_INPUT", "input", t.Input}, {"BACKSTAY_BRIEF", "brief.md", brief}, {"BACKSTAY_ASSIGNMENT", "assignment.json", string(assignment)},
	} {
		path := filepath.Join(folder, f.name)
		variables, err = append(variables, f.variable+"="+path), cmp.Or(err, os.WriteFile(path, []byte(f.text), 0o600))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the task's files: %w.\nCheck that the state folder is writable and its disk is not full", err)
	}
	return append(variables, "BACKSTAY_RESULTS="+results), nil
}
