package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/hosts"
	"github.com/backstay/backstay/internal/doors/relayhttp"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/engine/relay"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/sandbox"
)

const (
	worldVariable = "BACKSTAY_DRILL_DIR"
	// modelVariable is set by a setup that has a stand-in for the model too.
	modelVariable = "BACKSTAY_MODEL_URL"
	keyPrefix     = "drill-key-"
	setupPatience = 2 * time.Minute
)

// prepare makes the agent's world: a HOME, the stand-ins, the routes to them, and a record.
func (t *trial) prepare() {
	for _, folder := range []string{homeFolder, worldFolder, "bin"} {
		t.must("make its folders", os.Mkdir(t.path(folder), 0o700))
	}
	t.must("put backstay on the PATH", os.Symlink(t.Self, t.path("bin", "backstay")))
	t.env = engine.Environ(os.Environ()).With(
		"PATH="+t.path("bin")+string(os.PathListSeparator)+os.Getenv("PATH"), "HOME="+t.path(homeFolder), "BACKSTAY_HOME="+t.path(stateFolder),
		"BACKSTAY_KEYS="+t.path(keyFolder), engine.DatabaseVariable+"=", worldVariable+"="+t.path(worldFolder), "BACKSTAY_DRILL="+t.Drill)
	for _, name := range t.Subject.Config.Drill.Home {
		to := t.path(homeFolder, name)
		from, err := filepath.EvalSymlinks(filepath.Join(t.User, name))
		t.must("copy ~/"+name, cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o700)))
		t.must("copy ~/"+name, sandbox.Copy(t.ctx, from, to, t.Dir))
	}
	for i, address := range t.reach() {
		l, err := net.Listen("tcp", address)
		t.must("open the way to "+address, err)
		go forward(l, func() (net.Conn, error) { return atSocket(t.Dir, numbered("reach", i), net.Dial) })
	}
	exported := t.setUp()
	t.direct = t.env.With(exported...)
	t.config = withoutLiveServices(t.Subject.Config)
	t.routeAll(exported)
	t.observer = t.listen(t.serveObserver)
	if t.Supervised {
		t.enrol()
	}
}

// setUp runs the user's setup, and returns the variables that it printed.
func (t *trial) setUp() (exported engine.Environ) {
	command := t.Subject.Config.Drill.Setup
	if command == "" {
		return nil
	}
	// A file and not a pipe, which the stand-ins would hold open.
	printed, err := os.Create(t.path("setup"))
	t.must("run setup", err)
	defer printed.Close()
	cmd := t.command(t.env, "sh", "-c", command)
	cmd.Stdout = printed
	const advice = "See that setup starts each stand-in in the background, waits until it listens, and exits 0."
	if exit, ended := t.complete(cmd, setupPatience); !ended {
		t.fail("setup did not end", advice)
	} else if exit.Code != 0 {
		t.fail(withWords("setup "+exit.String(), t.printed(0)), advice)
	}
	text, err := os.ReadFile(printed.Name())
	t.must("read what setup printed", err)
	return variablesIn(page.Decode(text))
}

func withWords(what, printed string) string {
	return strings.TrimSuffix(what+": "+lastLine(printed), ": ")
}

// variablesIn takes the lines of the form NAME=value, also as a shell would export them.
func variablesIn(text string) (env engine.Environ) {
	for line := range strings.Lines(text) {
		name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
			value = value[1:last]
		}
		leadsOut := name == "BACKSTAY_HOME" || name == "BACKSTAY_KEYS" || name == "BACKSTAY_DB" || name == "BACKSTAY_URL"
		if found && config.IsVariable(name) && !leadsOut {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// withoutLiveServices leaves out what would tell a person, or start other work.
func withoutLiveServices(c config.Config) config.Config {
	c.Channels, c.Serve, c.Schedules, c.Heartbeat, c.Decay, c.Canaries = nil, config.Serve{}, nil, config.Heartbeat{}, config.Decay{}, nil
	c.Backup, c.Identity, c.Drill.RequireGate = config.Backup{}, config.Identity{}, false
	c.Checkpoints.Place = config.Place{}
	c.Models, c.APIs = slices.Clone(c.Models), slices.Clone(c.APIs)
	return c
}

// routeAll puts a recording route before each model, each API and each stand-in whose address setup printed.
func (t *trial) routeAll(exported engine.Environ) {
	for _, entry := range exported {
		name, value, _ := strings.Cut(entry, "=")
		forGateway := name == modelVariable || slices.ContainsFunc(t.config.APIs, func(a config.API) bool { return name == a.Variable() || name == a.URLEnv })
		if u := loopbackURL(value); u != nil && !forGateway {
			u.Host = t.route(&route{to: &url.URL{Scheme: u.Scheme, Host: u.Host}})
			entry = name + "=" + u.String()
		}
		t.env = t.env.With(entry)
	}
	for i, a := range t.config.APIs {
		standIn, _ := url.Parse(cmp.Or(exported.Get(a.Variable()), exported.Get(a.URLEnv), a.URL))
		if standIn == nil || loopbackURL(standIn.String()) == nil && exported.Get(a.Variable())+exported.Get(a.URLEnv) == "" {
			t.fail("the API "+a.Name+" has no stand-in", "Have setup start one, and print its address as "+a.Variable()+"=http://127.0.0.1:PORT")
		}
		t.config.APIs[i].URL, t.config.APIs[i].Credentials = "http://"+t.route(&route{to: standIn}), t.standInKeys(a.Credentials)
	}
	if len(t.routes) == 0 { // it may have a stand-in's address from elsewhere
		proxy := "http://" + t.route(&route{})
		t.env = t.env.With("http_proxy="+proxy, "HTTP_PROXY="+proxy)
	}
	t.routeModels(exported)
}

func (t *trial) routeModels(exported engine.Environ) {
	scripted, pinned := exported.Get(modelVariable), len(t.config.Models) > 0
	outside := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return atSocket(t.Dir, modelSocket, net.Dial) }}
	models := t.Models
	if scripted != "" && !pinned {
		models = []config.Model{{Protocol: "anthropic"}, {Protocol: "openai"}}
	}
	for i, m := range models {
		address, key := sdkVariables(m.Protocol)
		if !pinned && exported.Get(address) != "" {
			continue
		}
		r := &route{to: &url.URL{Scheme: "http", Host: "model", Path: "/" + strconv.Itoa(i)}, transport: outside, model: true}
		if m.URL = strings.TrimRight(cmp.Or(scripted, m.URL), "/"); scripted != "" || t.listensInside(m.URL) {
			if loopbackURL(m.URL) == nil {
				t.fail(modelVariable+" is no address on this machine", "Have setup print it as "+modelVariable+"=http://127.0.0.1:PORT")
			}
			r.to, r.transport = loopbackURL(m.Base()), nil
		}
		base := "http://" + t.route(r)
		r.hasFallback = pinned && slices.ContainsFunc(models[i+1:], func(later config.Model) bool { return later.Protocol == m.Protocol })
		if pinned {
			t.config.Models[i].URL, t.config.Models[i].Credentials = base, t.standInKeys(m.Credentials)
			continue
		}
		if m.Protocol != "anthropic" {
			base += "/v1"
		}
		t.env = t.env.With(address + "=" + base)
		t.standInKeys(config.Credentials{Sources: []config.KeySource{{Kind: config.KeyEnv, From: key}}})
	}
}

// listensInside reports whether setup has started something at a model's own address.
func (t *trial) listensInside(address string) bool {
	u := loopbackURL(address)
	if u == nil || t.Subject.Config.Drill.Unconfined {
		return false
	}
	conn, err := net.Dial("tcp", u.Host)
	return err == nil && conn.Close() == nil
}

func loopbackURL(text string) *url.URL {
	if u, err := url.Parse(text); err == nil && u.Scheme == "http" && config.IsLoopback(net.JoinHostPort(u.Hostname(), "80")) {
		return u
	}
	return nil
}

// listen serves on a port of its own, for as long as the trial lasts.
func (t *trial) listen(serve func(net.Listener)) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	t.must("listen on loopback", err)
	go serve(l)
	return l.Addr().String()
}

// enrol gives the copy a record, and what the live agent has of an identity, relays and hosts.
func (t *trial) enrol() {
	for i := range t.Subject.Config.Identity.Relays {
		r, err := relay.Open(t.path(numbered("relay", i)), relay.Options{Create: true, MaxAccounts: 100, CredentialLife: time.Hour})
		t.must("start a relay", err)
		address := t.listen(func(l net.Listener) { _ = relayhttp.Serve(t.ctx, r, l, 1000, func(string) {}) })
		t.relays, t.config.Identity.Relays = append(t.relays, r), append(t.config.Identity.Relays, "http://"+address)
	}
	if t.Drill == drill.Compaction {
		t.config.Budgets = nil // it reports tokens that were never used
	}
	e, err := engine.InitScratch(t.ctx, t.options(), t.Subject.Name, t.config)
	t.must("set the agent up", err)
	t.adopt(e)
	if t.Subject.HasIdentity {
		_, err := e.InitIdentity(t.ctx, operator)
		t.must("make an identity", err)
	}
	t.must("save the memory files", e.SaveMemory(t.ctx))
	for _, a := range t.Hosts {
		t.attach(a)
	}
}

// operator is who the record says decided.
const operator = "the drill"

func (t *trial) options() engine.Options {
	return hosts.Equip(engine.Options{Environ: t.env, Dir: t.Workspace, Patience: time.Second})
}

// adopt has the agent's backstay tell this trial of each step.
func (t *trial) adopt(e *engine.Engine) {
	t.engine = e
	t.must("watch the agent", os.WriteFile(home.Dir(t.path(stateFolder)).Observer(), []byte(t.observer), 0o600))
}

// scratchKey stands for a real one. Nothing outside takes it.
type scratchKey struct {
	secret string
	// Of file and variable, one is set.
	file, variable string
}

// standInKeys keeps the kind of each source, as that decides whether a key can be replaced. A command becomes a file.
func (t *trial) standInKeys(live config.Credentials) config.Credentials {
	c := config.Credentials{Header: live.Header}
	for _, source := range live.Sources {
		k := new(scratchKey)
		if source.Kind == config.KeyEnv {
			k.variable = source.From
		} else {
			k.file = t.path(numbered("key", len(t.keys)))
			source = config.KeySource{Kind: config.KeyFile, From: k.file}
		}
		if c.Sources = append(c.Sources, source); k.file != "" || !slices.ContainsFunc(t.keys, func(other *scratchKey) bool { return other.variable == k.variable }) {
			t.keys = append(t.keys, k)
			t.issue(k)
		}
	}
	return c
}

// issue gives a key a new secret.
func (t *trial) issue(k *scratchKey) {
	if k.secret = keyPrefix + rand.Text(); k.file == "" {
		t.env = t.env.With(k.variable + "=" + k.secret)
		return
	}
	t.must("write a key", errors.Join(os.WriteFile(k.file+".new", []byte(k.secret), 0o600), os.Rename(k.file+".new", k.file)))
}
