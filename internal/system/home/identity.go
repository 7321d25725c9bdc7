package home

import "path/filepath"

// RunKeys is the folder of the short-lived keys that runs sign with. The identity's own keys are never in the state folder.
func (a Agent) RunKeys() string { return filepath.Join(string(a), "run-keys") }

// Relay is where a relay keeps its store and its key, unless it is told otherwise.
func (d Dir) Relay() string { return filepath.Join(string(d), "relay") }
