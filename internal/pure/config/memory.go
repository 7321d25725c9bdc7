package config

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/backstay/backstay/internal/pure/recall"
)

// Memory is the [memory] table.
type Memory struct {
	// Paths adds to the files that are guarded, and Skip takes from them.
	Paths     []string `json:"paths,omitempty"`
	Skip      []string `json:"skip,omitempty"`
	LoadLines int      `json:"load_lines,omitempty"`
	LoadBytes int      `json:"load_bytes,omitempty"`
}

// Load is how much of MEMORY.md the host loads. The default is Claude Code's.
func (m Memory) Load() recall.Load {
	return recall.Load{Lines: cmp.Or(m.LoadLines, 200), Bytes: cmp.Or(m.LoadBytes, 25_000)}
}

func (m *Memory) set(key string, v value) (err error) {
	number := &m.LoadLines
	switch key {
	case "paths":
		m.Paths, err = v.globs()
		return err
	case "skip":
		m.Skip, err = v.globs()
		return err
	case "load_bytes":
		number = &m.LoadBytes
	}
	if *number, err = v.count(); err != nil {
		return errors.New("must be a whole number from 1 to 100,000")
	}
	return nil
}

func (v value) globs() ([]string, error) {
	globs, err := v.texts()
	for i := range globs {
		glob := strings.TrimSpace(globs[i])
		_, malformed := path.Match(glob, "")
		switch {
		case strings.ContainsAny(glob, `\${`) || glob != "" && glob[0] == '~' && !strings.HasPrefix(glob, "~/"):
			return nil, fmt.Errorf("has %q, but variables, braces and backslashes are not expanded; write / between folders, and ~/ for the home folder", glob)
		case glob == "" || malformed != nil:
			return nil, fmt.Errorf(`has %q, which is not a file, a folder or a glob; write it like ["USER.md", "notes", "plans/*.txt"]`, glob)
		}
		globs[i] = glob
	}
	return globs, err
}
