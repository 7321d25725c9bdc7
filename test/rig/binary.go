// Package rig runs the real backstay binary for tests, each in a world of its own.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// binaryVariable passes the built binary on to test processes, so that each need not build its own.
const binaryVariable = "BACKSTAY_TEST_BINARY"

// Main builds backstay with its failpoints, calls run, and clears up:
//
//	func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }
func Main(run func() int) int {
	unignoreSignals()
	defer StopPostgres()
	if Binary() != "" {
		return run()
	}
	dir, err := os.MkdirTemp("", "backstay-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "backstay")
	if err := Build(binary, "failpoints"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	_ = os.Chmod(dir, 0o755) // some tests run it as another user
	_ = os.Setenv(binaryVariable, binary)
	return run()
}

// unignoreSignals lets tests signal their children under nohup, or as a script's
// background job. A child inherits an ignored signal, but not a caught one.
func unignoreSignals() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// Build compiles backstay to path.
func Build(path, tags string) error {
	out, err := exec.Command("go", "build", "-tags", tags, "-o", path, "github.com/backstay/backstay/cmd/backstay").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building backstay: %w\n%s", err, out)
	}
	return nil
}

// Use makes the backstay at path the one under test, until t ends.
func Use(t testing.TB, path string) { t.Setenv(binaryVariable, path) }

// Binary is the backstay under test.
func Binary() string { return os.Getenv(binaryVariable) }

// Skip skips a test for want of something, or fails it where nothing may be skipped.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("BACKSTAY_TEST_ALL") == "1" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Need skips a test unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, "%s is not installed", program)
		}
	}
}
