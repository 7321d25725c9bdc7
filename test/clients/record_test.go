package clients_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/provider"
)

func TestSoundConversationIsPassedOnUntouchedAndRecordedOnce(t *testing.T) {
	each(t, hosts, func(t *testing.T, w *world) {
		k := &task{client: w.client, steps: 4, weather: calm}
		model := provider.New(t, k.reply)
		front := newTap(t, w.serve("when_shaky", []*provider.Server{model}))
		if got, output := w.do(k, front.route); got != complete {
			t.Fatalf("%s:\n%s", got, tail(output))
		}
		w.gateway.Stop()
		requests := model.Requests()
		wantUntouched(t, front.passed(), requests)
		if log := w.Backstay("log").Want(0).Stdout; strings.Contains(log, "repaired") {
			t.Errorf("there was nothing to repair:\n%s", log)
		}
		last := requests[len(requests)-1]
		w.wantListed(last)
		w.wantEachTurnOnce(last)
	})
}

func wantUntouched(t *testing.T, sent []passed, got []provider.Request) {
	t.Helper()
	if len(sent) != len(got) {
		t.Fatalf("the host sent %d requests, and the model got %d", len(sent), len(got))
	}
	for i, p := range sent {
		if repairs := p.answer.Get("Backstay-Repaired"); repairs != "" || !bytes.Equal(p.body, got[i].Body) {
			t.Errorf("request %d has %q repairs, and went from\n%s\nto\n%s", i, repairs, tail(string(p.body)), tail(string(got[i].Body)))
		}
	}
}

func (w *world) wantListed(last provider.Request) {
	w.T.Helper()
	var list struct {
		Conversations []struct {
			ID    string
			Turns int
		}
	}
	err := json.Unmarshal([]byte(w.Backstay("conversations", "--json").Want(0).Stdout), &list)
	id := last.Header.Get("X-Claude-Code-Session-Id") + last.Header.Get("Session-Id")
	if got, want := fmt.Sprint(list.Conversations), fmt.Sprintf("[{%s %d}]", id, len(last.Turns)); err != nil || got != want {
		w.T.Errorf("the conversations are %s (%v), want %s", got, err, want)
	}
}

func (w *world) wantEachTurnOnce(last provider.Request) {
	w.T.Helper()
	files, _ := filepath.Glob(filepath.Join(w.Home, "agents", "*", "transcripts", "*"))
	if len(files) != 1 {
		w.T.Fatalf("the transcripts are %q, want one", files)
	}
	data, _ := os.ReadFile(files[0])
	text := string(data)
	// Turns that are alike share a line, so there can be fewer.
	if written := strings.Count(text, "\n{\"turn\":"); written > len(last.Turns) {
		w.T.Errorf("%d turns were written for a conversation of %d", written, len(last.Turns))
	}
	once := []string{prompt}
	for i := range last.Results() {
		once = append(once, fmt.Sprint("./step.sh ", i+1), fmt.Sprint("finished step ", i+1))
	}
	for _, part := range once {
		if n := strings.Count(text, part); n != 1 {
			w.T.Errorf("the transcript holds %q %d times", part, n)
		}
	}
}
