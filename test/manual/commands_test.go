package manual_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"mvdan.cc/sh/v3/syntax"

	"github.com/backstay/backstay/test/rig"
)

// stories has a script for each page, which sets the scene and runs the page's blocks.
const stories = "testdata/stories.txtar"

var callsBackstay = regexp.MustCompile(`(?m)(^|[ (])backstay [a-z-]`)

func TestCommandsDoWhatThePagesSay(t *testing.T) {
	t.Parallel()
	rig.Need(t, "bash")
	archive := txtar.Parse([]byte(read(t, stories)))
	scripts := map[string]string{}
	for _, f := range archive.Files {
		scripts[f.Name] = string(f.Data)
	}
	for _, p := range pages(t) {
		// The reference shows the commands' own examples, which their package checks.
		if p.name == "reference" || len(p.blocks("sh", "console")) == 0 {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			tell(t, p, string(archive.Comment), scripts[p.name])
		})
	}
}

func tell(t *testing.T, p page, helpers, story string) {
	if needs, _, _ := strings.Cut(story, "\n"); strings.HasPrefix(needs, "# needs ") {
		rig.Need(t, strings.Fields(needs)[2:]...)
	}
	w := rig.Bare(t)
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i, b := range p.blocks("toml") {
		write(fmt.Sprint("toml", i+1), b.text)
	}
	shown := map[string]string{}
	blocks := p.blocks("sh", "console")
	for i, b := range blocks {
		name := fmt.Sprint("block", i+1)
		if b.language == "sh" {
			write(name, checked(t, b.text))
		} else {
			write(name, captured(b.text, name, shown))
		}
	}
	project, _ := filepath.Abs(root)
	if strings.Contains(story, "$DATABASE") {
		w = w.With("DATABASE=" + rig.Postgres(t))
	}
	write("story", helpers+story)
	w.With("PAGE="+dir, "PROJECT="+project).Start("bash", filepath.Join(dir, "story")).Wait().Want(0)

	for i, b := range blocks {
		if _, err := os.Stat(filepath.Join(dir, fmt.Sprint("done", i+1))); err != nil && callsBackstay.MatchString(b.text) {
			t.Errorf("%s does not run block %d:\n%s", stories, i+1, b.text)
		}
	}
	for name, want := range shown {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err == nil && !matches(want, string(got)) {
			t.Errorf("the page shows:\n%s\nand the command prints:\n%s", want, got)
		}
	}
}

var exitInComment = regexp.MustCompile(`#.*?\b(?:exits (\d+)(?:,|$)|(\d+) if\b)`)

// checked follows each statement with a check of its exit code. That must be 0, unless
// its comment says "exits 121", which demands that code, or "3 if", which allows it.
func checked(t *testing.T, text string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var script strings.Builder
	for _, s := range file.Stmts {
		rest, _, _ := strings.Cut(text[s.End().Offset():], "\n")
		codes := "0"
		if m := exitInComment.FindStringSubmatch(rest); m != nil && m[1] != "" {
			codes = m[1]
		} else if m != nil {
			codes += "," + m[2]
		}
		fmt.Fprintf(&script, "%s\nexited $? %s %d\n", text[s.Pos().Offset():s.End().Offset()], codes, s.Pos().Line())
	}
	return script.String()
}

var prompted = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$\n].*\n|\n)*)`)

// captured sends each command's output to a file, and notes what the page shows for it.
func captured(text, block string, shown map[string]string) string {
	var script strings.Builder
	for i, m := range prompted.FindAllStringSubmatch(text, -1) {
		name := fmt.Sprintf("%s.%d", block, i)
		shown[name] = m[2]
		fmt.Fprintf(&script, "{ %s\n} >\"$PAGE/%s\" 2>&1\n", m[1], name)
	}
	return script.String()
}

// varying is what differs from run to run: ids, ages, dates, the user, the folder, and a cut.
var varying = regexp.MustCompile(`\b[a-z]-[a-z0-9]{10}\b|\d+ms ago|in 24h|\d{4}-\d\d-\d\d \d\d:\d\d|\broot\b|/srv/shop|…`)

func matches(shown, printed string) bool {
	parts := varying.Split(shown, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, ".+") + `$`).MatchString(printed)
}
