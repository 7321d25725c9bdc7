package engine

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"

	"github.com/backstay/backstay/internal/capabilities/history"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
)

// exported is an event with all that its hash covers.
type exported struct {
	model.Event
	Previous int64 `json:"previous,omitempty"`
}

func digestOfHex(text string) (d keylog.Digest) {
	data, _ := hex.DecodeString(text)
	copy(d[:], data)
	return d
}

// anchors are the key events whose ledger this one must be. One that had lost part of the record may have followed another.
func anchors(l keylog.Log) (events []keylog.Event) {
	for _, e := range l.History {
		if e.Partial {
			events = nil
		}
		if e.Head.Seq > 0 {
			events = append(events, e)
		}
	}
	return events
}

func rewritten(anchor keylog.Event) string {
	return fmt.Sprintf("key event %d has sealed another event %d, so the history was rewritten or has come back from an older backup", anchor.Seq, anchor.Head.Seq)
}

// ExportHistory writes a signature of the ledger's head, and then every event up to it, one on a line.
func (e *Engine) ExportHistory(ctx context.Context, to io.Writer) error {
	var head keylog.Head
	if err := e.read(ctx, func(t txn) error {
		seq, hash, err := t.verifiedHead()
		head = keylog.Head{Seq: seq, Hash: digestOfHex(hash)}
		return err
	}); err != nil {
		return err
	}
	signature, err := e.sign(ctx, keylog.OfHead, keylog.Statement{Head: head}, fmt.Sprintf("signed the history up to event %d", head.Seq))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	_, err = out.WriteString(signature.String())
	const page = 5000
	for from := int64(1); from <= head.Seq && err == nil; from += page {
		var events []model.Event
		err = e.read(ctx, func(t txn) (err error) {
			events, err = history.From(t.Tx, t.agent, from, int(min(page, head.Seq-from+1)))
			return err
		})
		for _, event := range events {
			line, _ := json.Marshal(exported{event, event.Previous})
			_, _ = out.WriteString(plain.JSON(string(line)) + "\n") // Flush reports a failure
		}
	}
	return cmp.Or(err, out.Flush())
}

// VerifyHistory recomputes the chain of an exported history, and holds it against its signature and the key log.
func (q Inquirer) VerifyHistory(ctx context.Context, from io.Reader, id keylog.ID) (Verdict, error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, keylog.MaxLineBytes)
	next := func() []byte {
		for lines.Scan() {
			if line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))); len(line) > 0 {
				return line
			}
		}
		return nil
	}
	signature := Signature{keylog.Line(next()), keylog.Line(next())}
	claim, _ := keylog.Peek(signature.Statement)
	v, known, err := q.verify(ctx, signature, Wanted{ID: id, Kind: keylog.OfHead, Head: claim.Head})
	if err != nil || v.Result == keylog.Invalid {
		return v, err
	}
	sealed := map[int64]keylog.Event{}
	for _, anchor := range anchors(known.Before(min(v.Seq+1, known.Events))) {
		sealed[anchor.Head.Seq] = anchor
	}
	var head keylog.Head
	var hash []byte
	for line := next(); line != nil; line = next() {
		var event exported
		unread := json.Unmarshal(line, &event)
		event.Event.Previous, head.Seq = event.Previous, head.Seq+1
		hash = history.Link(hash, event.Event)
		if head.Hash = keylog.Digest(hash); unread != nil || event.Seq != head.Seq || event.Hash != hex.EncodeToString(hash) {
			v.Result, v.Reason = keylog.Invalid, fmt.Sprintf("event %d is missing or has been changed", head.Seq)
			return v, nil
		}
		if anchor, is := sealed[head.Seq]; is && anchor.Head == head {
			delete(sealed, head.Seq)
		}
	}
	for _, anchor := range sealed {
		v.Result, v.Reason = keylog.Invalid, rewritten(anchor)
	}
	if head != claim.Head {
		v.Result, v.Reason = keylog.Invalid, fmt.Sprintf("its %d events are not the %d that were signed", head.Seq, claim.Head.Seq)
	} else if known.Inherits != "" {
		v.Warnings = append(v.Warnings, fmt.Sprintf("its first %d events are inherited from %s", known.History[1].Head.Seq, known.Inherits))
	}
	return v, lines.Err()
}
