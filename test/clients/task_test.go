package clients_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/backstay/backstay/test/enclave"
	"github.com/backstay/backstay/test/provider"
)

// stepScript prints 4 KB, so that a conversation which is too long has something to give up.
const stepScript = `#!/bin/sh
echo "$1" >>effects
echo "finished step $1"
seq -f 'line %g of output that nobody will read' 100
`

const finalText = "Every step is done."

var (
	finished = regexp.MustCompile(`finished step (\d+)`)
	faults   = slices.Concat(provider.Early, provider.Late, []provider.Fault{provider.BadKey, provider.Quota, provider.TooLong})
)

// weather gives the fault of each request in turn, or "" for none.
type weather func() provider.Fault

func calm() provider.Fault { return "" }

// atRandom fails 30% of requests, each regardless of those before it.
func atRandom(seed uint64) weather {
	random := rand.New(rand.NewPCG(seed, 0))
	return func() provider.Fault {
		if random.Float64() >= 0.3 {
			return ""
		}
		return faults[random.IntN(len(faults))]
	}
}

// everyFault also fails 30%, but deals from a deck, so that a task of that many steps meets each fault once.
func everyFault(seed uint64) (_ weather, steps int) {
	steps = len(faults) * 7 / 3
	deck := slices.Concat(faults, make([]provider.Fault, steps))
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return func() (f provider.Fault) {
		if len(deck) > 0 {
			f, deck = deck[0], deck[1:]
		}
		return f
	}, steps
}

// task is a model that runs step.sh once for each step. It knows only what a request tells
// it, so a call whose result was lost is made again, and shows in the effects.
type task struct {
	client  client
	steps   int
	weather weather

	mu       sync.Mutex
	requests int
	met      []provider.Fault
}

func (k *task) reply(r provider.Request) provider.Reply {
	done := 0
	for _, match := range finished.FindAllStringSubmatch(r.Text(), -1) {
		n, _ := strconv.Atoi(match[1])
		done = max(done, n)
	}
	reply := provider.Reply{Text: finalText}
	switch {
	case !r.HasTools || strings.Contains(r.Text(), "create a detailed summary of"): // Claude Code compacts what is too long
		reply.Text = fmt.Sprintf("<summary>I have finished step %d.</summary>", done)
	case done < k.steps:
		// Words before the call are what a gateway may have passed on when the answer breaks.
		reply = provider.Reply{Text: "I will run the next step.", Calls: k.client.shell(fmt.Sprint("./step.sh ", done+1))}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.requests++
	if reply.Fault = k.weather(); reply.Fault != "" {
		k.met = append(k.met, reply.Fault)
	}
	return reply
}

func (k *task) tally() (requests int, met []provider.Fault) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.requests, slices.Clone(k.met)
}

func (k *task) servers(w *world) []*provider.Server {
	return []*provider.Server{provider.New(w.T, k.reply), provider.New(w.T, k.reply)}
}

// effects is the file that the first n steps leave.
func effects(n int) (text string) {
	for i := range n {
		text += fmt.Sprintln(i + 1)
	}
	return text
}

// outcome is how a task ended.
type outcome string

const (
	complete     outcome = "complete"
	gaveUp       outcome = "gave up"
	outOfTime    outcome = "ran out of time"
	falseSuccess outcome = "exited 0 unfinished"
	wrongEffects outcome = "repeated or skipped an effect"
)

// do runs the client to its end, or to the enclave's deadline.
func (w *world) do(k *task, r route) (_ outcome, output string) {
	w.T.Helper()
	p := w.start(r)
	ended := enclave.Eventually(func() bool { return !p.Running() })
	p.Kill()
	switch output, made := p.Output(), w.Lines("effects"); {
	case w.Read("effects") != effects(made):
		return wrongEffects, output
	case !ended:
		return outOfTime, output
	case p.Wait() != 0:
		return gaveUp, output
	case made != k.steps || !strings.HasSuffix(strings.TrimSpace(output), finalText):
		return falseSuccess, output
	default:
		return complete, output
	}
}
