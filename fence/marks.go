package fence

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/system/atomicfile"
)

// Marks keeps the highest epoch of each agent. A Guard makes one call at a time for an agent.
type Marks interface {
	// Load gives 0 for an agent that has none.
	Load(ctx context.Context, agent string) (int64, error)
	// Save returns once the epoch would survive a power cut.
	Save(ctx context.Context, agent string, epoch int64) error
}

// Folder keeps a file for each agent, in a folder that must exist.
type Folder string

func (f Folder) path(agent string) string {
	return filepath.Join(string(f), hex.EncodeToString([]byte(agent)))
}

// Load takes a missing folder or a damaged file for an error, as 0 would open the fence.
func (f Folder) Load(_ context.Context, agent string) (int64, error) {
	text, err := os.ReadFile(f.path(agent))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(string(f))
		return 0, err
	}
	if err != nil {
		return 0, err
	}
	epoch, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is damaged; write the agent's present epoch in it", f.path(agent))
	}
	return epoch, nil
}

// Save replaces the agent's file, and flushes it.
func (f Folder) Save(_ context.Context, agent string, epoch int64) error {
	return atomicfile.Write(f.path(agent), fmt.Appendln(nil, epoch), 0o600)
}
