package notify_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/backstay/backstay/internal/pure/notice"
	"github.com/backstay/backstay/test/rig"
)

const signingKey = "whsec_bm90aWZ5LXRlc3Qta2V5LW9mLTMyLWJ5dGVzLWxvbmch"

// receiver takes webhooks, and fails the test on one that is not validly signed.
type receiver struct {
	t       testing.TB
	address string
	server  *http.Server

	mu      sync.Mutex
	tries   []notice.Message
	respond http.HandlerFunc
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{t: t, address: rig.NotifyPorts.Free(t)}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *receiver) start() {
	l, err := net.Listen("tcp", r.address)
	// After a stop, a child of another test may hold the port between its fork and its exec.
	for end := time.Now().Add(time.Minute); err != nil && time.Now().Before(end); l, err = net.Listen("tcp", r.address) {
		time.Sleep(5 * time.Millisecond)
	}
	must(r.t, err)
	server := &http.Server{Handler: r}
	r.server = server
	go func() { _ = server.Serve(l) }()
}

func (r *receiver) stop() { _ = r.server.Close() }

func (r *receiver) table(name string) string {
	return fmt.Sprintf("[[notify]]\nkind = \"webhook\"\nname = %q\nurl = \"http://%s/in\"\nsecret_file = \"key\"", name, r.address)
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	verifier, _ := standardwebhooks.NewWebhook(signingKey)
	var payload struct{ Data notice.Message }
	if err := verifier.Verify(body, request.Header); err != nil || json.Unmarshal(body, &payload) != nil {
		r.t.Errorf("not a valid webhook (%v): %s", err, body)
	}
	r.mu.Lock()
	r.tries = append(r.tries, payload.Data)
	respond := r.respond
	r.mu.Unlock()
	if respond != nil {
		respond(w, request)
	}
}

// answer sets how later tries are answered. With nil they are taken.
func (r *receiver) answer(respond http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.respond = respond
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// hang answers no try until release, and then refuses them.
func (r *receiver) hang() (release func()) {
	return r.hangThen(http.StatusServiceUnavailable)
}

func (r *receiver) hangThen(code int) (release func()) {
	released := make(chan struct{})
	r.answer(func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-released:
			w.WriteHeader(code)
		case <-request.Context().Done():
		}
	})
	return func() {
		r.answer(nil)
		close(released)
	}
}

func (r *receiver) seen() []notice.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tries)
}

func (r *receiver) want(n int) []notice.Message {
	r.t.Helper()
	seen := r.seen()
	if len(seen) != n {
		r.t.Fatalf("%d message(s) arrived, want %d: %+v", len(seen), n, seen)
	}
	return seen
}

// message waits for the site's nth try, from 1.
func (s *site) message(n int) notice.Message {
	s.T.Helper()
	s.Await(fmt.Sprint("message ", n), func() bool { return len(s.hook.seen()) >= n })
	return s.hook.seen()[n-1]
}

func field(m notice.Message, label string) string {
	for _, f := range m.Fields {
		if f.Label == label {
			return f.Text
		}
	}
	return ""
}
