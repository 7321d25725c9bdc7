package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rawjson"
)

// exchange is one request of a client, through all its attempts.
type exchange struct {
	*Gateway
	from     *http.Request
	route    modelRoute
	settings config.Gateway
	ticket   engine.Ticket
	// request is dropped once part of an answer has gone out, as it cannot be sent again.
	request llm.Request
	// said is the client's conversation until it is recorded, and talk the one in request.
	said, talk llm.Talk
	thread     *thread
	strand     *strand
	repairs    int
	view       *engine.Engine
	chain      []*link
	client     *client
}

// link is one model of the chain, as this request has found it.
type link struct {
	config.Model
	*endpoint
	// fault is why it has not answered, and out means that it never will.
	fault *llm.Fault
	out   bool
	// refusedKeys and unsigned count what was tried to make it answer.
	refusedKeys, unsigned, cuts int
	// loss is what was left out of the last request to it, and window its context if it has said.
	loss   llm.Loss
	window int64
}

func (g *Gateway) serveModel(w http.ResponseWriter, r *http.Request, route modelRoute, epoch int64) {
	pinned := g.meter.Config(r.Context())
	x := &exchange{Gateway: g, from: r, route: route, settings: pinned.Gateway.WithDefaults()}
	var fault *llm.Fault
	if x.request, fault = readRequest(w, r, route); fault == nil {
		if route.protocol != "" {
			x.said = g.threads.read(x.request)
		}
		x.join(r.Context())
		fault = x.admit(r.Context(), epoch)
	}
	if fault == nil {
		fault = x.linkUp(pinned.Models)
	}
	if fault == nil && route.protocol != "" {
		fault = x.amend(r.Context())
	}
	if fault != nil {
		refuse(w, route.family, fault)
		return
	}
	x.client = newClient(w, route, x.request.Stream && route.protocol != "")
	defer x.client.close()
	if fault := x.descend(r.Context()); fault != nil && r.Context().Err() == nil {
		x.client.fail(fault)
	}
}

func (x *exchange) admit(ctx context.Context, epoch int64) *llm.Fault {
	var err error
	x.ticket, err = x.meter.Admit(ctx, epoch, x.thread.id)
	return faultOf(err)
}

// agent is the engine as the client's run meets it.
func (x *exchange) agent() *engine.Engine {
	if x.view == nil {
		x.view = x.engine.For(x.ticket)
	}
	return x.view
}

// faultOf words one of the engine's errors for a client.
func faultOf(err error) *llm.Fault {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, model.ErrBreaker), errors.Is(err, model.ErrFenced):
		return &llm.Fault{Class: llm.Refused, Message: err.Error()}
	}
	return &llm.Fault{Class: llm.Local, Message: err.Error()}
}

func (x *exchange) linkUp(models []config.Model) *llm.Fault {
	for _, m := range models {
		if x.route.ownModel {
			m.Model = ""
		}
		if m.Protocol == x.route.family && (x.request.Body == nil || m.Serves(x.request.Model)) {
			x.chain = append(x.chain, &link{Model: m, endpoint: x.health.of(m, x.modelAt(m))})
		}
	}
	if len(x.chain) == 0 {
		return llm.Faultf(llm.NotFound, "no [[model]] with protocol = %q serves %.100q. Add one to backstay.toml, and run: backstay apply", x.route.family, x.request.Model)
	}
	if x.route.ownModel {
		x.chain = x.chain[:1]
	}
	// A stored response is known only where it was made.
	if x.request.Previous != "" {
		if i := slices.IndexFunc(x.chain, func(l *link) bool { return l.issued(rawjson.Of(x.request.Previous)) }); i > 0 {
			x.chain[0].fault = llm.Faultf(llm.NotFound, "the previous response is stored with another model")
			for _, l := range x.chain[:i] {
				l.out = true
			}
		}
	}
	return nil
}

func (x *exchange) modelAt(m config.Model) string {
	if m.Model != "" {
		return m.Model
	}
	return x.request.Model
}
