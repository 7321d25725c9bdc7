package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/object"
)

// Options say how to write a backup. A series must have one writer at a time.
type Options struct {
	Series     string
	Recipients []string
	// Dir holds the indexes of what has been stored.
	Dir string
	// Progress is told of the blobs and bytes that have been read.
	Progress func(blobs, bytes int64)
}

// Writer makes one backup.
type Writer struct {
	Manifest Manifest
	// Team is the one whose shared state Dump adds to the agent's rows.
	Team string
	// Uploaded counts the bytes sent.
	Uploaded int64
	// Rotten is the fault of an earlier pack, if one was found. This backup does not rest on it.
	Rotten error

	Options
	to         object.Store
	recipients []age.Recipient
	index      *index
	masker     masker
	// pack and listed are the blobs that are not yet stored.
	pack         []byte
	listed       listing
	blobs, bytes int64
}

// Begin looks at what the destination still holds.
func Begin(ctx context.Context, to object.Store, o Options) (w *Writer, err error) {
	w = &Writer{Options: o, to: to, masker: masker{recipients: o.Recipients, masked: map[blob.ID]blob.ID{}}}
	if w.recipients, err = age.ParseRecipients(strings.NewReader(strings.Join(o.Recipients, "\n"))); err != nil {
		return nil, err
	}
	stored, err := to.List(ctx, packsDir(o.Series))
	if err != nil {
		return nil, err
	}
	// A pack for other recipients is of no use, so each set of them has its own index.
	dir := filepath.Join(o.Dir, o.Series+"-"+hexSum([]byte(strings.Join(slices.Sorted(slices.Values(o.Recipients)), " ")))[:16])
	if err := w.scrub(ctx, dir, stored); err != nil {
		return nil, err
	}
	w.startPack()
	w.index, err = readIndex(dir, stored)
	return w, err
}

// scrub reads one earlier pack back, so that rot is not handed on from backup to backup for ever.
func (w *Writer) scrub(ctx context.Context, dir string, stored map[string]int64) error {
	known, _ := os.ReadDir(dir)
	if len(known) == 0 {
		return nil
	}
	name := known[rand.IntN(len(known))].Name()
	if _, listed := stored[name]; !listed {
		return nil
	}
	_, err := getPack(ctx, w.to, w.Series, name)
	if errors.Is(err, ErrDamaged) {
		w.Rotten, err = err, nil
		delete(stored, name)
	}
	return err
}

func (w *Writer) startPack() {
	w.pack, w.listed = w.pack[:0], listing{Blobs: map[blob.ID]int32{}, Replaced: map[blob.ID]replacement{}}
}

// has reports whether a blob is stored or about to be, and if so makes it part of this backup.
func (w *Writer) has(id blob.ID) bool {
	if _, waiting := w.listed.Blobs[id]; waiting {
		return true
	}
	pack := w.index.use(id)
	if pack == nil {
		return false
	}
	if r, replaced := pack.replaced[id]; replaced {
		w.masker.note(id, r)
	}
	return true
}

func (w *Writer) add(ctx context.Context, id blob.ID, plain []byte) error {
	before := len(w.pack)
	w.pack = appendFrame(w.pack, plain)
	if w.listed.Blobs[id] = int32(len(w.pack) - before); len(w.pack) < packBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *Writer) count(plain []byte) {
	if w.blobs, w.bytes = w.blobs+1, w.bytes+int64(len(plain)); w.Progress != nil {
		w.Progress(w.blobs, w.bytes)
	}
}

func (w *Writer) flush(ctx context.Context) error {
	if len(w.pack) == 0 {
		return nil
	}
	name, size, err := w.upload(ctx, w.pack)
	if w.listed.Size = size; err != nil {
		return err
	}
	defer w.startPack()
	return w.index.add(name, w.listed)
}

// upload names a pack by its encrypted bytes, which tells nothing and can be checked by anyone.
func (w *Writer) upload(ctx context.Context, pack []byte) (name string, size int64, err error) {
	sealed, err := seal(pack, w.recipients)
	if err != nil {
		return "", 0, err
	}
	name, size = hexSum(sealed), int64(len(sealed))
	w.Uploaded += size
	err = w.to.Put(ctx, packsDir(w.Series)+"/"+name, sealed)
	failpoint.Hit(failpoint.AfterBackupPack)
	return name, size, err
}

// Export adds all that the roots reach in a vault.
func (w *Writer) Export(ctx context.Context, v *snapshot.Vault, roots snapshot.Roots) error {
	return v.Blobs(ctx, roots, w.has, func(id blob.ID, plain []byte) error {
		w.count(plain)
		stored, keyFile := w.masker.hide(plain)
		if &stored[0] != &plain[0] {
			w.listed.Replaced[id] = replacement{blob.Sum(stored), keyFile}
			w.masker.note(id, w.listed.Replaced[id])
		}
		return w.add(ctx, id, stored)
	})
}

// Commit lists the backup, once the destination shows every pack that it needs.
func (w *Writer) Commit(ctx context.Context) (Listed, error) {
	w.Manifest.Masked, w.Manifest.KeyFiles = w.masker.masked, w.masker.keyFiles
	manifest, err := json.Marshal(w.Manifest)
	if err := errors.Join(err, w.flush(ctx)); err != nil {
		return Listed{}, err
	}
	name, size, err := w.upload(ctx, appendFrame(nil, manifest))
	if err != nil {
		return Listed{}, err
	}
	h := head{Format: Format, Manifest: name, Packs: map[string]int64{name: size}}
	for name, pack := range w.index.packs {
		if pack.live > 0 {
			h.Packs[name] = pack.size
		}
	}
	stored, err := w.to.List(ctx, packsDir(w.Series))
	if missing := h.missing(w.Series, stored); err == nil && len(missing) > 0 {
		err = fmt.Errorf("%s did not keep what it was sent: %s.\nCheck that nothing else deletes there, then try again", w.to, missing[0])
	}
	if err != nil {
		return Listed{}, err
	}
	failpoint.Hit(failpoint.BeforeBackupListed)
	entry, err := w.putHead(ctx, h)
	if err == nil {
		failpoint.Hit(failpoint.AfterBackupListed)
		w.index.thin()
	}
	return h.describe(entry), err
}

// putHead sorts the backup after the others of its series, even if the clock has been set back.
func (w *Writer) putHead(ctx context.Context, h head) (Entry, error) {
	data, err := json.Marshal(h)
	earlier, listErr := Entries(ctx, w.to)
	entry := Entry{ID: idOf(data), At: w.Manifest.At.Truncate(time.Millisecond), Series: w.Series}
	if err := errors.Join(err, listErr); err != nil {
		return entry, err
	}
	for _, e := range earlier {
		if e.Series == w.Series && !e.At.Before(entry.At) {
			entry.At = e.At.Add(time.Millisecond)
		}
	}
	w.Uploaded += int64(len(data))
	return entry, w.to.Put(ctx, entry.object(), data)
}

func (h head) names() []string { return slices.Sorted(maps.Keys(h.Packs)) }
