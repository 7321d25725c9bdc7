package hosts

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/doors/hook"
	"github.com/backstay/backstay/internal/doors/hook/jsonl"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/llm"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/rawjson"
	"github.com/backstay/backstay/internal/pure/transcript"
	"github.com/backstay/backstay/internal/system/atomicfile"
)

func isGateways(path string) bool { return strings.HasSuffix(path, transcript.Suffix) }

// gatewayTranscripts are those of the agents that have no host to keep one.
func gatewayTranscripts() hook.Transcripts {
	return hook.Transcripts{
		Branch: func(b model.Branching) (string, error) {
			dir := filepath.Dir(b.Of.Path)
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return "", err
			}
			err := atomicfile.Write(engine.TranscriptIn(dir, b.ID), transcript.Branch(b.Saved, b.ID, b.From, b.To), 0o600)
			return "backstay conversations " + b.ID + "  # send these turns with the header Backstay-Conversation: " + b.ID, err
		},
		Read: func(path, bookmark string, maxBytes int) (model.Talk, error) {
			return jsonl.Follow(path, bookmark, maxBytes, hearTurn)
		},
	}
}

func hearTurn(at *jsonl.Bookmark, text []byte) (said []model.Utterance) {
	var line transcript.Line
	if json.Unmarshal(text, &line) != nil {
		return nil
	}
	turn := rawjson.Value(line.Turn)
	hear := func(speaker string, content rawjson.Value) {
		if words := llm.TextOf(content); words != "" && speaker != "system" && speaker != "developer" {
			said = append(said, model.Utterance{Speaker: speaker, Text: words, At: line.At, Line: at.Line, Output: speaker == "tool"})
		}
	}
	hear(turn.Get("role").Text(), turn.Get("content"))
	hear("tool", turn.Get("output"))
	for block := range turn.Get("content").Elements() {
		hear("tool", block.Get("content"))
	}
	return said
}
