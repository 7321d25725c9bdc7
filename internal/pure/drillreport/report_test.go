package drillreport

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/backstay/backstay/internal/pure/drill"
)

func sample() drill.Report {
	story := []drill.Moment{
		{AtMS: 12, Kind: drill.OfAgent, Text: "POST /orders"},
		{AtMS: 140, Kind: drill.OfFault, Text: "killed before it saw the answer"},
		{AtMS: 150, Kind: drill.OfOperator, Text: "restarted it"},
		{AtMS: 1390, Kind: drill.OfAgent, Text: "POST /orders"},
		{AtMS: 1500, Kind: drill.OfJudge, Text: "./check.sh exited 1"},
	}
	return drill.Report{
		Agent: "shop", At: time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC), Seed: 7, Confined: true, Supervised: true, TookMS: 4200,
		Clean: drill.Result{Name: drill.Clean, Outcome: drill.Passed, TookMS: 300},
		Drills: []drill.Result{
			{Name: drill.KeyRotation, Area: drill.Identity, Outcome: drill.NotApplicable, Reason: "the agent has no identity"},
			{Name: drill.Zombie, Area: drill.Behaviour, Outcome: drill.Passed, RecoveryMS: new(int64(85)), TookMS: 900, Timeline: story[:3]},
			{Name: drill.Kill, Area: drill.Behaviour, Outcome: drill.Failed, RecoveryMS: new(int64(1250)), TookMS: 1500, Timeline: story,
				Reason: "an effect happened twice", Fix: "give the order a key", Duplicated: []string{"POST /orders"}, Output: "2 orders\nwant 1\n"},
		},
	}
}

func unclean() drill.Report {
	return drill.Report{Agent: "shop", Confined: true, Supervised: true, Clean: drill.Result{Outcome: drill.Failed, Reason: "it exited 2", Output: "no such file"}}
}

const trap = "</dd></failure>]]><script>alert(1)</script>\"'&\x00\x1b[2J\r\xff\u202e\uffff\t%s\nFAILED  forged"

func hostile() drill.Report {
	r := drill.Report{Agent: trap, Clean: drill.Result{Outcome: drill.Passed}}
	for _, o := range []drill.Outcome{drill.Passed, drill.Failed, drill.NotApplicable, trap} {
		r.Drills = append(r.Drills, drill.Result{Name: trap, Area: trap, Outcome: o, Reason: trap, Fix: trap, Output: trap,
			Duplicated: []string{trap}, Lost: []string{trap}, Timeline: []drill.Moment{{AtMS: -1, Kind: trap, Text: trap}}})
	}
	return r
}

func TestTextTellsOfEachFailure(t *testing.T) {
	const want = `DRILL         RESULT  RECOVERY  DUPLICATED  LOST
key-rotation  n/a     -         -           -     the agent has no identity
zombie        passed  85ms      0           0
kill          FAILED  1.3s      1           0

FAILED  kill
  why         an effect happened twice
  duplicated  POST /orders
  fix         give the order a key
  timeline      0.012s  agent     POST /orders
                0.140s  FAULT     killed before it saw the answer
                0.150s  operator  restarted it
                1.390s  agent     POST /orders
                1.500s  judge     ./check.sh exited 1
  output      | 2 orders
              | want 1

1 passed, 1 failed, 1 not applicable, in 4.2s. To repeat a failure:
  backstay drill kill --seed 7
`
	if got := Text(sample()); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestLinesAreAligned(t *testing.T) {
	for i, want := range []string{
		"n/a     key-rotation                 0s  the agent has no identity",
		"passed  zombie                    900ms  recovered in 85ms",
		"FAILED  kill                       1.5s  an effect happened twice",
	} {
		if got := Line(sample().Drills[i]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryFormSaysWhatWeakensTheResult(t *testing.T) {
	open, bare, idle := sample(), sample(), sample()
	open.Confined, bare.Supervised, idle.Drills = false, false, idle.Drills[:1]
	for want, r := range map[string]drill.Report{
		"not confined": open, "not supervised": bare, "No drill applied": idle,
		"no fault has failed": unclean(), "nothing was scored": unclean(), "it exited 2": unclean(), "no such file": unclean(),
	} {
		for i, got := range forms(r) {
			if !strings.Contains(got, want) || strings.Contains(forms(sample())[i], want) {
				t.Errorf("%q should be said here, and only here:\n%s", want, got)
			}
		}
	}
}

func forms(r drill.Report) []string { return []string{Text(r), string(JUnit(r)), string(HTML(r))} }

func TestLongTimelineKeepsItsFaultsAndItsEnds(t *testing.T) {
	for _, c := range []struct {
		length int
		faults []int
	}{{0, nil}, {1, []int{0}}, {24, []int{3}}, {25, nil}, {500, nil}, {500, []int{0}}, {500, []int{499}}, {500, []int{100, 400}}} {
		timeline := make([]drill.Moment, c.length)
		for i := range timeline {
			if timeline[i].AtMS = int64(i + 1); slices.Contains(c.faults, i) {
				timeline[i].Kind = drill.OfFault
			}
		}
		rows, counted := shorten(timeline, 24), 0
		for _, r := range rows {
			counted += max(r.leftOut, 1)
		}
		if counted != c.length || len(rows) > 28 {
			t.Errorf("%v: %d rows stand for %d moments", c, len(rows), counted)
		}
		for _, around := range append(c.faults, 0, c.length-1) {
			if around >= 0 && around < c.length && !slices.Contains(rows, row{Moment: timeline[around]}) {
				t.Errorf("%v: moment %d was left out", c, around)
			}
		}
	}
}

type junit struct {
	Suite struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Skipped  int `xml:"skipped,attr"`
		Cases    []struct {
			Name     string                       `xml:"name,attr"`
			Children []struct{ XMLName xml.Name } `xml:",any"`
		} `xml:"testcase"`
	} `xml:"testsuite"`
}

func readJUnit(t *testing.T, r drill.Report) (read junit) {
	t.Helper()
	if err := xml.Unmarshal(JUnit(r), &read); err != nil {
		t.Fatalf("%v in\n%s", err, JUnit(r))
	}
	return read
}

func TestJUnitCountsWhatItLists(t *testing.T) {
	for want, r := range map[string]drill.Report{
		"{4 1 0 1 [{clean []} {key-rotation [{{ skipped}}]} {zombie [{{ system-out}}]} {kill [{{ failure}}]}]}": sample(),
		"{1 0 1 0 [{clean [{{ error}}]}]}": unclean(),
	} {
		if got := fmt.Sprint(readJUnit(t, r).Suite); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	r := hostile()
	broken := drill.Report{Agent: trap, Clean: r.Drills[1]}
	for _, got := range slices.Concat(forms(r), forms(broken), []string{Line(r.Drills[1]), Line(r.Drills[3])}) {
		if strings.Contains(got, "\nFAILED  forged") && !strings.HasPrefix(got, "<!doctype") ||
			strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Cf) }) {
			t.Errorf("a terminal would obey some of\n%q", got)
		}
	}
	if strings.Contains(Text(r), "backstay drill <") {
		t.Error("a command to paste holds the hostile name")
	}
	if cases := readJUnit(t, r).Suite.Cases; len(cases) != 5 || len(readJUnit(t, broken).Suite.Cases) != 1 {
		t.Errorf("got the cases %v", cases)
	}
	if page := string(HTML(r)) + string(HTML(broken)); strings.Contains(page, "<script") || strings.Contains(page, "</failure>") {
		t.Errorf("the page has markup that is not its own:\n%s", page)
	}
}

func TestPageOpensWithItsFailuresAndLoadsNothing(t *testing.T) {
	page := string(HTML(sample()))
	order := regexp.MustCompile(`(?s)<h2>behaviour.*class="failed" open>.*kills the agent after an effect.*class="passed">.*<h2>identity.*class="not_applicable">`)
	if !order.MatchString(page) || regexp.MustCompile(`src=|url\(|@import|href="[^#]| style=`).MatchString(page) {
		t.Errorf("got\n%s", page)
	}
	hash := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<style>(.*)</style>`).FindStringSubmatch(page)[1]))
	if !strings.Contains(html.UnescapeString(page), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])) {
		t.Error("the page's policy does not allow its own style")
	}
}
