package store

import (
	"embed"
	"errors"
	"io/fs"
	"os"
)

//go:embed relay/migrations/*.sql
var ofRelay embed.FS

// OpenRelay opens a relay's store, which has tables of its own. It makes one that is missing if it is told to.
func OpenRelay(path string, create bool) (*Store, error) {
	migrations, err := fs.Sub(ofRelay, "relay")
	if _, missing := os.Stat(path); create && errors.Is(missing, fs.ErrNotExist) {
		err = createFile(path, migrations)
	}
	if err != nil {
		return nil, err
	}
	return openFile(path, Options{}, migrations)
}
