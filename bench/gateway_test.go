package bench

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/test/rig"
)

const (
	// A conversation begins at firstBytes and grows for its turns, so a request has about 100 KB.
	firstBytes, turnsInTalk = 92_000, 50
	talkers                 = 16
	rateTurn                = time.Second
)

// front is a way to the model.
type front struct{ url, token string }

var modelClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: talkers}}

func modelServer(b *testing.B, w *rig.World, args ...string) front {
	p := w.Start(append([]string{program(b, "./testdata/modelserver")}, args...)...)
	w.Await("the server", func() bool { return strings.HasSuffix(p.Stdout(), "\n") })
	return front{url: strings.TrimSpace(p.Stdout())}
}

func gatewayTo(b *testing.B, model front) rig.Gateway {
	return newWorld(b, fmt.Sprintf("[[model]]\nprotocol = \"openai\"\nurl = %q\n", model.url)).Gateway()
}

func liteLLM(b *testing.B, w *rig.World, command string, model front) front {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	_, port, _ := net.SplitHostPort(l.Addr().String())
	must(b, l.Close())
	w.Write("litellm.yaml", fmt.Sprintf("model_list:\n- model_name: m\n  litellm_params: {model: openai/m, api_base: %q, api_key: none}\n", model.url+"/v1"))
	token := "sk-" + rand.Text()
	p := w.With("LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_MODE=PRODUCTION", "LITELLM_LOG=ERROR", "LITELLM_MASTER_KEY="+token).
		Start(command, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port, "--num_workers", "2")
	for ; ; time.Sleep(time.Second) {
		if p.Ended() {
			b.Fatal(p.Stderr())
		}
		if r, err := modelClient.Get("http://127.0.0.1:" + port + "/health/liveliness"); err == nil {
			must(b, r.Body.Close())
			return front{"http://127.0.0.1:" + port, token}
		}
	}
}

// talker is an agent that names no conversation, and adds a tool call with its result to each request.
type talker struct {
	front
	turns int
	said  []byte
}

func (k *talker) add(lines int) {
	id := rand.Text()
	output := strings.Repeat(`\tif err := run(\"`+id+`\", args); err != nil { return err }\n`, lines)
	k.said = fmt.Appendf(k.said, `,{"role":"assistant","tool_calls":[{"id":"%s","type":"function","function":{"name":"read","arguments":"{\"path\":\"%[1]s.go\"}"}}]},{"role":"tool","tool_call_id":"%[1]s","content":"%s"}`, id, output)
}

func (k *talker) next() *http.Request {
	if k.turns%turnsInTalk == 0 {
		k.said = append(k.said[:0], `{"model":"m","stream":true,"messages":[{"role":"user","content":"Fix the build."}`...)
		for len(k.said) < firstBytes {
			k.add(25)
		}
	}
	k.turns++
	k.add(1)
	request, _ := http.NewRequest(http.MethodPost, k.url+"/v1/chat/completions", bytes.NewReader(append(k.said, "]}"...)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+k.token)
	return request
}

// ask returns the time to the first byte of the answer's body. It fails on any but the model's own, as a refusal may well be quicker.
func (k *talker) ask(b *testing.B) time.Duration {
	request, began := k.next(), time.Now()
	response, err := modelClient.Do(request)
	if err != nil {
		b.Error(err)
		return 0
	}
	defer response.Body.Close()
	_, _ = response.Body.Read(make([]byte, 1))
	took := time.Since(began)
	if rest, _ := io.ReadAll(response.Body); !bytes.Contains(rest, []byte("is green")) || !bytes.Contains(rest, []byte("[DONE]")) {
		b.Errorf("%s answered %d: %.500s", k.url, response.StatusCode, rest)
	}
	return took
}

func firstByte(b *testing.B, f front) gauge.Trial {
	return func() gauge.Cost {
		k, walls := talker{front: f}, make([]time.Duration, turnsInTalk)
		for i := range walls {
			walls[i] = k.ask(b)
			time.Sleep(2 * time.Millisecond) // an agent runs a tool between requests
		}
		return gauge.Cost{Wall: gauge.Median(walls)}
	}
}

// underLoad is the time for each request while all the talkers ask as fast as they can.
func underLoad(b *testing.B, f front) gauge.Trial {
	ks := make([]talker, talkers)
	return func() gauge.Cost {
		var all sync.WaitGroup
		var asked atomic.Int64
		began := time.Now()
		for i := range ks {
			all.Go(func() {
				for ks[i].front = f; time.Since(began) < rateTurn; asked.Add(1) {
					ks[i].ask(b)
				}
			})
		}
		all.Wait()
		return gauge.Cost{Wall: time.Since(began) / time.Duration(asked.Load())}
	}
}

func BenchmarkGateway(b *testing.B) {
	w := newWorld(b)
	model := modelServer(b, w)
	g := gatewayTo(b, model)
	fronts := []front{model, {g.URL, g.Token}, modelServer(b, w, model.url)}
	if command := os.Getenv("BACKSTAY_LITELLM"); command != "" {
		fronts = append(fronts, liteLLM(b, w, command, model))
	}
	var trials []gauge.Trial
	for _, f := range fronts {
		trials = append(trials, firstByte(b, f), underLoad(b, f))
		trials[len(trials)-1]()
	}
	costs := gauge.Rounds(b, trials...)
	rate := func(front int) string { return fmt.Sprintf("%.0f/s", 1/costs[2*front+1].Wall.Seconds()) }
	for i, name := range []string{"gateway", "bare proxy", "LiteLLM"}[:len(fronts)-1] {
		first := costs[2*i+2].Wall
		f := gauge.Figure{Name: "first byte: " + name + " - direct", Subject: microseconds(first), Baseline: microseconds(costs[0].Wall), Value: gauge.Milliseconds(first - costs[0].Wall), Unit: "ms"}
		if i == 0 {
			f.Target = gauge.Under(1)
		}
		f.Print()
	}
	for i, f := range []gauge.Figure{{Name: "direct"}, {}, {Name: "bare proxy", Target: gauge.AtLeast(0.5)}, {Name: "LiteLLM", Target: gauge.AtLeast(20)}}[:len(fronts)] {
		if f.Name != "" {
			f.Name, f.Subject, f.Baseline, f.Value, f.Unit = "rate: gateway / "+f.Name, rate(1), rate(i), gauge.Ratio(costs[2*i+1].Wall, costs[3].Wall), "x"
			f.Print()
		}
	}
}
