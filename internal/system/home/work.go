package home

import "path/filepath"

// Work holds a folder for each try that a worker is running, with what its command is told.
func (d Dir) Work() string { return filepath.Join(string(d), "work") }
