package relayhttp

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxAddresses = 50_000
	// bytesInRequest makes a large body count for more: each of its lines has a signature to check.
	bytesInRequest = 32 << 10
)

type limits struct {
	perSecond int
	mu        sync.Mutex
	by        map[netip.Prefix]*rate.Limiter
}

func newLimits(perSecond int) *limits {
	return &limits{perSecond: perSecond, by: map[netip.Prefix]*rate.Limiter{}}
}

// allow takes an IPv6 network for one address, as its owner has them all.
func (l *limits) allow(r *http.Request) bool {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := from.Addr().Unmap()
	key, _ := address.Prefix(min(address.BitLen(), 64))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.by[key] == nil {
		if len(l.by) == maxAddresses {
			clear(l.by)
		}
		l.by[key] = rate.NewLimiter(rate.Limit(l.perSecond), 2*l.perSecond)
	}
	return l.by[key].AllowN(time.Now(), min(1+int(max(0, r.ContentLength)/bytesInRequest), l.perSecond))
}
