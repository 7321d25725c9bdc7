// Package codex is OpenAI's Codex as a host.
package codex

import (
	"context"
	"path/filepath"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hook/codex/rollout"
	"github.com/backstay/backstay/internal/doors/hook/hookfile"
	"github.com/backstay/backstay/internal/engine"
)

const (
	name      = "codex"
	trustStep = "start codex and trust backstay's hooks when it asks, or with /hooks"
)

// Host is Codex's entry in the registry.
func Host() hook.Host {
	return hook.Host{
		Name: name, Title: "Codex", Program: name,
		Folder: folder, CallOf: callOf,
		Skills: func(env engine.Environ) (string, error) {
			dir, err := folder(env)
			return filepath.Join(dir, "skills"), err
		},
		Attach: settings.Attach, Detach: settings.Detach, Check: check, Prove: prove, Trusted: trusted, TrustCopy: trustCopy,
		AfterAttach:          "One step is yours: " + trustStep + ".\nUntil then it skips them in silence, and nothing is guarded. Afterwards run: backstay doctor",
		Read:                 read,
		ConversationVariable: "CODEX_SESSION_ID",
		Resume:               resume,
		Transcripts:          hook.Transcripts{Owns: rollout.Owns, Branch: rollout.Branch, Read: rollout.Read},
	}
}

func folder(env engine.Environ) (string, error) { return hook.UserFolder(env, "CODEX_HOME", ".codex") }

var settings = hookfile.File{
	Host: name, Folder: folder, Name: "hooks.json", TrustsByPlace: true, RejectsMark: true,
	Events: []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PreCompact", "Stop", "Interrupt", "SessionEnd"},
	Limits: map[string]hookfile.Limits{
		"SessionStart": {ContextTokens: briefTokens},
		"PreToolUse":   {ContextTokens: briefTokens},
		// Codex allows these no more, and complains at each start if more is asked for.
		"Interrupt": {Seconds: 3}, "SessionEnd": {Seconds: 3},
	},
}

// briefTokens keeps Codex from cutting the middle out of a long brief.
const briefTokens = 16_000

func check(ctx context.Context, env engine.Environ, dir string) (engine.Health, string) {
	_, health, detail := settings.Check(ctx, env, dir)
	return health, detail
}
