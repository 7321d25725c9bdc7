// Package spool keeps messages on disk until they can be delivered. One that was put
// survives a power cut. It may be delivered more than once, so delivery must be safe to repeat.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/system/atomicfile"
)

// Dir is a spool's folder. It is made when it is first needed.
type Dir string

// ErrUnreadable is how a delivery sets the message aside so that it holds up no other.
var ErrUnreadable = errors.New("it cannot be read")

const waiting, setAside = ".waiting", ".unreadable"

// Put adds a message.
func (d Dir) Put(message []byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	name := fmt.Sprintf("%020d-%s%s", time.Now().UnixNano(), rand.Text()[:8], waiting)
	if err := atomicfile.Write(filepath.Join(string(d), name), message, 0o600); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(string(d))) // the folder itself may be new
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// Waiting lists the files of the messages, oldest first.
func (d Dir) Waiting() (paths []string) {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), waiting) {
			paths = append(paths, filepath.Join(string(d), entry.Name()))
		}
	}
	return paths
}

// Drain delivers the messages in order, and removes each after that. It stops at the first failure.
func (d Dir) Drain(deliver func(message []byte) error) error {
	for _, path := range d.Waiting() {
		message, err := os.ReadFile(path)
		if err == nil {
			if err = deliver(message); errors.Is(err, ErrUnreadable) {
				err = os.Rename(path, strings.TrimSuffix(path, waiting)+setAside)
			} else if err != nil {
				return err
			} else {
				err = os.Remove(path)
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // another process has delivered it
			return err
		}
	}
	return nil
}
