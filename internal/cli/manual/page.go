package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The pages are worded here, as cobra's own generator reads help as Markdown, which runs its tables together.

type edition struct{ version, date string }

// pages has one for backstay, and one for each command with all that are under it.
func (e edition) pages(root *cobra.Command) map[string]string {
	front := e.begin(root.Name(), root.Short)
	front.macro("SH", "SYNOPSIS")
	front.text(root.Name() + " COMMAND [flags]")
	front.macro("SH", "DESCRIPTION")
	front.prose(root.Long)
	front.macro("SH", "OPTIONS")
	front.flags(root.PersistentFlags())
	front.macro("SH", "COMMANDS")
	pages, group := map[string]string{}, ""
	for _, cmd := range available(root) {
		name := root.Name() + "-" + cmd.Name()
		if cmd.GroupID != group {
			group = cmd.GroupID
			front.macro("SS", group)
		}
		front.item(name+"(1)", cmd.Short)
		p := e.begin(name, cmd.Short)
		p.command(cmd, "SH")
		p.under(cmd)
		p.macro("SH", "SEE ALSO")
		p.text(root.Name() + "(1)")
		pages[name] = p.String()
	}
	pages[root.Name()] = front.String()
	return pages
}

func available(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(cmd *cobra.Command) bool { return !cmd.IsAvailableCommand() })
}

// page is roff with the macros of man(7).
type page struct{ strings.Builder }

func (e edition) begin(name, short string) *page {
	p := &page{}
	fmt.Fprintf(p, ".TH %s 1 %q %q \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(name), e.date, "backstay "+e.version)
	p.macro("SH", "NAME")
	p.text(name + " - " + short)
	return p
}

func (p *page) command(cmd *cobra.Command, heading string) {
	p.macro(heading, "SYNOPSIS")
	p.text(cmd.Parent().CommandPath() + " " + cmd.Use)
	p.macro(heading, "DESCRIPTION")
	p.prose(cmd.Short + ".\n\n" + cmd.Long)
	if flags := cmd.LocalFlags(); flags.HasAvailableFlags() {
		p.macro(heading, "OPTIONS")
		p.flags(flags)
	}
	if cmd.HasExample() {
		p.macro(heading, "EXAMPLES")
		p.verbatim(cmd.Example)
	}
}

func (p *page) under(parent *cobra.Command) {
	for _, cmd := range available(parent) {
		p.macro("SH", strings.ToUpper(cmd.CommandPath()))
		p.command(cmd, "SS")
		p.under(cmd)
	}
}

func (p *page) flags(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if value != "" && f.NoOptDefVal != "" {
			name += "[=" + value + "]"
		} else if value != "" {
			name += " " + value
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		p.item(name, usage)
	})
}

// prose fills each paragraph but one with indented lines, which is a table.
func (p *page) prose(text string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		p.WriteString(".PP\n")
		if strings.Contains("\n"+paragraph, "\n ") {
			p.verbatim(paragraph)
		} else {
			p.text(paragraph)
		}
	}
}

func (p *page) item(term, text string) {
	p.WriteString(".TP\n")
	p.macro("B", term)
	p.text(text)
}

func (p *page) verbatim(text string) {
	p.WriteString(".nf\n")
	p.text(text)
	p.WriteString(".fi\n")
}

func (p *page) macro(name, text string) { fmt.Fprintf(p, ".%s \"%s\"\n", name, escape(text)) }

func (p *page) text(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, ".") {
			p.WriteString(`\&`)
		}
		p.WriteString(escape(line) + "\n")
	}
}

// escape keeps what is copied from a page the same as what was typed.
func escape(text string) string {
	var out strings.Builder
	for _, r := range strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(text) {
		if r > '~' {
			fmt.Fprintf(&out, `\[u%04X]`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
