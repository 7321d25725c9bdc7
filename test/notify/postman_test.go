package notify_test

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay"
	"github.com/backstay/backstay/internal/pure/model"
)

func TestRunDeliversAlsoToAChannelAddedSinceItBegan(t *testing.T) {
	s := newSite(t)
	s.configure()
	s.Backstay("apply").Want(0)
	run := s.Start("backstay", "run", "--", "sh", "-c",
		"echo > began; until [ -e go ]; do sleep 0.05; done; backstay do --key k --wait -- ./deploy.sh production")
	s.AwaitLines("began", 1)
	s.configure(s.hook.table("hook"))
	s.Backstay("apply").Want(0)
	s.Write("go", "")
	link := s.message(1).Link
	s.serve()
	s.press(link, "approve").want(200)
	run.Wait().Want(0)
	s.WantLines("deployed", 1)
}

func TestRunThatGivesUpSaysSo(t *testing.T) {
	s := newSite(t)
	s.hook.stop()
	s.Backstay("run", "--max-restarts", "1", "--backoff", "1ms", "--", "false").Want(model.ExitBreaker)
	s.hook.start()
	s.quiet()
	if m := s.hook.want(1)[0]; m.Event != "crash_loop" || m.Mode != "honest_failure" {
		t.Fatalf("got %+v", m)
	}
}

func TestLibraryDeliversByItself(t *testing.T) {
	s := newSite(t)
	agent, err := backstay.Open(t.Context(), backstay.Options{Dir: s.Dir, Home: s.Home, Database: s.Database})
	must(t, err)
	defer agent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	answers := make(chan string, 1)
	go func() {
		answer, _ := agent.Ask(ctx, backstay.Question{Text: "Which bucket?", Options: []string{"eu", "us"}})
		answers <- answer
	}()
	link := s.message(1).Link
	if others := s.Processes(); len(others) > 0 {
		t.Fatalf("another process may have sent it: %+v", others)
	}
	s.serve()
	s.press(link, "2").want(200)
	if answer := <-answers; answer != "us" {
		t.Fatalf("the program was told %q", answer)
	}
}

// Each command substitution ends only once nothing holds its pipe open.
func TestPostmanHoldsNoPipeOfItsCaller(t *testing.T) {
	s := newSite(t)
	s.hook.stop()
	s.Sh(`said=$(backstay do --key k -- ./deploy.sh production 2>&1 7>&1); echo "$said"`).Want(0, "needs approval")
	s.awaitRefusal()
	if len(s.Processes()) == 0 {
		t.Fatal("no postman stayed, so this shows nothing")
	}
}

func TestPostmanIsNoPartOfItsCallersAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		leaves string
		want   model.State
	}{
		"a postman":                  {"", model.Failed},
		"control: any other process": {"sleep 600 >/dev/null 2>&1 &", model.Running},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.hook.stop()
			s.Write("outer.sh", "#!/bin/sh\nbackstay escalate 'Go on?'\n"+c.leaves+"\necho $$ > began\nwhile [ ! -e end ]; do sleep 0.02; done\n")
			outer := s.Start("backstay", "do", "--key", "outer", "--probe", "exit 3", "--settle", "0s", "--", "./outer.sh")
			s.AwaitLines("began", 1)
			s.awaitRefusal()
			outer.Signal(syscall.SIGKILL)
			s.Write("end", "")
			outer.Wait()
			s.Await("the script to end", func() bool {
				for _, p := range s.Processes() {
					if strings.HasPrefix(p.Name, "outer") {
						return false
					}
				}
				return true
			})
			s.Backstay("reconcile")
			s.WantState("outer", c.want)
			if len(s.Processes()) == 0 {
				t.Fatal("no postman stayed, so this shows nothing")
			}
		})
	}
}

func TestOnePostmanStaysAndLeavesWithTheStateFolder(t *testing.T) {
	s := newSite(t)
	s.hook.stop()
	for _, target := range []string{"one", "two", "three"} {
		s.hold(target)
	}
	s.Await("one postman", func() bool { return len(s.Processes()) == 1 })
	must(t, os.RemoveAll(s.Home))
	s.quiet()
}
