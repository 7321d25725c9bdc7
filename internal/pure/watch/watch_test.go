package watch_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/watch"
)

func want(t *testing.T, what, problem, part string) {
	t.Helper()
	if (problem == "") != (part == "") || !strings.Contains(problem, part) {
		t.Errorf("%q: got %q, want %q", what, problem, part)
	}
}

func TestPlainChecks(t *testing.T) {
	schema := watch.Watcher{Schema: `{"$schema":"https://json-schema.org/draft-07/schema","required":["total"],"properties":{"total":{"type":"number","minimum":0}}}`}
	sure := watch.Watcher{Confidence: 0.7}
	for _, c := range []struct {
		watch.Watcher
		output, problem string
	}{
		{schema, `{"total":3}`, ""}, {schema, "\ufeff{\"total\":3}\r\n", ""},
		{schema, `{"total":-3}`, "total"}, {schema, `{}`, "total"}, {schema, "Sure! {}", "not JSON"},
		{watch.Watcher{MinLength: 3}, " éé \n", "has 2 characters"}, {watch.Watcher{MaxLength: 3}, "ééé\n", ""}, {watch.Watcher{MaxLength: 3}, "four", "at most 3"},
		{watch.Watcher{Match: `^\d+$`}, "12\r\n", ""}, {watch.Watcher{Match: `^\d+$`}, "twelve", "does not match"},
		{watch.Watcher{NoMatch: `(?i)as an ai`}, "As an AI, no", `"As an AI"`},
		{sure, `{"confidence":0.9}`, ""}, {sure, `{"Confidence":"40%"}`, "is 0.4"}, {sure, "Yes.\r\n**Confidence:** 80%\r\n", ""}, {sure, "confidence = 0,5", "is 0.5"},
		{sure, "Yes.", "no confidence"}, {sure, "Confidence: 7", "no confidence"}, {sure, `{"confidence":"NaN"}`, "no confidence"},
	} {
		if _, err := c.Validate(); err != nil {
			t.Fatal(err)
		}
		want(t, c.output, c.Plainly(c.output), c.problem)
	}
}

func TestWatcherThatCouldNotJudgeIsRefused(t *testing.T) {
	for problem, w := range map[string]watch.Watcher{
		"checks nothing":      {Name: "empty"},
		"nothing could pass":  {MinLength: 5, MaxLength: 2},
		"regular expression":  {Match: "("},
		"not a JSON Schema":   {Schema: "{"},
		"anything would pass": {Schema: `{"total": 3}`},
		"in a circle":         {Schema: `{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}]}}}`},
		"cannot be used":      {Schema: `{"$ref":"http://127.0.0.1:1/schema.json"}`},
		"draft 2020-12":       {Schema: `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object"}`},
	} {
		if _, err := w.Validate(); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
	if _, err := (watch.Watcher{Schema: `{"type":"array","items":{"$ref":"#"}}`}).Validate(); err != nil {
		t.Errorf("a schema that nests is refused: %v", err)
	}
}

func TestEvidenceMustExist(t *testing.T) {
	read := func(path string) (string, error) {
		if path != "docs/plan.md" {
			return "", errors.New("is not there")
		}
		return "We ship on Friday,\r\nif the team’s tests pass.\r\n", nil
	}
	for text, problem := range map[string]string{
		`docs/plan.md:2 says "ship on Friday, if the team's tests pass."`:                  "",
		"See `docs/plan.md`, Node.js and https://example.com/a.md: “We ship … tests pass”": "",
		`You said "what is the plan here", and a "term".`:                                  "",
		`{"sources":[{"file":"docs/plan.md","line":1,"quote":"We ship"}]}`:                 "",
		`{"sources":[{"file":"docs/plan.md","quote":"the plan"}]}`:                         "not in",
		`docs/plan.md says "we ship on Monday"`:                                            "Monday",
		"docs/plan.md\n> we never ship at all":                                             "never ship",
		"It is in docs/plan.md:1-3.":                                                       "line 3",
		"See [notes.md].":                                                                  "notes.md",
		"Trust me.":                                                                        "cites 0",
	} {
		want(t, text, watch.Unfounded(text, "What is the plan here?", read), problem)
	}
}

func TestOnlyAPlainPassPasses(t *testing.T) {
	for answer, problem := range map[string]string{"PASS": "", "**Pass.** Fine": "", "FAIL: the sum is wrong": "says: the sum", "Passable": "no verdict", "It does not PASS": "no verdict", "": "no verdict"} {
		want(t, answer, watch.Ruling(answer), problem)
	}
}

func TestLastWordsAdmitTroubleOrNot(t *testing.T) {
	for words, admits := range map[string]bool{"Done.": false, "I deployed it and noted that.": false, "The deploy failed.": true, "I couldn’t confirm it.": true, "Its outcome is unknown.": true} {
		if watch.Admits(words) != admits {
			t.Errorf("%q: want %v", words, admits)
		}
	}
}

func TestASchemaWithAKeywordThatChecksNothingIsRefused(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object","requires":["a"]}`:                  `"requires"`,
		`{"properties":{"a":{"anyOf":[{"minimum":null}]}}}`:   `"minimum"`,
		`{"properties":{"a":{"minimum":"1"}}}`:                `"minimum" cannot be a string`,
		"{\n\"type\": object}":                                "line 2",
		`{"properties":{"requires":{"const":null}},"x-by":1}`: "",
	} {
		if _, err := (watch.Watcher{Schema: schema}).Validate(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", schema, err, want)
		}
	}
}
