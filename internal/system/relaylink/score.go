package relaylink

import (
	"context"
	"net/http"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/relaywire"
)

// Score asks for an identity's, and checks nothing of it.
func (r Relay) Score(ctx context.Context, id keylog.ID) (s relaywire.Scored, err error) {
	err = r.do(ctx, http.MethodGet, relaywire.PathScores+string(id), nil, nil, &s)
	return s, err
}
