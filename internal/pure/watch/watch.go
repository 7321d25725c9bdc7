// Package watch judges an output that claims to be right. What cannot be checked does not pass.
package watch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Watcher is one [[ladder.watch]]. An output must pass each check that is set.
type Watcher struct {
	Name string `json:"name,omitempty"`
	// Schema is a JSON Schema's text. SchemaFile names the file that it is read from when it is pinned.
	Schema     string  `json:"schema,omitempty"`
	SchemaFile string  `json:"schema_file,omitempty"`
	MinLength  int     `json:"min_length,omitempty"`
	MaxLength  int     `json:"max_length,omitempty"`
	Match      string  `json:"match,omitempty"`
	NoMatch    string  `json:"no_match,omitempty"`
	Confidence float64 `json:"confidence,omitempty"`
	Evidence   bool    `json:"evidence,omitempty"`
	Command    string  `json:"command,omitempty"`
	// Judge is what Model is asked to hold the output to.
	Judge string `json:"judge,omitempty"`
	Model string `json:"model,omitempty"`
	// Relax means that only a result of the full tier must pass.
	Relax bool `json:"relax,omitempty"`
	// Own means that the caller has a check of its own to add.
	Own bool `json:"own,omitempty"`
}

// Label is its name, or else what it checks.
func (w Watcher) Label() string {
	var kinds []string
	for _, kind := range []struct {
		name string
		set  bool
	}{
		{"schema", w.Schema+w.SchemaFile != ""}, {"length", w.MinLength+w.MaxLength > 0}, {"pattern", w.Match+w.NoMatch != ""}, {"confidence", w.Confidence > 0},
		{"evidence", w.Evidence}, {"command", w.Command != ""}, {"judge", w.Judge != ""}, {"check", w.Own},
	} {
		if kind.set {
			kinds = append(kinds, kind.name)
		}
	}
	if len(kinds) == 0 {
		return ""
	}
	return cmp.Or(w.Name, strings.Join(kinds, " and "))
}

// Validate names the field that is wrong, if one is.
func (w Watcher) Validate() (field string, err error) {
	switch {
	case w.Label() == "":
		return "", errors.New("this watcher checks nothing; give it a schema, a length, a pattern, a confidence, evidence, a command or a judge")
	case w.MinLength < 0 || w.MaxLength < 0 || w.MaxLength > 0 && w.MinLength > w.MaxLength:
		return "min_length", errors.New("min_length is negative or more than max_length, so nothing could pass")
	case !(w.Confidence >= 0 && w.Confidence <= 1):
		return "confidence", errors.New("confidence must be from 0 to 1")
	case w.Model != "" && w.Judge == "":
		return "model", errors.New("model names the judge, and there is no judge; add what the output must be, as judge")
	}
	for _, pattern := range [][2]string{{"match", w.Match}, {"no_match", w.NoMatch}} {
		if _, err := regexp.Compile(pattern[1]); err != nil {
			return pattern[0], fmt.Errorf("%s is not a regular expression of Go's kind: %w", pattern[0], err)
		}
	}
	if w.Schema != "" {
		_, err = compile(w.Schema)
	}
	return "schema", err
}

// Plainly runs the checks that need nothing but the output, and says what is wrong.
func (w Watcher) Plainly(text string) (problem string) {
	length := utf8.RuneCountInString(strings.TrimSpace(text))
	switch {
	case length < w.MinLength:
		return fmt.Sprintf("it has %d characters, and needs at least %d", length, w.MinLength)
	case w.MaxLength > 0 && length > w.MaxLength:
		return fmt.Sprintf("it has %d characters, and may have at most %d", length, w.MaxLength)
	}
	text = strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\r\n", "\n") // so that $ is at the end of what was said
	if w.Match != "" && !regexp.MustCompile(w.Match).MatchString(text) {
		return "it does not match " + w.Match
	}
	if at := regexp.MustCompile(w.NoMatch).FindStringIndex(text); w.NoMatch != "" && at != nil {
		return fmt.Sprintf("it says %q, which matches %s", plain.Clip(text[at[0]:at[1]], 100), w.NoMatch)
	}
	if w.Schema != "" {
		problem = againstSchema(w.Schema, []byte(text))
	}
	if problem == "" && w.Confidence > 0 {
		problem = againstConfidence(w.Confidence, text)
	}
	return problem
}

func againstConfidence(least float64, text string) string {
	said := ""
	if value, _ := rawjson.Parse([]byte(text)); value.IsObject() && json.Valid(value) {
		for name, member := range value.Members() {
			if bytes.EqualFold(name, []byte("confidence")) {
				said = cmp.Or(member.Text(), string(member))
			}
		}
	} else if all := regexp.MustCompile(`(?im)^[\W_]*confidence[*_\s]*[:=][*_\s]*(\d*[.,]?\d+ ?%?)[*_.\s]*$`).FindAllStringSubmatch(text, -1); all != nil {
		said = all[len(all)-1][1]
	}
	number, percent := strings.CutSuffix(said, "%")
	reported, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(number), ",", ".", 1), 64)
	if percent {
		reported /= 100
	}
	switch inRange := reported >= 0 && reported <= 1; {
	case err != nil || !inRange:
		return `it reports no confidence from 0 to 1, as a "confidence" member or a line such as "Confidence: 0.8"`
	case reported < least:
		return fmt.Sprintf("its confidence is %g, and must be at least %g", reported, least)
	}
	return ""
}
