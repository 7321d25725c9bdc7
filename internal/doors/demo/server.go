package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
)

// Counts is what a release server saw.
type Counts struct {
	Releases      int `json:"releases"`
	Announcements int `json:"announcements"`
}

// releaseServer knows nothing of backstay. Like most APIs, it makes a second
// release if it is asked twice.
type releaseServer struct {
	mu   sync.Mutex
	made map[string]int
	// firstRelease runs after that release is made and before the reply.
	firstRelease func()
}

func (s *releaseServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	if r.Method == http.MethodPost {
		s.made[r.URL.Path]++
	}
	n := s.made[r.URL.Path]
	s.mu.Unlock()
	switch {
	case n == 0:
		http.NotFound(w, r)
	case r.Method == http.MethodPost && r.URL.Path == releasePath && n == 1:
		s.firstRelease()
	case r.Method == http.MethodPost && r.URL.Path == refundPath && n == 1:
		panic(http.ErrAbortHandler) // the refund is made, and the connection breaks
	case r.Method == http.MethodPost:
		fmt.Fprintf(w, "created %s (number %d)\n", r.URL.Path, n)
	default:
		fmt.Fprintf(w, "found %s (number %d)\n", r.URL.Path, n)
	}
}

const (
	releasePath      = "/releases/v1.4.0"
	announcementPath = "/announcements/v1.4.0"
	refundPath       = "/refunds/order-1042"
	serverVariable   = "RELEASE_SERVER"
)

func (s *releaseServer) counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Counts{s.made[releasePath], s.made[announcementPath]}
}

// refunds says what came of the person's word on the refund that was unknown.
func (s *releaseServer) refunds() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.made[refundPath]; n != 1 {
		return fmt.Sprintf("The server counted %d refunds of order-1042. The first had been made, and \"It did not\" let it run again:\nbackstay takes your word, so check before you give it.", n)
	}
	return "The server counted 1 refund of order-1042: it had been made, and was not repeated."
}

// Request is the example agent's HTTP client, as a machine may have no curl. Its
// exit code suits a probe: 0 for success, 3 for not found, and 1 otherwise.
func Request(ctx context.Context, method, path, body string, out io.Writer) int {
	request, err := http.NewRequestWithContext(ctx, method, os.Getenv(serverVariable)+path, strings.NewReader(body))
	if err != nil {
		return 1
	}
	response, err := (&http.Transport{}).RoundTrip(request)
	if err != nil {
		return 1
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return 3
	}
	if _, err := io.Copy(out, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return 1
	}
	return 0
}
