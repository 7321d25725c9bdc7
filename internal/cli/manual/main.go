// Command manual writes a release's man pages, completions and others' licences:
//
//	go run ./internal/cli/manual DIR VERSION DATE
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/backstay/backstay/internal/cli"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: manual DIR VERSION DATE")
		os.Exit(2)
	}
	if err := write(os.Args[1], edition{os.Args[2], os.Args[3]}); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string, e edition) error {
	man, completions := filepath.Join(dir, "man", "man1"), filepath.Join(dir, "completions")
	// A page of a command that is gone must not be packed again.
	old, _ := filepath.Glob(filepath.Join(man, "backstay*.1.gz"))
	for _, page := range old {
		if err := os.Remove(page); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Commands()
	for name, page := range e.pages(root) {
		if err := os.WriteFile(filepath.Join(man, name+".1.gz"), zipped(page), 0o644); err != nil {
			return err
		}
	}
	licences, err := notices()
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, "THIRD-PARTY-LICENSES"), licences, 0o644),
		root.GenBashCompletionFileV2(filepath.Join(completions, "backstay.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_backstay")),
		root.GenFishCompletionFile(filepath.Join(completions, "backstay.fish"), true))
}

func zipped(text string) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = w.Write([]byte(text)) // a buffer takes it all
	_ = w.Close()
	return out.Bytes()
}
