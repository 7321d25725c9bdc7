package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/test/rig"
)

// apiCaller is one machine, with connections of its own.
type apiCaller struct {
	http.Client
	url, token string
	epoch      int64
}

func (c *apiCaller) open(ctx context.Context, method, path string, body any) (*http.Response, error) {
	data, _ := json.Marshal(body)
	r, _ := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(data))
	r.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "Backstay-Epoch": {fmt.Sprint(c.epoch)}}
	response, err := c.Do(r)
	if err == nil && response.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s %w", path, said, response.Body.Close())
	}
	return response, err
}

func (c *apiCaller) call(ctx context.Context, method, path string, body, into any) error {
	response, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(&into)
}

type object = map[string]any

// live holds a lease, follows its events, and makes an action every five seconds.
func (c *apiCaller) live(ctx context.Context, actions *atomic.Int64) error {
	const own = "/v1/agents/-"
	var run struct{ Epoch int64 }
	if err := c.call(ctx, "POST", own+"/run/start", object{"term_ms": 15_000, "command": "agent"}, &run); err != nil {
		return err
	}
	c.epoch = run.Epoch
	events, err := c.open(ctx, "GET", own+"/events/stream", nil)
	if err != nil {
		return err
	}
	defer events.Body.Close()
	go io.Copy(io.Discard, events.Body) //nolint:errcheck // it ends with the context
	for n := 0; err == nil; n++ {
		key, id := fmt.Sprint("k", n), fmt.Sprintf("%08d", n)
		for _, step := range []struct {
			path string
			body object
		}{{"/run/renew", object{"term_ms": 15_000}}, {"/actions/ask", object{"key": key, "id": id}}, {"/actions/report", object{"key": key, "id": id, "result": "succeeded"}}} {
			if err == nil {
				err = c.call(ctx, "POST", own+step.path, step.body, nil)
			}
		}
		actions.Add(1)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(5 * time.Second):
		}
	}
	return err
}

func BenchmarkLiveAgents(b *testing.B) {
	const agents = 1000
	rig.Use(b, program(b, "../cmd/backstay"))
	server := rig.OnDatabase(b, rig.NewServer(b, "fsync=on").Database(b)).API("--log-level", "warn")
	operator := &apiCaller{url: server.URL, token: server.Operator}
	callers := make([]*apiCaller, agents)
	for i := range callers {
		var issued struct{ Token string }
		name := fmt.Sprint("agent-", i)
		must(b, operator.call(b.Context(), "PUT", "/v1/agents/"+name+"/rules", object{"file": "[[rule]]\naction = 'deploy'\nmatch = './deploy.sh {env}'\napprove = true"}, nil))
		must(b, operator.call(b.Context(), "POST", "/v1/tokens", object{"scope": "agent", "agent": name}, &issued))
		callers[i] = &apiCaller{Client: http.Client{Transport: new(http.Transport)}, url: server.URL, token: issued.Token}
	}
	ctx, stop := context.WithTimeout(b.Context(), 35*time.Second)
	defer stop()
	var all sync.WaitGroup
	var actions atomic.Int64
	for _, c := range callers {
		time.Sleep(5 * time.Second / agents)
		all.Go(func() {
			if err := c.live(ctx, &actions); err != nil && ctx.Err() == nil {
				b.Error(err)
			}
		})
	}
	all.Wait()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID))
	must(b, err)
	peak, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	gauge.Figure{Name: "1000 live agents, server's peak memory", Baseline: fmt.Sprint(actions.Load(), " actions in 35 s"), Value: peak * 1024 / 1e6, Unit: "MB", Target: gauge.Under(300)}.Print()
}
