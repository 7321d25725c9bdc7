package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/backstay/backstay/internal/doors/client"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// pinOnServer is init and apply with BACKSTAY_URL. A server knows no folders, so the file names the agent.
func (a *app) pinOnServer(ctx context.Context, name string, replace, mayStart bool) error {
	c, err := client.Open(a.options())
	if err != nil {
		return err
	}
	defer c.Close()
	p, inFile, err := c.Pinning()
	missing := errors.Is(err, fs.ErrNotExist)
	if missing && (replace || !mayStart) { // an empty one would drop the agent's rules
		return fmt.Errorf("there is no %s here.\nPut the agent's own there, and try again", config.FileName)
	} else if missing {
		name = cmp.Or(name, config.NameFor(filepath.Base(c.Root())))
		p.File, err = string(config.Starter(name)), config.CheckName(name)
	}
	if name = cmp.Or(name, inFile); err == nil && name == "" {
		err = fmt.Errorf("a server does not know an agent by its folder.\nSet name under [agent] in %s", config.FileName)
	}
	if p.Join = replace; err != nil {
		return err
	}
	if err := c.Pin(ctx, name, p); err != nil {
		return err
	}
	if missing {
		if err := atomicfile.Write(filepath.Join(c.Root(), config.FileName), []byte(p.File), 0o644); err != nil {
			return err
		}
	}
	return a.confirm(pinnedReport{name, c.Root(), len(c.Rules())},
		fmt.Sprintf("%s is in force for %s on the server, with %s.\nThe agent's own token comes from: backstay token create --scope agent --agent %[2]s", config.FileName, name, plain.Count(len(c.Rules()), "rule")))
}
