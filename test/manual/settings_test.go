package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/config"
)

// Parsing only: the addresses in the examples are nobody's, and must not be called.
func TestEveryExampleOfSettingsIsAccepted(t *testing.T) {
	t.Parallel()
	filled := strings.NewReplacer(
		"age1…", "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p",
		"bs1…", "bs1"+strings.Repeat("a", 52))
	table := regexp.MustCompile(`(?m)^\[`)
	for _, p := range pages(t) {
		earlier := ""
		for i, b := range p.blocks("toml") {
			text := filled.Replace(b.text)
			if !table.MatchString(text) {
				text = "[[rule]]\naction = 'deploy'\nmatch = './deploy.sh {env}'\n" + text
			}
			// An example may build on the page's first.
			if _, alone := config.Parse([]byte(text)); alone != nil {
				if _, err := config.Parse([]byte(earlier + text)); err != nil {
					t.Errorf("%s, settings %d: %v", p.name, i+1, alone)
				}
			}
			if i == 0 {
				earlier = text
			}
		}
	}
}
