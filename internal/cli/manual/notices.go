package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// notices joins the licences of all that is linked in, which ask to go along with a binary.
func notices() ([]byte, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{else}}Go {{.Root}}{{end}}`
	var modules []string
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", format, "./cmd/backstay")
		list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system), os.Stderr
		out, err := list.Output()
		if err != nil {
			return nil, err
		}
		modules = append(modules, strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })...)
	}
	slices.Sort(modules)
	isNotice := regexp.MustCompile(`(?i)(licen[cs]e|notice|copying)`).MatchString
	var all []byte
	for _, module := range slices.Compact(modules) {
		name, dir, _ := strings.Cut(module, " ")
		entries, _ := os.ReadDir(dir)
		before := len(all)
		for _, entry := range entries {
			if !entry.IsDir() && isNotice(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				all = fmt.Appendf(all, "==== %s: %s\n\n%s\n", name, entry.Name(), text)
			}
		}
		if len(all) == before {
			return nil, fmt.Errorf("%s has no licence in %s", name, dir)
		}
	}
	return all, nil
}
