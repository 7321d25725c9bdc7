//go:build linux

package machine

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// Fleet is the machines of one agent, with one database.
type Fleet struct {
	T        testing.TB
	Database string
	// Outside is a folder that the test and all machines see alike.
	Outside string
	// Files are written in each new workspace, and Ports linked beside the database's.
	Files map[string]string
	Ports []int
	Env   []string
}

// NewFleet makes one with no machine yet.
func NewFleet(t testing.TB, database string) *Fleet {
	t.Helper()
	f := &Fleet{T: t, Database: database, Files: map[string]string{}}
	outside, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"workspace", "home"} {
		if err == nil {
			err = os.Mkdir(filepath.Join(outside, name), 0o700)
		}
	}
	if f.Outside = outside; err != nil {
		t.Fatal(err)
	}
	return f
}

// PortOf is the port in a URL.
func PortOf(address string) int {
	parsed, _ := url.Parse(address)
	port, _ := strconv.Atoi(parsed.Port())
	return port
}

// Add makes a machine, and sets the agent up on it.
func (f *Fleet) Add(name string) *Machine {
	f.T.Helper()
	m := New(f.T, name, filepath.Join(f.Outside, "workspace"), filepath.Join(f.Outside, "home"), append([]int{PortOf(f.Database)}, f.Ports...)...)
	m.World = m.With("BACKSTAY_DB="+f.Database, "OUTSIDE="+f.Outside).With(f.Env...)
	for path, content := range f.Files {
		m.Write(path, content)
	}
	m.Backstay("init", "--share").Want(0)
	return m
}
