package gateway

import (
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/llm"
)

// Variables point the clients of the pinned models and APIs at a gateway.
func Variables(c *config.Config, address, token string) engine.Environ {
	base := "http://" + address
	env := engine.Environ{"BACKSTAY_GATEWAY=" + base, "BACKSTAY_GATEWAY_TOKEN=" + token}
	if speaks(c, llm.Anthropic) {
		env = env.With("ANTHROPIC_BASE_URL="+base, "ANTHROPIC_API_KEY="+token)
	}
	if speaks(c, llm.OpenAI) {
		env = env.With("OPENAI_BASE_URL="+base+"/v1", "OPENAI_API_KEY="+token)
	}
	for _, a := range c.APIs {
		for _, name := range []string{a.Variable(), a.URLEnv} {
			if name != "" {
				env = env.With(name + "=" + base + apiPrefix + a.Name)
			}
		}
		for _, name := range a.Credentials.From(config.KeyEnv) {
			env = env.With(name + "=" + token)
		}
	}
	return env
}

func speaks(c *config.Config, family llm.Family) bool {
	return slices.ContainsFunc(c.Models, func(m config.Model) bool { return m.Protocol == family })
}

// Equip gives a run's process its token, and takes away the variables that hold real keys.
func (g *Gateway) Equip(env engine.Environ, epoch int64) engine.Environ {
	c := g.engine.Config()
	withheld := c.KeysFrom(config.KeyEnv)
	if speaks(c, llm.Anthropic) {
		withheld = append(withheld, "ANTHROPIC_AUTH_TOKEN") // a client would send it in place of the key
	}
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(withheld, name)
	})
	return withoutProxy(env).With(Variables(c, g.address, g.tokens.For(engine.Bearer{Epoch: epoch}))...)
}

// withoutProxy keeps a client from sending its requests for loopback, with their token, to a proxy.
func withoutProxy(env engine.Environ) engine.Environ {
	if env.Get("HTTP_PROXY")+env.Get("http_proxy")+env.Get("ALL_PROXY")+env.Get("all_proxy") == "" {
		return env
	}
	direct := strings.Trim(env.Get("no_proxy")+","+env.Get("NO_PROXY"), ",")
	if !strings.Contains(direct, "*") || len(direct) > len("*,*") {
		direct = strings.TrimPrefix(direct+",127.0.0.1", ",")
	}
	return env.With("NO_PROXY="+direct, "no_proxy="+direct)
}
