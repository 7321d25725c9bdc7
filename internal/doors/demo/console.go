package demo

import (
	"bufio"
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

//go:embed console.sh
var consoleScript string

// playOn has three agents do real work until each needs a person, and serves the console until ctx ends.
func (s *stage) playOn(ctx context.Context, open func(link string)) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	outside := &releaseServer{made: map[string]int{}}
	server := &http.Server{Handler: outside, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()

	var children sync.WaitGroup
	defer children.Wait() // before their folder goes
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.ctx, s.server = ctx, "http://"+listener.Addr().String()
	if err := s.setScene(&children, outside); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("the demo could not set its agents to work: %w", err)
	}
	link, err := s.serve(&children, stop)
	if ctx.Err() != nil && err == nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("the demo could not serve the console: %w", err)
	}
	s.say(`
Three agents are now at work, and each waits for you:
  releaser    wants to deploy to production
  billing     lost its connection during a refund. The server knows whether that was made: %s%s
  researcher  has a question

Open the console with this link, which works once. Ctrl-C ends the demo and removes all that it made.
  %s`, s.server, refundPath, link)
	base, _, _ := strings.Cut(link, "/login")
	if own, err := s.prepare("backstay", "serve", "--login", "--url", base).Output(); err == nil {
		open(strings.TrimSpace(string(own)))
	}
	if s.part("drills").Run() == nil {
		s.say("The drills of releaser have been run.")
	}
	<-ctx.Done()
	return nil
}

// part is one function of the script. It is asked to end with the demo, so that a run can stop its agent.
func (s *stage) part(name string) *exec.Cmd {
	cmd := s.prepare("sh", "-ec", consoleScript+"\n"+name)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 20*time.Second
	return cmd
}

func (s *stage) setScene(children *sync.WaitGroup, outside *releaseServer) error {
	if out, err := s.part("set_up").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	for _, agent := range []string{"releaser", "billing", "researcher"} {
		run := s.part("run " + agent)
		if err := run.Start(); err != nil {
			return err
		}
		children.Go(func() {
			if run.Wait() == nil && s.ctx.Err() == nil {
				s.say("%s has gone on, and finished.", agent)
				if agent == "billing" {
					s.say("%s", outside.refunds())
				}
			}
		})
		if out, err := s.part("await_question " + agent).CombinedOutput(); err != nil {
			return fmt.Errorf("%s has asked nothing: %w\n%s", agent, err, out)
		}
	}
	return nil
}

// serve returns the login link that the server prints.
func (s *stage) serve(children *sync.WaitGroup, ended func()) (link string, err error) {
	cmd := s.part("serve")
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	var said string
	lines, pattern := bufio.NewScanner(output), regexp.MustCompile(`http://\S+/login\S+`)
	for link == "" && lines.Scan() {
		said, link = said+"\n"+lines.Text(), pattern.FindString(lines.Text())
	}
	if link == "" && s.ctx.Err() == nil {
		err = errors.New("it printed no link" + said)
	}
	children.Go(func() {
		defer ended()
		for lines.Scan() {
			s.say("%s", lines.Text())
		}
		_ = cmd.Wait() // it has said why
	})
	return link, err
}
