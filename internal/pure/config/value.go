package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"
)

// value is the right side of key = value. Its errors go on from the key's name.
type value struct{ node *unstable.Node }

func (v value) text() (string, error) {
	if v.node.Kind != unstable.String {
		return "", errors.New(`must be a string; write it in quotes, as in "text"`)
	}
	text := string(v.node.Data)
	if strings.Contains(text, "\x00") {
		return "", errors.New("holds a NUL character; remove it")
	}
	return text, nil
}

func (v value) boolean() (bool, error) {
	if v.node.Kind != unstable.Bool {
		return false, errors.New("must be true or false; write it without quotes")
	}
	return string(v.node.Data) == "true", nil
}

// onlyTrue is for a key whose false would read as a ban, and be none.
func (v value) onlyTrue(instead string) (bool, error) {
	on, err := v.boolean()
	if err == nil && !on {
		err = errors.New("= false forbids nothing; write " + instead)
	}
	return on, err
}

func oneOf[T ~string](v value, choices ...T) (T, error) {
	text, _ := v.text()
	text = strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(choices, T(text)) {
		return "", fmt.Errorf("must be one of %s", strings.Trim(fmt.Sprintf("%q", choices), "[]"))
	}
	return T(text), nil
}

const maxCount = 100_000

func (v value) count() (int, error) {
	n, err := strconv.ParseInt(string(v.node.Data), 0, 32)
	if err != nil || n < 1 || n > maxCount {
		return 0, errors.New("must be a whole number from 1 to 100,000; to forbid the action, write deny = true")
	}
	return int(n), nil
}

func (v value) fraction() (*float64, error) {
	f, err := strconv.ParseFloat(string(v.node.Data), 64)
	if inRange := f >= 0 && f <= 1; err != nil || !inRange {
		return nil, errors.New("must be a number from 0 to 1, such as 0.7")
	}
	return &f, nil
}

// texts takes one string as a list of one.
func (v value) texts() ([]string, error) {
	if v.node.Kind != unstable.Array {
		text, err := v.text()
		return []string{text}, err
	}
	var texts []string
	for it := v.node.Children(); it.Next(); {
		text, err := value{it.Node()}.text()
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (v value) positiveDuration() (time.Duration, error) {
	d, err := v.duration()
	if err == nil && d <= 0 {
		err = errors.New(`must be more than zero; give a time such as "10m", or remove it`)
	}
	return d, err
}

func (v value) duration() (time.Duration, error) {
	text := string(v.node.Data)
	if _, err := strconv.ParseFloat(text, 64); err == nil && strings.Trim(text, "0123456789.") == "" {
		return 0, fmt.Errorf(`needs a unit; write "%ss" for seconds or "%[1]sm" for minutes`, text)
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil {
		text = fmt.Sprint(24*days, "h")
	}
	d, err := time.ParseDuration(text)
	if err != nil || v.node.Kind != unstable.String {
		return 0, errors.New(`must be a time; write it like "30s", "1h30m" or "2d"`)
	}
	return d, nil
}

func (v value) exitCodes() ([]int, error) {
	wrong := errors.New("must be a list of exit codes; write it like [1, 22]")
	if v.node.Kind != unstable.Array {
		return nil, wrong
	}
	var codes []int
	for it := v.node.Children(); it.Next(); {
		code, err := strconv.ParseInt(string(it.Node().Data), 0, 32)
		if err != nil || it.Node().Kind != unstable.Integer {
			return nil, wrong
		}
		codes = append(codes, int(code))
	}
	return codes, nil
}

func (v value) command() ([]string, error) {
	wrong := errors.New(`must name a program; write a list like ["./agent.sh", "--fast"], or one string for sh -c`)
	if v.node.Kind != unstable.Array {
		text, err := v.text()
		if err != nil || strings.TrimSpace(text) == "" {
			return nil, wrong
		}
		return []string{"sh", "-c", text}, nil
	}
	argv, err := v.texts()
	if err != nil || len(argv) == 0 || argv[0] == "" {
		return nil, wrong
	}
	return argv, nil
}
