package service

import (
	"fmt"
	"slices"
	"strings"
)

// Systemd words a unit for a user's manager.
func Systemd(s Service) ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if strings.ContainsAny(s.Secrets, "\n\r") {
		return nil, fmt.Errorf("systemd cannot read variables from %q, as the path has a line break.\nSet XDG_CONFIG_HOME to a folder without one", s.Secrets)
	}
	var unit strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&unit, format+"\n", args...) }
	line("# %s\n[Unit]\nDescription=%s\n\n[Service]\nType=notify", sealLead, s.Name)
	line("ExecStart=%s", commandLine(s.Argv))
	for _, entry := range s.Environ {
		line("Environment=%s", quoted(entry))
	}
	optional := "-"
	if s.NeedsSecrets {
		optional = ""
	}
	// This one takes no quotes, and is a pattern.
	line("EnvironmentFile=%s%s", optional, strings.NewReplacer("%", "%%", `\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(s.Secrets))
	line("WatchdogSec=120\nRestart=on-failure\nRestartSec=5")
	if len(s.Final) > 0 {
		line("RestartPreventExitStatus=%s", strings.Trim(fmt.Sprint(s.Final), "[]"))
	}
	line("# Only backstay gets SIGTERM, so that what is in flight can finish.\nKillMode=mixed\nTimeoutStopSec=%.0f", s.StopWithin.Seconds())
	line("# A child that is killed for its memory is backstay's to deal with.\nOOMPolicy=continue")
	line("\n[Install]\nWantedBy=default.target")
	return seal(unit.String()), nil
}

func commandLine(argv []string) string {
	// systemd refuses a program whose path has one of these, and a shell does not.
	if strings.ContainsAny(argv[0], "\t\n\r\"'\\$*?[") {
		argv = slices.Concat([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, argv)
	}
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = quoted(strings.ReplaceAll(arg, "$", "$$"))
	}
	return strings.Join(words, " ")
}

// quoted follows systemd.syntax(7), and keeps a % from being a specifier.
func quoted(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-:=,") == "" {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(text) + `"`
}
