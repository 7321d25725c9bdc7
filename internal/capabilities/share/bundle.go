package share

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/object"
)

// A bundle is one zstd frame of blobs, each after its length as a varint.
const (
	bundleSuffix = ".bundle1"
	// fullBytes of blobs make a bundle, and fullBlobs keep its row small.
	fullBytes  = 8 << 20
	fullBlobs  = 4096
	entryBytes = len(blob.ID{}) + 1
)

// Bundle is one object in the shared place.
type Bundle struct {
	Name  string
	Bytes int64
	blobs []byte
}

func (b *Bundle) each(visit func(blob.ID, blob.Tag) bool) {
	for rest := b.blobs; len(rest) >= entryBytes && visit(blob.ID(rest), rest[entryBytes-1]); {
		rest = rest[entryBytes:]
	}
}

func (b *Bundle) count() int { return len(b.blobs) / entryBytes }

// generationOf is false for a name that is not a bundle's.
func generationOf(name string) (int64, bool) {
	text, _, _ := strings.Cut(name, "-")
	generation, err := strconv.ParseInt(text, 10, 64)
	return generation, err == nil && strings.HasSuffix(name, bundleSuffix)
}

// load is the blobs of a bundle to be.
type load struct{ plain, blobs []byte }

func (l *load) add(id blob.ID, plain []byte) {
	l.plain = append(binary.AppendUvarint(l.plain, uint64(len(plain))), plain...)
	l.blobs = append(append(l.blobs, id[:]...), plain[0])
}

func (l *load) full() bool { return len(l.plain) >= fullBytes || len(l.blobs) >= fullBlobs*entryBytes }

func (x *Index) put(ctx context.Context, place object.Store, l load) (Bundle, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return Bundle{}, err
	}
	data := encoder.EncodeAll(l.plain, nil)
	b := Bundle{Name: fmt.Sprintf("%d-%s%s", x.generation, strings.ToLower(rand.Text()), bundleSuffix), Bytes: int64(len(data)), blobs: l.blobs}
	return b, place.Put(ctx, x.folder+"/"+b.Name, data)
}

// Fetch imports the bundle that holds a blob. A blob's ID is its hash, so nothing wrong can get in.
func (x *Index) Fetch(ctx context.Context, place object.Store, v *snapshot.Vault, id blob.ID) error {
	b := x.where[id].bundle
	if b == nil {
		return fmt.Errorf("%w: blob %.12s is neither on this machine nor in %s, so the machine that saved it may not have shared it", snapshot.ErrDamaged, id, place)
	}
	data, err := place.Get(ctx, x.folder+"/"+b.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s/%s/%s is missing", snapshot.ErrDamaged, place, x.folder, b.Name)
	} else if err != nil {
		return err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(object.MaxBytes))
	if err != nil {
		return err
	}
	defer decoder.Close()
	damaged := fmt.Errorf("%w: %s/%s/%s is not what was stored", snapshot.ErrDamaged, place, x.folder, b.Name)
	rest, err := decoder.DecodeAll(data, nil)
	if err != nil {
		return damaged
	}
	err = v.Import(ctx, func() (plain []byte, err error) {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size == 0 || size > uint64(min(len(rest)-n, blob.MaxBytes)) {
			return nil, io.EOF
		}
		plain, rest = rest[n:][:size], rest[n:][size:]
		return plain, nil
	})
	if err == nil && !v.Has(id) {
		return damaged
	}
	return err
}
