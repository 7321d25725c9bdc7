package watch

import "regexp"

// Admits reports whether an agent's last words own up to any trouble. It goes by English words, and
// a miss costs little: the agent is asked once to say how things stand.
func Admits(words string) bool {
	return regexp.MustCompile(`(?i)\b(unknown|fail\w*|errors?|unable|unsure|uncertain|unclear|unconfirmed|interrupted|denied|refused|rejected|blocked|held|approv\w+|cannot|timed out|may have|might have|not)\b|n['’]t\b`).MatchString(words)
}
