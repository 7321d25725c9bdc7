package crdt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/backstay/backstay/internal/pure/plain"
)

// Format is that of a File.
const Format = 1

// File carries state between stores.
type File struct {
	Format  int      `json:"backstay_state"`
	Team    string   `json:"team"`
	Objects []Object `json:"objects"`
	// Sum shows damage, which a merge would take for removals. It is no signature.
	Sum string `json:"sum"`
}

// NewFile packs objects.
func NewFile(team string, objects []Object) File {
	f := File{Format: Format, Team: team, Objects: append([]Object{}, objects...)}
	f.Sum = f.sum()
	return f
}

func (f File) sum() string {
	data, _ := json.Marshal(f.Objects) // every part encodes
	return digest(f.Team, string(data))
}

// Parse reads a file, and checks all of it.
func Parse(data []byte) (f File, err error) {
	if len(data) > MaxFileBytes {
		return f, errors.New("the file is over 16 MiB.\nExport some objects at a time")
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &f); err != nil {
		return File{}, errNoFile
	}
	return f, f.Check()
}

var errNoFile = errors.New("the file is cut short, or is not shared state.\nMake one with: backstay state export")

// Check refuses a file that an export could not have made.
func (f File) Check() error {
	switch {
	case f.Format > Format:
		return fmt.Errorf("the file has format %d, and this backstay reads up to %d.\nUpgrade backstay", f.Format, Format)
	case f.Format != Format:
		return errNoFile
	case len(f.Objects) > MaxObjects:
		return fmt.Errorf("the file has over %d objects.\nExport some at a time", MaxObjects)
	case f.Sum != f.sum():
		return errors.New("the file has been changed or damaged since it was made.\nMake it again with: backstay state export")
	}
	for _, o := range f.Objects {
		err := o.Check()
		if err == nil && (!slices.IsSorted(o.Marks) || !slices.IsSortedFunc(o.Entries, compare)) {
			err = errors.New("it is out of order")
		}
		if err != nil {
			return fmt.Errorf("the file's %q cannot be merged: %w", plain.Clip(o.ID(), 100), err)
		}
	}
	return nil
}
