package cli

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestAFlagIsSpelledAlikeInEveryCommand(t *testing.T) {
	shorthands := map[string]string{}
	for _, cmd := range documentedUnder((&app{}).root()) {
		if short := cmd.Short; short == "" || strings.HasSuffix(short, ".") || short[:1] != strings.ToUpper(short[:1]) {
			t.Errorf("%s: %q must begin with a capital, and end with no stop", cmd.CommandPath(), short)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if value, _ := pflag.UnquoteUsage(f); slices.Contains([]string{"string", "strings", "stringArray", "int", "uint", "float"}, value) {
				t.Errorf("%s: --%s does not name its value", cmd.CommandPath(), f.Name)
			}
			if first, seen := shorthands[f.Name]; seen && first != f.Shorthand {
				t.Errorf("%s: --%s is -%s here, and -%s elsewhere", cmd.CommandPath(), f.Name, f.Shorthand, first)
			}
			shorthands[f.Name] = f.Shorthand
		})
	}
}

// advised finds a command where it is quoted, follows a colon or begins a line, and not where backstay is a sentence's subject.
var advised = regexp.MustCompile("(?m)(?:`|: |\\$\\(|^\\$ |^ *(?:\\w+=\\S+ )?)backstay ((?:[a-z]|-C )[^`\n;&|#)]*)")

// An error that names the next step must name one that exists.
func TestEveryCommandThatIsAdvisedExists(t *testing.T) {
	found := 0
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "node_modules" || path == "../../test" {
			return fs.SkipDir
		}
		for _, text := range wordsIn(t, path) {
			for _, m := range advised.FindAllStringSubmatch(text, -1) {
				known, fault := lookUp(strings.Fields(m[1]))
				if known {
					found++
				}
				// Only a quoted one is surely meant as a command, unless it is a format's name and version.
				if fault != "" && (known || m[0][0] == '`' && !strings.ContainsAny(m[1], "0123456789")) {
					t.Errorf("%s: backstay %s: %s", path, m[1], fault)
				}
			}
		}
		return nil
	})
	if err != nil || found < 500 {
		t.Errorf("only %d were found: %v", found, err)
	}
}

// wordsIn is a page's text, or a program's string literals.
func wordsIn(t *testing.T, path string) (texts []string) {
	if ext := filepath.Ext(path); ext != ".md" && ext != ".go" || strings.HasSuffix(path, "_test.go") {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if filepath.Ext(path) == ".md" {
		return []string{string(data)}
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(path, -1, len(data)), data, nil, 0)
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		if text, err := strconv.Unquote(text); kind == token.STRING && err == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

func lookUp(words []string) (known bool, fault string) {
	if end := slices.IndexFunc(words, func(w string) bool { return w == "--" || strings.HasSuffix(w, ",") || strings.HasSuffix(w, ".") }); end >= 0 {
		words = append(words[:end], strings.TrimRight(words[end], ",."))
	}
	root := (&app{}).root()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(words)
	if err != nil || cmd == root {
		return false, "no such command"
	}
	if i := slices.IndexFunc(rest, func(w string) bool { return w == "run" || w == "serve" }); i >= 0 && cmd.Name() == "install" {
		return lookUp(rest[i:]) // a service is another command
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range rest {
		name, isFlag := strings.CutPrefix(strings.Trim(word, "[]"), "--")
		if name, _, _ = strings.Cut(name, "="); isFlag && name != "" && !strings.Contains(name, "%") && cmd.Flag(name) == nil {
			return true, "no flag " + word
		}
	}
	return true, ""
}
