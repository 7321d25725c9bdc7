package home

import "path/filepath"

// Sharing is the lock of the process that sends checkpoints to the shared place outside a run.
func (a Agent) Sharing() string { return filepath.Join(string(a), "sharing") }

// Collected notes how things stood when the shared place was last collected from here.
func (a Agent) Collected() string { return filepath.Join(string(a), "collected") }

// Seat holds a random word, by which a run knows whether the last one had this state folder.
func (a Agent) Seat() string { return filepath.Join(string(a), "seat") }
