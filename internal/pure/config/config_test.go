package config_test

import (
	"encoding/binary"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/policy"
)

const example = `[agent]
name    = "déployeur"
command = "./agent.sh --fast"
health  = "./ok.sh"
silence = "10m"

[[rule]]
action    = "deploy"
match     = "./deploy.sh {env} ..."
target    = "{env}"
approve   = true
probe     = "./deployed.sh {env}"
settle    = "0s"
undo      = "./revert.sh {env}"
absent_on = [1]
failed_on = [2, 126]
content_from = "git rev-parse HEAD"

[[rule]]
action  = "post"
tool    = "post"
content = "{body}"
`

func exampleConfig() config.Config {
	return config.Config{
		Agent: config.Agent{Name: "déployeur", Command: []string{"sh", "-c", "./agent.sh --fast"}, Health: "./ok.sh", Silence: 10 * time.Minute},
		Rules: policy.Rules{{
			Action: "deploy", Match: "./deploy.sh {env} ...", Target: "{env}", Terms: policy.Terms{Approve: true}, Probe: "./deployed.sh {env}",
			Settle: new(time.Duration), Undo: "./revert.sh {env}", AbsentOn: []int{1}, FailedOn: []int{2, 126},
			ContentFrom: "git rev-parse HEAD",
		}, {Action: "post", Tool: "post", Content: "{body}"}},
	}
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestUntidyFileReadsLikeACleanOne(t *testing.T) {
	for name, text := range map[string]string{
		"clean":           example,
		"BOM":             "\uFEFF" + example,
		"CRLF and blanks": strings.ReplaceAll(example, "\n", " \r\n\r\n"),
		"UTF-16LE":        asUTF16("\uFEFF"+example, binary.LittleEndian),
		"UTF-16BE":        asUTF16("\uFEFF"+example, binary.BigEndian),
		"UTF-16, no BOM":  asUTF16(example, binary.LittleEndian),
		"key case":        strings.NewReplacer("[agent]", "[Agent]", "[rule]", "[RULE]", "action", "Action").Replace(example),
	} {
		if got, err := config.Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, exampleConfig()) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestOtherSpellingsOfATableAreRead(t *testing.T) {
	got, err := config.Parse([]byte("agent.name = 'a'\nagent.command = ['b', '']\nrule = [{action = 'c', tool = 'd'}]"))
	want := config.Config{Agent: config.Agent{Name: "a", Command: []string{"b", ""}}, Rules: policy.Rules{{Action: "c", Tool: "d"}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPinningKeepsEverything(t *testing.T) {
	data, err := json.Marshal(exampleConfig())
	if err != nil {
		t.Fatal(err)
	}
	var got config.Config
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, exampleConfig()) {
		t.Errorf("%s: got %+v, %v", data, got, err)
	}
}

func TestMistakeNamesItsLineAndTheNextStep(t *testing.T) {
	const rule = "[[rule]]\naction = 'a'\nmatch = 'x {env}'\n"
	for _, tc := range []struct{ text, line, advice string }{
		{rule + "aprove = true", "4", `did you mean "approve"`},
		{rule + "prboe = 'a'", "4", `did you mean "probe"`},
		{rule + "failed-on = [1]", "4", `did you mean "failed_on"`},
		{rule + "silence = '1s'", "4", "belongs under [agent]"},
		{rule + "ACTION = 'b'", "4", "given twice"},
		{rule + "approve = 'yes'", "4", "true or false"},
		{rule + "target = 1", "4", "in quotes"},
		{rule + "target = '{evn}'", "4", "use {env}"},
		{rule + "settle = 30", "4", `write "30s"`},
		{rule + "settle = 30s", "4", "quotes around"},
		{rule + "settle = 'soon'", "4", `like "30s"`},
		{rule + "settle = '30s'", "4", "add probe"},
		{rule + "tool = 'b'", "4", "two rules"},
		{rule + "failed_on = 1", "4", "like [1, 22]"},
		{rule + "failed_on = [120]", "4", "117 to 125"},
		{rule + "probe = “a”\n\n", "4", "curly quotes"},
		{rule + "probe = \"a\n\n", "4", "not valid TOML"},
		{rule + `probe = "a\.b"`, "4", "double the backslash"},
		{rule + "probe = 'caf\xe9'\n", "4", "UTF-8"},
		{rule + "\n[[rule]]\naction = 'b'", "5", "match is missing"},
		{"\r\n[[rule]]\r\ntool = 'b'", "2", "action is missing"},
		{"[rule]", "1", "write [[rule]]"},
		{"[[rules]]", "1", "did you mean [[rule]]"},
		{"[agnet]", "1", "did you mean [agent]"},
		{"[[agent]]", "1", "single brackets"},
		{"[agent]\n[agent]", "2", "merge"},
		{"name = 'a'", "1", "belongs under [agent]"},
		{"[agent]\nname = '../a'", "2", "begin with a letter"},
		{"[agent]\ncommand = []", "2", "must name a program"},
		{"[agent]\nsilence = '-1s'", "2", "more than zero"},
		{"\n[[model]]", "2", "protocol is missing"},
		{"[drill]\nenv = ['A=b']", "2", "let setup print"},
		{"[drill]\nenv = ['BACKSTAY_HOME']", "2", "live state"},
		{"[drill]\nhome = ['../x']", "2", "inside your home folder"},
		{"[drill]\nreach = ['example.com:80']", "2", "loopback"},
		{"[drill]\nrequire_gate = true", "2", "without a judge"},
		{"[drill]\nfault = 'x'", "2", "belongs under [[drill.custom]]"},
		{"[[drill.custom]]\nname = 'Gate'\nkill = true", "2", "already a drill or a suite"},
		{"[[drill.custom]]\nname = 'mine'", "1", "breaks nothing"},
		{strings.Repeat("#\n", 1<<19+1), "1", "1 MiB"},
		{strings.Repeat(rule, 10_001), "30001", "10,000 rules"},
	} {
		_, err := config.Parse([]byte(tc.text))
		if err == nil || !strings.HasPrefix(err.Error(), "backstay.toml:"+tc.line+": ") || !strings.Contains(err.Error(), tc.advice) {
			t.Errorf("%.70q: got %v; want line %s and %q", tc.text, err, tc.line, tc.advice)
		}
	}
}

func TestDamagedFileNeverPanics(t *testing.T) {
	for i := range len(example) {
		for _, text := range []string{example[:i], example[i:], example[:i] + "{" + example[i:], example[:i] + example[i+1:]} {
			if _, err := config.Parse([]byte(text)); err != nil && !strings.HasPrefix(err.Error(), "backstay.toml:") {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func TestStarterHasNoRulesAndAValidExample(t *testing.T) {
	starter := string(config.Starter("नमस्ते"))
	if got, err := config.Parse([]byte(starter)); err != nil || got.Agent.Name != "नमस्ते" || len(got.Rules) != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
	_, rule, _ := strings.Cut(starter, "\n#\n")
	if got, err := config.Parse([]byte(strings.ReplaceAll("\n"+rule, "\n# ", "\n"))); err != nil || len(got.Rules) != 1 {
		t.Errorf("the example: got %+v, %v", got, err)
	}
}

func TestNameIsSafeAsAFileName(t *testing.T) {
	for _, name := range []string{"", ".", "..", "-a", "a/b", "a b", "a\u202eb", "a\xff", strings.Repeat("a", 65)} {
		if config.CheckName(name) == nil {
			t.Errorf("%q is valid", name)
		}
	}
	for folder, want := range map[string]string{
		"my app (2)": "my-app-2", ".dotfiles": "dotfiles", "/": "agent", "发布": "发布", "v1.2_a-b": "v1.2_a-b",
		strings.Repeat("é", 99): strings.Repeat("é", 64), strings.Repeat("𠀀", 64): strings.Repeat("𠀀", 50),
	} {
		if got := config.NameFor(folder); got != want || config.CheckName(got) != nil {
			t.Errorf("%q: got %q, want %q", folder, got, want)
		}
	}
}

func TestLoneCarriageReturnEndsALine(t *testing.T) {
	if c, err := config.Parse([]byte("[agent]\rname = \"old-mac\"\r")); err != nil || c.Agent.Name != "old-mac" {
		t.Fatalf("got %+v, %v", c, err)
	}
}
