package gateway

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
)

const (
	// keepAliveEvery is well under the time after which hosts give a silent stream up.
	keepAliveEvery = 15 * time.Second
	// writeTimeout ends an exchange whose client has stopped reading.
	writeTimeout = 2 * time.Minute
)

// client is the way back to the agent.
type client struct {
	w       http.ResponseWriter
	route   modelRoute
	streams bool

	mu    sync.Mutex
	timer *time.Timer
	// opened means that a 200 has gone out, and answered that part of an answer has.
	opened, answered, closed bool
}

func newClient(w http.ResponseWriter, route modelRoute, streams bool) *client {
	c := &client{w: w, route: route, streams: streams}
	if streams {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.timer = time.AfterFunc(keepAliveEvery, c.keepAlive)
	}
	return c
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.timer != nil {
		c.timer.Stop()
	}
}

// committed reports whether the client has had anything that another answer could contradict.
func (c *client) committed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered
}

func (c *client) keepAlive() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.stream(c.route.protocol.KeepAlive())
	}
}

func (c *client) events(header http.Header, events []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.opened {
		maps.Copy(c.w.Header(), header)
	} else if !c.answered { // it is too late for a header
		if label := header.Get("Backstay-Fallback"); label != "" {
			c.stream([]byte(": backstay: " + header.Get("Backstay-Model") + " answers " + label + "\n\n"))
		}
		if label := header.Get("Backstay-Context"); label != "" {
			c.stream([]byte(": backstay: " + label + "\n\n"))
		}
	}
	c.answered = true
	c.stream(events)
}

// stream needs no error: a write that fails ends the request's context.
func (c *client) stream(events []byte) {
	if !c.opened {
		c.opened = true
		c.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	}
	_, _ = flushing{c.w}.Write(events)
	c.timer.Reset(keepAliveEvery)
}

func (c *client) whole(header http.Header, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered = true
	maps.Copy(c.w.Header(), header)
	respond(c.w, http.StatusOK, body)
}

func (c *client) fail(f *llm.Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.opened {
		c.stream(f.Events(c.route.protocol))
	} else {
		refuse(c.w, c.route.family, f)
	}
}

// refuse answers with an error in the shape of the client's API.
func refuse(w http.ResponseWriter, family llm.Family, f *llm.Fault) {
	h := w.Header()
	h.Set("Backstay-Error", string(f.Class))
	h.Set("X-Should-Retry", strconv.FormatBool(f.Class.Passing()))
	if f.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(f.RetryAfter.Seconds()))))
	}
	respond(w, f.HTTPStatus(), f.Body(family))
}

func respond(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	_ = deliver(w, status, body)
}

func deliver(w http.ResponseWriter, status int, body []byte) error {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, err := flushing{w}.Write(body)
	return err
}

// flushing sends each write at once, and gives up on a client that has stopped reading.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	control := http.NewResponseController(f.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := f.w.Write(data)
	return n, cmp.Or(err, control.Flush())
}
