// Package keyfolder keeps an identity's secrets, apart from the state folder and so from its
// backups. A file is named for the key in it, so no key is ever written over another.
package keyfolder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

// Locate returns BACKSTAY_KEYS, or backstay's folder under the XDG data folder.
func Locate(getenv func(string) string) (string, error) {
	switch dir, data, user := getenv("BACKSTAY_KEYS"), getenv("XDG_DATA_HOME"), getenv("HOME"); {
	case dir != "":
		return filepath.Abs(dir)
	case filepath.IsAbs(data):
		return filepath.Join(data, "backstay", "keys"), nil
	case user != "":
		return filepath.Abs(filepath.Join(user, ".local", "share", "backstay", "keys"))
	}
	return "", errors.New("there is no folder for keys, as HOME is not set.\nSet BACKSTAY_KEYS to a folder outside the workspace")
}

// Folder is one identity's.
type Folder string

// Why a secret is not at hand.
var (
	ErrMissing = errors.New("missing")
	ErrDamaged = errors.New("damaged")
)

// Name is that of the file whose secret, in a role, signs with the key of that digest.
func Name(role keylog.Role, key keylog.Digest) string { return fmt.Sprintf("%s-%x.key", role, key[:8]) }

// Get reads a secret, and checks that it is the one that was asked for.
func (f Folder) Get(role keylog.Role, key keylog.Digest) (keylog.Secret, error) {
	text, err := os.ReadFile(filepath.Join(string(f), Name(role, key)))
	if errors.Is(err, fs.ErrNotExist) {
		return keylog.Secret{}, ErrMissing
	} else if err != nil {
		return keylog.Secret{}, err
	}
	secret, _, err := keylog.ParseSecret(text)
	if err != nil || role.Signer(secret).Key().Digest() != key {
		return keylog.Secret{}, ErrDamaged
	}
	return secret, nil
}

// Put has a secret on disk when it returns. A damaged file of that name is set aside.
func (f Folder) Put(role keylog.Role, secret keylog.Secret) error {
	key := role.Signer(secret).Key().Digest()
	_, err := f.Get(role, key)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrDamaged):
		err = f.setAside(Name(role, key))
	case errors.Is(err, ErrMissing):
		err = f.make()
	}
	if err == nil {
		err = atomicfile.Write(filepath.Join(string(f), Name(role, key)), fmt.Appendf(nil, "# The %s secret of %s\n%s", role, filepath.Base(string(f)), secret.Text()), 0o600)
	}
	if err != nil {
		return fmt.Errorf("a key cannot be stored, so nothing was changed: %w.\nCheck that %s is writable and its disk is not full", err, f)
	}
	return nil
}

// make also flushes the folders above, or a power cut could take a flushed key with them.
func (f Folder) make() error {
	if _, err := os.Stat(string(f)); err == nil {
		return nil
	}
	err := os.MkdirAll(string(f), 0o700)
	for dir := string(f); err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if above, err := os.Open(filepath.Dir(dir)); err == nil {
			_, _ = above.Sync(), above.Close() // not every file system can
		}
	}
	return err
}

func (f Folder) setAside(name string) error {
	aside, err := os.CreateTemp(string(f), name+".damaged-")
	if err != nil {
		return err
	}
	return cmp.Or(aside.Close(), os.Rename(filepath.Join(string(f), name), aside.Name()))
}

// Names lists the files of secrets.
func (f Folder) Names() (names []string) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".key") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Remove deletes the files whose names begin so, which takes in the damaged ones that were set aside.
func (f Folder) Remove(prefix string) error {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if err := os.Remove(filepath.Join(string(f), entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Log is a copy of the key log, by which a store from an older backup finds the present keys.
func (f Folder) Log() string { return filepath.Join(string(f), "log") }
