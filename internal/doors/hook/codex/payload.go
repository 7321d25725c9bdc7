package codex

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/backstay/backstay/internal/doors/hook/codex/rollout"
	"github.com/backstay/backstay/internal/doors/hook/hookfile"
	"github.com/backstay/backstay/internal/doors/hook/hookjson"
	"github.com/backstay/backstay/internal/doors/hook/jsonl"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

// callMarker is given to each command, with the id of its call.
const callMarker = "CODEX_TOOL_CALL_ID="

func (v *visit) engineVisit() engine.Visit {
	at := engine.Visit{Conversation: v.Session, Subagent: v.Subagent != "", Delegate: v.Subagent}
	if !at.Subagent { // a subagent's payload names its own rollout
		at.Transcript, at.Usage = v.Transcript, v.usage()
	}
	if v.ToolUse != "" {
		at.Marker = callMarker + v.ToolUse
	}
	pid, err := strconv.Atoi(v.env.Get(hookfile.HostVariable))
	if err != nil {
		pid = os.Getppid()
	}
	host, _ := proc.Find(pid)
	at.Host, at.Proven = host.Process, strings.HasPrefix(host.Name, name)
	return at
}

func (v *visit) usage() model.Usage {
	if v.Gates {
		return model.Usage{}
	}
	u := rollout.Usage(v.Transcript)
	u.Model, _ = v.Model.(string)
	u.CompactsAt = compactsAt(v.env)
	return u
}

// compactsAt is where Codex compacts, if the user's settings have moved that from the end of the window.
func compactsAt(env engine.Environ) int64 {
	var config struct {
		Limit int64 `toml:"model_auto_compact_token_limit"`
	}
	dir, err := folder(env)
	if text := jsonl.Head(filepath.Join(dir, "config.toml"), 64<<10); err == nil && bytes.Contains(text, []byte("model_auto_compact_token_limit")) {
		_ = toml.Unmarshal(text, &config)
	}
	return max(config.Limit, 0)
}

func (v *visit) call() call.Call {
	c := call.Call{Tool: v.Tool, Input: v.ToolInput, ReadOnly: readOnly(v.Tool)}
	if command, ok := v.Input.Command.(string); ok && v.Tool == "Bash" {
		c.IsShell, c.Command = true, command
	}
	return c
}

func callOf(tool string, input json.RawMessage) call.Call {
	return (&visit{Payload: hookjson.Calling(tool, input)}).toolCall(engine.Visit{}).Call
}

// toolCall never sets CanAsk, as a hook cannot open Codex's prompt.
func (v *visit) toolCall(at engine.Visit) engine.ToolCall {
	c := engine.ToolCall{Visit: at, Call: v.call(), ID: v.ToolUse, Dir: v.Cwd, Log: v.Transcript, Delegated: at.Subagent}
	c.Summary, c.Attended = v.Tool+" "+string(v.ToolInput), func() bool { return rollout.Attended(v.Transcript) }
	if patch, _ := v.Input.Command.(string); v.Tool == "apply_patch" {
		paths := patched(patch) // its text is the user's file, not the ledger's business
		c.Summary = v.Tool + " " + strings.Join(paths, " ")
		if len(paths) == 1 {
			if c.File = paths[0]; !filepath.IsAbs(c.File) {
				c.File = filepath.Join(v.Cwd, c.File)
			}
		}
	}
	return c
}

func patched(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if path, found := strings.CutPrefix(strings.TrimSpace(line), header); found {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// readOnly lists the host's tools that change nothing but its own conversation.
// A subagent's calls come through the hooks one by one.
func readOnly(tool string) bool {
	for _, namespace := range []string{"multi_agent_v1", "collaboration"} {
		tool = strings.TrimPrefix(tool, namespace)
	}
	switch strings.TrimLeft(tool, "._") {
	case "view_image", "web_search", "tool_search", "update_plan", "request_user_input", "request_permissions", "get_goal", "create_goal", "update_goal",
		"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
		"spawn_agent", "wait_agent", "send_input", "send_message", "followup_task", "list_agents", "interrupt_agent", "resume_agent", "close_agent":
		return true
	}
	return false
}
