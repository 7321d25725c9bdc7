package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/backstay/backstay/bench/gauge"
)

const openStreams = 1000

// BenchmarkOpenStreams holds open one stream for each of 1,000 conversations.
func BenchmarkOpenStreams(b *testing.B) {
	g := gatewayTo(b, modelServer(b, newWorld(b)))
	idle := memoryMB(b, "Rss", g.PID)
	var all sync.WaitGroup
	for range talkers {
		all.Go(func() {
			for range (openStreams + talkers - 1) / talkers {
				holdOpen(b, (&talker{front: front{g.URL, g.Token}}).next())
			}
		})
	}
	all.Wait()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.PID))
	must(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	must(b, err)
	gauge.Figure{Name: "1000 open streams, peak memory", Baseline: fmt.Sprintf("idle %.2f MB", idle), Value: kibibytes * 1024 / 1e6, Unit: "MB", Target: gauge.Under(200)}.Print()
}

func holdOpen(b *testing.B, request *http.Request) {
	request.Header.Set("Stay-Open", "true")
	response, err := modelClient.Do(request)
	if err != nil {
		b.Error(err)
		return
	}
	b.Cleanup(func() { response.Body.Close() })
	if _, err := io.ReadFull(response.Body, make([]byte, 1000)); err != nil || response.StatusCode != http.StatusOK {
		b.Errorf("no stream: %s, %v", response.Status, err)
	}
}
