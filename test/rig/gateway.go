package rig

import (
	"regexp"
	"syscall"
)

// Gateway is a running backstay serve.
type Gateway struct {
	*Process
	// Token is that of callers outside any run.
	URL, Token string
}

// Gateway starts one on a free port.
func (w *World) Gateway() Gateway {
	w.T.Helper()
	g := Gateway{Process: w.Start("backstay", "serve", "--listen", "127.0.0.1:0", "--gateway", "127.0.0.1:0")}
	listening := regexp.MustCompile(`is on (127\.0\.0\.1:\d+)\.`)
	w.Await("the gateway", func() bool { return listening.MatchString(g.Stderr()) || g.Ended() })
	if g.Ended() {
		w.T.Fatalf("the gateway ended: %s", g.Stderr())
	}
	g.URL = "http://" + listening.FindStringSubmatch(g.Stderr())[1]
	g.Token = w.Sh(`eval "$(backstay serve --env)" && printf %s "$BACKSTAY_GATEWAY_TOKEN"`).Want(0).Stdout
	return g
}

// Stop ends it in good order, so that all that it has counted is in the store.
func (g Gateway) Stop() Result {
	g.t.Helper()
	g.Signal(syscall.SIGTERM)
	return g.Wait().Want(0)
}
