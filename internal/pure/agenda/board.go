package agenda

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/plain"
)

// BoardPrefix begins the id of every task from the board.
const BoardPrefix = "board-"

// MaxCards is how many tasks a board may list.
const MaxCards = 1000

// Card is one task as the board lists it.
type Card struct {
	// ID is the board's own, or else the goal.
	ID, Goal string
	Priority model.Priority
}

// TaskID is the same at every read, and safe to type.
func (c Card) TaskID() string {
	odd := func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && r != '-' && r != '_'
	}
	if len(c.ID) <= 40 && !strings.ContainsFunc(c.ID, odd) {
		return BoardPrefix + c.ID
	}
	sum := sha256.Sum256([]byte(c.ID))
	return fmt.Sprintf("%s%x", BoardPrefix, sum[:8])
}

// ParseBoard reads a JSON array, JSON lines or plain lines. One bad entry fails
// the whole, as a task that was passed over would be taken for withdrawn.
func ParseBoard(output []byte) (cards []Card, err error) {
	text := strings.TrimSpace(page.Decode(output))
	switch isJSON, _ := regexp.MatchString(`^(\{|\[\s*([\[{"]|\]$|$))`, text); {
	case isJSON:
		cards, err = jsonCards(text)
	case text == "null" || strings.HasPrefix(text, "<") || strings.ContainsRune(text, 0):
		return nil, errors.New("it printed markup, null or binary data, and not a list of tasks")
	default:
		cards = plainCards(text)
	}
	if len(cards) > MaxCards {
		return nil, fmt.Errorf("it lists more than %d tasks; have it print fewer", MaxCards)
	}
	return cards, err
}

func plainCards(text string) (cards []Card) {
	for line := range strings.Lines(text) {
		if goal := strings.Join(strings.Fields(line), " "); goal != "" {
			cards = append(cards, Card{ID: goal, Goal: goal, Priority: model.Normal})
		}
	}
	return cards
}

func jsonCards(text string) (cards []Card, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return cards, nil
		} else if err != nil {
			return nil, fmt.Errorf("its JSON is broken after %s: %w", plain.Count(len(cards), "task"), err)
		}
		entries, isList := value.([]any)
		if !isList {
			entries = []any{value}
		}
		for _, entry := range entries {
			card := cardOf(entry)
			if card.Goal == "" {
				return nil, fmt.Errorf(`its entry %d has no "goal" or "title"`, len(cards)+1)
			}
			cards = append(cards, card)
		}
	}
}

func cardOf(entry any) Card {
	object, isObject := entry.(map[string]any)
	if !isObject {
		object = map[string]any{"goal": entry}
	}
	fields := map[string]string{}
	for key, value := range object {
		switch value.(type) {
		case string, json.Number:
			fields[strings.ToLower(key)] = strings.TrimSpace(fmt.Sprint(value))
		}
	}
	goal := cmp.Or(fields["goal"], fields["title"])
	priority, _ := model.ParsePriority(fields["priority"]) // boards have words of their own
	return Card{ID: cmp.Or(fields["id"], fields["key"], fields["number"], goal), Goal: goal, Priority: cmp.Or(priority, model.Normal)}
}
