package plan

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/backstay/backstay/internal/pure/config"
)

// modelName has the model's place in the chain, as two may differ only in their keys.
func (f Facts) modelName(i int) string {
	m := f.Config.Models[i]
	if m.Model != "" {
		return f.shown(fmt.Sprintf("model %d, %s at %s", i+1, m.Model, host(m.URL)))
	}
	return f.shown(fmt.Sprintf("model %d at %s", i+1, host(m.URL)))
}

// host leaves out the parts of an address that may be secret.
func host(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

// requestsOf lists the patterns of the names that a model is asked for.
func requestsOf(m config.Model) []string { return either(len(m.For) > 0, m.For, []string{"*"}) }

func takesAnyOf(m, other config.Model) bool {
	return m.Protocol == other.Protocol && slices.ContainsFunc(requestsOf(other), m.Serves)
}

// modelsAfter lists where a request can go when the ith model fails.
func (f Facts) modelsAfter(i int) (next []int) {
	models := f.Config.Models
	for j := i + 1; j < len(models); j++ {
		if takesAnyOf(models[j], models[i]) || takesAnyOf(models[i], models[j]) {
			next = append(next, j)
		}
	}
	return next
}

// loneModels names those that are the only one to take some request.
func (f Facts) loneModels() (names []string) {
	for i, m := range f.Config.Models {
		others := slices.Delete(slices.Clone(f.Config.Models), i, i+1)
		if slices.ContainsFunc(requestsOf(m), func(request string) bool {
			return !slices.ContainsFunc(others, func(o config.Model) bool { return o.Protocol == m.Protocol && o.Serves(request) })
		}) {
			names = append(names, code(f.modelName(i)))
		}
	}
	return names
}

// keys sorts the models and APIs that have a key by whether a running gateway can get another.
func (f Facts) keys() (fresh, stuck []string) {
	sort := func(name string, c config.Credentials) {
		switch {
		case len(c.Sources) == 1 && c.Sources[0].Kind == config.KeyEnv:
			stuck = append(stuck, name)
		case len(c.Sources) > 0:
			fresh = append(fresh, name)
		}
	}
	for i, m := range f.Config.Models {
		sort(code(f.modelName(i)), m.Credentials)
	}
	for _, api := range f.Config.APIs {
		sort(f.quote(api.Name), api.Credentials)
	}
	return fresh, stuck
}
