package clients_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// passed is one request of a client to the gateway, and the head of its answer.
type passed struct {
	body   []byte
	status int
	answer http.Header
}

// tap stands between a client and the gateway, and notes what is posted.
type tap struct {
	route
	mu  sync.Mutex
	all []passed
}

func newTap(t *testing.T, to route) *tap {
	tapped := &tap{route: to}
	target, _ := url.Parse(to.url)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ModifyResponse: func(answer *http.Response) error {
			tapped.mu.Lock()
			defer tapped.mu.Unlock()
			if r.Method == http.MethodPost {
				tapped.all = append(tapped.all, passed{body, answer.StatusCode, answer.Header.Clone()})
			}
			return nil
		}}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	tapped.url = server.URL
	return tapped
}

func (t *tap) passed() []passed {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.all)
}
