package config

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Checkpoints is the [checkpoints] table. Its methods fill in the defaults.
type Checkpoints struct {
	Manual bool `json:"manual,omitempty"` // auto = false
	// Skip adds to the folders that are not saved, and Save takes from them.
	Skip    []string      `json:"skip,omitempty"`
	Save    []string      `json:"save,omitempty"`
	MaxFile int64         `json:"max_file,omitempty"`
	Quota   int64         `json:"quota,omitempty"`
	Keep    int           `json:"keep,omitempty"`
	KeepFor time.Duration `json:"keep_for,omitempty"`
	Place   Place         `json:"place,omitzero"`
	Every   time.Duration `json:"every,omitempty"`
}

// Interval is the longest that a run with a shared place leaves a change to the workspace unsaved.
func (c Checkpoints) Interval() time.Duration { return cmp.Or(c.Every, 10*time.Second) }

// rebuildable leaves out build, dist, target and vendor: people keep sources under those names too.
const rebuildable = "node_modules __pycache__ .venv .tox .mypy_cache .pytest_cache .ruff_cache .gradle .next .nuxt .turbo .parcel-cache"

// SkipFolders names the folders that are not saved.
func (c Checkpoints) SkipFolders() []string {
	return slices.DeleteFunc(append(strings.Fields(rebuildable), c.Skip...), func(name string) bool { return slices.Contains(c.Save, name) })
}

// MaxFileBytes is the size past which a file is not saved.
func (c Checkpoints) MaxFileBytes() int64 { return cmp.Or(c.MaxFile, 2<<30) }

// QuotaBytes bounds the agent's vault.
func (c Checkpoints) QuotaBytes() int64 { return cmp.Or(c.Quota, 10<<30) }

// KeepLast is how many automatic checkpoints of a folder are all kept.
func (c Checkpoints) KeepLast() int { return cmp.Or(c.Keep, 200) }

// KeepWithin is how long some of the older ones are kept.
func (c Checkpoints) KeepWithin() time.Duration { return cmp.Or(c.KeepFor, 30*24*time.Hour) }

func (c *Checkpoints) set(key string, v value) (err error) {
	switch key {
	case "auto":
		c.Manual, err = v.boolean()
		c.Manual = !c.Manual
	case "skip":
		c.Skip, err = v.folderNames()
	case "save":
		c.Save, err = v.folderNames()
	case "max_file":
		c.MaxFile, err = v.size()
	case "quota":
		c.Quota, err = v.size()
	case "keep":
		if c.Keep, err = v.count(); err != nil {
			err = errors.New("must be a whole number from 1 to 100,000")
		}
	case "keep_for":
		c.KeepFor, err = v.positiveDuration()
	case "every":
		c.Every, err = v.positiveDuration()
	default:
		err = c.Place.set(key, v)
	}
	return err
}

func (v value) folderNames() ([]string, error) {
	names, err := v.texts()
	for i := range names {
		names[i] = strings.Trim(strings.TrimPrefix(strings.TrimSpace(names[i]), "**/"), `/\`)
		if names[i] == "" || names[i] == "." || names[i] == ".." || strings.ContainsAny(names[i], `/\*`) {
			return nil, errors.New(`takes the names of folders, at any depth, with no path or wildcard; write it like ["target", "dist"]`)
		}
	}
	return names, err
}

// size reads a number of bytes. KB and KiB both mean 1,024.
func (v value) size() (int64, error) {
	text := strings.ToUpper(strings.ReplaceAll(string(v.node.Data), " ", ""))
	digits := strings.TrimRight(text, "KMGTIB")
	unit := strings.TrimSuffix(strings.TrimSuffix(text[len(digits):], "B"), "I")
	n, err := strconv.ParseFloat(digits, 64)
	power := slices.Index([]string{"", "K", "M", "G", "T"}, unit)
	if n *= float64(int64(1) << (10 * max(power, 0))); err != nil || power < 0 || digits == text || v.node.Kind != unstable.String || !(n >= 1 && n < 1<<60) {
		return 0, errors.New(`must be a size with its unit; write it like "500MB" or "2GB"`)
	}
	return int64(n), nil
}
