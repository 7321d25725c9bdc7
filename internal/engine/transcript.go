package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backstay/backstay/internal/capabilities/conversation"
	"github.com/backstay/backstay/internal/pure/handoff"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/internal/pure/transcript"
	"github.com/backstay/backstay/internal/system/scratch"
)

// transcriptsKept is since the last request. A checkpoint keeps its own copy.
const transcriptsKept = 30 * 24 * time.Hour

// TranscriptIn is the file of a conversation in a folder of them. Its id is a client's text, so it is no part of the name.
func TranscriptIn(dir, id string) string {
	return filepath.Join(dir, fmt.Sprintf("%016x", Sum([]byte(id)))+transcript.Suffix)
}

// SweepTranscripts removes those that have not been used for a month.
func (e *Engine) SweepTranscripts() { scratch.Sweep(e.Files().Transcripts(), transcriptsKept) }

// Recording is a conversation that passes the gateway.
type Recording struct {
	// Hosted means that a host's hooks keep it, so the gateway need not. Branched means that it goes on from a checkpoint.
	Hosted, Branched bool
	id, path         string

	mu    sync.Mutex
	state transcript.State
	// size is how much of the file state stands for.
	size       int64
	registered bool
	usage      model.Usage
}

// Recording looks a conversation up.
func (e *Engine) Recording(ctx context.Context, id string) *Recording {
	r := &Recording{id: id, path: TranscriptIn(e.Files().Transcripts(), id)}
	_ = e.read(ctx, func(t txn) error { // one that cannot be read is taken for a new one
		c, err := conversation.Get(t.Tx, t.agent, id)
		r.Hosted, r.Branched, r.registered = c.Host != model.Process{}, c.Branch != nil, c.Transcript == r.path
		return err
	})
	return r
}

func (r *Recording) kept(e *Engine) bool {
	return r != nil && !r.Hosted && !e.Config().Gateway.Unrecorded
}

// Follow writes down the turns of a request that are new.
func (r *Recording) Follow(ctx context.Context, e *Engine, talk llm.Talk) error {
	if !r.kept(e) || len(talk.Turns) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Holds(talk) {
		return nil
	}
	err := r.append(func() []byte { return r.state.Follow(talk, e.clock.Now(), e.redactTurn) })
	if err == nil && !r.registered {
		err = e.visit(ctx, Visit{Conversation: r.id, Transcript: r.path}, func(t txn, c *model.Conversation) error { return t.joinFork(c, e.root) })
		r.registered = err == nil
	}
	return err
}

// append first reads the file again if another process has written to it.
func (r *Recording) append(lines func() []byte) error {
	file, err := scratch.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	var text []byte
	if err == nil && size != r.size {
		data := make([]byte, size)
		_, err = file.ReadAt(data, 0)
		if r.state, _ = transcript.Read(data); size > 0 && data[size-1] != '\n' {
			text = []byte("\n") // which ends a torn line
		}
	}
	if err != nil {
		return err
	}
	if r.state.Conversation == "" {
		text = append(text, r.state.Add(transcript.Line{Conversation: r.id})...)
	}
	text = append(text, lines()...)
	if _, err = file.Write(text); err != nil {
		r.state, r.size = transcript.State{}, -1
		return err
	}
	r.size = size + int64(len(text))
	return nil
}

// redactTurn takes each text by itself, so that what is left is still JSON.
func (e *Engine) redactTurn(turn rawjson.Value) rawjson.Value {
	return turn.MapStrings(e.redactor.Field)
}

// Answered notes how full the context is, and returns the request to write things down if that is due.
func (r *Recording) Answered(ctx context.Context, e *Engine, u model.Usage) (news string) {
	if r == nil || r.Hosted || u.Tokens == 0 {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	u.Model, u.At = e.storable(u.Model, 100), e.clock.Now()
	v := Visit{Conversation: r.id, Usage: u}
	if r.kept(e) && r.registered {
		if v.Transcript = r.path; r.state.Tokens != u.Tokens {
			_ = r.append(func() []byte { return r.state.Add(transcript.Line{Model: u.Model, Tokens: u.Tokens}) }) // Follow tells of a failure
		}
	}
	now := e.gauge().Follow(r.usage, u, u.At)
	if due := e.gauge().Due(now); due || handoff.Moved(r.usage, now) {
		now.Pressed = now.Pressed || due
		r.usage, news = now, e.withPressure(ctx, v, "")
	}
	return news
}

// BeforeCalls takes the checkpoint before a model's tool calls reach its client. r is nil for a conversation that has no id yet.
func (r *Recording) BeforeCalls(ctx context.Context, e *Engine) (warning string) {
	saving := Saving{Reason: model.BeforeCall, Label: "a model's tool call", Talk: &model.Transcript{}}
	if r.kept(e) {
		saving.Talk = &model.Transcript{ID: r.id, Path: r.path}
	}
	return e.routine(ctx, saving)
}

// Recorded is a conversation that the gateway has kept.
type Recorded struct {
	ID       string       `json:"id"`
	At       time.Time    `json:"at"`
	Protocol llm.Protocol `json:"protocol"`
	Turns    int          `json:"turns"`
	Model    string       `json:"model"`
	Tokens   int64        `json:"tokens"`
}

// Conversations lists the latest, newest first.
func (e *Engine) Conversations(limit int) ([]Recorded, error) {
	dir := e.Files().Transcripts()
	entries, err := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), transcript.Suffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	list := []Recorded{}
	for _, info := range firstN(files, limit) {
		data, readErr := os.ReadFile(filepath.Join(dir, info.Name()))
		s, turns := transcript.Read(data)
		list, err = append(list, Recorded{s.Conversation, info.ModTime().UTC(), s.Protocol, len(turns), s.Model, s.Tokens}), cmp.Or(err, readErr)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return list, err
}

// Turns gives a recorded conversation as a client can send it again.
func (e *Engine) Turns(ctx context.Context, id string) ([]json.RawMessage, error) {
	data, err := os.ReadFile(TranscriptIn(e.Files().Transcripts(), id))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the gateway has recorded no conversation %q.\nList them with: backstay conversations", short(id))
	}
	s, raw := transcript.Read(data)
	talk := s.Protocol.TalkOf(raw)
	if len(talk.Faults()) > 0 {
		talk = talk.Repaired(func(c llm.Call) llm.Outcome { return e.OutcomeOf(ctx, id, c) })
	}
	turns := []json.RawMessage{}
	for _, turn := range talk.Raw {
		turns = append(turns, json.RawMessage(turn))
	}
	return turns, err
}
