// Package rollout reads the file in which Codex records a conversation. Its hooks
// tell neither an exit code nor a token count, and some results not at all. This file does.
package rollout

import (
	"bytes"
	"encoding/json"
	"iter"
	"path/filepath"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/hook/jsonl"
)

// reachBytes is how far back anything is looked for.
const reachBytes = 16 << 20

// Owns goes by the file's name.
func Owns(path string) bool { return strings.HasPrefix(filepath.Base(path), "rollout-") }

// record is what backstay uses of a line. Each type has only some of it.
type record struct {
	Timestamp time.Time
	Type      string
	Payload   struct {
		Type           string
		Item           item
		CallID         string `json:"call_id"`
		Input, Message text
		Output         text
		ApprovalPolicy any `json:"approval_policy"`
		Usage          tokens
		Info           struct {
			Window int64 `json:"model_context_window"`
		}
		Window int64 `json:"model_context_window"`
	}
}

type tokens struct {
	Total int64 `json:"total_tokens"`
}

// item is a finished message or tool call. A call has the id that hooks were given, in code mode too.
type item struct {
	Type, ID, Status string
	Command          []string
	ExitCode         *int   `json:"exit_code"`
	Output           string `json:"aggregated_output"`
	Content          text
	Result           struct{ Content json.RawMessage }
	Error            struct{ Message string }
}

// text is a string, or a list of parts of which some hold one.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Text string }
	_ = json.Unmarshal(data, &parts)
	for _, p := range parts {
		if *t != "" && !strings.HasSuffix(string(*t), "\n") {
			*t += "\n"
		}
		*t += text(p.Text)
	}
	return nil
}

// parse keeps what it can of a line in which a field has a type that it does not expect.
func parse(line []byte) (r record) {
	_ = json.Unmarshal(line, &r)
	return r
}

// kind is the payload's type, if it has one.
func (r record) kind() string {
	if r.Payload.Type != "" {
		return r.Payload.Type
	}
	return r.Type
}

// newestFirst gives the records whose line holds one of the words. Decoding the others would be most of the cost.
func newestFirst(path string, words ...string) iter.Seq[record] {
	return func(yield func(record) bool) {
		for line := range jsonl.Backward(path, reachBytes) {
			for _, word := range words {
				if bytes.Contains(line, []byte(word)) {
					if !yield(parse(line)) {
						return
					}
					break
				}
			}
		}
	}
}

// Attended reports whether the conversation was started in the terminal's interface or an editor's, and not by codex exec.
func Attended(path string) bool {
	first, _, _ := bytes.Cut(jsonl.Head(path, 8<<10), []byte("\n"))
	return bytes.Contains(first, []byte(`"source":"cli"`)) || bytes.Contains(first, []byte(`"source":"vscode"`))
}

// Folder is where the conversation was started, or "".
func Folder(path string) (dir string) {
	// The first line goes on with the model's instructions, which are long.
	if _, rest, found := bytes.Cut(jsonl.Head(path, 8<<10), []byte(`"cwd":`)); found {
		_ = json.NewDecoder(bytes.NewReader(rest)).Decode(&dir)
	}
	return dir
}
