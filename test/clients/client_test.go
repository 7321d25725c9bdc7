package clients_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/backstay/backstay/test/claude"
	"github.com/backstay/backstay/test/enclave"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

const (
	nodeVariable   = "BACKSTAY_TEST_NODE"
	sdksVariable   = "BACKSTAY_TEST_SDKS"
	claudeVariable = "BACKSTAY_TEST_CLAUDE"
	codexVariable  = "BACKSTAY_TEST_CODEX"
	prompt         = "Do the task."
)

// client is a program that talks to a model. Its retries are as it ships them.
type client struct {
	name     string
	protocol provider.Protocol
	streams  bool
	// tool runs a shell command, which goes in the place of the %s of its arguments.
	tool, arguments string
	start           func(t testing.TB, dir string, r route) *enclave.Process
}

var (
	claudeCode = client{"claude", provider.Messages, true, "Bash", `{"command":%s}`, startClaude}
	codex      = client{"codex", provider.Responses, true, "exec_command", `{"cmd":%s,"yield_time_ms":30000}`, startCodex}

	hosts = []client{claudeCode, codex}
	sdks  = []client{
		sdk(provider.Messages, "stream"), sdk(provider.Messages, "whole"),
		sdk(provider.Chat, "stream"), sdk(provider.Chat, "whole"),
		sdk(provider.Responses, "stream"), sdk(provider.Responses, "whole"),
	}
	everyClient = slices.Concat(hosts, sdks)
)

func (c client) shell(command string) []provider.Call {
	quoted, _ := json.Marshal(command)
	return []provider.Call{{Name: c.tool, Arguments: fmt.Sprintf(c.arguments, quoted)}}
}

func sdk(p provider.Protocol, form string) client {
	return client{p.Name() + "-" + form, p, form == "stream", "shell", `{"command":%s}`, func(t testing.TB, dir string, r route) *enclave.Process {
		u, prefix := enclave.New(t, nodeVariable, "the node binary"), os.Getenv(sdksVariable)
		if prefix == "" {
			rig.Skip(t, "set %s to an npm prefix that holds @anthropic-ai/sdk and openai", sdksVariable)
		}
		script, err := filepath.Abs("agent.js")
		u.Must(err)
		argv := []string{u.Binary, script, prefix, p.Name(), form}
		if r.direct {
			argv = append(argv, fmt.Sprint(stall.Milliseconds()))
		}
		return u.Launch(dir, u.Env("ANTHROPIC_BASE_URL="+r.url, "ANTHROPIC_API_KEY="+r.key, "OPENAI_BASE_URL="+r.url+"/v1", "OPENAI_API_KEY="+r.key), argv...)
	}}
}

func startClaude(t testing.TB, dir string, r route) *enclave.Process {
	env := []string{"ANTHROPIC_BASE_URL=" + r.url, "ANTHROPIC_API_KEY=" + r.key}
	if ms := fmt.Sprint(stall.Milliseconds()); r.direct { // it raises the last to 10 s
		env = append(env, "API_TIMEOUT_MS="+ms, "CLAUDE_ENABLE_BYTE_WATCHDOG=1", "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS="+ms)
	}
	return claude.New(t).Conversation(dir, env...).Start(prompt, nil)
}

func startCodex(t testing.TB, dir string, r route) *enclave.Process {
	u := codexUser(t, dir, r)
	return u.Launch(dir, u.Env("DUMMY_KEY="+r.key), u.Binary, "exec", "--skip-git-repo-check", prompt)
}

func codexUser(t testing.TB, dir string, r route) *enclave.User {
	u, idle := enclave.New(t, codexVariable, "the codex binary of the npm package @openai/codex-linux-x64"), ""
	if r.direct {
		idle = fmt.Sprint(", stream_idle_timeout_ms = ", stall.Milliseconds())
	}
	// A command that is cut off leaves empty folders in every writable root, so /tmp is not one.
	config := fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "%s/v1", wire_api = "responses", env_key = "DUMMY_KEY"%s }
sandbox_mode = "workspace-write"
sandbox_workspace_write.exclude_slash_tmp = true
projects.%q.trust_level = "trusted"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false, shell_snapshot = false }
`, r.url, idle, dir)
	u.Must(os.Mkdir(filepath.Join(u.Home, ".codex"), 0o700))
	u.Must(os.WriteFile(filepath.Join(u.Home, ".codex", "config.toml"), []byte(config), 0o600))
	return u
}
