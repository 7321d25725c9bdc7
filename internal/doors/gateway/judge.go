package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/watch"
)

// Lend gives an environment that leads to a gateway, if one is configured: the caller's own, or else a new one until done is called.
func Lend(e *engine.Engine, env engine.Environ, tell func(string)) (_ engine.Environ, done func(), err error) {
	if !e.Config().HasGateway() {
		return env, func() {}, nil
	}
	tokens, err := e.Tokens()
	if _, ours := tokens.Bearer(env.Get("BACKSTAY_GATEWAY_TOKEN")); err != nil || ours && env.Get("BACKSTAY_GATEWAY") != "" {
		return env, func() {}, err
	}
	g, err := Start(e, "127.0.0.1:0", tell)
	if err != nil {
		return nil, nil, err
	}
	return g.Equip(env, e.Epoch()), func() { _ = g.Close() }, nil // it has told of any count that it could not write
}

// Judge asks a watcher's model through the gateway that env leads to, so that it has the fallbacks and counts against the budgets.
func Judge(ctx context.Context, c *config.Config, env engine.Environ, w watch.Watcher, instructions, question string) (string, error) {
	m, err := c.JudgeFor(w)
	if err != nil {
		return "", err
	}
	p := llm.Chat
	if m.Protocol == llm.Anthropic {
		p = llm.Messages
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, env.Get("BACKSTAY_GATEWAY")+"/v1"+string(p), bytes.NewReader(p.Question(m.Model, instructions, question)))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+env.Get("BACKSTAY_GATEWAY_TOKEN"))
	if request.Header.Set("Content-Type", "application/json"); p == llm.Messages {
		request.Header.Set("Anthropic-Version", "2023-06-01")
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(llm.Classify(response.StatusCode, body).Message)
	}
	return p.Reply(bytes.TrimSpace(body)), err
}
