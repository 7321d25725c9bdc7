// Package api_test uses real servers of the API, through the commands, the hooks, the library and plain HTTP.
package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

func serve(t *testing.T, flags ...string) *rig.API {
	t.Helper()
	t.Parallel()
	return rig.Empty(t).API(flags...)
}

type answer struct {
	t      testing.TB
	status int
	body   string
}

func request(t testing.TB, token, method, url, body string) answer {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return answer{t, response.StatusCode, string(data)}
}

func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	for _, text := range append(texts, "") {
		if a.status != status || !strings.Contains(a.body, text) {
			a.t.Fatalf("got %d %.1500s; want %d with %q", a.status, a.body, status, text)
		}
	}
	return a
}

func (a answer) into(value any) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.want(http.StatusOK).body), value); err != nil {
		a.t.Fatal(err)
	}
}

const (
	// deployScript makes its effect, and then hangs for as long as the file "hold" exists.
	deployScript = "#!/bin/sh\necho \"$1\" >>deploys\nwhile test -e hold; do sleep 0.02; done\necho \"deployed $1\"\n"
	deployRule   = `
[[rule]]
action    = "deploy"
match     = "./deploy.sh {env}"
target    = "{env}"
probe     = "grep -x {env} deploys"
absent_on = [1, 2]
settle    = "200ms"
`
	withApproval = "approve = true"
)

func deployer(s *rig.API, config ...string) (agent, operator *rig.World) {
	agent, operator = s.Agent("deployer", append([]string{deployRule}, config...)...)
	agent.Write("deploy.sh", deployScript)
	return agent, operator
}

var deploy = []string{"do", "--key", "d1", "--", "./deploy.sh", "prod"}
