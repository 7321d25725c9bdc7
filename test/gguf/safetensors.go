package gguf

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
)

// Tensor is one array of weights, with its type and shape as safetensors gives them.
type Tensor struct {
	Name, Type string
	Shape      []int
	Data       []byte
}

// ReadSafetensors lists a file's tensors by name.
func ReadSafetensors(path string) (all []Tensor, err error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(file) < 8 || le.Uint64(file) > uint64(len(file)-8) {
		return nil, fmt.Errorf("%s is not a safetensors file", path)
	}
	var listed map[string]struct {
		Dtype   string
		Shape   []int
		Offsets [2]uint64 `json:"data_offsets"`
	}
	start := 8 + le.Uint64(file)
	err = json.Unmarshal(file[8:start], &listed)
	delete(listed, "__metadata__")
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		t := listed[name]
		all = append(all, Tensor{name, t.Dtype, t.Shape, file[start+t.Offsets[0] : start+t.Offsets[1]]})
	}
	return all, err
}
