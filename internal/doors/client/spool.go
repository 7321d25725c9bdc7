package client

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/spool"
)

// keep puts on disk a result that the server has not taken.
func (c *Client) keep(q request) error {
	data, _ := json.Marshal(q)
	return spool.Dir(c.files.Spool()).Put(data)
}

// undelivered is true of a failure that time or another token can mend.
func undelivered(err error) bool {
	p, _ := errors.AsType[*api.Problem](err)
	return unreachable(err) || p != nil && p.Code == api.Unauthorized
}

func unreachable(err error) bool { return errors.Is(err, model.ErrStore) }

// deliver sends what was kept, oldest first. Two processes may send the same one, which the server takes once.
func (c *Client) deliver(ctx context.Context) error {
	err := spool.Dir(c.files.Spool()).Drain(func(message []byte) error {
		var q request
		if json.Unmarshal(message, &q) != nil {
			return spool.ErrUnreadable
		}
		_, _, err := send[json.RawMessage](ctx, c, q)
		if p, _ := errors.AsType[*api.Problem](err); p != nil && p.Code == api.Forbidden {
			return p // it waits for a token that may write
		} else if err != nil && !undelivered(err) {
			return spool.ErrUnreadable
		}
		return err
	})
	if !undelivered(err) {
		return nil
	}
	return err
}
