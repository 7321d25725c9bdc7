// Package manual_test holds the README and the pages under docs/ to the product:
// it runs their commands, pins their settings and follows their links.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const root = "../.."

type page struct {
	path, name, text string
}

// block is the text between two fences.
type block struct {
	language, text string
}

func pages(t *testing.T) (all []page) {
	t.Helper()
	paths, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, path := range append(paths, root+"/README.md") {
		all = append(all, page{path, strings.TrimSuffix(filepath.Base(path), ".md"), read(t, path)})
	}
	return all
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func (p page) blocks(languages ...string) (found []block) {
	for _, m := range fenced.FindAllStringSubmatch(p.text, -1) {
		for _, language := range languages {
			if m[1] == language {
				found = append(found, block{language, m[2]})
			}
		}
	}
	return found
}

func (p page) prose() string { return fenced.ReplaceAllString(p.text, "") }
