package share

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/object"
)

// crowd is how many small bundles are worth merging, as a machine that starts cold asks for each.
const crowd = 64

func (b *Bundle) small() bool { return b.Bytes < smallBytes && b.count() < fullBlobs/4 }

// Crowded reports whether a collection is due. then is the count of bundles after the last.
func (x *Index) Crowded(then int) bool { return len(x.bundles) >= then+crowd }

// Count is the number of bundles.
func (x *Index) Count() int { return len(x.bundles) }

// Audit gives the change that forgets the bundles that are not in the place as they were
// stored. No root then counts as whole, until a send has found it so. With afresh it forgets them all.
func (x *Index) Audit(ctx context.Context, place object.Store, whole map[blob.ID]bool, afresh bool) (c Change, err error) {
	sizes, err := place.List(ctx, x.folder)
	if err != nil {
		return c, err
	}
	for name, b := range x.bundles {
		if afresh || sizes[name] != b.Bytes {
			c.Dropped = append(c.Dropped, name)
		}
	}
	// A folder that is not mounted looks like this, and its objects must not become orphans.
	if len(sizes) == 0 && len(c.Dropped) > 0 && !afresh {
		return Change{}, fmt.Errorf("%s holds none of the %s sent there.\nCheck that it is mounted, and is the same place on every machine. If they are lost, run: backstay checkpoint share --afresh", place, plain.Count(len(c.Dropped), "object"))
	}
	if len(c.Dropped) > 0 {
		c.Sweeps, c.Unwanted = true, slices.Collect(maps.Keys(whole))
	}
	return c, nil
}

// Collect gives the change that keeps only what the wanted roots need. It copies the live
// blobs of bundles that are small or mostly dead, and deletes nothing.
func (x *Index) Collect(ctx context.Context, place object.Store, v *snapshot.Vault, whole map[blob.ID]bool, wanted snapshot.Roots) (c Change, err error) {
	live, unwanted := map[blob.ID]bool{}, maps.Clone(whole)
	wanted.Each(func(id blob.ID, root snapshot.Roots) {
		if delete(unwanted, id); whole[id] && err == nil {
			err = v.Trace(ctx, root, live, func(id blob.ID) blob.Tag { return x.where[id].tag }, func(blob.ID, []byte) error { return nil })
		}
	})
	c = Change{Sweeps: true, Unwanted: slices.Collect(maps.Keys(unwanted))}
	p := &packer{Index: x, place: place, taken: map[blob.ID]blob.Tag{}, stored: func(b Bundle) error {
		c.Added = append(c.Added, b)
		return nil
	}}
	for _, b := range x.bundles {
		var kept []blob.ID
		for id := range b.each {
			if live[id] && x.where[id].bundle == b {
				kept = append(kept, id)
			}
		}
		if 2*len(kept) > b.count() && !b.small() {
			continue
		}
		c.Dropped = append(c.Dropped, b.Name)
		for i := 0; i < len(kept) && err == nil; i++ {
			var plain []byte
			if plain, err = v.Blob(kept[i]); err == nil {
				err = p.add(ctx, kept[i], plain)
			}
		}
	}
	if err == nil {
		err = p.finish(ctx)
	}
	return c, err
}

// Sweep deletes the objects that have no row and can never get one.
func (x *Index) Sweep(ctx context.Context, place object.Store) (freed int64, err error) {
	sizes, err := place.List(ctx, x.folder)
	for name, size := range sizes {
		if generation, ours := generationOf(name); ours && generation < x.generation && x.bundles[name] == nil {
			if failure := place.Delete(ctx, x.folder+"/"+name); failure != nil {
				return freed, errors.Join(err, failure)
			}
			freed += size
		}
	}
	return freed, err
}
