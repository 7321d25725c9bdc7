// Command modelserver answers each Chat Completions request at once with a short stream.
// Given a URL, it is Go's bare reverse proxy to that. It prints the URL that it listens on.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

const chunk = `data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":%s,"finish_reason":%s}]%s}` + "\n\n"

func answer(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for range 8 {
		fmt.Fprintf(w, chunk, `{"role":"assistant","content":"The build is green. "}`, "null", "")
		_ = http.NewResponseController(w).Flush()
	}
	if r.Header.Get("Stay-Open") != "" {
		<-r.Context().Done()
		return
	}
	fmt.Fprintf(w, chunk+"data: [DONE]\n\n", "{}", `"stop"`, fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":40,"total_tokens":%d}`, size/4, size/4+40))
}

func main() {
	var handler http.Handler = http.HandlerFunc(answer)
	if len(os.Args) > 1 {
		to, err := url.Parse(os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		proxy := httputil.NewSingleHostReverseProxy(to)
		proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
		// Without this, the server may close a request's body while the proxy still reads it.
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			proxy.ServeHTTP(w, r)
		})
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("http://" + l.Addr().String())
	log.Fatal(http.Serve(l, handler))
}
