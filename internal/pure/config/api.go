package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/policy"
)

// API is one [[api]]: an outside service that the agent reaches through the gateway.
type API struct {
	Name        string      `json:"name"`
	URL         string      `json:"url"`
	Credentials Credentials `json:"credentials,omitzero"`
	// URLEnv is the variable in which the agent's client looks for the API's address.
	URLEnv string `json:"url_env,omitempty"`
	// IdempotentFor is how long the API remembers a key. It is zero if it takes none.
	IdempotentFor     time.Duration `json:"idempotent_for,omitempty"`
	IdempotencyHeader string        `json:"idempotency_header,omitempty"`
	// Reads are the requests that change nothing, though their method says otherwise.
	Reads []string `json:"reads,omitempty"`
}

// Variable is the one that always holds the API's address at the gateway.
func (a API) Variable() string {
	return "BACKSTAY_API_" + strings.ToUpper(strings.ReplaceAll(a.Name, "-", "_"))
}

// OnlyReads takes a method and a path.
func (a API) OnlyReads(method, path string) bool {
	return slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, method) ||
		slices.ContainsFunc(a.Reads, func(read string) bool { return policy.Names(a.Name+" "+read, a.Name+" "+method+" "+path) })
}

// APINamed returns nil if there is none.
func (c Config) APINamed(name string) *API {
	if i := slices.IndexFunc(c.APIs, func(a API) bool { return strings.EqualFold(a.Name, name) }); i >= 0 {
		return &c.APIs[i]
	}
	return nil
}

func (a *API) set(key string, v value) (err error) {
	switch key {
	case "name":
		if a.Name, _ = v.text(); len(a.Name) > maxNameRunes || !variableName().MatchString(strings.ReplaceAll(a.Name, "-", "_")) {
			err = errors.New(`must be a short word of letters, digits, '_' and '-', such as "stripe"`)
		}
	case "url":
		a.URL, err = v.upstreamURL("https://api.stripe.com")
	case "url_env":
		if a.URLEnv, _ = v.text(); !variableName().MatchString(a.URLEnv) || a.URLEnv == "PATH" || a.URLEnv == "HOME" {
			err = errors.New(`must be the name of a variable, such as "GITHUB_API_URL"`)
		}
	case "idempotent_for":
		if a.IdempotentFor, err = v.positiveDuration(); err != nil {
			err = errors.New(`must say how long the API remembers an idempotency key, such as "24h"; remove it if the API takes none`)
		}
	case "idempotency_header":
		if a.IdempotencyHeader, _ = v.text(); !headerName().MatchString(a.IdempotencyHeader) {
			err = errors.New(`must be the name of a header, such as "Idempotency-Key"`)
		}
	case "reads":
		a.Reads, err = v.texts()
		for _, read := range a.Reads {
			if problem := policy.CheckRequest("api " + read); problem != "" {
				return fmt.Errorf(`has %.100q, which %s, as in "POST /v1/search"`, read, problem)
			}
		}
	default:
		err = a.Credentials.set(key, v)
	}
	return err
}

const maxAPIs = 100

func (d *decoder) validateAPIs() error {
	for i, a := range d.config.APIs {
		switch t := d.tables["api"][i]; {
		case i == maxAPIs:
			return mistakeAt(t.offset, "there are more than %d APIs; remove some", maxAPIs)
		case a.Name == "":
			return t.mistakeIn("name", errors.New(`name is missing; add one, as in name = "stripe"`))
		case a.URL == "":
			return t.mistakeIn("url", errors.New(`url is missing; add the API's address, as in url = "https://api.stripe.com"`))
		case a.IdempotencyHeader != "" && a.IdempotentFor == 0:
			return t.mistakeIn("idempotency_header", errors.New(`idempotency_header needs the time for which the API remembers a key; add idempotent_for = "24h", or what its manual says`))
		case slices.ContainsFunc(d.config.APIs[:i], func(other API) bool { return other.Variable() == a.Variable() }):
			return t.mistakeIn("name", fmt.Errorf("there is already an API named %s; rename one", a.Name))
		}
	}
	for i, rule := range d.config.Rules {
		if name := rule.API(); name != "" && d.config.APINamed(name) == nil {
			return d.tables["rule"][i].mistakeIn("tool", fmt.Errorf("tool names a request to %.100q, and no [[api]] has that name; add one, or correct the name", name))
		}
	}
	return nil
}
