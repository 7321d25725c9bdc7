package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestPagesAndTheStreamMissNothing(t *testing.T) {
	s := serve(t)
	other := s.World.API()
	w, _ := s.Agent("a")
	w.Sh("for i in 1 2 3 4 5; do backstay do --key k$i -- test $i != 3; done").Want(0)
	var keys []string
	for cursor := 0; len(keys) == 0 || cursor != 0; {
		var page struct {
			Actions []struct{ Key string }
			Next    int
		}
		request(t, s.Operator, "GET", fmt.Sprintf("%s/v1/agents/a/actions?limit=2&cursor=%d", s.URL, cursor), "").into(&page)
		for _, a := range page.Actions {
			keys = append(keys, a.Key)
		}
		cursor = page.Next
	}
	if !slices.Equal(keys, []string{"k5", "k4", "k3", "k2", "k1"}) {
		t.Errorf("the pages gave %v", keys)
	}
	request(t, s.Operator, "GET", s.URL+"/v1/agents/a/actions?state=unknown", "").want(200, `"k3"`)
	request(t, s.Operator, "GET", s.URL+"/v1/agents/a/events?after=3&limit=1", "").want(200, `"seq":4`)

	events, seq := follow(t, s.URL+"/v1/agents/a/events/stream?after=2", s.Operator, ""), 2
	expect := func(e event) string {
		if seq++; e.Seq != seq {
			t.Fatalf("got event %d, want %d", e.Seq, seq)
		}
		return e.Detail
	}
	expect(events.next())
	s.Kill()
	events = follow(t, other.URL+"/v1/agents/a/events/stream?after=2", s.Operator, strconv.Itoa(seq))
	w.With("BACKSTAY_URL="+other.URL).Backstay("note", "--fact", "live").Want(0)
	for detail := ""; !strings.Contains(detail, "live"); {
		detail = expect(events.next())
	}
	other.Signal(syscall.SIGTERM)
	other.Wait().Want(0)
}

func TestBadRequestsGetAQuickRefusal(t *testing.T) {
	s := serve(t)
	s.Agent("a")
	at := s.URL + "/v1/agents/a"
	for _, c := range []struct {
		method, path, body string
		status             int
	}{
		{"POST", "/notes", `{"kind": "fact", "text": "` + strings.Repeat("x", 300<<10) + `"}`, 413},
		{"POST", "/notes", `{"kind": `, 400},
		{"POST", "/notes", strings.Repeat("[", 20_000), 400},
		{"POST", "/notes", `{"kind": "fact", "text": "x", "txet": "y"}`, 422},
		{"POST", "/actions/ask", `{"key": "a\u0000b", "id": "12345678"}`, 422},
		{"POST", "/actions/ask", `{"key": "k", "id": "../../etc"}`, 422},
		{"GET", "/log?key=%00", "", 400},
		{"GET", "/events?limit=1001", "", 422},
		{"GET", "/events?limt=1", "", 422},
	} {
		request(t, s.Operator, c.method, at+c.path, c.body).want(c.status, `"detail"`, `"code"`)
	}
	request(t, s.Operator, "GET", s.URL+"/v1/agents/b/status", "").want(404, "backstay init")

	slow, refused := s.World.API("--rate", "1"), 0
	for range 20 {
		if request(t, s.Operator, "GET", slow.URL+"/v1/agents", "").status == http.StatusTooManyRequests {
			refused++
		}
	}
	if request(t, slow.Operator, "GET", slow.URL+"/v1/agents", "").want(200); refused == 0 {
		t.Error("no request was too fast")
	}
}

func TestTLSIsDemandedBeyondLoopback(t *testing.T) {
	rig.Need(t, "openssl")
	t.Parallel()
	server := rig.Empty(t)
	server.Backstay("serve", "--api", "0.0.0.0:0").Want(125, "in the clear")
	server.Sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1").Want(0)
	s := server.API("--tls-cert", "cert", "--tls-key", "key")
	w := rig.Bare(t).With("BACKSTAY_URL="+s.URL, "BACKSTAY_TOKEN="+s.Operator)
	w.With("SSL_CERT_FILE=" + server.Path("cert")).Backstay("init").Want(0)
	w.Backstay("status").Want(125, "certificate")
}

func TestServerSendsNotifications(t *testing.T) {
	s := serve(t)
	w, _ := deployer(s, withApproval, "[[notify]]\nkind = 'command'\ncommand = 'cat >>"+s.World.Path("told")+"'")
	w.Backstay(deploy...).Want(121)
	w.Await("the notification", func() bool { return strings.Contains(s.World.Read("told"), "deploy") })
}

func TestHealthMetricsTracesAndLogs(t *testing.T) {
	t.Parallel()
	spans := make(chan string, 100)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		spans <- r.URL.Path + string(body)
	}))
	defer collector.Close()
	s := rig.Empty(t).With("OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL).API()
	w, _ := s.Agent("a")
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	w.With("TRACEPARENT=00-"+trace+"-00f067aa0ba902b7-01").Backstay("do", "--key", "k", "--", "false").Want(120)
	for _, path := range []string{"/healthz", "/readyz"} {
		request(t, "", "GET", s.URL+path, "").want(200)
	}
	request(t, s.Operator, "GET", s.URL+"/metrics", "").want(200, "backstay_actions_unknown 1\n", "backstay_agents 1\n", "backstay_questions_open 1\n",
		`backstay_http_requests_total{method="POST",route="/v1/agents/{agent}/actions/ask",status="200",code=""} 1`)
	for sent := range spans {
		if strings.Contains(sent, trace) {
			wantIn(t, sent, "/v1/traces{", `"parentSpanId":"00f067aa0ba902b7"`, "/actions/ask")
			break
		}
	}
	for line := range strings.Lines(s.Stderr()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}
	wantIn(t, s.Stderr(), `"trace_id":"`+trace, `"agent":"a"`)
}

func TestServerOutlivesItsDatabase(t *testing.T) {
	t.Parallel()
	database := rig.NewServer(t)
	s := rig.OnDatabase(t, database.Database(t)).API()
	w, _ := deployer(s)
	database.Kill()
	w.Await("it to be unready", func() bool { return request(t, "", "GET", s.URL+"/readyz", "").status == http.StatusServiceUnavailable })
	request(t, "", "GET", s.URL+"/healthz", "").want(200)
	waiting := w.Start(append([]string{"backstay"}, deploy...)...)
	w.WantLines("deploys", 0)
	database.Start(t)
	waiting.Wait().Want(0)
	w.WantLines("deploys", 1)
}
