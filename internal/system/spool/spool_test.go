package spool

import (
	"errors"
	"path/filepath"
	"testing"
)

func TestAMessageStaysUntilItIsDeliveredAndABadOneHoldsUpNone(t *testing.T) {
	d, got, down := Dir(filepath.Join(t.TempDir(), "spool")), "", errors.New("down")
	if err := errors.Join(d.Put([]byte("a")), d.Put([]byte("?")), d.Put([]byte("b")), d.Put([]byte("c"))); err != nil {
		t.Fatal(err)
	}
	answers := map[string]error{"?": ErrUnreadable, "b": down}
	deliver := func(message []byte) error {
		got += string(message)
		return answers[string(message)]
	}
	if err := d.Drain(deliver); !errors.Is(err, down) || len(d.Waiting()) != 2 {
		t.Fatalf("%v, with %q waiting", err, d.Waiting())
	}
	clear(answers)
	if err := errors.Join(d.Drain(deliver), d.Drain(deliver)); err != nil || got != "a?bbc" {
		t.Errorf("delivered %q: %v", got, err)
	}
}
