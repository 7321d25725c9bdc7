package clients_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/backstay/backstay/test/provider"
)

const (
	benchSteps          = 6
	sdkSeeds, hostSeeds = 20, 10
	// atOnce is more than there are cores, as the runs mostly wait.
	atOnce    = 12
	noGateway = "alone"
)

// BenchmarkCompletion counts the tasks that each client finishes while 30% of requests
// fail: alone, and through the gateway with each hold. It logs why each other one failed.
//
//	go test ./test/clients -run '^$' -bench Completion -benchtime 1x -timeout 30m -v
func BenchmarkCompletion(b *testing.B) {
	b.Run("sdks", func(b *testing.B) { measure(b, sdks, sdkSeeds) })
	b.Run("hosts", func(b *testing.B) { measure(b, hosts, hostSeeds) })
}

// cell is one client on one route, over all seeds.
type cell struct {
	client client
	hold   string

	sync.Mutex
	outcomes         map[outcome]int
	requests, faults int
}

func measure(b *testing.B, clients []client, seeds int) {
	var cells []*cell
	for _, c := range clients {
		// This skips here if the client is missing, and shows that it needs no gateway while nothing fails.
		k := &task{client: c, steps: benchSteps, weather: calm}
		if got, output := newWorld(b, c).do(k, alone(provider.New(b, k.reply))); got != complete {
			b.Fatalf("with no fault, %s %s:\n%s", c.name, got, tail(output))
		}
		for _, hold := range []string{noGateway, "when_shaky", "always"} {
			if c.streams || hold != "always" {
				cells = append(cells, &cell{client: c, hold: hold, outcomes: map[outcome]int{}})
			}
		}
	}
	var runs sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for seed := range uint64(seeds) {
		for _, c := range cells {
			slots <- struct{}{}
			runs.Go(func() {
				defer func() { <-slots }()
				c.run(b, seed+1)
			})
		}
	}
	runs.Wait()
	for _, c := range cells {
		b.Logf("%s %s: %v; %d of %d requests failed", c.client.name, c.hold, c.outcomes, c.faults, c.requests)
		b.ReportMetric(100*float64(c.outcomes[complete])/float64(seeds), fmt.Sprintf("%%%s/%s", c.client.name, c.hold))
	}
}

func (c *cell) run(b *testing.B, seed uint64) {
	w, k := newWorld(b, c.client), &task{client: c.client, steps: benchSteps, weather: atRandom(seed)}
	servers := k.servers(w)
	r := alone(servers[0])
	if c.hold != noGateway {
		r = w.serve(c.hold, servers)
		defer w.gateway.Stop()
	}
	got, output := w.do(k, r)
	requests, met := k.tally()
	if got != complete {
		b.Logf("%s %s, seed %d: %s after %q", c.client.name, c.hold, seed, got, met)
		if c.hold != noGateway {
			b.Log(tail(output))
		}
	}
	c.Lock()
	defer c.Unlock()
	c.outcomes[got]++
	c.requests, c.faults = c.requests+requests, c.faults+len(met)
}
