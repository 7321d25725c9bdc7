package manual_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	link     = regexp.MustCompile(`\]\(([^)#\s]*)(?:#([^)\s]*))?\)`)
	code     = regexp.MustCompile("`[^`]*`")
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unsorted = regexp.MustCompile(`[^\pL\pN _-]`)
	testName = regexp.MustCompile(`\bTest[A-Z]\w+`)
)

func TestEveryLinkLeadsSomewhereAndEveryPageIsLinkedTo(t *testing.T) {
	t.Parallel()
	all := pages(t)
	linked := map[string]bool{"README.md": true}
	for _, p := range all {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(p.prose(), "code"), -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			target := p.path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.name, err)
			} else if m[2] != "" && !hasSection(page{text: read(t, target)}, m[2]) {
				t.Errorf("%s: %s has no section %s", p.name, target, m[2])
			}
			linked[filepath.Base(target)] = linked[filepath.Base(target)] || p.name == "README"
		}
	}
	for _, p := range all {
		if !linked[filepath.Base(p.path)] {
			t.Errorf("the README has no link to %s", p.path)
		}
	}
}

func hasSection(p page, anchor string) bool {
	for _, m := range heading.FindAllStringSubmatch(p.prose(), -1) {
		if strings.ReplaceAll(unsorted.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryTestThatIsNamedExists(t *testing.T) {
	t.Parallel()
	var declared strings.Builder
	declaration := regexp.MustCompile(`(?m)^func Test\w+`)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			declared.WriteString(strings.Join(declaration.FindAllString(read(t, path), -1), "\n") + "\n")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range append(pages(t), page{name: stories, text: read(t, stories)}) {
		for _, name := range testName.FindAllString(p.prose(), -1) {
			if !strings.Contains(declared.String(), "func "+name+"\n") {
				t.Errorf("%s names %s, and there is no such test", p.name, name)
			}
		}
	}
}
