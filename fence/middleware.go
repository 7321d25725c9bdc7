package fence

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Middleware serves each request under [Guard.Do]. Any request with a token raises the
// fence, so a GET of any page will do for that. GET, HEAD and OPTIONS pass without a token.
//
// A request that is turned away has not reached next. Its status is 412 for a stale token,
// 428 for none, 400 for one that is malformed, and 503 if the marks cannot be read or saved.
func (g *Guard) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t, err := FromHeader(r.Header)
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
		switch {
		case errors.Is(err, ErrNoToken) && reads:
			next.ServeHTTP(w, r)
		case errors.Is(err, ErrNoToken):
			http.Error(w, "a write needs the headers "+AgentHeader+" and "+EpochHeader, http.StatusPreconditionRequired)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		default:
			g.serve(w, r, t, next)
		}
	})
}

func (g *Guard) serve(w http.ResponseWriter, r *http.Request, t Token, next http.Handler) {
	err := g.Do(r.Context(), t, func(ctx context.Context) error {
		defer cutOffIfOvertaken(ctx, w)()
		next.ServeHTTP(w, r.WithContext(ctx))
		return nil
	})
	if errors.Is(err, ErrStale) {
		http.Error(w, err.Error(), http.StatusPreconditionFailed)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

// cutOffIfOvertaken keeps a client that froze half way through its body from holding the next epoch up.
func cutOffIfOvertaken(ctx context.Context, w http.ResponseWriter) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(done)
		if errors.Is(context.Cause(ctx), ErrStale) {
			// Where deadlines are not supported, the server's own timeouts end it.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now())
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second))
		}
	})
	return func() {
		if !cancel() {
			<-done // w must not be used once the handler has returned
		}
	}
}
