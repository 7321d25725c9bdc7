package console

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
)

const (
	maxBodyBytes = 16 << 10
	bodyPatience = 30 * time.Second

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

var errTooFast = problem{http.StatusTooManyRequests, "Too many requests", "Nothing was done. Try again in a few seconds."}

// guard sets the headers of every answer, and refuses what no page of the console would have sent.
func (v *visit) guard() error {
	h := v.w.Header()
	for name, value := range map[string]string{
		"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Robots-Tag": "noindex, nofollow", "Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy": "same-origin", // a path holds the login's key, and no-referrer would blank the Origin of our own forms
	} {
		h.Set(name, value)
	}
	if !failpoint.Off(failpoint.PagePolicy) {
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Frame-Options", "DENY")
	}
	if !v.knownHost() && !failpoint.Off(failpoint.KnownHost) {
		return problem{http.StatusMisdirectedRequest, "This console does not go by that name", "If the name is yours, give it to the server: backstay serve --url https://NAME"}
	}
	if query, _ := url.QueryUnescape(v.r.URL.RawQuery); !isText(v.r.URL.Path + "?" + query) {
		return problem{http.StatusBadRequest, "That is not an address", "It holds a NUL, or bytes that are not UTF-8."}
	}
	if v.origins.Check(v.r) != nil && !failpoint.Off(failpoint.SameOrigin) {
		return problem{http.StatusForbidden, "That did not come from this console", "Another site sent it. Nothing was done."}
	}
	if v.r.Method != http.MethodPost {
		return nil
	}
	if !failpoint.Off(failpoint.RequestLimits) {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxBodyBytes)
	}
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyPatience))
	err := v.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return problem{http.StatusRequestEntityTooLarge, "That is too long", "Nothing was done. Go back and shorten it."}
	} else if err != nil {
		return problem{http.StatusBadRequest, "The form could not be read", "Nothing was done. Go back and send it again."}
	}
	return nil
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// knownHost is false of a name that another site may have pointed here. It can point no address, and has no certificate of ours.
func (v *visit) knownHost() bool {
	host := strings.ToLower((&url.URL{Host: v.r.Host}).Hostname())
	_, notAddress := netip.ParseAddr(host)
	return notAddress == nil || host == "localhost" || v.r.TLS != nil || v.host != "" && strings.EqualFold(host, v.host)
}

func (v *visit) address() string {
	address, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	return address
}

// limits bounds the requests of each login, and those of each address that bring none that is known.
// Behind a proxy all share an address, so a login that has been good is never held back by others' guesses.
type limits struct {
	mu                sync.Mutex
	logins, strangers map[uint64]*rate.Limiter
}

const (
	loginRate, loginBurst       = 50, 500
	strangerRate, strangerBurst = 5, 100
	maxLimiters                 = 50_000
)

func sumOf(l engine.Login) uint64 { return engine.Sum([]byte(l.Key), []byte(l.Secret)) }

func (l *limits) allow(held engine.Login, address string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter := l.logins[sumOf(held)]
	if limiter == nil {
		limiter = ensure(&l.strangers, engine.Sum([]byte(address)), strangerRate, strangerBurst)
	}
	return limiter.Allow() || failpoint.Off(failpoint.RequestLimits)
}

func (l *limits) know(held engine.Login) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ensure(&l.logins, sumOf(held), loginRate, loginBurst)
}

func ensure(all *map[uint64]*rate.Limiter, key uint64, perSecond rate.Limit, burst int) *rate.Limiter {
	if (*all)[key] == nil {
		if *all == nil || len(*all) >= maxLimiters {
			*all = map[uint64]*rate.Limiter{}
		}
		(*all)[key] = rate.NewLimiter(perSecond, burst)
	}
	return (*all)[key]
}
