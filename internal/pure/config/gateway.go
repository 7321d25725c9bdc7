package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/spend"
)

// Model is one [[model]]: a link in the chain of fallbacks.
type Model struct {
	Protocol llm.Family `json:"protocol"`
	URL      string     `json:"url"`
	// Model replaces the one that a request names.
	Model string `json:"model,omitempty"`
	// For limits it to requests for these models, where * stands for any text.
	For         []string     `json:"for,omitempty"`
	Credentials Credentials  `json:"credentials,omitzero"`
	Prices      spend.Prices `json:"prices,omitzero"`
}

// Base is what a protocol's path is added to. Anthropic's SDKs add /v1 to an address, and OpenAI's expect it there.
func (m Model) Base() string {
	u, _ := url.Parse(m.URL)
	if u.Path == "" || m.Protocol == llm.Anthropic && !strings.HasSuffix(u.Path, "/v1") {
		return m.URL + "/v1"
	}
	return m.URL
}

// Serves reports whether a request for a model may go to it.
func (m Model) Serves(requested string) bool {
	return len(m.For) == 0 || slices.ContainsFunc(m.For, func(pattern string) bool { return starMatch(pattern, requested) })
}

func starMatch(pattern, name string) bool {
	first, rest, starred := strings.Cut(pattern, "*")
	if !starred || !strings.HasPrefix(name, first) {
		return pattern == name
	}
	name = name[len(first):]
	parts := strings.Split(rest, "*")
	for _, part := range parts[:len(parts)-1] {
		var found bool
		if _, name, found = strings.Cut(name, part); !found {
			return false
		}
	}
	return strings.HasSuffix(name, parts[len(parts)-1])
}

func (m *Model) set(key string, v value) (err error) {
	switch key {
	case "protocol":
		m.Protocol, err = oneOf(v, llm.Anthropic, llm.OpenAI)
	case "url":
		m.URL, err = v.upstreamURL("https://api.anthropic.com")
		for _, p := range []llm.Protocol{llm.Messages, llm.Chat, llm.Responses} {
			m.URL = strings.TrimSuffix(m.URL, string(p)) // a provider's manual gives the whole address
		}
	case "model":
		m.Model, err = v.text()
	case "for":
		m.For, err = v.texts()
	case "input_price":
		m.Prices.Input, err = v.amount()
	case "output_price":
		m.Prices.Output, err = v.amount()
	case "cache_read_price":
		m.Prices.CacheRead, err = v.amount()
	case "cache_write_price":
		m.Prices.CacheWrite, err = v.amount()
	default:
		err = m.Credentials.set(key, v)
	}
	return err
}

func (v value) amount() (*float64, error) {
	f, err := strconv.ParseFloat(strings.ReplaceAll(string(v.node.Data), "_", ""), 64)
	if inRange := f >= 0 && f <= 1e12; err != nil || !inRange {
		return nil, errors.New("must be a number that is not negative, such as 20, 2.50 or 5_000_000, with no quotes, comma, unit or currency")
	}
	return &f, nil
}

// Gateway is the [gateway] table.
type Gateway struct {
	Listen   string        `json:"listen,omitempty"`
	Hold     Hold          `json:"hold,omitempty"`
	Stall    time.Duration `json:"stall,omitempty"`
	Timeout  time.Duration `json:"timeout,omitempty"`
	Patience time.Duration `json:"patience,omitempty"`
	// Unrecorded keeps conversations off the disk.
	Unrecorded bool `json:"unrecorded,omitempty"`
}

// Hold says when a streamed answer is kept back until it is whole.
type Hold string

// The choices.
const (
	HoldWhenShaky Hold = "when_shaky"
	HoldAlways    Hold = "always"
	HoldNever     Hold = "never"
)

// WithDefaults fills in what the file leaves out.
func (g Gateway) WithDefaults() Gateway {
	g.Listen, g.Hold = cmp.Or(g.Listen, "127.0.0.1:7808"), cmp.Or(g.Hold, HoldWhenShaky)
	g.Stall, g.Timeout, g.Patience = cmp.Or(g.Stall, 2*time.Minute), cmp.Or(g.Timeout, 10*time.Minute), cmp.Or(g.Patience, 2*time.Minute)
	return g
}

func (g *Gateway) set(key string, v value) (err error) {
	switch key {
	case "listen":
		if g.Listen, _ = v.text(); !IsLoopback(g.Listen) {
			err = errors.New(`must be a loopback address with a port, such as "127.0.0.1:7808"; the gateway holds your keys, and speaks plain HTTP`)
		}
	case "hold":
		g.Hold, err = oneOf(v, HoldWhenShaky, HoldAlways, HoldNever)
	case "stall":
		g.Stall, err = v.positiveDuration()
	case "timeout":
		g.Timeout, err = v.positiveDuration()
	case "record":
		g.Unrecorded, err = v.boolean()
		g.Unrecorded = !g.Unrecorded
	case "patience":
		g.Patience, err = v.positiveDuration()
	}
	return err
}

// HasGateway reports whether there is anything for a gateway to stand in front of.
func (c Config) HasGateway() bool { return len(c.Models)+len(c.APIs) > 0 }

func setBudget(b *spend.Budget, key string, v value) (err error) {
	var amount *float64
	if key == "per" {
		b.Per, err = oneOf(v, spend.Hour, spend.Day, spend.Month, spend.Task, spend.Conversation)
	} else if amount, err = v.amount(); err == nil && *amount == 0 {
		err = errors.New("must be more than zero; to stop the agent, run: backstay pause")
	}
	switch {
	case err != nil:
	case key == "tokens":
		b.Tokens = max(1, int64(*amount))
	case key == "cost":
		b.Cost = *amount
	}
	return err
}

const maxModels = 32

func (d *decoder) validateGateway() error {
	costed := slices.ContainsFunc(d.config.Budgets, func(b spend.Budget) bool { return b.Cost > 0 })
	for i, m := range d.config.Models {
		switch t := d.tables["model"][i]; {
		case i == maxModels:
			return mistakeAt(t.offset, "there are more than %d models; remove some", maxModels)
		case m.Protocol == "":
			return t.mistakeIn("protocol", errors.New(`protocol is missing; add protocol = "anthropic" or "openai"`))
		case m.URL == "":
			return t.mistakeIn("url", errors.New(`url is missing; add the API's address, as in url = "https://api.anthropic.com"`))
		case (costed || m.Prices != spend.Prices{}) && (m.Prices.Input == nil || m.Prices.Output == nil):
			return mistakeAt(t.offset, "its cost cannot be counted; give both input_price and output_price, for a million tokens, or 0 if it is free")
		}
	}
	for i, b := range d.config.Budgets {
		switch t := d.tables["budget"][i]; {
		case len(d.config.Models) == 0:
			return mistakeAt(t.offset, "a budget counts what passes the gateway, and there is no [[model]]; add one")
		case b.Per == "":
			return t.mistakeIn("per", errors.New(`per is missing; add per = "day", or "hour", "month", "task" or "conversation"`))
		case b.Tokens == 0 && b.Cost == 0:
			return mistakeAt(t.offset, "this budget limits nothing; add tokens or cost")
		case slices.ContainsFunc(d.config.Budgets[:i], func(other spend.Budget) bool { return other.Per == b.Per }):
			return t.mistakeIn("per", fmt.Errorf("there is already a budget per %s; merge the two", b.Per))
		}
	}
	return nil
}
