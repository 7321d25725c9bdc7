package redact

import (
	"regexp"
	"strings"
	"sync"
)

// A shape is a pattern whose last group is a secret. It is compiled only once
// one of its hints is seen, because a hook pays for start-up on every call.
type shape struct {
	hints   []string
	pattern func() *regexp.Regexp
	// named shapes hold a secret only if their first group is a secret's name.
	named bool
}

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var sureShapes = []shape{
	{
		hints:   []string{"authorization", "api-key", "-token:", "cookie:"},
		pattern: lazy(`(?i)(?:authorization|x-api-key|x-auth-token|private-token|cookie)\\?["']?[ \t]*:[ \t]*\\?["']?(?:(?:bearer|basic|token|digest)[ \t]+)?((?:[^"'\\\r\n]|\\[^"rn])*)`),
	},
	{
		hints:   []string{"@"},
		pattern: lazy(`://[^\s:/@"']*:([^\s/"']+)@`),
	},
	{
		hints:   []string{"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "sk-ant-", "sk-proj-", "sk_live_", "xox"},
		pattern: lazy(`\b((?:gh[posu]_|github_pat_|glpat-|sk-ant-|sk-proj-|sk_live_|xox[abp]-)[A-Za-z0-9_-]{16,})`),
	},
	{
		hints:   []string{"bst_"},
		pattern: lazy(`\b(bst_[a-z2-7]{10}_[A-Z2-7]{32})`),
	},
	{
		hints:   []string{"backstay_"},
		pattern: lazy(`\b(backstay_\d+_[\w-]*[0-9a-f]{40})`),
	},
	{
		hints:   []string{"backstay_secret="},
		pattern: lazy(`BACKSTAY_SECRET=([\w-]{43})`),
	},
	{
		hints:   []string{"age-secret-key-"},
		pattern: lazy(`(?i)\b(AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{58,})`),
	},
	{
		hints:   []string{"private key-----"},
		pattern: lazy(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END|$)`),
	},
}

var nameHints = []string{"token", "secret", "pass", "_key", "-key", "apikey", "credential", "_auth", "_pat", "_pwd"}

var likelyShapes = []shape{
	{hints: nameHints, named: true, pattern: lazy(`([A-Za-z][\w.-]*)=("[^"\n]*"|'[^'\n]*'|[^\s"'&;=]+=*)`)},
	{hints: nameHints, named: true, pattern: lazy(`--([A-Za-z][\w-]*)[ \t]+("[^"\n]*"|'[^'\n]*'|[^\s"'&;-][^\s"'&;]*)`)},
	{hints: nameHints, named: true, pattern: lazy(`"([A-Za-z][\w.-]*)"\s*:\s*"((?:[^"\\]|\\.)*)"`)},
	{hints: []string{"curl "}, pattern: lazy(`\bcurl\b` + sameCommand + `[ \t](?:-[a-zA-Z]*u|--user)[ \t=]*["']?[^\s:"']*:([^\s"']+)`)},
	{hints: []string{"curl "}, pattern: lazy(`\bcurl\b` + sameCommand + `[ \t](?:-[UE]|--proxy-user|--cert)[ \t=]*["']?[^\s:"']*:([^\s"']+)`)},
	{hints: []string{"curl "}, pattern: lazy(`\bcurl\b` + sameCommand + `[ \t](?:-b|--cookie|--oauth2-bearer|--pass|--proxy-pass)[ \t=]+` + argument)},
	{hints: []string{"curl "}, pattern: lazy(`\bcurl\b` + sameCommand + `[ \t](?:-u|--user)[ \t=]*["']?([\w-]{20,}):`)}, // a key in place of a user
	{hints: []string{"-h", "--header"}, named: true, pattern: lazy(`(?:-H|--header)[ \t=]*["']([A-Za-z][\w-]*):[ \t]*([^"'\n]*)`)},
	{hints: []string{"mysql", "mariadb"}, pattern: lazy(`\b(?:mysql|mariadb)\b` + sameCommand + `[ \t]-p` + argument)},
	{hints: []string{"twine", "login"}, pattern: lazy(`\b(?:twine|(?:docker|podman|registry) login)\b` + sameCommand + `[ \t]-p[ \t]*` + argument)},
	{hints: []string{"--otp"}, pattern: lazy(`--otp[ \t=]+` + argument)},
	{hints: []string{"--from-literal"}, pattern: lazy(`--from-literal[ \t=]+["']?[\w.-]+=` + argument)},
	{hints: []string{"gh secret"}, pattern: lazy(`\bgh secret set\b` + sameCommand + `[ \t](?:-b|--body)[ \t=]*` + argument)},
	{hints: []string{"password", "identified"}, pattern: lazy(`(?i)\b(?:password|identified(?: with \w+)? by)\s+'([^'\n]+)'`)},
	{hints: []string{"key=", "sig=", "signature="}, pattern: lazy(`(?i)://[^\s"']*[?&](?:key|sig|(?:x-amz-)?signature)=([^\s"'&]+)`)},
	{hints: []string{"@"}, pattern: lazy(`\bhttps?://([\w-]{20,})@`)},
	{
		hints:   []string{"hooks.slack.com", "/api/webhooks/", "api.telegram.org"},
		pattern: lazy(`(?:hooks\.slack\.com/(?:\w+/){3}|/api/webhooks/\d+/|api\.telegram\.org/bot\d+:)([\w-]+)`),
	},
}

const (
	// argument is one word of a command.
	argument = `("[^"\n]*"|'[^'\n]*'|[^\s"';&|]+)`
	// sameCommand goes on past a continued line, and past a separator in quotes.
	sameCommand = `(?:[^\n|;]|\\\n|"[^"\n]*"|'[^']*')*?`
)

func bySureShape(s string) string { return apply(sureShapes, s, mark) }

func byShape(s string) string { return apply(likelyShapes, bySureShape(s), mark) }

func apply(shapes []shape, s string, hide func(secret string) string) string {
	lower := strings.ToLower(s)
	for _, sh := range shapes {
		for _, hint := range sh.hints {
			if strings.Contains(lower, hint) {
				s = sh.replace(s, hide)
				break
			}
		}
	}
	return s
}

func (sh shape) replace(s string, hide func(string) string) string {
	var b strings.Builder
	done := 0
	for _, m := range sh.pattern().FindAllStringSubmatchIndex(s, -1) {
		start, end := m[len(m)-2], m[len(m)-1]
		value := s[start:end]
		switch {
		case sh.named && !secretField(s[m[2]:m[3]]):
			// An innocent name can wrap a secret: --data="token=…".
			value = sh.replace(value, hide)
		case !harmless(value):
			value = hide(value)
		}
		b.WriteString(s[done:start])
		b.WriteString(value)
		done = end
	}
	return b.String() + s[done:]
}

// harmless values are empty, or name a variable in place of holding its value.
func harmless(value string) bool {
	value = strings.Trim(value, `"'`)
	if value == "" {
		return true
	}
	name, isReference := strings.CutPrefix(value, "$")
	if !isReference || name == "" {
		return false
	}
	name, _, _ = strings.Cut(name, " ")
	return name == "" || name[0] == '(' || name[0] == '{' || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == ""
}
