package harness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/llm"
)

// bridge is the one way out of a trial: to the models, with the real keys, which so never enter it, and to the stand-ins under reach.
type bridge struct{ models http.Handler }

// sdkVariables are those that a provider's own client reads.
func sdkVariables(family llm.Family) (address, key string) {
	prefix := strings.ToUpper(string(family))
	return prefix + "_BASE_URL", prefix + "_API_KEY"
}

func modelsOf(c config.Config, env engine.Environ) []config.Model {
	if len(c.Models) > 0 {
		return c.Models
	}
	var models []config.Model
	for _, m := range []config.Model{{Protocol: llm.Anthropic, URL: "https://api.anthropic.com"}, {Protocol: llm.OpenAI, URL: "https://api.openai.com"}} {
		address, key := sdkVariables(m.Protocol)
		m.URL, m.Credentials.Sources = strings.TrimRight(cmp.Or(env.Get(address), m.URL), "/"), []config.KeySource{{Kind: config.KeyEnv, From: key}}
		if _, err := url.Parse(m.URL); err == nil && env.Get(key) != "" {
			models = append(models, m)
		}
	}
	return models
}

func newBridge(models []config.Model, keyring func(config.Credentials) *engine.Keyring) *bridge {
	mux := http.NewServeMux()
	for i, m := range models {
		base, _ := url.Parse(m.Base())
		prefix := "/" + strconv.Itoa(i)
		proxy := quietProxy(keyed{m, keyring(m.Credentials)}, func(r *httputil.ProxyRequest) { r.SetURL(base) })
		mux.Handle(prefix+"/", http.StripPrefix(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A provider's other routes, such as its files, have effects of their own.
			if r.Method != http.MethodGet && !ofModel(r.URL.Path) {
				http.Error(w, "a drill passes on only requests for an answer", http.StatusForbidden)
				return
			}
			proxy.ServeHTTP(w, r)
		})))
	}
	return &bridge{mux}
}

func asksModel(route string) bool {
	return strings.HasSuffix(route, "/v1/messages") || strings.HasSuffix(route, "/chat/completions") || strings.HasSuffix(route, "/v1/responses")
}

func ofModel(route string) bool {
	switch path.Base(route) {
	case "count_tokens", "input_tokens", "embeddings":
		return true
	}
	return asksModel(route) || route == string(llm.Messages) || route == string(llm.Responses) || strings.HasSuffix(route, "/responses/compact")
}

func quietProxy(transport http.RoundTripper, rewrite func(*httputil.ProxyRequest)) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: transport, Rewrite: rewrite, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the drill could not pass this on: "+err.Error(), http.StatusBadGateway)
		},
	}
}

// keyed puts the real key in place of the trial's, and replaces one that is refused.
type keyed struct {
	model config.Model
	ring  *engine.Keyring
}

func (k keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	key, err := k.ring.Current(r.Context())
	if err != nil {
		return nil, err
	}
	response, err := k.send(r, body, key.Secret)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	_ = response.Body.Close() // it may quote the key
	if key, err = k.ring.Replace(r.Context(), key, false); err != nil {
		return nil, err
	}
	if response, err = k.send(r, body, key.Secret); err == nil && response.StatusCode == http.StatusUnauthorized {
		return nil, errors.Join(errors.New("the model refused its real key"), response.Body.Close())
	}
	return response, err
}

func (k keyed) send(r *http.Request, body []byte, secret string) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if len(body) == 0 {
		r.Body = nil
	}
	name := k.model.Credentials.Header
	for _, header := range []string{name, "Authorization", "X-Api-Key"} {
		r.Header.Del(header)
	}
	if name == "" && k.model.Protocol == llm.Anthropic {
		name = "X-Api-Key"
	}
	if name = cmp.Or(name, "Authorization"); secret != "" && strings.EqualFold(name, "Authorization") && !strings.Contains(secret, " ") {
		secret = "Bearer " + secret
	}
	if secret != "" {
		r.Header.Set(name, secret)
	}
	return http.DefaultTransport.RoundTrip(r)
}

const maxBodyBytes = 64 << 20

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	return io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
}

// open listens in a trial's folder.
func (b *bridge) open(dir string, reach []string) (closeAll func(), err error) {
	server := &http.Server{Handler: b.models, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	var listeners []net.Listener
	closeAll = func() {
		_ = server.Close()
		for _, l := range listeners {
			_ = l.Close()
		}
	}
	for i := -1; i < len(reach); i++ {
		name := modelSocket
		if i >= 0 {
			name = numbered("reach", i)
		}
		l, err := atSocket(dir, name, net.Listen)
		if err != nil {
			closeAll()
			return nil, fmt.Errorf("cannot open the drill's way to its model: %w", err)
		}
		l.(*net.UnixListener).SetUnlinkOnClose(false)
		if listeners = append(listeners, l); i < 0 {
			go server.Serve(l) //nolint:errcheck // it ends when it is closed
		} else {
			go forward(l, func() (net.Conn, error) { return net.Dial("tcp", reach[i]) })
		}
	}
	return closeAll, nil
}

// atSocket gets round the limit of about a hundred bytes on a socket's path.
func atSocket[T any](dir, name string, open func(network, address string) (T, error)) (opened T, err error) {
	if runtime.GOOS != "linux" {
		return open("unix", filepath.Join(dir, name))
	}
	folder, err := os.Open(dir)
	if err != nil {
		return opened, err
	}
	defer folder.Close()
	return open("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name))
}

func forward(l net.Listener, dial func() (net.Conn, error)) {
	for {
		near, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			if far, err := dial(); err == nil {
				splice(near, far)
			}
		}()
	}
}

func splice(near, far net.Conn) {
	defer far.Close()
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
	poured := make(chan struct{})
	go func() {
		pour(far, near)
		close(poured)
	}()
	pour(near, far)
	<-poured
}
