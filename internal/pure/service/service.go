// Package service words a command as a systemd unit or a launchd job. Whatever a path or
// an argument holds stays text, and a file says by itself whether it is still as written.
package service

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Service is one command of backstay that a manager keeps running.
type Service struct {
	Name string
	Argv []string
	// Environ lists NAME=value, and holds no secret.
	Environ []string
	// Secrets is the file with the other variables. Without it, a service that NeedsSecrets does not start.
	Secrets      string
	NeedsSecrets bool
	// StopWithin is the time that a stop is given before the kill.
	StopWithin time.Duration
	// Final are the exit codes after which a restart would overrule the command.
	Final []int
	// Log is where launchd puts the output.
	Log string
}

// Name joins a command and an agent into a name that every manager and file system takes.
func Name(command, agent string) string {
	const longest = 64
	plain := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r)) {
			return r
		}
		return '_'
	}, agent)
	// Two agents must not share a file, also where names ignore case.
	if plain != strings.ToLower(agent) || len(plain) > longest {
		sum := sha256.Sum256([]byte(agent))
		plain = fmt.Sprintf("%.*s-%x", longest, strings.ToLower(plain), sum[:4])
	}
	return "backstay-" + command + "-" + plain
}

// check refuses what XML or a unit has no way to say.
func (s Service) check() error {
	for _, texts := range [][]string{s.Argv, s.Environ, {s.Secrets, s.Log}} {
		for _, text := range texts {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, unspeakable) {
				return fmt.Errorf("%q has a control character or is not UTF-8, so a service's file cannot hold it.\nRename it, or put it in a script", text)
			}
		}
	}
	return nil
}

func unspeakable(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

const sealLead = "Written by backstay service install, which leaves it alone once it is edited. sum:"

// seal fills in the sum, which is of all the rest.
func seal(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return []byte(strings.Replace(text, sealLead, fmt.Sprintf("%s%x", sealLead, sum[:8]), 1))
}

// Own reports whether a file is one that this package worded, and nobody has changed.
func Own(file []byte) bool {
	sealed := regexp.MustCompile(regexp.QuoteMeta(sealLead) + "[0-9a-f]{16}").Find(file)
	return sealed != nil && string(seal(strings.Replace(string(file), string(sealed), sealLead, 1))) == string(file)
}
