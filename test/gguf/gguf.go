// Package gguf turns a published model's weights into the file that llama-server reads, so that tests need no Python.
package gguf

import (
	"encoding/binary"
	"math"
	"os"
	"slices"
)

// GGUF's numbers for the types of values.
const typeUint32, typeInt32, typeFloat32, typeBool, typeString, typeArray = 4, 5, 6, 7, 8, 9

const alignment = 32

var le = binary.LittleEndian

// File is a model in the making.
type File struct {
	settings, index section
	weights         []byte
}

// section is a list of entries, whose count goes in the file's header.
type section struct {
	data    []byte
	entries uint64
}

func (s *section) add(name string, kind uint32, value []byte) {
	s.data = append(le.AppendUint32(append(s.data, text(name)...), kind), value...)
	s.entries++
}

func text(s string) []byte { return append(le.AppendUint64(nil, uint64(len(s))), s...) }

func padded(b []byte) []byte { return append(b, make([]byte, -len(b)&(alignment-1))...) }

// Set adds a setting: an int, float64, bool, string, []int or []string.
func (f *File) Set(name string, value any) {
	kind, data := encode(value)
	f.settings.add(name, kind, data)
}

func encode(value any) (kind uint32, data []byte) {
	switch v := value.(type) {
	case int:
		return typeUint32, le.AppendUint32(nil, uint32(v))
	case float64:
		return typeFloat32, le.AppendUint32(nil, math.Float32bits(float32(v)))
	case bool:
		data, _ = binary.Append(nil, le, v)
		return typeBool, data
	case []int:
		return typeArray, array(typeInt32, v)
	case []string:
		return typeArray, array(typeString, v)
	}
	return typeString, text(value.(string))
}

func array[T any](kind uint32, items []T) []byte {
	data := le.AppendUint64(le.AppendUint32(nil, kind), uint64(len(items)))
	for _, item := range items {
		_, encoded := encode(item)
		data = append(data, encoded...)
	}
	return data
}

// Add adds a tensor, which must be F32 or BF16.
func (f *File) Add(t Tensor) {
	var entry []byte
	for _, size := range slices.Backward(t.Shape) {
		entry = le.AppendUint64(entry, uint64(size))
	}
	kind := map[string]uint32{"F32": 0, "BF16": 30}[t.Type]
	f.index.add(t.Name, uint32(len(t.Shape)), le.AppendUint64(le.AppendUint32(entry, kind), uint64(len(f.weights))))
	f.weights = padded(append(f.weights, t.Data...))
}

// Write saves the model.
func (f *File) Write(path string) error {
	header := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), 3), f.index.entries), f.settings.entries)
	return os.WriteFile(path, append(padded(slices.Concat(header, f.settings.data, f.index.data)), f.weights...), 0o600)
}
