// Package llama_test puts the gateway in front of a real model, SmolLM2-135M-Instruct, served by llama.cpp.
package llama_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

const maxTokens = 10

var capital = provider.User("What is the capital of France?")

type server struct {
	*rig.Process
	url string
}

// serve starts a server with a context of 512 tokens, which ends with the test.
func serve(t *testing.T, flags ...string) server {
	t.Helper()
	rig.Need(t, "llama-server")
	model := os.Getenv("BACKSTAY_TEST_SMOLLM")
	if model == "" {
		rig.Skip(t, "BACKSTAY_TEST_SMOLLM does not name the file that test/llama/install makes")
	}
	w := rig.Empty(t)
	p := w.Start(append([]string{
		"llama-server", "--model", model, "--host", "127.0.0.1", "--port", "0",
		"--threads", "1", "--parallel", "1", "--ctx-size", "512", "--no-warmup", "--fit", "off",
	}, flags...)...)
	listening := regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)
	w.Await("llama-server to listen", func() bool { return listening.MatchString(p.Stderr()) || p.Ended() })
	if p.Ended() {
		t.Fatalf("llama-server ended: %s", p.Stderr())
	}
	return server{p, listening.FindStringSubmatch(p.Stderr())[1]}
}

// tables names the server for both families of protocol.
func (s server) tables(lines ...string) (text string) {
	for _, family := range []string{"anthropic", "openai"} {
		text += fmt.Sprintf("[[model]]\nprotocol = %q\nurl = %q\n%s\n", family, s.url, strings.Join(lines, "\n"))
	}
	return text
}

// way is one of the six in which a client can ask.
type way struct {
	t        *testing.T
	protocol provider.Protocol
	stream   bool
}

// eachWay takes them in turn, since the server has one thread.
func eachWay(t *testing.T, test func(*testing.T, way)) {
	t.Helper()
	for _, p := range provider.Protocols {
		t.Run(p.Name(), func(t *testing.T) { test(t, way{t, p, false}) })
		t.Run(p.Name()+" streamed", func(t *testing.T) { test(t, way{t, p, true}) })
	}
}

// ask wants the likeliest words, and few of them.
func (y way) ask(url, key string, turns ...provider.Turn) provider.Heard {
	y.t.Helper()
	c := provider.Client{URL: url, Key: key, Protocol: y.protocol, Stream: y.stream}
	var body map[string]any
	if err := json.Unmarshal(c.Body(turns...), &body); err != nil {
		y.t.Fatal(err)
	}
	body["temperature"] = 0
	if y.protocol == provider.Responses {
		body["max_output_tokens"] = maxTokens
		for _, item := range body["input"].([]any) {
			if item := item.(map[string]any); item["role"] != nil {
				item["type"] = "message" // llama.cpp refuses an assistant's turn without it
			}
		}
	} else {
		body["max_tokens"] = maxTokens
	}
	if y.protocol == provider.Chat && y.stream {
		body["stream_options"] = map[string]bool{"include_usage": true} // or the server gives no count
	}
	data, _ := json.Marshal(body)
	return c.Send(y.t.Context(), data)
}

// wantAnswer wants a whole one that holds the text.
func wantAnswer(t *testing.T, h provider.Heard) {
	t.Helper()
	const text = "Paris"
	if !h.Ended || h.Text == "" || !strings.Contains(h.Text, text) || h.Error != "" || h.Broken != nil {
		t.Fatalf("want a whole answer with %q in it, got %d %q (%v):\n%.1500s", text, h.Status, h.Text, h.Broken, h.Raw)
	}
}
