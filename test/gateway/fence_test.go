package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/backstay/backstay/fence"
	"github.com/backstay/backstay/test/rig"
)

func TestAnAPIIsToldTheRunsEpochAndNotTheClients(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	api := httptest.NewServer(new(fence.Guard).Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := fence.FromHeader(r.Header)
		fmt.Fprintf(w, "from %s at %d", token.Agent, token.Epoch)
	})))
	defer api.Close()
	w := rig.New(t, "[agent]\nname = 'buyer'\n[[api]]\nname = 'shop'\nkey_env = 'SHOP'", fmt.Sprintf("url = %q", api.URL)).With("SHOP=" + shopKey)
	for epoch := 1; epoch <= 2; epoch++ {
		w.Backstay("run", "--", "sh", "-c", `curl -s "$BACKSTAY_API_SHOP/orders" -u "$SHOP:" -H "Backstay-Epoch: 99" -d "item=$BACKSTAY_EPOCH"`).Want(0, fmt.Sprint("from buyer at ", epoch))
	}
}
