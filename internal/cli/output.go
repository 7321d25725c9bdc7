package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/pure/plain"
)

// tell writes backstay's own words. Whatever they quote stays text.
func tell(message string) {
	fmt.Fprintln(os.Stderr, "backstay: "+strings.ReplaceAll(plain.Lines(message), "\n", "\n  "))
}

// reporting gives a command the --json flag.
func (a *app) reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
	return cmd
}

// report prints data as JSON or as text.
func (a *app) report(data any, text string) error {
	if !a.asJSON {
		_, err := os.Stdout.WriteString(text)
		return err
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(data); err != nil {
		return err
	}
	_, err := os.Stdout.WriteString(plain.JSON(out.String()))
	return err
}

// list is report, which also says so if there is nothing to list.
func (a *app) list(data any, text, none string) error {
	if text == "" && !a.asJSON {
		tell(none)
	}
	return a.report(data, text)
}

// confirm is report for a command whose text is only backstay's own words.
func (a *app) confirm(data any, message string) error {
	if !a.asJSON {
		tell(message)
	}
	return a.report(data, "")
}

// operator names the person at the keyboard, for the record.
func operator() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprintf("user %d", os.Getuid())
}

// signed names who decided, given what they said with --by.
func signed(by string) string {
	if by == "" {
		return operator()
	}
	return by + " (as " + operator() + ")"
}
