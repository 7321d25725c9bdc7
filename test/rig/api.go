package rig

import (
	"regexp"
	"strings"
	"syscall"
)

// API is a real server of the API, on the store of its world.
type API struct {
	*Process
	URL   string
	World *World
	// Operator is a token for every agent.
	Operator string
	flags    []string
}

// API starts one.
func (w *World) API(flags ...string) *API {
	w.T.Helper()
	a := &API{URL: "http://127.0.0.1:0", World: w, flags: flags}
	a.Operator = a.Token("--scope", "operator", "--name", "on-call")
	a.Restart()
	return a
}

// Token makes one with the flags of token create.
func (a *API) Token(flags ...string) string {
	a.World.T.Helper()
	return strings.TrimSpace(a.World.Backstay(append([]string{"token", "create"}, flags...)...).Want(0).Stdout)
}

// Restart serves on the same address, once it has been killed.
func (a *API) Restart() {
	w := a.World
	w.T.Helper()
	_, address, _ := strings.Cut(a.URL, "://")
	a.Process = w.Start(append([]string{"backstay", "serve", "--api", address}, a.flags...)...)
	listening := regexp.MustCompile(`"url":"([^"]+)"`)
	w.Await("the server", func() bool { return listening.MatchString(a.Stderr()) || a.Ended() })
	if a.Ended() {
		w.T.Fatalf("the server ended: %s", a.Stderr())
	}
	a.URL = listening.FindStringSubmatch(a.Stderr())[1]
}

// Kill is kill -9.
func (a *API) Kill() {
	a.Signal(syscall.SIGKILL)
	a.Wait()
}

// Agent sets one up on the server. It returns its workspace as the agent has it, and as its operator does.
func (a *API) Agent(name string, config ...string) (agent, operator *World) {
	a.World.T.Helper()
	w := Bare(a.World.T).With("BACKSTAY_URL=" + a.URL)
	w.Write("backstay.toml", "[agent]\nname = '"+name+"'\n"+strings.Join(config, "\n"))
	operator = w.With("BACKSTAY_TOKEN=" + a.Operator)
	operator.Backstay("init").Want(0)
	return w.With("BACKSTAY_TOKEN=" + a.Token("--scope", "agent", "--agent", name)), operator
}

// Getenv reads one of the world's variables.
func (w *World) Getenv(name string) (value string) {
	for _, entry := range w.Env {
		if rest, is := strings.CutPrefix(entry, name+"="); is {
			value = rest
		}
	}
	return value
}
