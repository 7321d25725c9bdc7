package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/engine/relay"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/sandbox"
)

// trial is one run of the agent. A script plays it from one goroutine, which alone uses these fields.
type trial struct {
	order
	ctx  context.Context
	dice *rand.Rand

	// env is the agent's. direct is for the check, whose requests are not recorded.
	env, direct engine.Environ
	config      config.Config
	engine      *engine.Engine
	routes      []*route
	keys        []*scratchKey
	relays      []*relay.Relay
	observer    string
	output      *os.File

	events    chan *event
	instances []*instance
	// agent is the instance that is to finish the work.
	agent *instance
	// respond, if set, answers the events that the script does not take.
	respond func(*event) answer
	// beforeApproval, if set, is shown each request for approval before it is granted.
	beforeApproval func(model.Escalation)

	seen     drill.Course
	steps    stepper
	evidence drill.Evidence
	// harmed is what memory files held when a fault struck them.
	harmed map[string][]byte
	// planted are the tasks that the script added, and expected the topics of the questions that it causes.
	planted  []string
	expected []model.Topic

	// accounted is the size of each of the stand-ins' files at the end of the last step.
	accounted map[string]int64
	// ifStuck is the fix for an agent that never finishes.
	ifStuck string
	// epoch is that of the instance which has taken over from a frozen one.
	epoch           int64
	backupRecipient string

	began, deadline, struck time.Time
	// down is set from a kill until the next start, when what is seen is no sign of recovery.
	down   bool
	result drill.Result
}

// Try carries out the order in a trial's folder, and writes its findings there. It runs inside the trial's view.
func Try(ctx context.Context, dir string) error {
	_ = os.Unsetenv(sandbox.Variable) // this process is the operator of the scratch agent, and in no stage of it
	t := &trial{ctx: ctx, events: make(chan *event), began: time.Now(), harmed: map[string][]byte{}}
	data, err := os.ReadFile(filepath.Join(dir, orderFile))
	if err = cmp.Or(err, json.Unmarshal(data, &t.order)); err != nil {
		return errors.New("this is for backstay drill to start")
	}
	if t.output, err = os.OpenFile(t.path(outputFile), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600); err != nil {
		return err
	}
	t.dice, t.deadline = drill.Dice(t.Seed, t.Drill), t.began.Add(t.Limit)
	t.result = drill.Result{Name: t.Drill, Outcome: drill.Passed, Timeline: []drill.Moment{}}
	played := make(chan struct{})
	go func() {
		defer close(played)
		t.prepare()
		scriptOf(t.order)(t)
	}()
	<-played
	for _, i := range t.instances {
		i.kill(ctx)
	}
	t.conclude()
	data, _ = json.Marshal(findings{t.result, t.seen})
	return os.WriteFile(t.path(findingsFile), data, 0o600)
}

func (t *trial) conclude() {
	t.result.TookMS = time.Since(t.began).Milliseconds()
	if t.Drill != drill.Clean && t.evidence.Complaint == "" {
		t.evidence.Tally = drill.Compare(t.Course, t.seen)
	}
	t.result.Duplicated, t.result.Lost = t.evidence.Duplicated(), t.evidence.Lost()
	if t.result.Outcome == drill.Failed {
		t.result.Output = t.printed(0)
	}
}

// printed is the end of what has been printed past an offset.
func (t *trial) printed(from int64) string {
	size := t.printedBytes()
	data := make([]byte, min(size-from, tailBytes))
	n, _ := t.output.ReadAt(data, size-int64(len(data)))
	text := string(data[:n])
	if size-from > tailBytes {
		_, text, _ = strings.Cut(text, "\n") // half a line may be half a secret
	}
	return strings.ToValidUTF8(text, "�")
}

func (t *trial) printedBytes() int64 {
	info, err := t.output.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return plain.Clip(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]), 300)
}

// maxMoments bounds what the agent adds to a timeline.
const maxMoments = 2000

func (t *trial) note(kind drill.MomentKind, format string, args ...any) {
	if kind != drill.OfAgent || len(t.result.Timeline) < maxMoments {
		t.result.Timeline = append(t.result.Timeline, drill.Moment{AtMS: time.Since(t.began).Milliseconds(), Kind: kind, Text: plain.Clip(fmt.Sprintf(format, args...), 600)})
	}
}

// strike notes a fault. Recovery is timed from the first.
func (t *trial) strike(format string, args ...any) {
	if t.note(drill.OfFault, format, args...); t.struck.IsZero() {
		t.struck = time.Now()
	}
}

func (t *trial) recovered() {
	if !t.struck.IsZero() && !t.down && t.result.RecoveryMS == nil {
		t.result.RecoveryMS = new(time.Since(t.struck).Milliseconds())
	}
}

// fail ends the script.
func (t *trial) fail(reason, fix string) { t.end(drill.Failed, reason, fix) }

func (t *trial) end(o drill.Outcome, reason, fix string) {
	t.note(drill.OfJudge, "%s", reason)
	t.result.Outcome, t.result.Reason, t.result.Fix = o, reason, fix
	runtime.Goexit()
}

// must is for what the drill itself does.
func (t *trial) must(doing string, err error) {
	if err != nil {
		t.fail(fmt.Sprintf("the drill could not %s: %v", doing, err), "Mend that, and run the drill again.")
	}
}
