package proc

import "github.com/backstay/backstay/internal/system/unix"

// With no boot to name, every process is unseen from here, and this one from everywhere.
func space() (boot, namespace string) { return "", "" }

// Find fails.
func Find(int) (Entry, error) { return Entry{}, unix.ErrWindows }

func snapshot() []Entry { return nil }

func pids() []int { return nil }

func environ(int) []byte { return nil }

// AdoptOrphans does nothing.
func AdoptOrphans() {}
