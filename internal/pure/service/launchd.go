package service

import (
	"fmt"
	"slices"
	"strings"
)

// Launchd words the property list of a user's agent.
func Launchd(s Service) ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	var list strings.Builder
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;").Replace
	line := func(format string, texts ...string) {
		args := make([]any, len(texts))
		for i, text := range texts {
			args[i] = escape(text)
		}
		fmt.Fprintf(&list, format+"\n", args...)
	}
	line(`<?xml version="1.0" encoding="UTF-8"?>`+"\n<!-- %s -->", sealLead)
	line(`<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">`)
	line("<plist version=\"1.0\">\n<dict>\n\t<key>Label</key><string>%s</string>\n\t<key>ProgramArguments</key>\n\t<array>", s.Name)
	// launchd reads no file of variables, so a shell does.
	read := `[ ! -e "$0" ] || . "$0"`
	if s.NeedsSecrets {
		read = `. "$0"`
	}
	for _, arg := range slices.Concat([]string{"/bin/sh", "-aec", read + `; exec "$@"`, s.Secrets}, s.Argv) {
		line("\t\t<string>%s</string>", arg)
	}
	line("\t</array>\n\t<key>EnvironmentVariables</key>\n\t<dict>")
	for _, entry := range s.Environ {
		name, value, _ := strings.Cut(entry, "=")
		line("\t\t<key>%s</key><string>%s</string>", name, value)
	}
	// It cannot tell one failing exit code from another, so where some are final only a crash is restarted.
	keepAlive := "<key>SuccessfulExit</key><false/>"
	if len(s.Final) > 0 {
		keepAlive = "<key>Crashed</key><true/>"
	}
	line("\t</dict>\n\t<key>RunAtLoad</key><true/>\n\t<key>KeepAlive</key><dict>" + keepAlive + "</dict>")
	line("\t<key>ExitTimeOut</key><integer>%s</integer>", fmt.Sprintf("%.0f", s.StopWithin.Seconds()))
	line("\t<key>StandardOutPath</key><string>%[1]s</string>\n\t<key>StandardErrorPath</key><string>%[1]s</string>\n</dict>\n</plist>", s.Log)
	return seal(list.String()), nil
}
