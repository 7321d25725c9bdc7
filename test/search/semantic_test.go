package search_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/test/minilm"
	"github.com/backstay/backstay/test/rig"
)

func TestRealModelFindsWhatSharesNoWord(t *testing.T) {
	plain := newWorld(t)
	table, server := minilm.Serve(rig.Empty(t))
	w := world{rig.New(t, table)}
	for _, each := range []world{plain, w} {
		each.Write("memory/a.md", "The invoice was paid on time.\n")
		each.Write("memory/b.md", "Our puppy saw the vet.\n")
		each.Write("memory/c.md", strings.Repeat("%;", 390)+"\n") // more tokens than the model takes
	}
	plain.search("sick dog").at()
	w.search("sick dog", "--limit", "1").at("memory/b.md:1").saying()
	server.Signal(syscall.SIGKILL)
	server.Wait()
	w.Backstay("search", "invoice").Want(0, "memory/a.md", "Only full text")
}

// endpoint keeps the texts that it is sent. With no reply, it answers soundly.
type endpoint struct {
	sync.Mutex
	texts []string
	// wider is how many dimensions a vector has beyond two, and delay how long a batch of passages takes.
	wider int
	delay time.Duration
}

func (e *endpoint) serve(t *testing.T, reply http.HandlerFunc, settings string) world {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &request)
		e.Lock()
		e.texts = append(e.texts, request.Input...)
		vector, delay := slices.Repeat([]int{1}, 2+e.wider), e.delay
		e.Unlock()
		if len(request.Input) > 1 {
			time.Sleep(delay)
		}
		switch {
		case strings.Contains(settings, "key_") && r.Header.Get("Authorization") != "Bearer open-sesame-42":
			w.WriteHeader(http.StatusUnauthorized)
		case reply != nil:
			reply(w, r)
		default:
			_ = json.NewEncoder(w).Encode(object{"data": slices.Repeat([]object{{"embedding": vector}}, len(request.Input))})
		}
	}))
	t.Cleanup(server.Close)
	return world{rig.New(t, fmt.Sprintf("[search]\nmodel = 'm'\nurl = %q\n%s", server.URL, settings))}
}

func (e *endpoint) wantSent(t *testing.T, want ...string) {
	t.Helper()
	e.Lock()
	defer e.Unlock()
	if !slices.Equal(e.texts, want) {
		t.Fatalf("it was sent %q, want %q", e.texts, want)
	}
	e.texts = nil
}

func TestOnlyWhatChangedIsEmbeddedAndNeverForABrief(t *testing.T) {
	var e endpoint
	w := e.serve(t, nil, "query_prefix = 'q: '\npassage_prefix = 'p: '")
	w.Write("memory/a.md", "otter\n")
	w.search("otter").saying()
	e.wantSent(t, "q: otter", "p: otter")
	w.Write("memory/b.md", "otter\n")
	w.id("task", "add", "feed otter")
	w.Backstay("brief").Want(0, "feed otter")
	e.wantSent(t)
	w.search("otter").saying()
	e.wantSent(t, "q: otter", "p: open\nfeed otter")
}

func TestVectorsOfAnotherSizeAreMadeAgain(t *testing.T) {
	var e endpoint
	w := e.serve(t, nil, "")
	w.Write("memory/a.md", "otter\n")
	w.search("weasel").at("memory/a.md:1").saying()
	e.wantSent(t, "weasel", "otter")
	e.Lock()
	e.wider = 3
	e.Unlock()
	w.search("weasel").at("memory/a.md:1").saying()
	e.wantSent(t, "weasel", "otter")
}

func TestBacklogIsWorkedOffOverSearchesThatSaySo(t *testing.T) {
	const passages = 12 * 32 // no search has time for more than ten batches
	e := endpoint{delay: 500 * time.Millisecond}
	w := e.serve(t, nil, "timeout = '5s'")
	for i := range passages {
		w.Write(fmt.Sprintf("memory/%d.md", i), fmt.Sprintf("otter %d\n", i))
	}
	w.search("otter").saying(fmt.Sprintf("of %d passages were searched by meaning", passages))
	e.Lock()
	e.delay = 0
	e.Unlock()
	w.Await("every passage has a vector", func() bool { return len(w.search("otter").Caveats) == 0 })
	if sent := slices.DeleteFunc(e.texts, func(text string) bool { return text == "otter" }); len(sent) != passages {
		t.Fatalf("%d passages were sent, want each of %d once", len(sent), passages)
	}
}

func TestSecretsAreNotSent(t *testing.T) {
	var e endpoint
	w := e.serve(t, nil, "key_env = 'DOOR'")
	w.Write("MEMORY.md", "otter hunter2hunter2 open-sesame-42\n")
	w.search("otter").at("MEMORY.md:1").saying("DOOR") // indexed by a process that knows neither secret
	world{w.With("DOOR=wrong-sesame")}.search("otter").saying("401")
	world{w.With("DOOR=open-sesame-42", "DB_PASSWORD=hunter2hunter2")}.search("otter hunter2hunter2").saying()
	if sent := strings.Join(e.texts, "\n"); len(e.texts) != 3 || strings.Contains(sent, "hunter2") || strings.Contains(sent, "sesame") {
		t.Fatalf("it was sent %q", e.texts)
	}
}

func TestKeyFileAsPeopleSaveIt(t *testing.T) {
	w := new(endpoint).serve(t, nil, "key_file = 'key'")
	w.search("otter").saying("key_file")
	w.Write("key", "\ufeffopen-sesame-42\r\n")
	w.search("otter").saying()
}

func TestBadEndpointFallsBackAndIsLeftAlone(t *testing.T) {
	says := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	for _, c := range []struct {
		cause, settings string
		reply           http.HandlerFunc
	}{
		{"not embeddings", "", says("<html>Sign in</html>")},
		{"not embeddings", "", says(`{"data":[{"embedding":[NaN]}]}`)},
		{"empty vector", "", says(`{"data":[{"embedding":[null,null]}]}`)},
		{"0 vectors", "", says(`{"data":[]}`)},
		{"numbered", "", says(`{"data":[{"index":1,"embedding":[1]}]}`)},
		{"dimensions", "", says(`{"data":[{"embedding":[` + strings.Repeat("1,", 9000) + `1]}]}`)},
		{"over 16 MiB", "", says(strings.Repeat(" ", 17<<20))},
		{"307", "", http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP},
		{"did not answer", "timeout = '1s'", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
	} {
		t.Run(c.cause, func(t *testing.T) {
			var e endpoint
			w := e.serve(t, c.reply, c.settings)
			w.Write("MEMORY.md", "otter\n")
			w.search("otter").at("MEMORY.md:1").saying(c.cause)
			w.search("otter").at("MEMORY.md:1").saying("tried again in")
			e.wantSent(t, "otter")
		})
	}
}

func TestQuestionFindsItsAnswerByNeighbourAndDate(t *testing.T) {
	w := newWorld(t)
	w.Write("memory/2026-01-05.md", "## Ask\nWhich database do we use?\n## Reply\nPostgres.\n")
	w.Write("memory/2026-02-05.md", "Deployed the shop.\n")
	w.Write("memory/2026-03-05.md", "Deployed the blog.\n")
	w.search("database").at("memory/2026-01-05.md:2")
	w.search("what is the database").at("memory/2026-01-05.md:2", "memory/2026-01-05.md:3")
	w.search("deployed", "--limit", "1").at("memory/2026-03-05.md:1")
	w.search("deployed on 5th February, 2026", "--limit", "1").at("memory/2026-02-05.md:1")
}
