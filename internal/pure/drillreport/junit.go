package drillreport

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/plain"
)

// JUnit is the report for a CI system. It keeps to junit-10.xsd of Jenkins's xUnit plugin,
// which refuses attributes that it does not know.
func JUnit(r drill.Report) []byte {
	clean, errors := "", 0
	if r.Clean.Outcome != drill.Passed {
		clean, errors = verdict("error", nothingScored+" "+r.Clean.Reason, account(r.Clean, inFile())), 1
	}
	counts := fmt.Sprintf(`tests="%d" failures="%d" errors="%d" time="%s"`, 1+len(r.Drills), r.Count(drill.Failed), errors, seconds(r.TookMS))
	agent := plain.Short(cmp.Or(r.Agent, "agent"), maxNameBytes)

	var b strings.Builder
	fmt.Fprintf(&b, "%s<testsuites name=\"backstay drill\" %s>\n", xml.Header, counts)
	fmt.Fprintf(&b, "  <testsuite name=\"%s\" %s skipped=\"%d\" timestamp=\"%s\">\n", escape(agent), counts, r.Count(drill.NotApplicable), r.At.UTC().Format("2006-01-02T15:04:05"))
	fmt.Fprintf(&b, `    <properties>
      <property name="seed" value="%d"/>
      <property name="confined" value="%t"/>
      <property name="supervised" value="%t"/>
    </properties>
`, r.Seed, r.Confined, r.Supervised)
	b.WriteString(testCase(drill.Clean, agent, r.Clean.TookMS, clean))
	for _, d := range r.Drills {
		class := strings.TrimSuffix(agent+"."+plain.Short(string(d.Area), maxNameBytes), ".")
		b.WriteString(testCase(name(d), class, d.TookMS, caseBody(d, r.Seed)))
	}
	fmt.Fprintf(&b, "    <system-out>%s</system-out>\n  </testsuite>\n</testsuites>\n", escapeLines(strings.Join(notes(r), "\n")))
	return []byte(b.String())
}

func testCase(name, class string, tookMS int64, body string) string {
	return fmt.Sprintf("    <testcase name=\"%s\" classname=\"%s\" time=\"%s\">%s</testcase>\n", escape(name), escape(class), seconds(tookMS), body)
}

func caseBody(d drill.Result, seed uint32) string {
	switch d.Outcome {
	case drill.Failed:
		return verdict("failure", d.Reason, account(d, inFile())+"To repeat it: "+repeat(d, seed)+"\n")
	case drill.NotApplicable:
		return verdict("skipped", d.Reason, "")
	}
	return "<system-out>" + escapeLines(Line(d)+"\n"+account(d, onTerminal())) + "</system-out>"
}

func verdict(element, message, text string) string {
	return fmt.Sprintf(`<%[1]s message="%[2]s">%[3]s</%[1]s>`, element, escape(plain.Short(message, maxLineBytes)), escapeLines(text))
}

// escape also replaces each character that XML does not allow.
func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder takes every write
	return b.String()
}

// escapeLines leaves line breaks as they are, which only an attribute would lose.
func escapeLines(text string) string { return strings.ReplaceAll(escape(text), "&#xA;", "\n") }
