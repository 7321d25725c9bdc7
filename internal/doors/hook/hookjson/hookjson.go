// Package hookjson is the form of payloads and answers that Claude Code defined, and Codex shares.
package hookjson

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/pure/call"
)

// PreToolUse is the one event on which a tool call waits.
const PreToolUse = "PreToolUse"

// Stop is the event at the end of a turn.
const Stop = "Stop"

// Payload holds the fields that backstay uses. Each event has only some.
type Payload struct {
	Event          string          `json:"hook_event_name"`
	Session        string          `json:"session_id"`
	Transcript     string          `json:"transcript_path"`
	Cwd            string          `json:"cwd"`
	PermissionMode string          `json:"permission_mode"`
	Subagent       string          `json:"agent_id"`
	Source         string          `json:"source"`
	Model          any             `json:"model"`
	Reason         string          `json:"reason"`
	Prompt         string          `json:"prompt"`
	Tool           string          `json:"tool_name"`
	ToolInput      json.RawMessage `json:"tool_input"`
	ToolUse        string          `json:"tool_use_id"`
	ToolResponse   json.RawMessage `json:"tool_response"`
	Error          string          `json:"error"`
	LastWords      string          `json:"last_assistant_message"`
	SentBack       bool            `json:"stop_hook_active"`
	IsInterrupt    bool            `json:"is_interrupt"`

	// Input is read loosely: other tools use these names for other types.
	Input struct {
		Command  any `json:"command"`
		FilePath any `json:"file_path"`
	} `json:"-"`
	// Gates is as in hook.Subject.
	Gates bool `json:"-"`
}

// Read fills in as much as it can, even when it fails.
func Read(raw []byte) (p Payload, err error) {
	err = json.Unmarshal(raw, &p)
	_ = json.Unmarshal(p.ToolInput, &p.Input)
	_, hasCommand := p.Input.Command.(string)
	switch p.Gates = p.Event == PreToolUse; {
	case err != nil:
	case p.Event == "":
		err = errors.New("it names no event")
	case p.Gates && p.Tool == "":
		err = errors.New("it names no tool")
	case p.Gates && p.Tool == "Bash" && !hasCommand:
		err = errors.New("it is a Bash call with no command")
	}
	if err != nil && p.Event == "" {
		p.Gates = !namesAnotherEvent(raw)
	}
	return p, err
}

// Calling is the least payload of a call that is about to be made.
func Calling(tool string, input json.RawMessage) Payload {
	p := Payload{Event: PreToolUse, Gates: true, Tool: tool, ToolInput: input}
	_ = json.Unmarshal(input, &p.Input)
	return p
}

// namesAnotherEvent goes by the outermost object alone, as a tool's input may hold any text.
func namesAnotherEvent(raw []byte) bool {
	d := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := d.Token(); open != json.Delim('{') {
		return false
	}
	for {
		var value json.RawMessage
		name, err := d.Token()
		if err != nil || d.Decode(&value) != nil {
			return false
		}
		if name == "hook_event_name" {
			var event string
			return json.Unmarshal(value, &event) == nil && event != "" && event != PreToolUse
		}
	}
}

// Answer is what the host reads on stdout.
type Answer struct {
	// SystemMessage is shown to the user, not to the model.
	SystemMessage string    `json:"systemMessage,omitempty"`
	Specific      *Specific `json:"hookSpecificOutput,omitempty"`
	// Continue, if false, ends the turn for StopReason. Codex takes it for a broken answer, and runs the call.
	Continue   *bool  `json:"continue,omitempty"`
	StopReason string `json:"stopReason,omitempty"`
	// Decision and Reason send a model that is about to stop back to work.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Specific is the part of an answer that depends on the event.
type Specific struct {
	Event        string                     `json:"hookEventName"`
	Decision     string                     `json:"permissionDecision,omitempty"`
	Reason       string                     `json:"permissionDecisionReason,omitempty"`
	UpdatedInput map[string]json.RawMessage `json:"updatedInput,omitempty"`
	Context      string                     `json:"additionalContext,omitempty"`
}

// Answer words a reply to this payload. It is nil if there is nothing to say.
func (p *Payload) Answer(r hook.Reply) *Answer {
	if r == (hook.Reply{}) {
		return nil
	}
	a := &Answer{SystemMessage: r.Warning}
	switch {
	case p.Event == Stop && r.Message != "":
		a.Decision, a.Reason = "block", r.Message
	case r.Decision == call.Deny:
		a.Specific = &Specific{Event: PreToolUse, Decision: "deny", Reason: r.Message}
		return a
	case r.Decision == call.Ask:
		a.Specific = &Specific{Event: PreToolUse, Decision: "ask", Reason: r.Message}
	case r.Message != "" || r.Command != "":
		a.Specific = &Specific{Event: p.Event, Context: r.Message}
	}
	if r.Command != "" {
		// The new input replaces the old one whole. Read has found that to be an object.
		_ = json.Unmarshal(p.ToolInput, &a.Specific.UpdatedInput)
		a.Specific.UpdatedInput["command"], _ = json.Marshal(r.Command)
	}
	return a
}
