package config_test

import (
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/config"
)

func TestMistakesInLaddersAndTheGatewayNameTheirLine(t *testing.T) {
	const ladder, step, watch = "[[ladder]]\nname = \"a\"\n", "[[ladder.step]]\n", "[[ladder.watch]]\n"
	const works, model = ladder + step + "command = \"x\"\n", "[[model]]\nprotocol = \"openai\"\nurl = \"https://example.com\"\n"
	for text, want := range map[string]string{
		step:          ":1: this belongs to no ladder",
		ladder:        ":1: this ladder cannot be used: it has 0 steps",
		works + works: ":6: name \"a\" is that of an earlier ladder",
		ladder + step + "adjust = \"Split task\"":                  ":4: there is no step above",
		works + "template = \"t\"":                                 ":3: a step does one thing",
		works + step + "cache = \"1h\"\ntier = \"full\"":           ":7: the tier cannot be \"full\"",
		works + step + "template = \"t\"\n" + step + "ask = \"q\"": ":5: this step always ends the ladder",
		works + "parts = 3":                                        ":5: parts and join belong to split_task",
		works + watch:                                              ":5: this watcher checks nothing",
		works + watch + "match = \"(\"":                            ":6: match is not a regular expression",
		works + watch + "judge = \"right\"":                        ":6: a judge needs a model",
		works + "[ladder.step]":                                    ":5: there can be many of these",
		works + "[[ladder.steps]]":                                 ":5: unknown table \"ladder.steps\"; did you mean [[ladder.step]]",
		"[loop]\nrepeats = 1":                                      ":2: repeats must be a whole number from 2",
		"[[model]]\nprotocol = \"openai\"":                         ":1: url is missing",
		"[gateway]\nlisten = \"0.0.0.0:1\"":                        ":2: listen must be a loopback address",
		model + "[[budget]]\nper = \"day\"\ncost = 5":              ":1: its cost cannot be counted",
		model + "[[budget]]\nper = \"day\"":                        ":4: this budget limits nothing",
	} {
		if _, err := config.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestStepsAndWatchersBelongToTheLadderAboveThem(t *testing.T) {
	c, err := config.Parse([]byte(`
[[ladder]]
name = "a"
[[ladder.step]]
command = "one"
[[ladder]]
name = "b"
[[ladder.watch]]
min_length = 2
[[ladder.step]]
command = "two"
[[ladder.step]]
adjust = "reduce_context"
`))
	if err != nil {
		t.Fatal(err)
	}
	if a, b := c.LadderNamed("A"), c.LadderNamed("b"); len(a.Steps) != 1 || len(a.Watchers) != 0 || len(b.Watchers) != 1 || b.Steps[1].Command != "two" {
		t.Errorf("%+v", c.Ladders)
	}
}
