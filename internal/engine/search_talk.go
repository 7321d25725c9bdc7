package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/backstay/backstay/internal/capabilities/search"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/passage"
	"github.com/backstay/backstay/internal/system/spread"
	"github.com/backstay/backstay/internal/system/unix"
)

// talkAtOnce is how much of a transcript is read in one step.
const talkAtOnce = 128 << 10

// noteWhere keeps the path of a conversation's transcript. The event leads the search index to it.
func (t txn) noteWhere(c *model.Conversation, transcript string) error {
	if transcript == "" || transcript == c.Transcript {
		return nil
	}
	c.Transcript = transcript
	_, err := t.log(model.EventConversation, "", c.ID)
	return err
}

const noTranscript = "none"

// transcriptStamp has no need of finer times, as a transcript changes by growing.
func transcriptStamp(path string) string {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return noTranscript
	}
	return strconv.FormatInt(st.Size, 36) + " " + strconv.FormatInt(st.Mtim.Nano(), 36)
}

// indexTranscripts reads on in each transcript that has changed.
func (s *searcher) indexTranscripts(ctx context.Context) error {
	if s.options.ReadTalk == nil {
		return nil
	}
	changed, err := s.changedTranscripts()
	if err != nil || len(changed) == 0 {
		return err
	}
	return s.inBatches(ctx, func(tx search.Tx) (int, bool, error) {
		more, bytes, err := s.readOn(tx, changed[0].Name, changed[0].Stamp)
		if !more {
			changed = changed[1:]
		}
		return bytes, len(changed) > 0, err
	})
}

// changedTranscripts gives each with its new stamp. One that is gone is still looked for, as a restore can bring it back.
func (s *searcher) changedTranscripts() (known []search.Entry, err error) {
	err = s.index.Read(func(tx search.Tx) (err error) {
		known, err = tx.Sources(passage.Conversation)
		return err
	})
	spread.Quick(known, func(source *search.Entry) {
		was := source.Stamp
		if source.Stamp = transcriptStamp(source.Path); source.Stamp == was {
			source.Stamp = ""
		}
	})
	return slices.DeleteFunc(known, func(source search.Entry) bool { return source.Stamp == "" }), err
}

func (s *searcher) readOn(tx search.Tx, id, stamp string) (more bool, bytes int, err error) {
	source, err := tx.Source(passage.Conversation, id)
	if err != nil {
		return false, 0, err
	}
	talk := model.Talk{Afresh: true} // what the host or the user has deleted is not kept here
	if stamp != noTranscript {
		if talk, err = s.options.ReadTalk(source.Path, source.Bookmark, talkAtOnce); err != nil {
			source.Stamp, source.Caveat = "", s.redactor.Text(fmt.Sprintf("The transcript of conversation %s cannot be read: %v.", id, err))
			return false, 0, tx.PutSource(source)
		}
	}
	if source.Stamp, source.Bookmark, source.Caveat = stamp, talk.Bookmark, ""; talk.More {
		source.Stamp, bytes = "", talkAtOnce/2
	}
	var passages []passage.Passage
	for _, said := range talk.Said {
		passages, bytes = append(passages, s.passagesOf(said)...), bytes+len(said.Text)
	}
	put := tx.Append
	if talk.Afresh {
		put = tx.Replace
	}
	return talk.More, bytes, cmp.Or(put(passage.Conversation, id, passages), tx.PutSource(source))
}

func (s *searcher) passagesOf(said model.Utterance) []passage.Passage {
	limit := len(said.Text)
	if said.Output {
		limit = maxOutputIndexed
	}
	passages := passage.Split(passage.Passage{At: said.At, Title: said.Speaker, Output: said.Output}, s.storable(said.Text, limit))
	for i := range passages {
		passages[i].Line = said.Line
	}
	return passages
}
