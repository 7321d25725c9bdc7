package config_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/policy"
)

func TestTermsOfARuleAreReadAndPinned(t *testing.T) {
	parsed, err := config.Parse([]byte(`agent.unmatched = "approve"
rule = [
  {match = "git ...", allow = true},
  {tool = "drop", deny = true, reason = "ask the desk"},
  {action = "refund", by_name = true, target = "eu", irreversible = true, costly = true, max_per_task = 2, max_per_hour = 9},
  {action = "tag", match = "tag {v}", self_resolve = true, undo = "untag {v}", undo_probe = "gone {v}"},
]`))
	want := policy.Policy{Unmatched: policy.ApproveAll, Rules: policy.Rules{
		{Match: "git ...", Terms: policy.Terms{Allow: true}},
		{Tool: "drop", Terms: policy.Terms{Deny: true, Reason: "ask the desk"}},
		{Action: "refund", ByName: true, Target: "eu", Terms: policy.Terms{Irreversible: true, Costly: true, MaxPerTask: 2, MaxPerHour: 9}},
		{Action: "tag", Match: "tag {v}", Terms: policy.Terms{SelfResolve: true}, Undo: "untag {v}", UndoProbe: "gone {v}"},
	}}
	if err != nil || !reflect.DeepEqual(parsed.Policy(), want) {
		t.Fatalf("got %+v, %v", parsed, err)
	}
	data, _ := json.Marshal(parsed)
	var pinned config.Config
	if err := json.Unmarshal(data, &pinned); err != nil || !reflect.DeepEqual(pinned.Policy(), want) {
		t.Errorf("%s: got %+v, %v", data, pinned, err)
	}
}

func TestTermsThatCannotBeMeantAreRefused(t *testing.T) {
	const bare, rule = "[[rule]]\nmatch = 'x'\n", "[[rule]]\naction = 'a'\nmatch = 'x'\n"
	for text, advice := range map[string]string{
		rule + "allow = false":                                   "deny = true",
		rule + "allow = true\napprove = true":                    "keep one",
		rule + "deny = true\napprove = true":                     "keep one",
		rule + "max_per_task = 0":                                "max_per_task",
		rule + "max_per_hour = -1":                               "max_per_hour",
		rule + "max_per_hour = 'three'":                          "max_per_hour",
		rule + "undo_probe = 'y'":                                "add undo",
		rule + "by_name = true":                                  "leaves the command",
		bare + "approve = true":                                  "action is missing",
		bare + "allow = true\nmax_per_hour = 1":                  "only a bare allow or deny",
		"[[rule]]\naction = 'a'\nby_name = true\ntarget = '{x}'": "a fixed target",
		"[agent]\nunmatched = 'ask'":                             "approve",
	} {
		if _, err := config.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%q: got %v, want %q", text, err, advice)
		}
	}
}
