package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/storage/store"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Health grades a check.
type Health string

// The grades.
const (
	Well    Health = "ok"
	Warning Health = "warning"
	Broken  Health = "broken"
)

// Check is one thing that Doctor looked at.
type Check struct {
	Name   string `json:"name"`
	Health Health `json:"health"`
	Detail string `json:"detail"`
}

// Doctor verifies the store, the agent's history and its configuration.
func (e *Engine) Doctor(ctx context.Context) []Check {
	var checks []Check
	for _, c := range []struct {
		name string
		run  func(context.Context) (Health, string, error)
	}{
		{"store", e.checkStore}, {"writable", e.checkWritable}, {"history", e.checkHistory},
		{"state folder", e.checkFolder}, {"rules", e.checkRules}, {"notifications", e.checkChannels},
		{"identity", e.checkIdentity}, {"gateway", e.checkGateway}, {"backups", e.checkBackups},
		{"schedules", e.checkSchedules},
		{"memory", e.checkMemory},
		{"decay", e.checkBaseline},
		{"drills", e.checkDrills},
		{"shared place", e.checkSharing},
		{"checkpoints", e.checkCheckpoints},
	} {
		health, detail, err := c.run(ctx)
		if err != nil {
			health, detail = Broken, err.Error()
		}
		checks = append(checks, Check{c.name, health, detail})
	}
	return checks
}

const putBack = ". Put back a good copy of the store, and check the outside systems before the agent acts again"

func (e *Engine) checkStore(ctx context.Context) (Health, string, error) {
	problems, err := e.store.Check(ctx)
	if e.inDatabase() {
		return e.judgeServer(problems, err)
	}
	if len(problems) > 0 {
		return Broken, "it is damaged: " + strings.Join(problems, "; ") + putBack, nil
	}
	return Well, e.home.Store() + " is intact", err
}

// judgeServer is given the server's settings that are off.
func (e *Engine) judgeServer(off []string, err error) (Health, string, error) {
	switch skew := e.store.Skew().Abs(); {
	case slices.Contains(off, "fsync"):
		return Broken, e.place() + " has fsync off, so a power cut can lose an intent whose action ran. Turn it on", err
	case slices.Contains(off, "full_page_writes"):
		return Warning, e.place() + " has full_page_writes off. Turn it on, unless its file system never writes half a page", err
	case len(off) > 0:
		return Warning, e.place() + " has synchronous_commit off. backstay turns it on for its own writes, but restores and other tools do not", err
	case skew > 5*time.Second:
		return Warning, "this machine's clock is " + plain.Span(skew) + " from that of " + e.place() + ", which backstay goes by. Set both by NTP", err
	}
	return Well, e.place() + " flushes its commits", err
}

func (e *Engine) checkWritable(ctx context.Context) (Health, string, error) {
	b, err := e.light()
	if err != nil {
		return Broken, "", err
	}
	b.Remove()
	return Well, "a write reaches the disk", e.writeUnfenced(ctx, store.Durable, func(t txn) error { return t.Touch() })
}

func (e *Engine) checkHistory(ctx context.Context) (health Health, detail string, err error) {
	err = e.read(ctx, func(t txn) error {
		length, fault, err := history.Verify(t.Tx, t.agent)
		if err != nil || fault != "" {
			health, detail = Broken, "the hash chain is broken: "+fault+putBack
			return err
		}
		key, err := ledger.Disagreement(t.Tx, t.agent)
		health, detail = Well, plain.Count(length, "event")+"; the hash chain holds, and the ledger agrees with it"
		if key != "" {
			health, detail = Broken, "the ledger and the history disagree about "+key+putBack
		}
		return err
	})
	return health, detail, err
}

func (e *Engine) checkFolder(context.Context) (Health, string, error) {
	paths := []string{string(e.home)}
	if !e.inDatabase() {
		paths = append(paths, e.home.Store())
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return Broken, "", err
		}
		if info.Mode().Perm()&0o077 != 0 {
			return Warning, "other users have access to " + path + ". Run: chmod go= " + shell.Join([]string{path}), nil
		}
	}
	if dir, err := workspace.Canonical(string(e.home)); err == nil && within(e.root, dir) {
		return Warning, dir + " is inside the workspace, where the agent can delete it. Move it out, and set BACKSTAY_HOME", nil
	}
	return Well, "private, and outside the workspace", nil
}

func (e *Engine) checkRules(ctx context.Context) (Health, string, error) {
	if drift := e.Drift(); len(drift) > 0 {
		return Warning, strings.Join(drift, ". "), nil
	}
	want, err := e.currentCache(ctx)
	if have, _ := readCache(e.Files()); !sameJSON(have, want) {
		return Warning, "the copy that hooks use when the store is broken is out of date. Run: backstay apply", err
	}
	return Well, fmt.Sprintf("%d pinned, as in %s", len(e.Rules()), config.FileName), err
}

func (e *Engine) checkChannels(ctx context.Context) (Health, string, error) {
	var problems []string
	for _, channel := range e.Channels() {
		if err := e.courier().Check(channel); err != nil {
			problems = append(problems, channel.Name+": "+err.Error())
		}
	}
	err := e.read(ctx, func(t txn) error {
		backlogs, err := t.undelivered()
		for _, b := range backlogs {
			if b.Error != "" {
				problems = append(problems, b.String())
			}
		}
		return err
	})
	if len(problems) > 0 {
		return Warning, strings.Join(problems, ". "), err
	}
	return Well, fmt.Sprintf("%s, and no message has been refused", plain.Count(len(e.Channels()), "channel")), err
}
