package snapshot

import (
	"context"

	"github.com/backstay/backstay/internal/storage/blob"
)

// FetchFrom has the vault call fetch for a blob that it lacks. fetch should Import it.
func (v *Vault) FetchFrom(fetch func(ID) error) { v.store.FetchFrom(fetch) }

// Has reports whether the vault holds a blob, and fetches nothing.
func (v *Vault) Has(id ID) bool { return v.store.Has(id) }

// Trace is Blobs for one who comes back for more. It passes over all that lies under a
// blob in done, and adds each that it has finished. held gives the tag of a blob that
// need not be visited, or 0, so that a file's bytes that are held are not even looked for.
func (v *Vault) Trace(ctx context.Context, r Roots, done map[ID]bool, held func(ID) blob.Tag, visit func(ID, []byte) error) error {
	var trace func([]ref) error
	trace = func(refs []ref) error {
		for _, r := range refs {
			if tag := held(r.ID); !done[r.ID] && tag != blob.Data {
				plain, under, err := follow(v.store, r, true)
				if err == nil {
					err = trace(under)
				}
				if err == nil && tag == 0 {
					err = visit(r.ID, plain)
				}
				if err != nil {
					return err
				}
			}
			done[r.ID] = true
		}
		return ctx.Err()
	}
	return trace(r.refs())
}

// Each splits the roots into one for each tree or file that is not empty, by its ID.
func (r Roots) Each(visit func(ID, Roots)) {
	for _, tree := range r.Trees {
		if !tree.IsZero() {
			visit(tree, Roots{Trees: []ID{tree}})
		}
	}
	for _, file := range r.Files {
		if !file.Content.IsZero() {
			visit(file.Content, Roots{Files: []Entry{file}})
		}
	}
}

// Blob gives the verified bytes of one blob, as Import takes them.
func (v *Vault) Blob(id ID) ([]byte, error) { return v.store.Get(id) }

// Gather fetches all that the roots reach and the vault lacks.
func (v *Vault) Gather(ctx context.Context, r Roots) error {
	return v.Blobs(ctx, r, func(ID) bool { return true }, nil)
}
