package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/capabilities/ledger"
	"github.com/backstay/backstay/internal/capabilities/search"
	"github.com/backstay/backstay/internal/capabilities/task"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/passage"
	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	historyMark  = "history"
	eventsAtOnce = 64
	// maxOutputIndexed is how much of one tool's output is searched.
	maxOutputIndexed = 16 << 10
)

var errOtherHistory = errors.New("it was made from another history")

// lastIndexed is an event. Its hash shows whether the history is still the one that was indexed.
type lastIndexed struct {
	Seq  int64
	Hash string
	// Pruned is when the last pass of pruning ended that the index has followed.
	Pruned time.Time `json:",omitzero"`
}

// indexHistory indexes the notes, tasks and actions that events since the last time have touched.
func (s *searcher) indexHistory(ctx context.Context) error {
	var last lastIndexed
	if err := s.index.Read(func(tx search.Tx) error { return tx.Mark(historyMark, &last) }); err != nil {
		return err
	}
	var next []model.Event
	var pruned history.Pruning
	whatever := context.WithoutCancel(ctx)
	err := s.read(whatever, func(t txn) (err error) {
		if next, err = history.From(t.Tx, t.agent, last.Seq, 2); err == nil {
			pruned, err = history.GetPruning(t.Tx, t.agent)
		}
		return err
	})
	if err == nil && !pruned.Ended.Equal(last.Pruned) {
		err = s.followPruning(ctx, &last, pruned.Ended)
	}
	switch {
	case err != nil:
		return err
	case last.Seq <= pruned.Anchor.Seq && len(next) > 0 && next[0].Seq > last.Seq: // its last event has been pruned
	case last.Seq > 0 && (len(next) == 0 || next[0].Hash != last.Hash):
		return errOtherHistory
	case len(next) == 0 || next[len(next)-1].Seq == last.Seq:
		return nil
	}
	return s.inBatches(ctx, func(tx search.Tx) (bytes int, more bool, err error) {
		err = s.read(whatever, func(t txn) error {
			events, err := history.From(t.Tx, t.agent, last.Seq+1, eventsAtOnce)
			for _, e := range events {
				n, indexErr := s.indexEvent(t, tx, e)
				bytes, err, last = bytes+n, cmp.Or(err, indexErr), lastIndexed{e.Seq, e.Hash, last.Pruned}
			}
			more = len(events) == eventsAtOnce
			return err
		})
		return bytes, more, cmp.Or(err, tx.SetMark(historyMark, last))
	})
}

// followPruning takes out of the index what retention has taken out of the record.
func (s *searcher) followPruning(ctx context.Context, last *lastIndexed, ended time.Time) error {
	var keys []string
	if err := s.index.Read(func(tx search.Tx) (err error) {
		keep := s.Config().Retention.Keep
		keys, err = tx.SourcesBefore(passage.Action, ended.Add(-keep), last.Pruned.Add(-keep))
		return err
	}); err != nil {
		return err
	}
	return s.inBatches(ctx, func(tx search.Tx) (bytes int, more bool, err error) {
		batch := firstN(keys, eventsAtOnce)
		err = s.read(context.WithoutCancel(ctx), func(t txn) (err error) {
			for _, key := range batch {
				passages, readErr := t.actionPassages(model.Event{Key: key, Seq: math.MaxInt64})
				err = cmp.Or(err, readErr, tx.Replace(passage.Action, key, passages))
			}
			return err
		})
		if keys = keys[len(batch):]; len(keys) == 0 && err == nil {
			last.Pruned = ended
			err = tx.SetMark(historyMark, *last)
		}
		return len(batch) * itemBytes, len(keys) > 0, err
	})
}

func (s *searcher) indexEvent(t txn, tx search.Tx, e model.Event) (bytes int, err error) {
	var passages []passage.Passage
	switch {
	case e.Key != "":
		passages, err = t.actionPassages(e)
	case e.Kind == model.EventNote:
		passages, err = t.notePassages(e.Seq)
	case e.Kind == model.EventTask:
		passages, err = t.taskPassages(e.Task)
	case e.Kind == model.EventConversation:
		return itemBytes, t.noteTranscript(tx, e.Detail)
	}
	if err != nil || len(passages) == 0 {
		return 0, err
	}
	for _, p := range passages {
		bytes += len(p.Text) + itemBytes
	}
	return bytes, tx.Replace(passages[0].Kind, passages[0].Source, passages)
}

// actionPassages is empty if a later event will do it. The record's text is already redacted.
func (t txn) actionPassages(e model.Event) ([]passage.Passage, error) {
	a, found, err := ledger.Get(t.Tx, t.agent, e.Key)
	if err != nil || !found || a.LastEvent > e.Seq {
		return nil, err
	}
	output, err := ledger.Output(t.Tx, a)
	called := strings.Join(strings.Fields(a.Key+" "+a.Name+" "+a.Target), " ")
	like := passage.Passage{Kind: passage.Action, Source: a.Key, At: a.UpdatedAt}
	passages := passage.Split(like, called+" is "+string(a.State)+": "+a.Spec.Command)
	like.Output = true
	return append(passages, passage.Split(like, plain.Clip(string(output), maxOutputIndexed))...), err
}

func (t txn) notePassages(id int64) ([]passage.Passage, error) {
	n, err := task.Note(t.Tx, t.agent, id)
	if n == nil {
		return nil, err
	}
	like := passage.Passage{Kind: passage.Note, Source: strconv.FormatInt(id, 10), At: n.At, Output: n.By == model.ByTool}
	if n.Kind != model.Remark {
		like.Title = string(n.Kind)
	}
	return passage.Split(like, paragraph(n.Text, labelled("Because", n.Reason), labelled("Source", n.Source))), err
}

func (t txn) taskPassages(id string) ([]passage.Passage, error) {
	found, err := task.Get(t.Tx, t.agent, id)
	if found == nil {
		return nil, err
	}
	like := passage.Passage{Kind: passage.Task, Source: id, At: found.CreatedAt, Title: string(found.Status)}
	passages := passage.Split(like, found.Goal)
	for i, step := range found.Steps {
		like.Title = fmt.Sprintf("step %d, %s", i+1, step.State)
		passages = append(passages, passage.Split(like, paragraph(step.Text, labelled("Result", step.Result)))...)
	}
	return passages, err
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ": " + text
}

func paragraph(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

func (t txn) noteTranscript(tx search.Tx, id string) error {
	c, err := conversation.Get(t.Tx, t.agent, id)
	source, sourceErr := tx.Source(passage.Conversation, id)
	if err := cmp.Or(err, sourceErr); err != nil || source.Path == c.Transcript {
		return err
	}
	return tx.PutSource(search.Source{Kind: passage.Conversation, Name: id, Path: c.Transcript})
}
