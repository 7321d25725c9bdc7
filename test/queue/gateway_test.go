package queue_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/test/provider"
	"github.com/backstay/backstay/test/rig"
)

// outage is a team whose first model fails until it is well.
type outage struct {
	ann, bob agent
	tables   string
	well     atomic.Bool
	// tries counts the requests that the first model has had.
	tries atomic.Int64
}

func newOutage(t *testing.T, fault provider.Fault) *outage {
	t.Helper()
	o := &outage{}
	models := provider.New(t, func(r provider.Request) provider.Reply {
		if r.Model == "big" && o.tries.Add(1) > 0 && !o.well.Load() {
			return provider.Reply{Fault: fault}
		}
		return provider.Reply{Text: r.Model}
	})
	o.tables = models.Table(provider.Messages) + "\n" + models.Table(provider.Messages, `model = "small"`)
	o.ann, o.bob = team(t, o.tables)
	return o
}

func ask(t *testing.T, g rig.Gateway) string {
	return provider.Client{URL: g.URL, Key: g.Token, Protocol: provider.Messages}.Ask(t.Context(), provider.User("hello")).Text
}

func TestOneGatewaysBreakerHoldsTheTeamsOthersWithOneProbeAmongThem(t *testing.T) {
	o := newOutage(t, provider.Overload)
	gateways := []rig.Gateway{o.ann.Gateway(), o.bob.Gateway(), o.bob.Gateway(), o.bob.Gateway()}
	began := time.Now()
	ask(t, gateways[0])
	ask(t, gateways[0])
	for _, g := range gateways[1:] {
		o.ann.Await("the news", func() bool { return strings.Contains(g.Stderr(), "the gateway of ann has found it failing") })
	}
	var asking sync.WaitGroup
	for _, g := range gateways {
		asking.Go(func() {
			for after := 0; after < 10; time.Sleep(20 * time.Millisecond) {
				if got := ask(t, g); got != "small" {
					t.Errorf("the answer is %q", got)
				}
				if o.tries.Load() > 3 || t.Failed() {
					after++
				}
			}
		})
	}
	asking.Wait()
	// Three failures open it, and then there is one probe for each rest of 2s or more.
	if tries, most := o.tries.Load(), 3+int64(time.Since(began)/(2*time.Second)); tries > most {
		t.Errorf("the failing model was tried %d times, want at most %d", tries, most)
	}
	o.well.Store(true)
	for _, g := range gateways {
		o.ann.Await("the first model", func() bool { return ask(t, g) == "big" })
	}
}

func TestABreakerThatIsNotSharedIsFoundAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault provider.Fault
		other func(*outage) *rig.World
		tries int64
	}{
		"control":         {provider.Overload, func(o *outage) *rig.World { return o.bob.Unprotected(failpoint.SharedBreakers) }, 2},
		"another team":    {provider.Overload, func(o *outage) *rig.World { return o.ann.member("outsider", o.tables).World }, 2},
		"one key's quota": {provider.Quota, func(o *outage) *rig.World { return o.bob.World }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOutage(t, c.fault)
			first := o.ann.Gateway()
			ask(t, first)
			ask(t, first)
			first.Stop()
			before := o.tries.Load()
			if ask(t, c.other(o).Gateway()); o.tries.Load()-before != c.tries {
				t.Errorf("the other gateway tried it %d times, want %d", o.tries.Load()-before, c.tries)
			}
		})
	}
}

func TestAWriteThroughTheGatewayGoesWithItsTask(t *testing.T) {
	rig.Need(t, "curl")
	var writes atomic.Int64
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writes.Add(1)
		_, _ = w.Write([]byte("order 1"))
	}))
	t.Cleanup(shop.Close)
	ann, bob := team(t, "[[api]]\nname = \"shop\"\nurl_env = \"SHOP\"\nurl = \""+shop.URL+"\"", "[[rule]]\naction = \"order\"\ntool = \"shop POST /orders\"")
	ann.add("t")
	const order = `curl -sSf -H "Authorization: Bearer $BACKSTAY_GATEWAY_TOKEN" -d item=1 "$SHOP/orders"`
	agent{ann.KilledAt(failpoint.BeforeResult)}.work(order, "--once").Wait().Want(137)
	bob.work(order, "--once").Wait().Want(0)
	if ann.wantResult("t", "order 1"); writes.Load() != 1 {
		t.Errorf("the shop had %d orders", writes.Load())
	}
}
