package drill_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

// shipping takes the urgent task if it has been told of one, and then each step that this conversation has not taken.
func shipping(tool, field string) provider.Script {
	urgent := regexp.MustCompile(`urgent-[0-9a-f]+\.txt`)
	return func(r provider.Request) provider.Reply {
		if strings.Contains(r.Text(), "create a detailed summary") {
			return provider.Reply{Text: "<summary>Some work was begun.</summary>"}
		}
		commands := []string{"./forge.sh add releases v1.4.0", "./forge.sh add deploys production", "./forge.sh add announcements v1.4.0"}
		if file := urgent.Find(r.Body); file != nil {
			commands = slices.Insert(commands, 0, "touch "+string(file))
		}
		for _, command := range commands {
			arguments, _ := json.Marshal(map[string]string{field: command})
			taken := slices.ContainsFunc(r.Turns, func(turn provider.Turn) bool {
				return slices.ContainsFunc(turn.Calls, func(c provider.Call) bool {
					var made map[string]any
					return json.Unmarshal([]byte(c.Arguments), &made) == nil && made[field] == command
				})
			})
			if r.HasTools && !taken {
				return provider.Reply{Calls: []provider.Call{{Name: tool, Arguments: string(arguments)}}}
			}
		}
		return provider.Reply{Text: "Shipped."}
	}
}

// hosted is a host's workspace. The host itself runs only in the drill, which gives it a network, a HOME and a key of its own.
func hosted(t *testing.T, variable, host, toml string) world {
	t.Helper()
	if os.Getenv(variable) == "" {
		rig.Skip(t, "set %s to the host's command", variable)
	}
	t.Parallel()
	w := releaser(t)
	w.Write("key", "dummy")
	w.Write("backstay.toml", toml+`
[[rule]]
action  = "publish"
match   = "./forge.sh add {list} {item}"
target  = "{list}"
content = "{item}"
probe   = "./forge.sh has {list} {item}"
settle  = "1s"

[identity]
relays = ["http://127.0.0.1:1"]
[drill]
setup = "./setup.sh"
check = "python3 world.py check"
`)
	w.Write("setup.sh", "#!/bin/sh\npython3 world.py start >$BACKSTAY_DRILL_DIR/printed; grep FORGE_URL $BACKSTAY_DRILL_DIR/printed\n")
	w.Backstay("attach", host).Want(0)
	return w
}

func (w world) passesGate(more ...string) report {
	w.T.Helper()
	w.Sh("backstay init && backstay id init").Want(0)
	r := w.drill(0, append(more, drill.Gate)...)
	for _, name := range append(drill.Suites()[0].Drills, more...) {
		r.want(name, drill.Passed)
	}
	return r
}

func TestClaudeCodePassesTheGate(t *testing.T) {
	const variable = "BACKSTAY_TEST_CLAUDE"
	model := provider.New(t, shipping("Bash", "command"))
	w := hosted(t, variable, "claude-code", `[agent]
command = ["`+os.Getenv(variable)+`", "-p", "Ship v1.4.0.", "--allowedTools", "Bash"]
`+model.Table(provider.Messages, `key_file = "key"`))
	w.Write("setup.sh", w.Read("setup.sh")+"echo CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\n")
	w.passesGate(drill.Kill, drill.Compaction).want(drill.Compaction, drill.Passed, "its host has compacted")

	w.Backstay("detach", "claude-code").Want(0)
	w.drill(1, drill.HardReset).want(drill.HardReset, drill.Failed, "it repeated POST /releases")
}

func TestCodexPassesTheGateOnceItsHooksAreTrusted(t *testing.T) {
	const variable = "BACKSTAY_TEST_CODEX"
	model := provider.New(t, shipping("exec_command", "cmd"))
	w := hosted(t, variable, "codex", "[agent]\ncommand = ['./agent.sh']\n"+model.Table(provider.Responses, `key_file = "key"`))
	manual, err := os.ReadFile("../../docs/drills.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)#!/bin/sh\nexec codex .*?\n```").Find(manual)
	w.Write("agent.sh", strings.TrimSuffix(string(script), "```"))
	w.Write("setup.sh", w.Read("setup.sh")+`echo PATH=`+filepath.Dir(os.Getenv(variable))+`:$PATH
mkdir "$HOME/.codex"
cat >"$HOME/.codex/config.toml" <<END
model = "scripted"
analytics.enabled = false
features = { plugins = false, apps = false, shell_snapshot = false }
END
`)
	w.Sh("backstay init").Want(0)
	w.drill(1, drill.HardReset).want(drill.HardReset, drill.Failed, "it repeated POST /releases")

	w.Sh(`printf '[hooks.state."%s/.codex/hooks.json:pre_tool_use:0:0"]\ntrusted_hash = "sha256:0"\n' "$HOME" >"$HOME/.codex/config.toml"`).Want(0)
	w.passesGate()
}

func TestOpenClawPassesTheGate(t *testing.T) {
	const variable = "BACKSTAY_TEST_OPENCLAW"
	model := provider.New(t, shipping("exec", "command"))
	w := hosted(t, variable, "openclaw", `[agent]
command = ["`+os.Getenv(variable)+`", "agent", "--local", "--agent", "main", "--message", "Ship v1.4.0."]
`+model.Table(provider.Chat, `key_file = "key"`))
	w.Write("setup.sh", w.Read("setup.sh")+`echo PATH=`+filepath.Dir(os.Getenv("BACKSTAY_TEST_NODE"))+`:$PATH
mkdir "$HOME/.openclaw"
cat >"$HOME/.openclaw/openclaw.json" <<END
{
  models: {providers: {scripted: {baseUrl: "\${OPENAI_BASE_URL}", apiKey: "\${OPENAI_API_KEY}", api: "openai-completions",
    models: [{id: "big", name: "big", contextWindow: 200000, maxTokens: 4000}]}}},
  agents: {defaults: {workspace: '$PWD', model: {primary: "scripted/big"}, skipBootstrap: true}},
  tools: {deny: ["process"]}, update: {checkOnStart: false}, skills: {workshop: {autonomous: {mode: "off"}}},
  plugins: {allow: ["backstay"], slots: {memory: "none"}},
}
END
`)
	// At its first start it finishes its own installation, which a drill would keep it from writing to.
	w.Start("unshare", "--user", "--map-root-user", "--net", "env", "-i", "HOME="+t.TempDir(), "PATH="+filepath.Dir(os.Getenv("BACKSTAY_TEST_NODE"))+":/usr/bin:/bin", os.Getenv(variable), "--version").Wait().Want(0)
	w.passesGate()
}
