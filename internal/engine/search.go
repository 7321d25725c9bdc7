package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/memory"
	"github.com/backstay/backstay/internal/capabilities/search"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/passage"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/rank"
)

const (
	// A brief waits this long for the index, and has it take in about this much text.
	relatedWithin = 200 * time.Millisecond
	relatedBytes  = 256 << 10

	maxCaveatsOfKind = 5
)

// Searching is a request to search.
type Searching struct {
	Query string
	// In keeps to one kind of source, unless it is empty.
	In    passage.Kind
	Limit int
}

// Found is what a search gives.
type Found struct {
	Hits []handoff.Hit `json:"hits"`
	// Caveats say how the search was less than it should be.
	Caveats []string `json:"caveats"`
}

// searcher is one search, with the index open.
type searcher struct {
	*Engine
	Searching
	index *search.Index
	// hurried is set for a brief, which indexes only so much, and has no use for its own query as a hit.
	hurried bool
	// allowance is how many more bytes a hurried search may index of the kind of source in hand.
	allowance int
	// behind means that the index was left short of its sources.
	behind bool
	// wrote means that the index was changed.
	wrote bool
	// files waits for the listing of the memory files.
	files   func() *memory.Listing
	caveats []string
}

// Search brings the index up to date, and finds the passages that best match any text.
func (e *Engine) Search(ctx context.Context, request Searching) (Found, error) {
	s := &searcher{Engine: e, Searching: request}
	hits, err := s.inOwnIndex(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, model.ErrStore) {
		s.note("The search index in %s cannot be used, so everything was read afresh, which is slow: %v.", e.Files().Search(), err)
		hits, err = s.inIndex(ctx, "")
	}
	return Found{Hits: append([]handoff.Hit{}, hits...), Caveats: append([]string{}, s.caveats...)}, cmp.Or(err, ctx.Err())
}

// related is Search for the brief: it uses no network, never fails, and does not wait for a cold index.
func (e *Engine) related(ctx context.Context, query string, limit int) (hits []handoff.Hit, caveats []string) {
	if len(rank.Parse(query).Terms) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, relatedWithin)
	defer cancel()
	s := &searcher{Engine: e, Searching: Searching{Query: query, Limit: limit}, hurried: true}
	hits, err := s.inOwnIndex(ctx)
	if err != nil {
		s.note("Nothing was searched, as the search index cannot be used: %v. Try: backstay search TEXT", err)
	}
	return hits, s.caveats
}

// kinds are what is searched. A brief has its tasks elsewhere, and must not bring in another conversation's prompts.
func (s *searcher) kinds() []passage.Kind {
	switch {
	case s.hurried:
		return []passage.Kind{passage.Memory, passage.Note, passage.Action}
	case s.In != "":
		return []passage.Kind{s.In}
	}
	return passage.Kinds()
}

func (s *searcher) covers(kind passage.Kind) bool { return slices.Contains(s.kinds(), kind) }

func (s *searcher) note(format string, args ...any) {
	if caveat := s.storable(fmt.Sprintf(format, args...), 1000); !slices.Contains(s.caveats, caveat) {
		s.caveats = append(s.caveats, caveat)
	}
}

func (s *searcher) inOwnIndex(ctx context.Context) ([]handoff.Hit, error) {
	dir := s.Files().Search()
	hits, err := s.inIndex(ctx, dir)
	faults := []error{search.ErrDamaged, search.ErrOtherVersion, errOtherHistory}
	i := slices.IndexFunc(faults, func(fault error) bool { return errors.Is(err, fault) })
	if i < 0 || failpoint.Off(failpoint.IndexRebuild) {
		return hits, err
	}
	if err := search.Discard(ctx, dir); err != nil {
		return nil, err
	}
	s.note("The search index was rebuilt from its sources, as %v.", faults[i])
	return s.inIndex(ctx, dir)
}

func (s *searcher) inIndex(ctx context.Context, dir string) (hits []handoff.Hit, err error) {
	if s.index, err = search.Open(ctx, dir); err != nil {
		return nil, err
	}
	defer s.index.Close()
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	var sense meaning
	if dir != "" { // vectors that cannot be kept are not worth their cost
		if sense, err = s.understand(ctx); err != nil {
			return nil, err
		}
	} else if s.pinned().Config.Search.URL != "" {
		s.note("Only full text was searched, as there is no index to keep vectors in.")
	}
	return s.find(context.WithoutCancel(ctx), sense)
}

func (s *searcher) find(ctx context.Context, sense meaning) (hits []handoff.Hit, err error) {
	query := rank.Parse(s.redactor.Text(s.Query))
	switch {
	case len(query.Terms) == 0:
		s.note("The query holds no word to look for.")
	case query.Cut && !s.hurried:
		s.note("Only the query's first %d terms were looked for.", rank.MaxTerms)
	}
	err = s.index.Read(func(tx search.Tx) error {
		matches, err := tx.Match(query.Terms, s.kinds(), rank.Wanted(s.Limit))
		if err != nil {
			return err
		}
		if len(matches.Unscored) > 0 && !s.hurried {
			s.note("Too common to rank by: %s.", strings.Join(matches.Unscored, ", "))
		}
		ordered, err := s.ranked(tx, query, matches.Candidates, sense)
		if err != nil {
			return err
		}
		if hits, err = s.hitsOf(ctx, tx, query, ordered); err != nil {
			return err
		}
		return s.noteSources(tx)
	})
	return hits, err
}

// hitsOf takes the first candidates that still stand, and leaves out those that say the same again.
func (s *searcher) hitsOf(ctx context.Context, tx search.Tx, query rank.Query, ordered []rank.Candidate) (hits []handoff.Hit, err error) {
	said := map[string]bool{}
	if s.hurried {
		for _, own := range passage.Split(passage.Passage{}, s.Query) {
			said[gist(own)] = true
		}
	}
	for _, c := range ordered {
		if len(hits) == s.Limit {
			break
		}
		if said[gist(c.Passage)] {
			continue
		}
		source, err := tx.Source(c.Kind, c.Source)
		stands, standsErr := s.stands(ctx, source)
		if err := cmp.Or(err, standsErr); err != nil {
			return nil, err
		}
		if stands {
			said[gist(c.Passage)], hits = true, append(hits, s.hit(c, source, query))
		}
	}
	return hits, nil
}

// gist is the same for a prompt, the note of it and its task. Each action is an effect of its own.
func gist(p passage.Passage) string {
	if p.Kind == passage.Action {
		return "\x00" + p.Source
	}
	return strings.TrimSpace(p.Text)
}

// stands asks the source itself, as the index may be behind it.
func (s *searcher) stands(ctx context.Context, source search.Source) (stands bool, err error) {
	switch {
	case source.Kind == passage.Memory && s.behind:
		stamp, exists := s.files().Stamps[s.pathOf(source.Name)]
		return exists && (stamp == source.Stamp || source.Version > 0), nil
	case source.Kind != passage.Note || failpoint.Off(failpoint.Withdrawal):
		return true, nil
	}
	id, _ := strconv.ParseInt(source.Name, 10, 64)
	err = s.read(ctx, func(t txn) error {
		n, err := task.Note(t.Tx, t.agent, id)
		stands = n != nil && n.WithdrawnAt.IsZero()
		return err
	})
	return stands, err
}

// hit redacts again, as this process may know a secret that the one that indexed did not.
func (s *searcher) hit(c rank.Candidate, source search.Source, query rank.Query) handoff.Hit {
	c.Text = s.redactor.Page(c.Text)
	excerpt, skipped := c.Excerpt(query.Words())
	h := handoff.Hit{
		Kind: c.Kind, Source: s.redactor.Text(c.Source), Position: c.Position, At: c.At, Title: s.redactor.Text(c.Title),
		Excerpt: excerpt, Output: c.Output, Version: source.Version, Score: c.Score,
	}
	switch c.Kind {
	case passage.Memory:
		h.Line = c.Line + skipped
	case passage.Conversation:
		h.Line = c.Line
	}
	return h
}

func (s *searcher) noteSources(tx search.Tx) error {
	for _, kind := range []passage.Kind{passage.Memory, passage.Conversation} {
		if !s.covers(kind) {
			continue
		}
		caveats, err := tx.Caveats(kind)
		if err != nil {
			return err
		}
		for _, caveat := range caveats[:min(len(caveats), maxCaveatsOfKind)] {
			s.note("%s", caveat)
		}
		if more := len(caveats) - maxCaveatsOfKind; more > 0 {
			s.note("%s could not be searched.", plain.Count(more, "more "+string(kind)+" file"))
		}
	}
	return nil
}
