package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/spend"
)

const (
	rule    = "[[rule]]\naction = 'deploy'\nmatch = './deploy.sh ...'\n"
	claude  = "[[model]]\nprotocol = 'anthropic'\nurl = 'https://a.example'\n"
	gpt     = "[[model]]\nprotocol = 'openai'\nurl = 'https://b.example/v1'\n"
	api     = "[[api]]\nname = 'shop'\nurl = 'https://shop.example'\n"
	channel = "[[notify]]\nkind = 'command'\nname = 'pager'\ncommand = 'true'\n"
	steps   = "[[ladder]]\nname = 'ship'\n[[ladder.step]]\ncommand = './deploy.sh prod'\n[[ladder.step]]\n"
)

func facts(t *testing.T, text string) Facts {
	t.Helper()
	c, err := config.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Facts{Agent: "shop", Config: c, Now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Redact: func(s string) string { return strings.ReplaceAll(s, "hunter2", "[redacted]") }}
}

func has(p Plan, id string) bool {
	return slices.ContainsFunc(p.Holes, func(h Hole) bool { return h.ID == id })
}

func TestEachFixClosesItsHole(t *testing.T) {
	for _, c := range []struct{ hole, open, closed string }{
		{"irreversible-unapproved", rule + "irreversible = true\nallow = true", rule + "irreversible = true"},
		{"no-probe", rule, rule + "probe = 'true'"},
		{"no-probe", rule, rule + "deny = true"},
		{"no-settle", rule + "probe = 'true'", rule + "probe = 'true'\nsettle = '0s'"},
		{"no-undo", rule, rule + "undo = 'true'"},
		{"no-undo", rule, rule + "irreversible = true"},
		{"api-no-key", api, api + "idempotent_for = '24h'"},
		{"approval-unheard", rule + "approve = true\n", rule + "approve = true\n" + channel},
		{"approval-unheard", "[builtin]\npreset = 'strict'\n" + channel + "[modes]\napproval = 'invisible'", "[builtin]\npreset = 'strict'\n" + channel},
		{"no-channel", "", channel},
		{"unknown-unheard", channel + "[modes]\nunknown = 'invisible'", channel},
		{"no-fallback", claude, claude + claude + "model = 'small'"},
		{"no-fallback", claude + gpt, ""},
		{"no-fallback", claude + "for = ['opus-*']\n" + claude, claude + "for = ['opus-*']\n" + claude + claude + "model = 'small'"},
		{"fixed-key", claude + "key_env = 'KEY'", claude + "key_file = '/key'"},
		{"fixed-key", api + "key_env = 'KEY'", api + "key_env = ['KEY', 'SPARE']"},
		{"no-budget", claude, claude + "[[budget]]\nper = 'day'\ntokens = 5"},
		{"broken-streams", claude, claude + "[gateway]\nhold = 'always'"},
		{"missing-agent", steps + "agent = 'nobody'", steps + "template = 'sorry'"},
		{"no-last-resort", steps + "command = 'true'", steps + "ask = 'what now?'"},
		{"no-hang-check", "", "[agent]\nsilence = '5m'"},
		{"no-hang-check", "[heartbeat]\ndeadline = '5m'", "[agent]\nhealth = 'true'"},
		{"no-loop-guard", "[loop]\nguard = 'off'", ""},
		{"unverified-brief", "", "[handoff]\nverify = true"},
		{"no-drill-check", "", "[drill]\ncheck = 'true'"},
	} {
		if !has(Make(facts(t, c.open)), c.hole) || has(Make(facts(t, c.closed)), c.hole) {
			t.Errorf("%s should be open with\n%s\nand closed with\n%s", c.hole, c.open, c.closed)
		}
	}
}

func sound(t *testing.T) Facts {
	f := facts(t, "[agent]\nsilence = '5m'\n[handoff]\nverify = true\n[drill]\ncheck = 'true'\n[gateway]\nhold = 'always'\n"+channel+claude+claude+"model = 'small'\n"+
		"[[schedule]]\nname = 'drills'\ngoal = 'drill'\nevery = '24h'\ncommand = 'backstay drill'\n")
	f.Config.Budgets, f.Config.Identity.Relays = []spend.Budget{{}}, []string{"https://a.example", "https://b.example"}
	f.Backup, f.Identity = &handoff.Backup{Last: "b-1"}, &Identity{BackedUp: true}
	for _, name := range drill.Suites()[0].Drills {
		f.Drills = append(f.Drills, drill.Recorded{Name: name, Outcome: drill.Passed, Current: true})
	}
	return f
}

func TestRecordOpensHolesInASoundPlan(t *testing.T) {
	if p := Make(sound(t)); len(p.Holes) > 0 || p.Serious() {
		t.Fatalf("got %v", p.Holes)
	}
	for hole, spoil := range map[string]func(*Facts){
		"no-backup":          func(f *Facts) { f.Backup = nil },
		"stale-backup":       func(f *Facts) { f.Backup.Stale = true },
		"failed-backup":      func(f *Facts) { f.Backup.Error = "full" },
		"identity-unchecked": func(f *Facts) { f.Identity.BackedUp = false },
		"few-relays":         func(f *Facts) { f.Config.Identity.Relays = f.Config.Identity.Relays[:1] },
		"gate":               func(f *Facts) { f.Drills[0].Current = false },
		"failed-drill":       func(f *Facts) { f.Drills = append(f.Drills, drill.Recorded{Name: drill.Kill, Outcome: drill.Failed}) },
		"unscheduled-drills": func(f *Facts) { f.Config.Schedules = nil },
		"no-keeper":          func(f *Facts) { f.Keeper = &handoff.Keeper{Absent: true} },
		"drift":              func(f *Facts) { f.Drift = []string{"it differs"} },
	} {
		f := sound(t)
		if spoil(&f); len(Make(f).Holes) != 1 || !has(Make(f), hole) {
			t.Errorf("want only %s, got %v", hole, Make(f).Holes)
		}
	}
}

func TestHolesComeWorstFirst(t *testing.T) {
	holes := Make(facts(t, rule+claude)).Holes
	if holes[0].Severity != Serious || holes[len(holes)-1].Severity != Minor {
		t.Errorf("got %v", holes)
	}
}

func TestRecordedActionGoesByItsNewestUse(t *testing.T) {
	now := facts(t, "").Now
	keyed := func(s model.Spec, age time.Duration) model.Action {
		s.Command, s.Dir = "./deploy.sh prod", "/srv"
		return model.Action{Kind: model.Keyed, Record: model.Record{Spec: s, UpdatedAt: now.Add(-age)}}
	}
	bare, probed := keyed(model.Spec{}, 0), keyed(model.Spec{Probe: &model.Script{}}, 0)
	for name, c := range map[string]struct {
		rules   string
		actions []model.Action
		hole    bool
	}{
		"bare":       {"", []model.Action{bare, probed}, true},
		"mended":     {"", []model.Action{probed, bare}, false},
		"idempotent": {"", []model.Action{keyed(model.Spec{IdempotentFor: model.Forever}, 0)}, false},
		"an undo":    {"", []model.Action{keyed(model.Spec{Undoes: "k"}, 0)}, false},
		"dormant":    {"", []model.Action{keyed(model.Spec{}, dormantAfter+1)}, false},
		"now ruled":  {rule + "probe = 'true'", []model.Action{bare}, false},
		"now denied": {"[agent]\nunmatched = 'deny'", []model.Action{bare}, false},
		"allowed":    {"[agent]\nunmatched = 'deny'\n[[rule]]\nmatch = './deploy.sh ...'\nallow = true", []model.Action{bare}, true},
	} {
		f := facts(t, c.rules)
		if f.Actions = c.actions; has(Make(f), "no-probe") != c.hole {
			t.Errorf("%s: got %v", name, Make(f).Holes)
		}
	}
}

func TestPlanSaysWhatThisConfigurationDoes(t *testing.T) {
	for _, c := range []struct{ rules, want string }{
		{rule + "probe = 'true'\nsettle = '90s'", "if its probe still misses it 1m30s after"},
		{rule + "undo = 'true'\ncostly = true", "undoes it once a person agrees"},
		{rule + "approve = true\n[escalation]\ntimeout = '2h'", "2h with no answer is a no"},
		{rule + "approve = true\n[modes]\napproval = 'honest_failure'", "denied unless it has a grant"},
		{rule + steps + "template = 'sorry'", "the ladder `ship` goes on with step 2"},
		{api + "idempotent_for = '24h'", "up to three times under its stored key"},
		{claude + gpt + claude + "model = 'small'", "from `model 1 at a.example` to `model 3, small at a.example`."},
		{"", "| `approval` | participatory |  | Nothing until they run `backstay status`. |"},
		{channel, "| `approval` | participatory | `pager` | The question, with the commands"},
		{channel + "[serve]\nlisten = '127.0.0.1:7807'", "The question, with a link"},
		{channel, "| `restart` | invisible |  | Nothing until"},
	} {
		if got := Make(facts(t, c.rules)).Markdown(); !strings.Contains(got, c.want) {
			t.Errorf("with\n%s\nwant %q in\n%s", c.rules, c.want, got)
		}
	}
}

func TestSuiteIsScheduledOnlyByACommandThatRunsIt(t *testing.T) {
	for command, want := range map[string]bool{
		"backstay drill daily": true, "backstay drill": true, "backstay drill kill lost-notes": true, "backstay drill --seed 3 daily": true,
		"timeout 1h /bin/backstay drill --json Daily >out": true, "cd /srv && backstay drill weekly daily --junit out.xml": true,
		"backstay drill weekly": false, "backstay drill kill": false, "backstay drill dayly": false, "backstay drill --list": false,
		"echo backstay drill daily": false, "backstay drill daily --agent other": false, "backstay drill $SUITE": false, "": false, "'": false,
	} {
		f := facts(t, "")
		if f.Config.Schedules = []config.Schedule{{Command: command}}; len(Make(f).Suites[1].Schedules) > 0 != want {
			t.Errorf("%q: want %t", command, want)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const trap = "EVIL`|\\|\"]-->x<b>%%\n```\n# direction TB\x1b\u202e hunter2 EVIL"
	f := sound(t)
	f.Config = facts(t, rule+api+claude+channel+steps+"agent = 'x'\n[board]\ncommand = 'x'\n[[drill.custom]]\nname = 'own'\nfault = 'x'").Config
	c := &f.Config
	for _, text := range []*string{
		&c.Rules[0].Action, &c.Rules[0].Match, &c.APIs[0].Name, &c.Models[0].Model, &c.Channels[0].Name, &c.Ladders[0].Name, &c.Ladders[0].Steps[0].Command,
		&c.Ladders[0].Steps[1].Agent, &c.Board.Command, &c.Drill.Custom[0].Fault, &c.Agent.Health, &f.Backup.Destination, &f.Backup.Error,
	} {
		*text = trap
	}
	f.Drills = []drill.Recorded{{Name: drill.Kill, Outcome: drill.Failed, Reason: strings.ReplaceAll(trap, "hunter2", "")}}
	f.Actions = []model.Action{{Kind: model.Keyed, Name: trap + "2", Record: model.Record{UpdatedAt: f.Now}}}
	f.Tasks = []model.Task{{ID: trap, Status: model.TaskOpen, Plan: model.Plan{After: []string{trap}, Handover: &model.Handover{From: trap}}}}
	p := Make(f)
	text := p.Markdown()
	if strings.ContainsAny(text, "\x1b\u202e") || strings.Contains(text, "hunter2") || strings.Count(text, "```") != 2 {
		t.Fatalf("got\n%s", text)
	}
	wantInSpans(t, strings.Replace(text, "```mermaid\n"+p.Cascade+"```", "", 1))
	wantInLabels(t, p.Cascade)
}

func wantInSpans(t *testing.T, markdown string) {
	t.Helper()
	cells := 0
	for line := range strings.Lines(markdown) {
		for i, part := range strings.Split(line, "`") {
			if i%2 == 0 && strings.Contains(part, "EVIL") {
				t.Errorf("text has left its span in %s", line)
			}
		}
		bars := strings.Count(line, "|") - strings.Count(line, `\|`)
		switch {
		case strings.HasPrefix(line, "|---"):
			cells = bars
		case line[0] != '|':
			cells = 0
		case cells > 0 && bars != cells || strings.Contains(line, `\\|`):
			t.Errorf("text has left its cell in %s", line)
		}
	}
}

func wantInLabels(t *testing.T, chart string) {
	t.Helper()
	for line := range strings.Lines(chart) {
		for i, part := range strings.Split(line, `"`) {
			if i%2 == 0 && strings.Contains(part, "EVIL") || i%2 == 1 && strings.ContainsAny(part, "`|<>[]%\\\n") || strings.Contains(part, "direction ") {
				t.Errorf("text has left its label in %s", line)
			}
		}
	}
}

func TestChartStaysSmallEnoughToDraw(t *testing.T) {
	f := facts(t, "")
	for i := range 10 * maxDrawn {
		f.Tasks = append(f.Tasks, model.Task{ID: plain.Count(i, "task"), Status: model.TaskOpen})
		for j := range 32 {
			f.Tasks[i].After = append(f.Tasks[i].After, plain.Count(j, "other"))
		}
	}
	if got := Make(f).Cascade; strings.Count(got, "->") != maxEdges || !strings.Contains(got, "not drawn") {
		t.Errorf("got\n%s", got)
	}
}
