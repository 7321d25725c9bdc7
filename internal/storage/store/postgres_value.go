package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's numbers for its types.
const (
	oidBool, oidBytes, oidInt8, oidInt2, oidInt4, oidText = 16, 17, 20, 21, 23, 25
	oidFloat4, oidFloat8, oidNumeric                      = 700, 701, 1700
)

// standIn+b is the private character that is stored for a byte b which PostgreSQL's
// text cannot hold: NUL, or one that is not UTF-8. A real one of those characters is stored as its bytes are.
const (
	standIn     = 0x10FE00
	standInLead = "\xf4\x8f"
)

func isStandIn(r rune) bool { return r&^0xff == standIn }

func escapeText(s string) []byte {
	escaped := make([]byte, 0, len(s))
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 && !strings.Contains(s, standInLead) {
		return append(escaped, s...)
	}
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 || isStandIn(r) {
			escaped, s = utf8.AppendRune(escaped, standIn+rune(s[0])), s[1:]
		} else {
			escaped, s = append(escaped, s[:size]...), s[size:]
		}
	}
	return escaped
}

func unescapeText(s string) string {
	if !strings.Contains(s, standInLead) {
		return s
	}
	var text []byte
	for _, r := range s {
		if isStandIn(r) {
			text = append(text, byte(r))
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}

// encodeValue gives a parameter's binary form and its type. As in SQLite, the Go value decides the type.
func encodeValue(arg any) (data []byte, oid uint32, err error) {
	value, err := driver.DefaultParameterConverter.ConvertValue(arg)
	switch v := value.(type) {
	case nil:
		return nil, 0, err
	case int64:
		return binary.BigEndian.AppendUint64(nil, uint64(v)), oidInt8, nil
	case bool:
		if data = make([]byte, 8); v {
			data[7] = 1
		}
		return data, oidInt8, nil
	case float64:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v)), oidFloat8, nil
	case string:
		return escapeText(v), oidText, err
	case []byte:
		return v, oidBytes, nil
	}
	return nil, 0, fmt.Errorf("a %T cannot be stored", arg)
}

// decodeValue reads a column's text form as the value that SQLite would give.
func decodeValue(data []byte, oid uint32) (any, error) {
	switch {
	case data == nil:
		return nil, nil
	case oid == oidBool:
		return int64(strings.Count(string(data), "t")), nil
	case oid == oidBytes:
		return hex.AppendDecode([]byte{}, data[min(len(data), len(`\x`)):])
	case oid == oidInt8, oid == oidInt4, oid == oidInt2, oid == oidNumeric && !strings.Contains(string(data), "."):
		return strconv.ParseInt(string(data), 10, 64)
	case oid == oidFloat8, oid == oidFloat4, oid == oidNumeric:
		return strconv.ParseFloat(string(data), 64)
	}
	return unescapeText(string(data)), nil
}

func scanRow(row, into []any) error {
	if len(row) != len(into) {
		return fmt.Errorf("a row has %d columns, not %d", len(row), len(into))
	}
	for i, value := range row {
		if err := assign(into[i], value); err != nil {
			return err
		}
	}
	return nil
}

func assign(pointer, value any) error {
	switch p := pointer.(type) {
	case sql.Scanner:
		return p.Scan(value)
	case *any:
		*p = value
		return nil
	}
	to, from := reflect.ValueOf(pointer).Elem(), reflect.ValueOf(value)
	switch kind := to.Kind(); {
	case value == nil && (kind == reflect.Slice || kind == reflect.Pointer):
		to.SetZero()
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return assign(to.Interface(), value)
	case kind == reflect.Bool && from.CanInt():
		to.SetBool(from.Int() != 0)
	case value != nil && from.CanConvert(to.Type()) && from.CanInt() == (to.CanInt() || to.CanUint()), from.CanInt() && to.CanFloat():
		to.Set(from.Convert(to.Type()))
	default:
		return fmt.Errorf("a record holds %T in place of %s", value, to.Type())
	}
	return nil
}

// numberMarks turns each ? outside quotes into $1, $2 and so on.
func numberMarks(query string) string {
	var numbered strings.Builder
	n, quoted := 0, false
	for _, c := range []byte(query) {
		if quoted = quoted != (c == '\''); c == '?' && !quoted {
			n++
			numbered.WriteString("$" + strconv.Itoa(n))
		} else {
			numbered.WriteByte(c)
		}
	}
	return numbered.String()
}
