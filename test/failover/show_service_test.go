//go:build linux

package failover_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/backstay/backstay/fence"
)

// service is the outside world of the show. It counts for itself, apart from any fence.
type service struct {
	*httptest.Server
	// ambush, if it has a value, is called while a fenced action is about to write.
	ambush chan func()

	mu      sync.Mutex
	history []step
	effects map[string]int
	once    map[string]bool
	highest int64
	// stale counts the fenced writes that landed after a later epoch had been here, and refused those that were turned away.
	stale, refused int
}

func newService(t *testing.T, fencing bool) *service {
	s := &service{ambush: make(chan func(), 1), effects: map[string]int{}, once: map[string]bool{}}
	behind := http.NewServeMux()
	behind.HandleFunc("POST /fenced/{key}", s.write)
	behind.HandleFunc("GET /fenced/", s.raise)
	mux := http.NewServeMux()
	if fencing {
		mux.Handle("/fenced/", s.countRefusals((&fence.Guard{Marks: fence.Folder(t.TempDir())}).Middleware(behind)))
	} else {
		mux.Handle("/fenced/", behind)
	}
	for _, kind := range []string{probed, idempotent, bare} {
		mux.HandleFunc("POST /"+kind+"/{key}", s.write)
	}
	mux.HandleFunc("GET /prepare/{key}", s.prepare)
	mux.HandleFunc("GET /effects/{key}", func(w http.ResponseWriter, r *http.Request) {
		if s.count(r.PathValue("key")) == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *service) countRefusals(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		if w.WriteHeader(answer.Code); answer.Code == http.StatusPreconditionFailed && r.Method == http.MethodPost {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.refused++
		}
	})
}

func (s *service) count(key string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.effects[key]
}

// prepare and write take a while, so that most faults find an action in flight, on either side of its effect.
func (s *service) prepare(_ http.ResponseWriter, r *http.Request) {
	if kindOf(r.PathValue("key")) == fenced {
		select {
		case spring := <-s.ambush:
			spring()
		default:
		}
	}
	time.Sleep(40 * time.Millisecond)
}

func (s *service) write(w http.ResponseWriter, r *http.Request) {
	key, once, call := r.PathValue("key"), r.URL.Query().Get("once"), now()
	token, _ := fence.FromHeader(r.Header)
	time.Sleep(20 * time.Millisecond)
	defer time.Sleep(40 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case now() > number(r.Header.Get("Until")):
		w.WriteHeader(http.StatusGone)
		return
	case kindOf(key) == idempotent && s.once[once]:
		return
	case kindOf(key) == fenced:
		if token.Epoch < s.highest {
			s.stale++
		}
		s.highest = max(s.highest, token.Epoch)
	}
	s.effects[key]++
	s.once[once] = true
	s.history = append(s.history, step{What: wrote, Key: key, Epoch: token.Epoch, Call: call, Return: now()})
}

func (s *service) raise(_ http.ResponseWriter, r *http.Request) {
	call := now()
	token, _ := fence.FromHeader(r.Header)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.highest = max(s.highest, token.Epoch)
	s.history = append(s.history, step{What: raised, Epoch: token.Epoch, Call: call, Return: now()})
}
