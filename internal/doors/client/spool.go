package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// keep puts on disk a result that the server has not taken.
func (c *Client) keep(q request) error {
	data, _ := json.Marshal(q)
	if err := os.MkdirAll(c.files.Spool(), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(c.files.Spool(), fmt.Sprintf("%020d-%s.json", time.Now().UnixNano(), rand.Text()[:8])), data, 0o600)
}

// undelivered is true of a failure that time or another token can mend.
func undelivered(err error) bool {
	p, _ := errors.AsType[*api.Problem](err)
	return unreachable(err) || p != nil && p.Code == api.Unauthorized
}

func unreachable(err error) bool { return errors.Is(err, model.ErrStore) }

// deliver sends what was kept, oldest first. Two processes may send the same one, which the server takes once.
func (c *Client) deliver(ctx context.Context) error {
	entries, _ := os.ReadDir(c.files.Spool())
	for _, entry := range entries {
		var q request
		path := filepath.Join(c.files.Spool(), entry.Name())
		if data, err := os.ReadFile(path); !strings.HasSuffix(path, ".json") || err != nil || json.Unmarshal(data, &q) != nil {
			continue
		}
		if _, _, err := send[json.RawMessage](ctx, c, q); undelivered(err) {
			return err
		}
		_ = os.Remove(path)
	}
	return nil
}
