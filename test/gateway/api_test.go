package gateway_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

const (
	order     = "POST /orders item=tea&count=2"
	keepsKeys = `idempotent_for = "24h"`
)

func TestAWriteIsAnActionAndAReadIsNot(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	w := s.world(t, `reads = "POST /search"`)
	g := w.Gateway()
	if link := ask(t, g, "GET /orders?q=a%20b").want(200, "read /v1/orders?q=a%20b").header.Get("Link"); !strings.HasPrefix(link, "<"+g.URL+"/api/shop/orders?page=2>") {
		t.Errorf("the next page is at %s", link)
	}
	ask(t, g, "POST /search q=tea").want(200, "read")
	if actions := w.Status().Actions; len(actions) > 0 {
		t.Errorf("reads were recorded: %+v", actions)
	}
	w.WantState(ask(t, g, order).want(201, `{"order":1}`).action(), model.Confirmed)
	for range 10 { // it has seen each result, so it means the next
		ask(t, g, order).want(201, "order")
	}
	s.want(t, 11, 11)
	w.WantState(ask(t, g, "POST /orders item=nonsense").want(400, "no such item").action(), model.Failed)
}

func TestAWriteWhoseAnswerIsLostIsSentAgainUnderItsStoredKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.cutFirst(2)
	w := s.world(t, keepsKeys, "[[rule]]\naction = \"order\"\ntool = \"shop POST /orders\"\ntarget = \"{item}\"\napprove = true")
	g := w.Gateway()
	ask(t, g, order).want(403, "backstay approve")
	w.Backstay("grant", "--action", "order", "--target", "tea", "--uses", "1").Want(0)
	w.WantState(ask(t, g, order).want(201, `{"order":1}`).action(), model.Confirmed)
	ask(t, g, order).want(403, "backstay approve")
	s.want(t, 1, 3)
}

func TestAWriteThatAKilledGatewayHadSentHappensOnce(t *testing.T) {
	t.Parallel()
	for _, off := range [][]failpoint.Protection{nil, {failpoint.NoBlindRepeat, failpoint.StoredKey}} {
		s := newShop(t)
		w := s.world(t, keepsKeys).Unprotected(off...)
		killed := w.KilledAt(failpoint.AfterEffect).Gateway()
		ask(t, killed, order, "Idempotency-Key", "drawn-first").want(0, "")
		killed.Wait()
		ask(t, w.Gateway(), "POST /orders count=2&item=tea", "Idempotency-Key", "drawn-after-the-restart").want(201, "order")
		s.want(t, 1+len(off)/2, 2)
	}
}

func TestAClientsOwnKeyStillKeepsItsRepeatFromDoubling(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	g := s.world(t, keepsKeys).Gateway()
	ask(t, g, order, "Idempotency-Key", "order-7").want(201, `{"order":1}`)
	ask(t, g, order, "Idempotency-Key", "order-7").want(201, `{"order":1}`)
	s.want(t, 1, 2)
}

func TestAnUnknownWriteIsHeldOnceTheAPIMayHaveForgottenItsKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.cutFirst(3)
	w := s.world(t, `idempotent_for = "2s"`)
	g := w.Gateway()
	ask(t, g, order).want(502, "unknown, not failed")
	forgotten := time.Now().Add(2 * time.Second)
	_, sent := s.count()
	w.Await("the key's time to be over", func() bool { return time.Now().After(forgotten) })
	ask(t, g, order).want(422, "backstay resolve")
	s.want(t, 1, sent)
}

func TestWithoutKeysAnUnknownWriteIsHeldUntilItIsSettled(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.cutFirst(1)
	w := s.world(t)
	g := w.Gateway()
	key := ask(t, g, order).want(502, "unknown, not failed").action()
	for range 3 {
		ask(t, g, order, "Idempotency-Key", "ignored").want(422, "backstay resolve "+key)
	}
	ask(t, g, "POST /orders item=coffee").want(201, "order")
	s.want(t, 2, 2)
	ask(t, w.Unprotected(failpoint.NoBlindRepeat).Gateway(), order).want(201, "order")
	s.want(t, 3, 3)
}

func TestAServerErrorIsUnknownAndNoConnectionIsFailed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.then(func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		http.Error(w, "oops with "+shopKey, http.StatusInternalServerError)
		return true
	})
	w := s.world(t)
	r := ask(t, w.Gateway(), order).want(500, "oops with [")
	if w.WantState(r.action(), model.Unknown); r.header.Get("Backstay-State") != "unknown" {
		t.Errorf("the headers are %v", r.header)
	}

	var closed string
	t.Run("a server that is gone", func(t *testing.T) { closed = newShop(t).url })
	w = (&shop{url: closed}).world(t)
	w.WantState(ask(t, w.Gateway(), order).want(502, "did not happen").action(), model.Failed)
}

func TestARuleKnowsARewordedWriteAndItsProbeSettlesIt(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.cutFirst(1)
	w := s.world(t, `[[rule]]
action = "refund"
tool   = "shop POST /orders/{id}/refund"
target = "{id}"
probe  = "cat refunded-{id}"
[[rule]]
tool = "shop DELETE /..."
deny = true`)
	g := w.Gateway()
	key := ask(t, g, "POST /orders/7/refund reason=late").want(502, "unknown").action()
	ask(t, g, `POST /Orders//%37/refund/ {"reason":"it was late"}`).want(422, key)
	ask(t, g, "POST /orders/8/refund reason=late").want(201, "order")
	w.Write("refunded-7", "refund 7")
	ask(t, g, "POST /orders/7/refund reason=late").want(422, "has already happened")
	w.WantState(key, model.Confirmed)
	ask(t, g, "DELETE /orders/7").want(403, "")
	ask(t, g, "POST /orders/7?_method=DELETE").want(400, "overrides its method")
	s.want(t, 2, 2)
}

const orderingAgent = `#!/bin/sh
printf %s "$SHOP" >> tokens; echo >> tokens
curl -si "$BACKSTAY_API_SHOP/orders" -H "Authorization: Bearer $SHOP" -d item=tea > answer
[ -e crashed ] || { touch crashed; kill -9 $$; }
`

func TestARestartedAgentGetsTheRecordedAnswerAndItsOldSelfIsFenced(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	s := newShop(t)
	w := s.world(t)
	w.Write("agent", orderingAgent)
	w.Backstay("run", "--", "./agent").Want(0)
	if answer := w.Read("answer"); !strings.Contains(answer, "201 Created") || !strings.Contains(answer, "Backstay-Replayed: true") || !strings.HasSuffix(answer, `{"order":1}`) {
		t.Errorf("the restarted agent got:\n%s", answer)
	}
	s.want(t, 1, 1)

	stale := w.Gateway()
	stale.Token, _, _ = strings.Cut(w.Read("tokens"), "\n")
	ask(t, stale, "POST /orders item=coffee").want(403, "epoch")
	ask(t, stale, "GET /orders").want(200, "read")
	s.want(t, 1, 1)
	stale.URL = w.Unprotected(failpoint.Fence).Gateway().URL
	ask(t, stale, "POST /orders item=coffee").want(201, "order")
}

func TestAWriteGoesOnWhenItsClientLeaves(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	s, release := newShop(t), make(chan struct{})
	s.then(func(http.ResponseWriter, *http.Request, int) bool {
		<-release
		return false
	})
	w := s.world(t)
	g := w.Gateway()
	client := w.Start("curl", "-s", g.URL+"/api/shop/orders", "-u", g.Token+":", "-d", "item=tea&count=2")
	w.Await("the write", func() bool { effects, _ := s.count(); return effects == 1 })
	client.Signal(syscall.SIGKILL)
	client.Wait()
	ask(t, g, order).want(409, "still running")
	close(release)
	w.Await("its result", func() bool { return w.Status().Actions[0].State == model.Confirmed })
	ask(t, g, order).want(201, `{"order":1}`)
	s.want(t, 1, 1)
}

func TestOnlyConfiguredUpstreamsAreReached(t *testing.T) {
	t.Parallel()
	s, other := newShop(t), newShop(t)
	s.then(func(w http.ResponseWriter, r *http.Request, _ int) bool {
		http.Redirect(w, r, other.url+"/v1/orders", http.StatusTemporaryRedirect)
		return true
	})
	g := s.world(t).Gateway()
	for _, path := range []string{"/../admin", "/%2e%2e/admin", "/a/%252e%252e/b", "/..;/admin", "/a%5c..%5cb"} {
		ask(t, g, "POST "+path).want(400, "lead out of the API")
	}
	ask(t, g, "POST s/orders").want(404, "no [[api]] is named")
	ask(t, g, "POST @"+strings.TrimPrefix(other.url, "http://")+"/orders").want(404, "no [[api]] is named")
	ask(t, g, "TRACE /orders").want(400, "alone")
	ask(t, g, "POST /orders "+strings.Repeat("x", 33<<20), "Expect", "100-continue").want(413, "32 MiB")
	ask(t, g, order).want(307, "")
	g.Token = "guess"
	ask(t, g, order).want(401, "its own token")
	s.want(t, 1, 1)
	other.want(t, 0, 0)
}

func TestAnAPIsRefusedKeyIsReplacedWithinTheSameWrite(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	w := s.world(t, `key_file = "key"`).With("SHOP=an-old-shapeless-key")
	g := w.Gateway()
	if r := ask(t, g, order).want(401, "no such key: Bearer ["); !strings.Contains(r.header.Get("Backstay-Credentials"), "key_file") {
		t.Errorf("the headers are %v", r.header)
	}
	w.Write("key", shopKey)
	ask(t, g, order).want(201, `{"order":1}`)
	s.want(t, 1, 1)
}

func TestALaddersNextTryGetsTheRecordedAnswerAndIsToldOfIt(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	s := newShop(t)
	w := s.world(t, "[[ladder]]\nname = \"buy\"\n[[ladder.step]]\ncommand = \"./step\"\nretries = 1")
	w.Write("step", `#!/bin/sh
curl -s -u "$BACKSTAY_GATEWAY_TOKEN:" "$BACKSTAY_API_SHOP/orders" -d item=tea
echo "$BACKSTAY_ADVICE $BACKSTAY_GATEWAY_TOKEN" >advice
test "$BACKSTAY_TRY" = 2`)
	w.Backstay("apply").Want(0)
	w.KilledAt(failpoint.AfterStepBegun+"#2").Backstay("try", "buy")
	w.Backstay("try", "buy").Want(0, `{"order":1}`)
	if s.want(t, 1, 1); !strings.Contains(w.Read("advice"), "do not repeat them") {
		t.Errorf("it was told: %s", w.Read("advice"))
	}
	if said := w.Sh(`backstay note "$(cat advice)" && backstay brief`).Want(0).Stdout; strings.Contains(said, "backstay_0_") {
		t.Errorf("the token is on record: %s", said)
	}
	w.Backstay("try", "buy").Want(0, `{"order":2}`)
	w.Unprotected(failpoint.NoBlindRepeat).Backstay("try", "buy").Want(0, `{"order":4}`)
}
