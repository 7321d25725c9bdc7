package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestAPastedFileReadsLikeATypedOne(t *testing.T) {
	const typed = "[agent]\ncommand = 'echo a\u00a0b'\n[checkpoints]\nkeep = 200\n[escalation]\nconfidence = 0.5\n"
	want, err := Parse([]byte(typed))
	if err != nil || !strings.Contains(strings.Join(want.Agent.Command, " "), "a\u00a0b") {
		t.Fatal(want, err)
	}
	for _, pasted := range []string{
		"\n```toml\n" + typed + "```\n\n",
		strings.ReplaceAll(typed, " = ", "\u00a0=\u00a0"),
		strings.NewReplacer("200", `"200"`, "0.5", `"0.5"`).Replace(typed),
	} {
		if got, err := Parse([]byte(pasted)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", pasted, got, err)
		}
	}
	if _, err := Parse([]byte("```toml\n[agent]\nnaem = 'x'\n```")); err == nil || !strings.Contains(err.Error(), ":3:") {
		t.Errorf("a mistake on line 3 gave %v", err)
	}
}
