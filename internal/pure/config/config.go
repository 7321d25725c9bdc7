// Package config reads backstay.toml. Nothing in the file is ignored: each
// mistake is an error that names its line and says what to do.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/ladder"
	"github.com/backstay/backstay/internal/pure/loop"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/policy"
	"github.com/backstay/backstay/internal/pure/spend"
)

// FileName is the name of the file in the workspace root.
const FileName = "backstay.toml"

const (
	maxBytes    = 1 << 20
	maxRules    = 10_000
	maxChannels = 16
)

// Config is the content of the file. Its JSON form is what gets pinned.
type Config struct {
	Agent Agent        `json:"agent"`
	Rules policy.Rules `json:"rules,omitempty"`

	Builtins policy.Builtins `json:"builtins,omitzero"`

	Checkpoints Checkpoints `json:"checkpoints,omitzero"`
	Backup      Backup      `json:"backup,omitzero"`
	Memory      Memory      `json:"memory,omitzero"`
	Handoff     Handoff     `json:"handoff,omitzero"`

	Search Search `json:"search,omitzero"`

	Board Board `json:"board,omitzero"`

	Models  []Model        `json:"models,omitempty"`
	APIs    []API          `json:"apis,omitempty"`
	Gateway Gateway        `json:"gateway,omitzero"`
	Budgets []spend.Budget `json:"budgets,omitempty"`

	Ladders []ladder.Ladder `json:"ladders,omitempty"`
	Loop    loop.Settings   `json:"loop,omitzero"`

	Identity Identity `json:"identity,omitzero"`

	Team Team `json:"team,omitzero"`

	Retention Retention `json:"retention,omitzero"`

	Drill Drill `json:"drill,omitzero"`

	Schedules []Schedule `json:"schedules,omitempty"`
	Heartbeat Heartbeat  `json:"heartbeat,omitzero"`

	Decay    Decay    `json:"decay,omitzero"`
	Canaries []Canary `json:"canaries,omitempty"`

	Escalation Escalation       `json:"escalation,omitzero"`
	Channels   []notice.Channel `json:"channels,omitempty"`
	Modes      model.Modes      `json:"modes,omitempty"`
	Serve      Serve            `json:"serve,omitzero"`
}

// Policy is what decides on calls.
func (c Config) Policy() policy.Policy {
	return policy.Policy{Rules: c.Rules, Unmatched: c.Agent.Unmatched, Builtins: c.Builtins}
}

// Escalation is the [escalation] table.
type Escalation struct {
	Timeout    time.Duration `json:"timeout,omitempty"`
	Confidence *float64      `json:"confidence,omitempty"`
}

// Patience is how long a question waits for its answer.
func (e Escalation) Patience() time.Duration { return cmp.Or(e.Timeout, 24*time.Hour) }

// Threshold is the reported confidence under which a person is asked.
func (e Escalation) Threshold() float64 { return *cmp.Or(e.Confidence, new(0.7)) }

// Serve is the [serve] table.
type Serve struct {
	Listen string `json:"listen,omitempty"`
	// URL is where people reach the listener, if that is not its own address.
	URL string `json:"url,omitempty"`
}

// Base is what links begin with. It is empty where no listener is configured.
func (s Serve) Base() string {
	if s.URL == "" && s.Listen != "" {
		return "http://" + s.Listen
	}
	return s.URL
}

// Agent is the [agent] table. Each field may be empty.
type Agent struct {
	Name    string        `json:"name,omitempty"`
	Command []string      `json:"command,omitempty"`
	Health  string        `json:"health,omitempty"`  // a shell command that exits 0 while the agent is well
	Silence time.Duration `json:"silence,omitempty"` // how long without a sign of life counts as a hang
	// Unmatched says what becomes of a call that no rule matches.
	Unmatched policy.Default `json:"unmatched,omitempty"`
}

// Parse reads the file. Every error begins with "backstay.toml:LINE:".
func Parse(data []byte) (Config, error) {
	if len(data) > maxBytes {
		return Config{}, fmt.Errorf("%s:1: the file is larger than 1 MiB; move long commands into scripts", FileName)
	}
	text := unpasted(page.Normalize(data))
	config, err := decode(text)
	if m, ok := errors.AsType[*mistake](err); ok {
		line := 1 + bytes.Count(text[:min(m.offset, len(text))], []byte("\n"))
		return Config{}, fmt.Errorf("%s:%d: %w", FileName, line, err)
	}
	return config, err
}

// mistake is an error at a place in the text. Lines are counted only if one occurs.
type mistake struct {
	offset  int
	message string
}

func (m *mistake) Error() string { return m.message }

func mistakeAt(offset int, format string, args ...any) error {
	return &mistake{offset, fmt.Sprintf(format, args...)}
}
