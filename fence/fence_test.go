package fence_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/backstay/backstay/fence"
)

func nothing(context.Context) error { return nil }

func of(epoch int64) fence.Token { return fence.Token{Agent: "a/../b", Epoch: epoch} }

func TestWritesLandInTheOrderOfTheirEpochs(t *testing.T) {
	inOrder := func(do func(context.Context, fence.Token, func(context.Context) error) error) bool {
		var mu sync.Mutex
		var landed []int64
		var writers sync.WaitGroup
		dice := rand.New(rand.NewPCG(1, 2))
		for i := range int64(2000) {
			token, yields := of(1+i/20+dice.Int64N(3)), dice.IntN(20)
			writers.Go(func() {
				_ = do(t.Context(), token, func(context.Context) error {
					for range yields {
						runtime.Gosched()
					}
					mu.Lock()
					defer mu.Unlock()
					landed = append(landed, token.Epoch)
					return nil
				})
			})
			runtime.Gosched()
		}
		writers.Wait()
		return len(landed) > 0 && slices.IsSorted(landed)
	}
	if !inOrder(new(fence.Guard).Do) {
		t.Error("a write landed after one of a later epoch")
	}
	var guard fence.Guard
	if inOrder(func(ctx context.Context, token fence.Token, write func(context.Context) error) error {
		if err := guard.Do(ctx, token, nothing); err != nil {
			return err
		}
		return write(ctx)
	}) {
		t.Error("the control, which checks and then writes, went well too")
	}
}

func TestMarksOutliveTheServiceAndFailShut(t *testing.T) {
	dir := t.TempDir()
	restarted := func(token fence.Token) error {
		return (&fence.Guard{Marks: fence.Folder(dir)}).Do(t.Context(), token, nothing)
	}
	if err := errors.Join(restarted(of(5)), restarted(of(5)), restarted(fence.Token{Agent: "other", Epoch: 1})); err != nil {
		t.Fatal(err)
	}
	if err := restarted(of(4)); !errors.Is(err, fence.ErrStale) {
		t.Fatalf("after a restart: %v", err)
	}
	files, _ := filepath.Glob(dir + "/*")
	for _, file := range files {
		_ = os.WriteFile(file, nil, 0o600)
	}
	if restarted(of(4)) == nil {
		t.Error("a damaged mark opened the fence")
	}
	if _ = os.RemoveAll(dir); restarted(of(4)) == nil {
		t.Error("a missing folder opened the fence")
	}
}

func TestMiddlewareAnswers(t *testing.T) {
	served := 0
	handler := new(fence.Guard).Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served++ }))
	for _, c := range []struct {
		method, agent, epoch string
		status               int
	}{
		{"POST", "a", "2", 200}, {"POST", "a", "2", 200}, {"POST", "a", "1", 412}, {"POST", "b", "1", 200},
		{"GET", "a", "3", 200}, {"DELETE", "a", "2", 412}, {"GET", "", "", 200}, {"POST", "", "", 428},
		{"POST", "a", "", 400}, {"POST", "", "9", 400}, {"POST", "a", "-1", 400}, {"POST", "a", "99999999999999999999", 400}, {"POST", "a", "3", 200},
	} {
		r, w, before := httptest.NewRequest(c.method, "/", nil), httptest.NewRecorder(), served
		r.Header.Set(fence.AgentHeader, c.agent)
		r.Header.Set(fence.EpochHeader, c.epoch)
		if handler.ServeHTTP(w, r); w.Code != c.status || (served > before) != (c.status == 200) {
			t.Errorf("%+v: %d %s, served %d", c, w.Code, w.Body, served-before)
		}
	}
}

func TestClientFrozenInItsBodyDoesNotHoldTheNextEpochUp(t *testing.T) {
	inside, read := make(chan struct{}), make(chan error, 1)
	server := httptest.NewServer(new(fence.Guard).Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			close(inside)
			_, err := io.ReadAll(r.Body)
			read <- err
		}
	})))
	defer server.Close()
	frozen, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	fmt.Fprint(frozen, "POST / HTTP/1.1\r\nHost: x\r\nBackstay-Agent: a\r\nBackstay-Epoch: 1\r\nContent-Length: 10\r\n\r\nhalf")
	<-inside
	response, err := (&http.Client{Transport: fence.Token{Agent: "a", Epoch: 2}.Transport(nil)}).Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if len(read) == 0 || <-read == nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the later epoch got %s before the earlier had been cut off", response.Status)
	}
}

func ExampleGuard_Middleware() {
	guard := &fence.Guard{} // in production: &fence.Guard{Marks: fence.Folder("/var/lib/orders/fence")}
	server := httptest.NewServer(guard.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	defer server.Close()

	for _, epoch := range []int64{7, 8, 7} {
		token := fence.Token{Agent: "releaser", Epoch: epoch} // in an agent: fence.FromEnv()
		response, err := (&http.Client{Transport: token.Transport(nil)}).Post(server.URL, "", nil)
		if err != nil {
			log.Panic(err)
		}
		response.Body.Close()
		fmt.Println(epoch, response.Status)
	}
	// Output:
	// 7 200 OK
	// 8 200 OK
	// 7 412 Precondition Failed
}
