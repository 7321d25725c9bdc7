package gateway

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"net/url"
	"strings"
	"sync"

	"github.com/backstay/backstay/internal/pure/breaker"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/plain"
)

// An agent chooses the names of models, so what is kept for each is bounded.
const (
	maxEndpoints  = 1000
	maxSignatures = 20_000
)

// endpoint is one model at one address, with one set of keys.
type endpoint struct {
	name, base string
	// shared is the same in every gateway that uses this model at this address, whatever its keys.
	shared string

	sync.Mutex
	breaker breaker.Breaker
	// accepts holds the signatures that it issued as true, and those that it refused as false.
	accepts memo[uint64, bool]
	// reported is what the record was last told: "" at first, well, or who stands in for it.
	reported string
	// picky means that it has refused a signature, so requests are searched for them.
	picky bool
}

type endpointKey struct {
	url, model string
	keys       config.KeySource
}

type health struct {
	sync.Mutex
	endpoints map[endpointKey]*endpoint
}

func (h *health) of(m config.Model, requested string) *endpoint {
	key := endpointKey{url: m.URL + " " + string(m.Protocol), model: requested}
	if len(m.Credentials.Sources) > 0 {
		key.keys = m.Credentials.Sources[0]
	}
	h.Lock()
	defer h.Unlock()
	e := h.endpoints[key]
	if e == nil {
		if h.endpoints == nil || len(h.endpoints) >= maxEndpoints {
			h.endpoints = map[endpointKey]*endpoint{}
		}
		u, _ := url.Parse(m.URL)
		e = &endpoint{name: cmp.Or(plain.Short(requested, 100), "the API") + " at " + u.Host + strings.TrimSuffix(u.Path, "/v1"), base: m.Base()}
		e.shared = fmt.Sprintf("%.16x", sha256.Sum256([]byte(e.base+" "+string(m.Protocol)+" "+requested)))
		h.endpoints[key] = e
	}
	return e
}

var seed = maphash.MakeSeed()

// judged says what is known of a signature. The caller holds the lock.
func (e *endpoint) judged(signature []byte) (accepted, known bool) {
	return e.accepts.get(maphash.Bytes(seed, signature), maxSignatures)
}

// judge notes it. The caller holds the lock.
func (e *endpoint) judge(signature []byte, accepted bool) {
	e.accepts.put(maphash.Bytes(seed, signature), accepted, maxSignatures)
}
