package cli

import (
	"context"
	"fmt"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
)

// checkServer is what doctor can see of the record with BACKSTAY_URL.
func (a *app) checkServer(ctx context.Context) engine.Check {
	c, err := client.Open(a.options())
	if err == nil {
		defer c.Close()
		err = c.Refresh(ctx)
	}
	if err != nil {
		return engine.Check{Name: "server", Health: engine.Broken, Detail: err.Error()}
	}
	return engine.Check{Name: "server", Health: engine.Well, Detail: fmt.Sprintf("it takes the token, and has %s for %s. To verify its store, run doctor there", plain.Count(len(c.Rules()), "rule"), c.Name())}
}
