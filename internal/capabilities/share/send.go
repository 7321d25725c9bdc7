package share

import (
	"context"
	"errors"

	"github.com/backstay/backstay/internal/capabilities/snapshot"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/storage/blob"
	"github.com/backstay/backstay/internal/storage/object"
)

// smallBytes is the size under which a request costs more than its bytes.
const smallBytes = 512 << 10

// packer fills bundles. Trees and lists travel apart from large data, so that a
// comparison or a collection fetches no file's bytes.
type packer struct {
	*Index
	place       object.Store
	data, trees load
	taken       map[blob.ID]blob.Tag
	stored      func(Bundle) error
}

func (p *packer) add(ctx context.Context, id blob.ID, plain []byte) error {
	l := &p.trees
	if p.taken[id] = plain[0]; plain[0] == blob.Data {
		l = &p.data
	}
	if l.add(id, plain); l.full() {
		return p.flush(ctx, l)
	}
	return nil
}

func (p *packer) flush(ctx context.Context, l *load) error {
	if len(l.blobs) == 0 {
		return nil
	}
	b, err := p.put(ctx, p.place, *l)
	if *l = (load{}); err != nil {
		return err
	}
	failpoint.Hit(failpoint.AfterBundleStored)
	return p.stored(b)
}

func (p *packer) finish(ctx context.Context) error {
	if len(p.data.plain) < smallBytes {
		p.trees, p.data = load{append(p.trees.plain, p.data.plain...), append(p.trees.blobs, p.data.blobs...)}, load{}
	}
	if err := p.flush(ctx, &p.data); err != nil {
		return err
	}
	return p.flush(ctx, &p.trees)
}

// Sent is what Send did.
type Sent struct {
	Bytes int64 `json:"bytes"`
	// Lacking counts the trees and files of which some part is neither on this machine nor shared.
	Lacking int `json:"lacking"`
}

// Send stores what the roots need and the place lacks. apply must commit a change through
// Apply. Each bundle is recorded as it is stored, so a send that is cut off is not begun afresh.
func (x *Index) Send(ctx context.Context, place object.Store, v *snapshot.Vault, roots []snapshot.Roots, apply func(Change) error) (sent Sent, err error) {
	p := &packer{Index: x, place: place, taken: map[blob.ID]blob.Tag{}, stored: func(b Bundle) error {
		sent.Bytes += b.Bytes
		return apply(Change{Added: []Bundle{b}})
	}}
	held := func(id blob.ID) blob.Tag { return max(x.where[id].tag, p.taken[id]) }
	var whole []blob.ID
	for _, r := range roots {
		r.Each(func(id blob.ID, root snapshot.Roots) {
			switch {
			case err != nil:
			case !v.Has(id) && held(id) == 0:
				sent.Lacking++
			default:
				err = v.Trace(ctx, root, x.done, held, func(id blob.ID, plain []byte) error { return p.add(ctx, id, plain) })
				if errors.Is(err, snapshot.ErrDamaged) {
					sent.Lacking, err = sent.Lacking+1, nil
				} else {
					whole = append(whole, id)
				}
			}
		})
	}
	if err == nil {
		err = p.finish(ctx)
	}
	if err == nil && len(whole) > 0 {
		err = apply(Change{Whole: whole})
	}
	if err != nil {
		clear(x.done) // some of it was never stored
	}
	return sent, err
}
