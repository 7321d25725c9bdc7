// Package demo kills a real agent in the middle of a real request, once without
// backstay and once with it, and reports what the server counted.
package demo

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/unix"
)

//go:embed agent.sh
var agentScript []byte

// Result is what the server counted in each round.
type Result struct {
	Without Counts `json:"without"`
	With    Counts `json:"with"`
}

// startAgent notes the agent's process id for the killer, and becomes the agent.
const startAgent = `echo $$ >agent.pid && exec sh agent.sh`

// Run plays both rounds in a temporary folder, and narrates them to out.
// If then is not nil, the agents go on, and it is given a login link to their console. Run returns once ctx has ended.
func Run(ctx context.Context, out io.Writer, then func(link string)) (r Result, err error) {
	rounds, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "backstay-demo-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	s := &stage{ctx: rounds, dir: dir, out: out}
	if err := s.build(); err != nil {
		return r, err
	}
	s.say("An agent must publish one release and announce it. It is killed after the\nserver has made the release, and before the reply arrives.\n")
	s.say("Without backstay, restarted when it fails:")
	if r.Without, err = s.round(func() error {
		if s.command("sh", "-c", startAgent) == nil {
			return errors.New("the example agent was not killed")
		}
		s.say("  the agent is started again")
		return s.command("sh", "-c", startAgent)
	}); err != nil {
		return r, err
	}
	s.say("With backstay:")
	if r.With, err = s.round(func() error {
		if _, err := s.prepare("backstay", "init", "--name", "releaser").Output(); err != nil {
			return err
		}
		return s.command("backstay", "run", "--", "sh", "-c", startAgent)
	}); err != nil {
		return r, err
	}
	s.say("What backstay recorded:")
	if err := s.command("backstay", "log", "release-v1.4.0"); err != nil {
		return r, err
	}
	if r.With != (Counts{1, 1}) {
		return r, errors.New("the demo failed: with backstay the server should have counted one of each")
	}
	if then == nil {
		return r, nil
	}
	return r, s.playOn(ctx, then)
}

type stage struct {
	ctx    context.Context
	dir    string
	server string
	mu     sync.Mutex
	out    io.Writer
}

func (s *stage) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, format+"\n", args...)
}

func (s *stage) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

func (s *stage) build() error {
	self, err := os.Executable()
	return errors.Join(err,
		os.Mkdir(s.path("bin"), 0o700), os.Mkdir(s.path("home"), 0o700), os.Mkdir(s.path("workspace"), 0o700),
		os.Symlink(self, s.path("bin", "backstay")),
		os.WriteFile(s.path("bin", "api"), []byte("#!/bin/sh\nexec "+shell.Quote(self)+` demo api "$@"`+"\n"), 0o700),
		os.WriteFile(s.path("workspace", "agent.sh"), agentScript, 0o600))
}

// round plays one agent against a fresh server.
func (s *stage) round(play func() error) (Counts, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Counts{}, err
	}
	releases := &releaseServer{made: map[string]int{}, firstRelease: s.killAgent}
	server := &http.Server{Handler: releases, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()
	s.server = "http://" + listener.Addr().String()
	if err := play(); err != nil {
		return Counts{}, fmt.Errorf("the demo could not run its agent: %w", err)
	}
	counts := releases.counts()
	s.say("  => the server counted %s and %s\n", plain.Count(counts.Releases, "release"), plain.Count(counts.Announcements, "announcement"))
	return counts, nil
}

// killAgent sends SIGKILL to the agent's process group: the script, backstay do and the client.
func (s *stage) killAgent() {
	text, _ := os.ReadFile(s.path("workspace", "agent.pid"))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && pid > 1 {
		s.say("  the server has made the release; kill -9 of the agent (process group %d)", pid)
		_ = unix.Kill(-pid, syscall.SIGKILL)
	}
}

// prepare gives a command a session of its own, and nothing of the user's backstay state.
func (s *stage) prepare(argv ...string) *exec.Cmd {
	if argv[0] == "backstay" {
		argv[0] = s.path("bin", "backstay")
	}
	cmd := exec.CommandContext(s.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.path("workspace"), unix.NewSession()
	cmd.Env = []string{"PATH=" + s.path("bin") + ":" + os.Getenv("PATH"), "BACKSTAY_HOME=" + s.path("state"), serverVariable + "=" + s.server,
		"HOME=" + s.path("home"), "TMPDIR=" + s.path("home"), "SUDO_USER=you"} // the last is the name that the record gives the person
	return cmd
}

// command runs a command, and shows its output indented.
func (s *stage) command(argv ...string) error {
	cmd := s.prepare(argv...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		s.say("%s", strings.TrimRight("  "+lines.Text(), " "))
	}
	return cmd.Wait()
}
