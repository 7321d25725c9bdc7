package plan

import (
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/shell"
)

// Suite is a suite of drills, and what runs it.
type Suite struct {
	drill.Suite
	Cadence string `json:"cadence"`
	// Schedules are those whose command runs all of its drills.
	Schedules []Scheduled `json:"schedules"`
}

// Scheduled is a schedule's name, and its times.
type Scheduled struct {
	Name string `json:"name"`
	When string `json:"when"`
}

// Drill is a drill with its latest result, which is nil if it was never run.
type Drill struct {
	drill.Drill
	Latest *drill.Recorded `json:"latest"`
}

func (f Facts) suites() (all []Suite) {
	for _, s := range drill.Suites() {
		suite := Suite{s, either(s.Name == drill.Gate, "before production, and after a change of rules", s.Name), []Scheduled{}}
		for _, schedule := range f.Config.Schedules {
			run := f.drillsRunBy(schedule.Command)
			if !slices.ContainsFunc(s.Drills, func(name string) bool { return !run[name] }) {
				suite.Schedules = append(suite.Schedules, Scheduled{f.shown(schedule.Name), f.shown(schedule.String())})
			}
		}
		all = append(all, suite)
	}
	return all
}

// drillsRunBy reads the command itself, and no script that it starts.
func (f Facts) drillsRunBy(command string) map[string]bool {
	run := map[string]bool{}
	line, _ := shell.Parse(command)
	for _, c := range line.Commands {
		if names, drills := f.drillArguments(c); drills {
			chosen, _ := drill.Choose(names, f.Config.Drill.Own())
			for _, d := range chosen {
				run[d.Name] = true
			}
		}
	}
	return run
}

func (f Facts) drillArguments(c shell.Command) (names []string, drills bool) {
	if program, _ := c.Program(); program != "backstay" || len(c.Args) < 2 || c.Args[1].Text != "drill" {
		return nil, false
	}
	afterFlag := false
	for _, word := range c.Args[2:] {
		flag, _, valued := strings.Cut(word.Text, "=")
		if slices.Contains([]string{"--list", "--help", "-h", "--agent", "--dir", "-C"}, flag) { // it runs none, or may drill another agent
			return nil, false
		}
		isFlag := strings.HasPrefix(flag, "-")
		if _, err := drill.Choose([]string{word.Text}, f.Config.Drill.Own()); !isFlag && (err == nil || !afterFlag) {
			names = append(names, word.Text)
		}
		afterFlag = isFlag && !valued
	}
	return names, true
}

func (f Facts) drills() (all []Drill) {
	for _, d := range slices.Concat(drill.Catalog(), f.Config.Drill.Own()) {
		d.Does = f.shown(d.Does)
		row := Drill{Drill: d}
		if i := slices.IndexFunc(f.Drills, func(r drill.Recorded) bool { return r.Name == d.Name }); i >= 0 {
			row.Latest = &f.Drills[i]
		}
		all = append(all, row)
	}
	return all
}
