package released_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestItsMigrationsAreUnchanged(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for line := range strings.Lines(r.kept("migrations.sha256")) {
			sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
			if text, err := os.ReadFile("../../internal/storage/store/migrations/" + name); fmt.Sprintf("%x", sha256.Sum256(text)) != sum {
				t.Errorf("%s has changed since it was released; add a migration instead (%v)", name, err)
			}
		}
	})
}

// surface lists each command of a reference, and each of its flags.
func surface(reference string) map[string]bool {
	names, command := map[string]bool{}, ""
	for _, m := range regexp.MustCompile(`(?m)^(?:## (.+)| +(?:(-\w), )?(--[\w-]+))`).FindAllStringSubmatch(reference, -1) {
		if m[1] != "" {
			command = m[1]
		}
		names[command+" "+m[2]], names[command+" "+m[3]] = true, true
	}
	return names
}

func TestItsCommandsAndFlagsAreThere(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		reference, err := os.ReadFile("../../docs/reference.md")
		was, is := surface(r.kept("reference.md")), surface(string(reference))
		if err != nil || !was["do --key"] {
			t.Fatalf("the reference cannot be read: %v", err)
		}
		for name := range was {
			if !is[name] {
				t.Errorf("backstay %s is gone", name)
			}
		}
	})
}

func TestItsRoutesAndTheirFieldsAreThere(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		rig.Need(t, "curl")
		r.Backstay("init").Want(0)
		is := r.Start("curl", "-fsS", r.API().URL+"/openapi.json").Wait().Want(0).Stdout
		for _, loss := range losses(decode(t, r.kept("openapi.json")), decode(t, is), "", []string{"description", "summary", ".info"}) {
			t.Error(loss)
		}
	})
}
