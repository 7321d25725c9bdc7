package engine

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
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

// anchorLine comes before the events of a history that has been pruned.
type anchorLine struct {
	Anchor model.Anchor `json:"anchor"`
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
	var pruned history.Pruning
	if err := e.read(ctx, func(t txn) error {
		seq, hash, err := t.verifiedHead()
		if head = (keylog.Head{Seq: seq, Hash: digestOfHex(hash)}); err == nil {
			pruned, err = history.GetPruning(t.Tx, t.agent)
		}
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
	write := func(value any) {
		line, _ := json.Marshal(value)
		_, _ = out.WriteString(plain.JSON(string(line)) + "\n") // Flush reports a failure
	}
	if pruned.Anchor.Seq > 0 {
		write(anchorLine{pruned.Anchor})
	}
	for from := int64(1); from <= head.Seq && err == nil; {
		var events []model.Event
		err = e.read(ctx, func(t txn) error {
			now, err := history.GetPruning(t.Tx, t.agent)
			if err == nil {
				events, err = history.From(t.Tx, t.agent, from, 5000)
			}
			if err == nil && (now.Anchor != pruned.Anchor || len(events) == 0) {
				err = errors.New("the history was pruned while it was being written out, so the copy is not whole.\nRepeat this command")
			}
			return err
		})
		for _, event := range events {
			if from = event.Seq + 1; event.Seq <= head.Seq {
				write(exported{event, event.Previous})
			}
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
	var pruned anchorLine
	line := next()
	if json.Unmarshal(line, &pruned) == nil && pruned.Anchor.Seq > 0 {
		line, v.Warnings = next(), append(v.Warnings, fmt.Sprintf("most of its first %d events have been pruned", pruned.Anchor.Seq))
	}
	chain := history.NewChecker(pruned.Anchor)
	for ; line != nil; line = next() {
		var event exported
		unread, expected := json.Unmarshal(line, &event), chain.Seq+1
		if event.Event.Previous = event.Previous; unread != nil || chain.Next(event.Event) != "" {
			v.Result, v.Reason = keylog.Invalid, fmt.Sprintf("event %d is missing or has been changed", expected)
			return v, nil
		}
		if anchor, is := sealed[event.Seq]; is && anchor.Head.Hash == digestOfHex(event.Hash) {
			delete(sealed, event.Seq)
		}
	}
	if fault := chain.End(); fault != "" {
		v.Result, v.Reason = keylog.Invalid, fault
		return v, nil
	}
	head := keylog.Head{Seq: chain.Seq, Hash: digestOfHex(hex.EncodeToString(chain.Hash))}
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
