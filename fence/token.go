// Package fence lets your own service refuse the writes of a run that has lost
// its lease. A client sends its agent's name and epoch with each request, and a
// [Guard] turns away any epoch below the highest that it has seen for that agent.
//
// A fence orders honest callers, and authenticates nobody. Put it behind your own
// authentication, which should also say who may speak for which agent.
package fence

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// The headers that carry a [Token].
const (
	AgentHeader = "Backstay-Agent"
	EpochHeader = "Backstay-Epoch"
)

// ErrNoToken means that a process or a request belongs to no run.
var ErrNoToken = errors.New("no agent and epoch were given")

const maxAgentBytes = 100

// Token says on whose behalf a write is made.
type Token struct {
	Agent string
	Epoch int64
}

// FromEnv reads the token that backstay run gives to all that it starts.
func FromEnv() (Token, error) { return parse(os.Getenv("BACKSTAY_AGENT"), os.Getenv("BACKSTAY_EPOCH")) }

// FromHeader reads the token of a request.
func FromHeader(h http.Header) (Token, error) {
	if len(h.Values(AgentHeader)) > 1 || len(h.Values(EpochHeader)) > 1 {
		return Token{}, errors.New("the agent or the epoch is given twice")
	}
	return parse(h.Get(AgentHeader), h.Get(EpochHeader))
}

func parse(agent, epoch string) (Token, error) {
	if agent == "" && epoch == "" {
		return Token{}, ErrNoToken
	}
	number, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		number = 0
	}
	t := Token{agent, number}
	return t, t.check()
}

func (t Token) check() error {
	if t.Agent == "" || len(t.Agent) > maxAgentBytes || strings.ContainsFunc(t.Agent, func(r rune) bool { return r < ' ' }) {
		return fmt.Errorf("the agent's name must be one line of 1 to %d bytes", maxAgentBytes)
	}
	if t.Epoch < 1 {
		return errors.New("the epoch must be a whole number from 1, as backstay run gives in BACKSTAY_EPOCH")
	}
	return nil
}

// Set puts the token in a request's headers.
func (t Token) Set(h http.Header) {
	h.Set(AgentHeader, t.Agent)
	h.Set(EpochHeader, strconv.FormatInt(t.Epoch, 10))
}

// Transport sends the token with every request. A nil next is [http.DefaultTransport].
func (t Token) Transport(next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return transport{t, next}
}

type transport struct {
	token Token
	next  http.RoundTripper
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	t.token.Set(r.Header)
	return t.next.RoundTrip(r)
}
