package api_test

import (
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

// The variable is for a longer hunt: BACKSTAY_TEST_EXAMPLES=200.
func TestSchemathesisFindsNoServerError(t *testing.T) {
	rig.Need(t, "schemathesis")
	t.Parallel()
	s := rig.OnDatabase(t, rig.Postgres(t)).API("--log-level", "error", "--rate", "100000")
	deployer(s, withApproval)
	examples := os.Getenv("BACKSTAY_TEST_EXAMPLES")
	if examples == "" {
		examples = "4"
	}
	// A request that is to wait is given no time, and the stream has no end.
	s.World.Write("schemathesis.toml", "[parameters]\n'path.agent' = 'deployer'\n'query.wait_ms' = 0\n'header.Backstay-Epoch' = '0'\n")
	cmd := s.World.Command("schemathesis", "run", s.URL+"/openapi.json", "-H", "Authorization: Bearer "+s.Operator, "--checks", "not_a_server_error",
		"--phases", "fuzzing", "--max-examples", examples, "--seed", "1", "--exclude-path-regex", "stream", "--request-timeout", "40", "--suppress-health-check", "all")
	if said, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(said), "passed") {
		t.Errorf("%v\n%s\n%s", err, said, s.Stderr())
	} else {
		t.Log(string(said[max(0, len(said)-1500):]))
	}
}

func TestPrometheusScrapesTheMetrics(t *testing.T) {
	rig.Need(t, "prometheus")
	s := serve(t)
	w := s.World
	s.Agent("a")
	w.Write("prometheus.yml", `scrape_configs: [{job_name: backstay, scrape_interval: 1s, bearer_token: `+s.Token("--scope", "read")+`, static_configs: [{targets: ["`+strings.TrimPrefix(s.URL, "http://")+`"]}]}]`)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || free.Close() != nil {
		t.Fatal(err)
	}
	prometheus := w.Start("prometheus", "--web.listen-address", free.Addr().String())
	w.Await("Prometheus", func() bool { return strings.Contains(prometheus.Stderr(), "ready to receive") })
	for _, query := range []string{"backstay_agents == 1", "histogram_quantile(0.5, backstay_http_request_duration_seconds_bucket) > 0"} {
		w.Await(query, func() bool {
			return strings.Contains(request(t, "", "GET", "http://"+free.Addr().String()+"/api/v1/query?query="+url.QueryEscape(query), "").body, `"value"`)
		})
	}
}
