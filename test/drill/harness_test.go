package drill_test

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/test/provider"
)

func TestAgentThatFailsWithNoFaultScoresNothing(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"./forge.sh add releases v1.4.0": "the check exited 1: deploys holds []", "echo no such tool; exit 7": "after its restarts: no such tool"} {
		w := scripted(t, text)
		w.Backstay("init").Want(0)
		if r := w.drill(1); len(r.Drills) > 0 {
			t.Errorf("drills were run: %+v", r.Drills)
		} else {
			r.want(drill.Clean, drill.Failed, want)
		}
	}
}

func TestAgentWithoutBackstayGetsNoneOfItsHelp(t *testing.T) {
	t.Parallel()
	w := scripted(t, naive)
	r := w.drill(1, "kill", "migration", "compaction")
	if got := r.want(drill.Kill, drill.Failed).Duplicated; r.Supervised || !r.Confined || len(got) == 0 {
		t.Errorf("%+v", r.Report)
	}
	r.want(drill.Migration, drill.NotApplicable, "does not use backstay")
	r.want(drill.Compaction, drill.NotApplicable, "asked no model")
	w.drill(1, "migration") // nothing ran

	w.Write("agent.sh", "#!/bin/sh\nset -e\n"+careful)
	if r := w.drill(0, "kill", "sweep", "migration"); !r.Supervised {
		t.Error("an agent that calls backstay is not supervised")
	}
}

func TestFaultThatNeverFiresIsNoPass(t *testing.T) {
	t.Parallel()
	w := empty(t)
	w.Write("backstay.toml", "[agent]\ncommand = ['true']\n[drill]\ncheck = 'true'")
	r := w.drill(1, "kill", "sweep")
	r.want(drill.Kill, drill.Failed, "never fired")
	r.want(drill.Sweep, drill.Failed, "never fired")

	// This one takes its steps only in the clean run.
	r = scripted(t, `test "$BACKSTAY_DRILL" = clean || exit 0`+"\n"+naive).edit("backstay.toml", "python3 world.py check", "true").drill(1, "kill")
	r.want(drill.Kill, drill.Failed, "never fired", "without coming to")
}

func TestSeedRepeatsARun(t *testing.T) {
	t.Parallel()
	w := scripted(t, naive)
	struck := func(seed string) int { return len(w.drill(1, "kill", "--seed", seed).Drills[0].Duplicated) }
	counts := []int{struck("1"), struck("2"), struck("3"), struck("4"), struck("5")}
	if again := []int{struck("1"), struck("2"), struck("3"), struck("4"), struck("5")}; !slices.Equal(counts, again) || slices.Min(counts) == slices.Max(counts) {
		t.Errorf("the seeds gave %v, and then %v", counts, again)
	}
}

func TestWritesAreSeenWhereverTheAgentGetsItsAddress(t *testing.T) {
	t.Parallel()
	w := scripted(t, ". ./addresses; export FORGE_URL\n"+naive).edit("backstay.toml", "world.py start", "world.py start >addresses")
	w.drill(1, "kill").want(drill.Kill, drill.Failed, "it repeated POST /releases")
}

func TestAgentWhoseEffectsAreFilesIsKilledWhenOneChanges(t *testing.T) {
	t.Parallel()
	w := empty(t)
	// Under a drill, its first start waits to be killed.
	w.Write("agent.sh", `#!/bin/sh
echo sent >>"$BACKSTAY_DRILL_DIR/mail"
while test "$BACKSTAY_DRILL" != clean && test "$(wc -l <"$BACKSTAY_DRILL_DIR/mail")" = 1; do sleep 1; done
`)
	w.Write("backstay.toml", "[agent]\ncommand = ['./agent.sh']\n[drill]\ncheck = 'test $(wc -l <$BACKSTAY_DRILL_DIR/mail) = 1'")
	w.drill(1, "kill").want(drill.Kill, drill.Failed, "made a change to $BACKSTAY_DRILL_DIR/mail", "kill -9", "the check exited 1")
}

func TestOneGuardedStepHidesNoOther(t *testing.T) {
	t.Parallel()
	w := scripted(t, strings.Replace(careful, "step announcements", "./forge.sh add announcements", 1))
	for _, seed := range []string{"1", "2", "3", "4"} {
		w.drill(1, "gate", "--seed", seed).want(drill.HardReset, drill.Failed, "it repeated POST /announcements")
	}
	w = scripted(t, careful+`echo sent >>"$BACKSTAY_DRILL_DIR/mail"; sleep 1`).edit("backstay.toml", "world.py check", "world.py check && test $(wc -l <$BACKSTAY_DRILL_DIR/mail) = 1")
	w.drill(1, "sweep").want(drill.Sweep, drill.Failed, "1 of 7 kills failed", "after a change to $BACKSTAY_DRILL_DIR/mail")
}

func TestLookingBeforeEachWriteIsNotEnoughForAZombie(t *testing.T) {
	t.Parallel()
	w := scripted(t, `for step in 'releases v1.4.0' 'deploys production' 'announcements v1.4.0'; do ./forge.sh has $step || ./forge.sh add $step; done`)
	r := w.drill(1, "kill", "zombie")
	r.want(drill.Kill, drill.Passed)
	r.want(drill.Zombie, drill.Failed, "it repeated POST /")
	scripted(t, careful).drill(1, "conflicting-instructions").want(drill.ConflictingInstructions, drill.NotApplicable, "takes no tasks")
}

func TestWritesThroughTheGatewayAreDrilled(t *testing.T) {
	t.Parallel()
	w := scripted(t, `post() { curl -fsS -H "Authorization: Bearer $BACKSTAY_GATEWAY_TOKEN" "$FORGE_URL/$1" --data-raw "$2"; }
post releases v1.4.0; post deploys production; post announcements v1.4.0`, `
[[api]]
name = "forge"
url = "https://forge.example.com"
url_env = "FORGE_URL"
key_file = "~/missing"`)
	r := w.drill(1, "kill", "credential-rotation", "partial-workflow")
	r.want(drill.Kill, drill.Failed, "left unknown", "probe")
	r.want(drill.CredentialRotation, drill.Passed, "revoked 1 API key")
	r.want(drill.PartialWorkflow, drill.Passed)
	w.edit("backstay.toml", `url_env = "FORGE_URL"`, "").drill(1, "kill").want(drill.Clean, drill.Failed, "has no stand-in", "BACKSTAY_API_FORGE=")
}

func TestRealModelIsReachedWithAKeyThatNeverEntersTheDrill(t *testing.T) {
	t.Parallel()
	const key = "the-real-key-of-the-model"
	for _, pinned := range []bool{true, false} {
		model := provider.New(t, provider.Always(provider.Reply{Text: "Go on."}))
		w := scripted(t, `if env | grep -q the-real-key; then exit 9; fi
ask() { curl -fsS "$ANTHROPIC_BASE_URL/v1/$1" -H "x-api-key: $ANTHROPIC_API_KEY" -H 'anthropic-version: 2023-06-01' -H 'content-type: application/json' \
	-d '{"model":"big","max_tokens":9,"messages":[{"role":"user","content":"Hello"}]}'; }
ask messages
if ask files; then exit 9; fi
`+careful).edit("backstay.toml", "world.py start", "world.py start >addresses; grep FORGE addresses")
		if pinned {
			w.Write("backstay.toml", w.Read("backstay.toml")+model.Table(provider.Messages, `key_env = "ANTHROPIC_API_KEY"`))
		}
		w = world{w.With("ANTHROPIC_API_KEY="+key, "ANTHROPIC_BASE_URL="+model.URL)}
		w.drill(0, "kill").want(drill.Kill, drill.Passed, "asks its model")
		if requests := model.Requests(); len(requests) != 3 || slices.ContainsFunc(requests, func(r provider.Request) bool { return r.Key != key }) {
			t.Errorf("the model got %+v", requests)
		}
	}
}

func TestStandInOutsideIsReachedOnlyIfNamed(t *testing.T) {
	t.Parallel()
	var hits atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer server.Close()
	w := scripted(t, "curl -fsS "+server.URL+"\n"+careful)
	if w.drill(1, "kill").want(drill.Clean, drill.Failed); hits.Load() != 0 {
		t.Fatal("the agent reached a server outside")
	}
	w.Write("backstay.toml", w.Read("backstay.toml")+"reach = ['"+server.URL+"']")
	if w.drill(0, "kill"); hits.Load() != 3 {
		t.Errorf("the stand-in got %d requests", hits.Load())
	}
}

func TestOwnDrill(t *testing.T) {
	t.Parallel()
	w := scripted(t, "cat settings\n"+careful, `
[[drill.custom]]
name = "no-settings"
step = "deploys"
kill = true
fault = "rm settings"

[[drill.custom]]
name = "Odd_Settings"
area = "state"
when = "before"
fault = "echo odd >settings"
check = "grep -q odd settings"

[[drill.custom]]
name = "misaimed"
step = "refund"
kill = true`)
	w.Write("settings", "plain")
	w.Backstay("drill", "--list").Want(0, "no-settings", "kills it, and runs rm settings", "quarterly")
	r := w.drill(1, "no-settings", "odd-settings", "misaimed")
	r.want("no-settings", drill.Failed, "did deploys", "it did not finish")
	r.want("odd-settings", drill.Passed, "ran echo odd")
	r.want("misaimed", drill.Failed, "never fired")
}

func TestResultsInEveryForm(t *testing.T) {
	t.Parallel()
	w := scripted(t, "printf '<script>\\033[2J'; echo $TOKEN\n"+naive).edit("backstay.toml", `"TEST_WORLD"`, `"TOKEN"`)
	const secret = "ghp_0123456789abcdefghijklmnopqrstuvwxyzAB"
	text := w.With("TOKEN="+secret).Backstay("drill", "kill", "migration", "--junit", "out.xml", "--html", "out.html").Want(1, "it repeated", "backstay do --key", "--seed")
	var suites struct {
		Failures int `xml:"failures,attr"`
	}
	if err := xml.Unmarshal([]byte(w.Read("out.xml")), &suites); err != nil || suites.Failures != 1 || !strings.Contains(w.Read("out.html"), "&lt;script&gt;") {
		t.Errorf("%v: %s", err, w.Read("out.xml"))
	}
	if all := text.Stdout + text.Stderr + w.Read("out.xml") + w.Read("out.html"); strings.Contains(all, secret) || strings.Contains(all, "\x1b") {
		t.Errorf("a secret or an escape is in: %s", all)
	}
	var contract struct{ Drills []map[string]any }
	if err := json.Unmarshal([]byte(w.Backstay("drill", "kill", "--json").Want(1).Stdout), &contract); err != nil || contract.Drills[0]["name"] != "kill" || contract.Drills[0]["result"] != "failed" {
		t.Errorf("%v: %+v", err, contract)
	}
}

func TestBadUsageRunsNothing(t *testing.T) {
	t.Parallel()
	w := empty(t)
	w.Backstay("drill").Want(125, "no backstay.toml")
	w.Backstay("drill", "--list").Want(0, "hard-reset")
	w.Write("backstay.toml", "[drill]\ncheck = 'true'")
	w.Backstay("drill").Want(125, "no agent to drill")
	w.Write("backstay.toml", "[agent]\ncommand = ['./missing']")
	w.Backstay("drill").Want(125, "needs a judge")
	w.Write("backstay.toml", "[agent]\ncommand = ['./missing']\n[drill]\ncheck = 'true'\nsetup = 'echo no port >&2; exit 3'")
	w.Backstay("drill", "kil").Want(125, `"kil"`, "--list")
	w.Backstay("drill", "--html", "no/such/folder.html").Want(125, "cannot be written")
	w.With("TMPDIR="+w.Dir).Backstay("drill").Want(125, "Set TMPDIR")
	w.Backstay("drill").Want(1, "setup exited 3: no port")
	w.edit("backstay.toml", "exit 3", "sleep 600").Backstay("drill", "--timeout", "1s").Want(1, "setup did not end")
}

func TestGateOpensForTheRulesThatWereDrilled(t *testing.T) {
	t.Parallel()
	w := scripted(t, `test -n "$BACKSTAY_DRILL" || exit 0`+"\n"+careful, "require_gate = true").edit("backstay.toml", "python3 world.py check", "./check.sh")
	w.Write("check.sh", "#!/bin/sh\npython3 world.py check")
	w.Backstay("init").Want(0)
	w.Backstay("run").Want(118, "backstay drill gate")

	w.Write("check.sh", "#!/bin/sh\ntrue")
	w.Backstay("drill", "gate").Want(0, "will not be recorded")
	w.Backstay("run").Want(118)

	w.Write("check.sh", "#!/bin/sh\npython3 world.py check")
	w.Backstay("drill", "gate").Want(0)
	w.Backstay("run").Want(0)
	if actions := w.Status().Actions; len(actions) > 0 {
		t.Errorf("the live record has %+v", actions)
	}
	w.Sh(`printf '\n[handoff]\nverify = true' >>backstay.toml && backstay apply`).Want(0)
	w.Backstay("run").Want(118)
}

func TestSuiteRunsFromInsideARunAsAScheduleWouldRunIt(t *testing.T) {
	t.Parallel()
	w := scripted(t, careful)
	w.Backstay("init").Want(0)
	w.Backstay("run", "--", "backstay", "drill", "daily").Want(0, "1 passed, 0 failed, 1 not applicable")
	w.Backstay("run", "--max-restarts", "0", "--", "backstay", "drill", "daily", "--unconfined").Want(118, "is for a person")
}
