// Package listener is backstay's HTTP server: its limits, and the
// upkeep that goes with a process that stays. It logs no request, since a path
// can hold a link's token.
package listener

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/processes/postman"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	// writeTimeout outlasts the rollback of a large workspace.
	writeTimeout = 10 * time.Minute
	idleTimeout  = time.Minute
	// drain is how long the requests under way get once the server is told to stop.
	drain     = 5 * time.Second
	tidyEvery = time.Second
)

// Serve answers on l until ctx ends. If e is not nil, it also delivers that agent's outbox and ends its overdue questions.
func Serve(ctx context.Context, e *engine.Engine, l net.Listener, pages http.Handler, tell func(string)) error {
	server := &http.Server{
		Handler: pages, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	var work sync.WaitGroup
	if e != nil {
		post := postman.NewResident()
		post.Wake(e)
		defer post.Stop()
		work.Go(func() { keepTidy(ctx, e, tell) })
	}
	work.Go(func() {
		if err := server.Serve(l); ctx.Err() == nil {
			failure = err
			stop()
		}
	})
	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	work.Wait()
	return failure
}

// keepTidy tells of a fault once, and not every second that it lasts.
func keepTidy(ctx context.Context, e *engine.Engine, tell func(string)) {
	for ticks, failing := time.Tick(tidyEvery), false; ; {
		err := e.Tidy(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			tell("overdue questions cannot be ended for now: " + err.Error())
		}
		failing = err != nil
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
