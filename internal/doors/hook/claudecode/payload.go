package claudecode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/doors/hook/hookjson"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/proc"
)

func (v *visit) engineVisit() engine.Visit {
	at := engine.Visit{Conversation: v.Session, Transcript: v.Transcript, Subagent: v.Subagent != "", Delegate: v.Subagent, Usage: v.usage()}
	text := v.env.Get("CLAUDE_PID")
	pid, err := strconv.Atoi(text)
	if err == nil {
		at.Marker = "CLAUDE_PID=" + text
	} else {
		pid = os.Getppid()
	}
	host, _ := proc.Find(pid)
	// A variable that was merely inherited from some Claude Code further up proves nothing.
	parent, _ := proc.Find(os.Getppid())
	at.Host, at.Proven = host.Process, err == nil && host.PID > 1 && (parent.PID == pid || parent.Parent == pid)
	return at
}

func (v *visit) call() call.Call {
	c := call.Call{Tool: v.Tool, Input: v.ToolInput, ReadOnly: readOnly(v.Tool)}
	if command, ok := v.Input.Command.(string); ok && (v.Tool == "Bash" || v.Tool == "Monitor") {
		c.IsShell, c.Command = true, command
	}
	return c
}

func callOf(tool string, input json.RawMessage) call.Call {
	return (&visit{Payload: hookjson.Calling(tool, input)}).toolCall(engine.Visit{}).Call
}

func (v *visit) attended() bool { return v.env.Get("CLAUDE_CODE_SESSION_ATTENDED") == "1" }

func (v *visit) toolCall(at engine.Visit) engine.ToolCall {
	c := engine.ToolCall{
		Visit: at, Call: v.call(), ID: v.ToolUse, Dir: v.Cwd, Log: v.Transcript, Delegated: v.Subagent != "",
		// A prompt that nobody is watching would stall an unattended agent.
		CanAsk: v.attended() && v.PermissionMode != "dontAsk", Attended: v.attended, CanHalt: true,
	}
	if c.Delegated {
		c.Log = filepath.Join(strings.TrimSuffix(v.Transcript, ".jsonl"), "subagents", "agent-"+filepath.Base(v.Subagent)+".jsonl")
	}
	path, _ := v.Input.FilePath.(string) // an edit's text is the user's file, not the ledger's business
	if v.Tool == "Write" || v.Tool == "Edit" || v.Tool == "MultiEdit" {
		c.File = path
	}
	c.Summary = v.Tool + " " + cmp.Or(path, string(v.ToolInput))
	return c
}

// readOnly lists the host's tools that change nothing but its own conversation.
// A subagent's calls come through the hooks one by one.
func readOnly(tool string) bool {
	switch tool {
	case "Read", "Glob", "Grep", "LS", "LSP", "NotebookRead", "WebFetch", "WebSearch", "ToolSearch", "Skill", "Agent", "Task",
		"TodoRead", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "BashOutput", "CronList",
		"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ListMcpResourcesTool", "ReadMcpResourceTool":
		return true
	}
	return false
}

// shellResponse is the Bash tool's result.
type shellResponse struct {
	Stdout      string `json:"stdout"`
	Stderr      string `json:"stderr"`
	Interrupted bool   `json:"interrupted"`
	Background  string `json:"backgroundTaskId"`
	// Interpretation is set where the host passes a non-zero exit off as success.
	Interpretation string `json:"returnCodeInterpretation"`
	Persisted      string `json:"persistedOutputPath"`
}

func (v *visit) callResult(at engine.Visit) engine.CallResult {
	r := engine.CallResult{Visit: at, ID: v.ToolUse, Output: v.ToolResponse}
	var shell shellResponse
	if v.Tool == "Bash" {
		_ = json.Unmarshal(v.ToolResponse, &shell)
		// The host trims the output's last newline.
		if r.Output = []byte(shell.Stdout); shell.Stdout != "" && !strings.HasSuffix(shell.Stdout, "\n") {
			r.Output = append(r.Output, '\n')
		}
		r.OutputInfo = model.OutputInfo{Cut: shell.Persisted != ""}
	}
	r.Complaint = shell.Stderr + v.Error
	switch {
	case v.IsInterrupt || shell.Interrupted:
		r.End = engine.CallInterrupted
	case v.Event == "PostToolUseFailure":
		r.End = engine.CallErrored
		if v.Tool == "Bash" {
			_, _ = fmt.Sscanf(v.Error, "Exit code %d", &r.ExitCode)
		}
	case shell.Background != "" || v.Tool == "Monitor":
		r.End = engine.CallBackgrounded
	case shell.Interpretation != "":
		r.End = engine.CallErrored
	}
	return r
}

// backgroundResult reads the notice, sent as a prompt, that a background command has ended.
func (v *visit) backgroundResult() (r engine.CallResult, isNotice bool) {
	if !strings.HasPrefix(v.Prompt, "<task-notification>") {
		return r, false
	}
	element := func(name string) string {
		_, rest, _ := strings.Cut(v.Prompt, "<"+name+">")
		text, _, _ := strings.Cut(rest, "</"+name+">")
		return text
	}
	r = engine.CallResult{Visit: v.engineVisit(), ID: element("tool-use-id"), End: engine.CallInterrupted, OutputInfo: model.OutputInfo{Lost: true}}
	switch status := element("status"); {
	case status == "completed" && strings.HasSuffix(element("summary"), "(exit code 0)"):
		r.End = engine.CallSucceeded
	case status == "":
		r.ID = "" // news from a command that is still running
	}
	return r, true
}
