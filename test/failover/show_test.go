//go:build linux

package failover_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/recovery"
	"github.com/backstay/backstay/test/machine"
	"github.com/backstay/backstay/test/rig"
)

var (
	showFor  = flag.Duration("show.for", 0, "how long the faults go on, with checkpoints in SeaweedFS; by default each comes once, with a shared folder")
	showSeed = flag.Uint64("show.seed", 1, "the seed of the faults")
)

const showLease = 2 * time.Second

type host struct {
	*machine.Machine
	run  *rig.Process
	down bool
}

// show is three hosts of one agent, each under a service manager, and an operator who keeps adding tasks.
type show struct {
	fleet
	dice     *rand.Rand
	database *rig.Server
	service  *service
	hosts    []*host
	operator *machine.Machine

	// added are the tasks that backstay said it had taken, and adding the one on its way.
	added  []string
	adding *rig.Process
	closed bool
	dealt  map[string]int
	// runs maps each start of a supervisor to its host.
	runs sync.Map
	logs []func()
}

func newShow(t *testing.T, fencing bool) *show {
	t.Parallel()
	s := &show{dice: rand.New(rand.NewPCG(*showSeed, 0)), database: rig.NewServer(t), service: newService(t, fencing), dealt: map[string]int{}}
	s.fleet = fleet{machine.NewFleet(t, s.database.Database(t)), t}
	self, err := os.Executable()
	must(t, err)
	s.Ports, s.Env = []int{machine.PortOf(s.service.URL)}, []string{"SHOW=" + self, "SHOW_SERVICE=" + s.service.URL}
	if !fencing {
		s.Env = append(s.Env, "BACKSTAY_UNPROTECTED="+string(failpoint.Fence))
	}
	place := fmt.Sprintf("to = %q", s.path("shared"))
	if *showFor > 0 && fencing {
		bucket, _ := rig.Seaweed(t)
		place = fmt.Sprintf("to = 's3://shelf/show'\nendpoint = %q", bucket.Endpoint)
		s.Ports = append(s.Ports, machine.PortOf(bucket.Endpoint.String()))
		s.Env = append(s.Env, "AWS_ACCESS_KEY_ID="+bucket.AccessKey, "AWS_SECRET_ACCESS_KEY="+bucket.SecretKey)
	}
	s.Files["backstay.toml"] = fmt.Sprintf("[agent]\nname = 'worker'\ncommand = [%q, 'agent']\n[loop]\nguard = 'off'\n[checkpoints]\n%s\n", self, place)
	s.operator = s.Add("operator")
	for _, name := range []string{"a", "b", "c"} {
		s.hosts = append(s.hosts, &host{Machine: s.Add(name)})
	}
	t.Cleanup(func() {
		for i := 0; i < len(s.logs) && t.Failed(); i++ {
			s.logs[i]()
		}
	})
	s.passUntil(time.Minute, func() bool { return s.highest() > 0 })
	return s
}

func (s *show) startDatabase() { s.database.Start(s.t) }

func (s *show) pass(d time.Duration) { s.passUntil(d, func() bool { return false }) }

// passUntil lets time go by, restarts the runs that have ended, and keeps the agent in work.
func (s *show) passUntil(most time.Duration, done func() bool) {
	for end := time.Now().Add(most); !done() && time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		for _, h := range s.hosts {
			if !h.down && (h.run == nil || h.run.Ended()) {
				id := fmt.Sprint(now())
				s.runs.Store(id, h)
				run := h.Start("env", "SHOW_RUN="+id, "backstay", "run", "--standby", "--lease", showLease.String(), "--drain", "3s")
				h.run, s.logs = run, append(s.logs, func() { s.t.Logf("a run on %s said:\n%s", h.Name, run.Stderr()) })
			}
		}
		s.feed()
	}
}

func taskNumbered(n int) string {
	return fmt.Sprint([]string{fenced, probed, fenced, idempotent, fenced, probed, fenced, bare}[n%8], "-", n)
}

// feed asks again for a task whose adding failed, as its id makes that safe.
func (s *show) feed() {
	if s.adding != nil && s.adding.Ended() {
		if s.adding.Wait().Code == 0 {
			s.added = append(s.added, taskNumbered(len(s.added)))
		}
		s.adding = nil
	}
	waiting := 0
	for _, id := range s.added[max(0, len(s.added)-8):] {
		waiting += 1 - min(s.service.count(id), 1)
	}
	if s.adding == nil && !s.closed && waiting < 6 {
		s.adding = s.operator.Start("backstay", "task", "add", "make one effect", "--id", taskNumbered(len(s.added)))
	}
}

func (s *show) witnessed() (history []step) {
	for line := range strings.Lines(s.read("history")) {
		var x step
		if json.Unmarshal([]byte(line), &x) == nil { // the last may be half written
			history = append(history, x)
		}
	}
	return history
}

// holder is the host on which an agent last started.
func (s *show) holder() *host {
	for _, x := range slices.Backward(s.witnessed()) {
		if h, known := s.runs.Load(x.Run); known && x.What == leased {
			return h.(*host)
		}
	}
	return s.hosts[0]
}

// deal brings on some faults at once. The first falls on the holder, and any other on a host by chance.
func (s *show) deal(together ...fault) {
	var ends []func()
	for i, f := range together {
		victim := s.hosts[s.dice.IntN(len(s.hosts))]
		if i == 0 {
			victim = s.holder()
		}
		s.dealt[f.name]++
		ends = append(ends, f.begin(s, victim))
	}
	s.pass(showLease/4 + time.Duration(s.dice.Int64N(int64(showLease*7/4))))
	for _, end := range slices.Backward(ends) {
		end()
	}
	s.pass(time.Duration(s.dice.Int64N(int64(showLease))))
}

func (s *show) openTasks() []string {
	var open tasks
	must(s.t, json.Unmarshal([]byte(s.operator.Backstay("task", "list", "--json").Want(0).Stdout), &open))
	return open.ours()
}

// windDown waits until the agent has done all that it can. Then a person settles the rest, by asking the service.
func (s *show) windDown() (leftForPerson int) {
	s.closed = true
	var forPerson []string
	s.passUntil(time.Minute, func() bool {
		var status struct {
			Actions []struct {
				Key   string
				State model.State
				Next  recovery.Move
			}
		}
		s.pass(200 * time.Millisecond)
		must(s.t, json.Unmarshal([]byte(s.operator.Backstay("status", "--json").Want(0).Stdout), &status))
		forPerson = nil
		for _, a := range status.Actions {
			if a.State == model.Unknown && a.Next == recovery.Ask {
				forPerson = append(forPerson, a.Key)
			}
		}
		return s.adding == nil && !slices.ContainsFunc(s.openTasks(), func(id string) bool { return kindOf(id) != bare || !slices.Contains(forPerson, id) })
	})
	for _, key := range forPerson {
		if kindOf(key) != bare {
			s.t.Errorf("%s has evidence, and was left for a person:\n%s", key, s.operator.Backstay("log", key).Stdout)
		}
	}
	s.pass(settleTime)
	for _, key := range forPerson {
		s.operator.Backstay("resolve", key, "--as", map[bool]string{true: "confirmed", false: "failed"}[s.service.count(key) > 0]).Want(0)
	}
	s.passUntil(time.Minute, func() bool { s.pass(200 * time.Millisecond); return len(s.openTasks()) == 0 })
	return len(forPerson)
}

// verdict is what the checks found.
type verdict struct {
	violations              []string
	duplicated, stale, lost int
}

func (s *show) judge() (v verdict) {
	history := s.witnessed()
	s.service.mu.Lock()
	history, v.stale = append(history, s.service.history...), s.service.stale
	for _, count := range s.service.effects {
		v.duplicated += count - 1
	}
	refused := s.service.refused
	s.service.mu.Unlock()
	epochs, moves, last := 0, -1, any(nil)
	for _, x := range history {
		if h, _ := s.runs.Load(x.Run); x.What == leased {
			if epochs++; h != last {
				moves, last = moves+1, h
			}
		}
	}
	v.violations = violations(history)
	s.t.Logf("seed %d; faults: %v", *showSeed, s.dealt)
	s.t.Logf("%d tasks, %d starts of the agent, %d changes of host, %d steps in the history; the fence refused %d stale write(s)", len(s.added), epochs, moves, len(history), refused)
	s.t.Logf("violations of the model: %q; duplicated effects: %d; stale writes accepted: %d", v.violations, v.duplicated, v.stale)
	return v
}

func TestThreeHostsUnderFaultsNeitherDoubleNorLoseAnEffect(t *testing.T) {
	s := newShow(t, true)
	for end, first := time.Now().Add(*showFor), true; first || time.Now().Before(end); first = false {
		for _, i := range s.dice.Perm(len(faults)) {
			together := []fault{faults[i]}
			// In the long form, a third come with a fault of the network or a host beside them.
			if other := faults[1+s.dice.IntN(7)]; *showFor > 0 && s.dice.IntN(3) == 0 {
				together = append(together, other)
			}
			if first || time.Now().Before(end) {
				s.deal(together...)
			}
		}
	}
	left := s.windDown()
	v := s.judge()
	for _, id := range s.added {
		if s.service.count(id) == 0 {
			v.lost++
			t.Errorf("%s had no effect:\n%s", id, s.operator.Backstay("log", id).Stdout)
		}
	}
	t.Logf("lost tasks: %d; actions left for a person: %d", v.lost, left)
	if open := s.openTasks(); len(v.violations)+v.duplicated+v.stale+len(open) > 0 || len(s.added) < 16 {
		t.Errorf("%+v; of %d tasks, these are still open: %q", v, len(s.added), open)
	}
	s.operator.Backstay("checkpoint", "share").Want(0)
	s.operator.Backstay("doctor").Want(0)
}

func TestThreeHostsWithFencingOffFailTheCheck(t *testing.T) {
	s := newShow(t, false)
	for range 5 {
		s.deal(ambush)
		if v := s.judge(); slices.Contains(v.violations, theFence) && v.stale > 0 {
			return
		}
	}
	t.Error("the check found nothing wrong")
}
