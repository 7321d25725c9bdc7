//go:build linux

package failover_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backstay/backstay/fence"
)

// The kinds of action, by the evidence that they come with. A task's id starts with its kind.
const (
	fenced     = "fenced"
	probed     = "probed"
	idempotent = "idempotent"
	bare       = "bare"
)

func kindOf(key string) string {
	kind, _, _ := strings.Cut(key, "-")
	return kind
}

// The service drops a write that is older than writeLife, which makes the settle time true.
const (
	writeLife  = time.Second
	settleTime = writeLife + 100*time.Millisecond
	rejected   = 7
)

// now is a clock that every process of the test shares.
func now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return t.Nano()
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// playRole makes the test's binary the agent of the show, or one of its commands.
func playRole() {
	roles := map[string]func() int{"agent": workOnTasks, "write": write, "probe": probe, "raise": raise}
	if len(os.Args) == 2 && roles[os.Args[1]] != nil {
		os.Exit(roles[os.Args[1]]())
	}
}

// witness adds to the history by a way that no partition cuts.
func witness(what verb, key string, call int64) {
	line, _ := json.Marshal(step{What: what, Key: key, Epoch: number(os.Getenv("BACKSTAY_EPOCH")), Run: os.Getenv("SHOW_RUN"), Call: call, Return: now()})
	appendLine(os.Getenv("OUTSIDE")+"/history", string(line))
}

func appendLine(path, line string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(line + "\n")
		_ = file.Close()
	}
}

type tasks struct{ Tasks []struct{ ID string } }

func (t tasks) ours() (ids []string) {
	for _, task := range t.Tasks {
		if kind := kindOf(task.ID); kind == fenced || kind == probed || kind == idempotent || kind == bare {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

// workOnTasks is as careless as an agent may be. It remembers nothing, pays no heed to being fenced, and tries all again.
func workOnTasks() int {
	witness(leased, "", number(os.Getenv("SHOW_RUN")))
	for rests := map[string]time.Time{}; ; time.Sleep(50 * time.Millisecond) {
		var open tasks
		listed, _ := exec.Command("backstay", "task", "list", "--json").Output()
		_ = json.Unmarshal(listed, &open)
		for _, id := range open.ours() {
			if time.Now().Before(rests[id]) {
				continue
			}
			if call := now(); act(id, call) != nil {
				rests[id] = time.Now().Add(4 * time.Second)
			} else {
				witness(confirmed, id, call)
				appendLine("journal", id)
				_ = exec.Command("backstay", "task", "done", id).Run()
			}
		}
	}
}

func act(id string, call int64) error {
	self, _ := os.Executable()
	probing := []string{"--probe", `"$SHOW" probe`, "--settle", settleTime.String()}
	flags := map[string][]string{fenced: append(probing, "--fence", `"$SHOW" raise`), probed: probing, idempotent: {"--idempotent"}}[kindOf(id)]
	do := exec.Command("backstay", append(append([]string{"do", "--key", id, "--task", id, "--timeout", "15s", "--failed-on", strconv.Itoa(rejected)}, flags...), "--", self, "write")...)
	do.Env = append(os.Environ(), fmt.Sprint("SHOW_CALL=", call))
	return do.Run()
}

// ask gives 0 if no answer came.
func ask(method, path string, withToken bool) int {
	request, _ := http.NewRequest(method, os.Getenv("SHOW_SERVICE")+path, nil)
	request.Header.Set("Until", fmt.Sprint(now()+writeLife.Nanoseconds()))
	if token, err := fence.FromEnv(); withToken && err == nil {
		token.Set(request.Header)
	}
	response, err := (&http.Client{Timeout: 2 * writeLife}).Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func write() int {
	key := os.Getenv("BACKSTAY_KEY")
	witness(began, key, number(os.Getenv("SHOW_CALL")))
	ask(http.MethodGet, "/prepare/"+key, false)
	switch ask(http.MethodPost, "/"+kindOf(key)+"/"+key+"?once="+os.Getenv("BACKSTAY_IDEMPOTENCY_KEY"), true) {
	case http.StatusOK:
		return 0
	case http.StatusGone, http.StatusPreconditionFailed:
		return rejected
	}
	return 1
}

func probe() int {
	switch ask(http.MethodGet, "/effects/"+os.Getenv("BACKSTAY_KEY"), false) {
	case http.StatusOK:
		return 0
	case http.StatusNotFound:
		return 3
	}
	return 1
}

func raise() int {
	if ask(http.MethodGet, "/fenced/", true) != http.StatusOK {
		return 1
	}
	return 0
}
