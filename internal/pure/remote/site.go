package remote

import "fmt"

// Query is something that a decision needs to know of the caller's machine.
type Query struct {
	Kind QueryKind `json:"kind"`
	Dir  string    `json:"dir,omitempty"`
	Args []string  `json:"args,omitempty"`
}

// QueryKind says what is asked.
type QueryKind string

// The kinds of query.
const (
	Hash    QueryKind = "hash"    // a file's SHA-256
	Which   QueryKind = "which"   // a program's path
	Commit  QueryKind = "commit"  // that of a folder's repository
	Capture QueryKind = "capture" // a script, with the variables that it needs
	Script  QueryKind = "script"  // what a rule's command prints
	Settle  QueryKind = "settle"  // nothing, once an open action has been looked at
	Gone    QueryKind = "gone"    // whether the holder of the lease has died
	// The rest are for the built-in rules.
	Exec     QueryKind = "exec"
	Read     QueryKind = "read"
	Glob     QueryKind = "glob"
	Variable QueryKind = "variable"
)

// Name is what its answer is filed under.
func (q Query) Name() string { return fmt.Sprintf("%s %q %q", q.Kind, q.Dir, q.Args) }

// Answer is that to a query. A Code other than 0 means that there is none.
type Answer struct {
	Text      []byte   `json:"text,omitempty"`
	List      []string `json:"list,omitempty"`
	Complaint string   `json:"complaint,omitempty"`
	Code      int      `json:"code,omitempty"`
}

// Workspace stands for the caller's own in a query. No server has such a folder.
const Workspace = "/dev/null/workspace"

// Site is what a caller tells of its machine.
type Site struct {
	// Variables are the NAME=value that the request's own text names or holds.
	Variables []string          `json:"variables,omitempty" maxItems:"200"`
	Answers   map[string]Answer `json:"answers,omitempty" maxProperties:"500"`
	// Started is the start time of the calling process, in its system's ticks.
	Started uint64 `json:"started,omitempty"`
}

// Hashed gives the file whose hash is filed under a name.
func Hashed(name string) (path string, isHash bool) {
	_, err := fmt.Sscanf(name, string(Hash)+` "" [%q]`, &path)
	return path, err == nil
}
