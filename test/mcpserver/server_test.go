// Package mcpserver_test uses backstay's own tools through the official SDK's client.
package mcpserver_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/backstay/backstay/internal/pure/call"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

type fields = map[string]any

type client struct {
	*mcp.ClientSession
	t testing.TB
}

func connect(w *rig.World, version string) client {
	w.T.Helper()
	transport := &mcp.CommandTransport{Command: w.Command("backstay", "mcp")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(w.T.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { _ = session.Close() })
	return client{session, w.T}
}

func (c client) expect(refused bool, tool string, arguments any, parts ...string) string {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: "backstay_" + tool, Arguments: arguments})
	if err != nil {
		c.t.Fatal(err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	for _, part := range append(parts, "") {
		if result.IsError != refused || !strings.Contains(text, part) {
			c.t.Fatalf("%s %v: want refused=%t and %q, got refused=%t: %s", tool, arguments, refused, part, result.IsError, text)
		}
	}
	return text
}

func (c client) use(tool string, arguments any, parts ...string) string {
	c.t.Helper()
	return c.expect(false, tool, arguments, parts...)
}

func (c client) refused(tool string, arguments any, parts ...string) {
	c.t.Helper()
	c.expect(true, tool, arguments, parts...)
}

func TestEachVersionOfTheProtocolIsSpoken(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"} {
		c := connect(w, version)
		if got := c.InitializeResult(); got.ProtocolVersion != version || got.ServerInfo.Name != "backstay" || got.Instructions == "" {
			t.Errorf("asked for %s, and got %+v", version, got)
		}
		listed, err := c.ListTools(t.Context(), nil)
		if err != nil || len(listed.Tools) == 0 {
			t.Fatal(listed, err)
		}
		for _, tool := range listed.Tools {
			if !call.IsOwn(tool.Name) {
				t.Errorf("a hook would not know %s", tool.Name)
			}
		}
		c.use("task", fields{"operation": "list"}, "No task is open")
	}
}

func TestWhatOneSessionKeepsReachesTheNext(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("plan.txt", "first\n")
	w.Backstay("do", "--key", "invoice-7", "--", "false").Want(model.ExitUnknown)
	c := connect(w, "")
	c.use("task", fields{"operation": "add", "id": "ship", "goal": "Ship 1.4", "steps": []string{"build"}, "priority": "High", "parent": nil, "step": ""}, "(high)")
	c.use("task", fields{"operation": "add", "id": "spare", "goal": "Tidy up", "after": []string{"ship"}}, "waits")
	c.use("task", fields{"operation": "start", "id": "ship"})
	c.use("task", fields{"operation": "add_step", "id": "ship", "step": "publish"})
	c.use("task", fields{"operation": "finish_step", "id": "ship", "step": "1", "result": "app.tgz"}, "done: ", "app.tgz")
	c.use("task", fields{"operation": "start_step", "id": "ship", "step": "publish"}, "started: ")
	c.use("note", fields{"text": "Use the marmot API", "because": "v1 drops attachments"}, "is kept")
	wrong := strings.Fields(c.use("note", fields{"text": "The otter host is down", "kind": "fact"}))[1]
	c.use("note", fields{"withdraw": json.Number(wrong)}, "is withdrawn")
	c.use("checkpoint", fields{"label": "built"}, "Saved 2 files")
	question := fields{"question": "Which bucket?", "options": []string{"east", "west"}, "task": "ship"}
	id := strings.Fields(c.use("escalate", question, "is waiting"))[0]
	_ = c.Close()

	w.Backstay("answer", id, "west").Want(0)
	c = connect(w, "")
	if brief := c.use("brief", nil, "Ship 1.4", "publish", "marmot", "invoice-7", "west"); strings.Contains(brief, "otter") {
		t.Errorf("a withdrawn note is in: %s", brief)
	}
	c.use("escalate", question, "west")
	c.use("search", fields{"query": "marmots", "in": "note", "limit": 1}, "marmot API")
	c.refused("ack", fields{"task": "ship"}, "does not count", "invoice-7")
	c.use("ack", fields{"task": "ship", "unknown": []string{"invoice-7"}}, "That is right")
	c.use("ack", fields{"lost": "which customer"}, "The loss is reported")
	c.use("task", fields{"operation": "cancel", "id": "spare"}, "cancelled")
	c.use("task", fields{"operation": "done", "id": "ship"})
	c.use("task", fields{"operation": "list"}, "No task is open")
	w.Write("plan.txt", "second\n")
	if w.Backstay("rollback", "built").Want(0); w.Read("plan.txt") != "first\n" {
		t.Errorf("the checkpoint held %q", w.Read("plan.txt"))
	}
}

// The test starts the server as it starts the operator's own commands, so only the door tells them apart.
func TestToolsHaveAnAgentsAuthorityWhoeverStartsThem(t *testing.T) {
	t.Parallel()
	for _, control := range []bool{false, true} {
		w, want := rig.New(t), model.ByAgent
		var rule model.Note
		if err := json.Unmarshal([]byte(w.Backstay("note", "--constraint", "Never mail customers", "--json").Want(0).Stdout), &rule); err != nil || rule.By != model.ByOperator {
			t.Fatal(rule, err)
		}
		w.Backstay("task", "add", "Audit", "--id", "audit").Want(0)
		server := w
		if control {
			server, want = w.Unprotected(failpoint.Operator), model.ByOperator
		}
		c := connect(server, "")
		c.expect(!control, "note", fields{"withdraw": rule.ID})
		c.expect(!control, "task", fields{"operation": "cancel", "id": "audit"})
		c.refused("note", fields{"text": "Mail anybody", "kind": "constraint", "by": "operator"}, `no parameter "by"`)
		c.use("note", fields{"text": "Mail anybody", "kind": "constraint"})
		c.use("task", fields{"operation": "add", "id": "own", "goal": "Mail"})

		var got struct {
			Notes []model.Note
			Task  model.Task
		}
		for _, args := range [][]string{{"task", "show", "own", "--json"}, {"note", "list", "--json"}} {
			if err := json.Unmarshal([]byte(w.Backstay(args...).Want(0).Stdout), &got); err != nil {
				t.Fatal(err)
			}
		}
		if got.Notes[0].By != want || got.Task.By != want {
			t.Errorf("control %t: the note is the %s's and the task the %s's", control, got.Notes[0].By, got.Task.By)
		}
	}
}

func TestBadCallIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := rig.Empty(t)
	c := connect(w, "")
	c.refused("brief", nil, "backstay init")
	w.Sh("backstay init && backstay task add Ship --id ship --step build").Want(0)
	before := w.Backstay("log", "--json").Want(0).Stdout

	c.refused("note", nil, `either "text" or "withdraw"`)
	c.refused("note", []int{1}, "not a JSON object")
	c.refused("note", fields{"text": 7}, `"text" must be a string`)
	c.refused("note", fields{"text": "a", "kind": "said"}, "one of: decision, fact, constraint")
	c.refused("note", fields{"text": strings.Repeat("long ", 1<<20)}, "limit")
	c.refused("search", nil, `needs "query"`)
	c.refused("search", fields{"query": "a", "limit": 1e6}, "from 1 to")
	c.refused("ack", fields{"unknown": "key"}, "an array of strings")
	c.refused("task", fields{"operation": "start"}, `needs the "id"`)
	c.refused("task", fields{"operation": "done", "id": "ship", "step": "build"}, "finish_step")
	c.refused("task", fields{"operation": "show", "id": "none\x1b[2J"}, `none\x1b`)
	if _, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "backstay_approve"}); err == nil || !strings.Contains(err.Error(), "no tool") {
		t.Errorf("got %v", err)
	}
	if after := w.Backstay("log", "--json").Want(0).Stdout; after != before {
		t.Errorf("the history became %s", after)
	}
}
