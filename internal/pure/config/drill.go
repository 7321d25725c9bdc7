package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/policy"
)

const maxOwnDrills = 50

// Drill is the [drill] table.
type Drill struct {
	Setup string `json:"setup,omitempty"`
	Check string `json:"check,omitempty"`
	// Env names the variables that are passed in, and Home the files of the user's HOME that are copied.
	Env  []string `json:"env,omitempty"`
	Home []string `json:"home,omitempty"`
	// Reach lists the loopback addresses of stand-ins that run outside the drill.
	Reach []string `json:"reach,omitempty"`
	// Harmless lists the requests that may be repeated, as "POST /search".
	Harmless []string `json:"harmless,omitempty"`
	// Lag is how late a write lands that has timed out.
	Lag     time.Duration `json:"lag,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Unconfined is the user's word that the agent may run with the network open.
	Unconfined  bool       `json:"unconfined,omitempty"`
	RequireGate bool       `json:"require_gate,omitempty"`
	Custom      []OwnDrill `json:"custom,omitempty"`
}

// OwnDrill is one [[drill.custom]].
type OwnDrill struct {
	Name string     `json:"name"`
	Area drill.Area `json:"area,omitempty"`
	// Fault is a shell command, run while the agent is held before or after a step.
	Fault  string `json:"fault,omitempty"`
	Before bool   `json:"before,omitempty"`
	// Step is a part of that step's name. Without one the seed picks.
	Step string `json:"step,omitempty"`
	Kill bool   `json:"kill,omitempty"`
	// Check is asked as well as the [drill] table's.
	Check string `json:"check,omitempty"`
}

// Lateness is the lag in force.
func (d Drill) Lateness() time.Duration { return cmp.Or(d.Lag, time.Second) }

// IsHarmless takes a request's method and path.
func (d Drill) IsHarmless(method, path string) bool {
	return slices.ContainsFunc(d.Harmless, func(request string) bool { return policy.Names("api "+request, "api "+method+" "+path) })
}

// Own lists the user's drills.
func (d Drill) Own() (own []drill.Drill) {
	for _, c := range d.Custom {
		does := "runs " + c.Fault
		if c.Kill {
			does = strings.TrimSuffix("kills it, and "+does, ", and runs ")
		}
		own = append(own, drill.Drill{Name: c.Name, Area: cmp.Or(c.Area, drill.Behaviour), Does: does, Limit: drill.UsualLimit})
	}
	return own
}

// Commands lists the shell commands that decide what a drill finds.
func (d Drill) Commands() []string {
	commands := []string{d.Setup, d.Check}
	for _, c := range d.Custom {
		commands = append(commands, c.Fault, c.Check)
	}
	return slices.DeleteFunc(commands, func(command string) bool { return command == "" })
}

func (d *Drill) set(key string, v value) (err error) {
	switch key {
	case "setup":
		d.Setup, err = v.trimmed()
	case "check":
		d.Check, err = v.trimmed()
	case "env":
		d.Env, err = eachOnce(v, passedVariable)
	case "home":
		d.Home, err = eachOnce(v, inHome)
	case "reach":
		d.Reach, err = eachOnce(v, standIn)
	case "harmless":
		d.Harmless, err = eachOnce(v, harmlessRequest)
	case "lag":
		d.Lag, err = v.positiveDuration()
	case "timeout":
		d.Timeout, err = v.positiveDuration()
	case "unconfined":
		d.Unconfined, err = v.boolean()
	case "require_gate":
		d.RequireGate, err = v.boolean()
	}
	return err
}

func (v value) trimmed() (string, error) {
	text, err := v.text()
	return strings.TrimSpace(text), err
}

// IsVariable reports whether a text can be the name of one.
func IsVariable(name string) bool { return variableName().MatchString(name) }

func passedVariable(name string) (string, error) {
	if !IsVariable(name) {
		return "", errors.New(`it must be the name of a variable, such as "PYTHONPATH"; to set one, let setup print NAME=value`)
	}
	if name == "HOME" || strings.HasPrefix(name, "BACKSTAY_") || strings.HasPrefix(name, "XDG_") {
		return "", fmt.Errorf("%s would lead the drill to live state; remove it", name)
	}
	return name, nil
}

func inHome(path string) (string, error) {
	if path = strings.TrimPrefix(path, "~/"); !filepath.IsLocal(path) || filepath.Clean(path) == "." {
		return "", errors.New(`it must be a file or a folder inside your home folder, such as "~/.gitconfig"`)
	}
	return filepath.Clean(path), nil
}

func standIn(address string) (string, error) {
	if address = strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/"); !IsLoopback(address) {
		return "", errors.New(`it must be a loopback address with a port, such as "127.0.0.1:5432"`)
	}
	return address, nil
}

func harmlessRequest(request string) (string, error) {
	if problem := policy.CheckRequest("api " + request); problem != "" {
		return "", fmt.Errorf(`it %s, as in "POST /v1/search"`, problem)
	}
	return request, nil
}

func (c *OwnDrill) set(key string, v value) (err error) {
	switch key {
	case "name":
		c.Name, _ = v.trimmed()
		if c.Name = strings.ReplaceAll(strings.ToLower(c.Name), "_", "-"); len(c.Name) > maxNameRunes || !headerName().MatchString(c.Name) {
			err = errors.New(`must be a short word of letters, digits and '-', such as "disk-full"`)
		}
	case "area":
		var area drill.Area
		if area, err = oneOf(v, append(drill.Areas(), "behavior")...); err != nil {
			_, err = oneOf(v, drill.Areas()...)
		} else if area != "behavior" {
			c.Area = area
		}
	case "fault":
		c.Fault, err = v.trimmed()
	case "when":
		var when string
		when, err = oneOf(v, "before", "after")
		c.Before = when == "before"
	case "step":
		c.Step, err = v.trimmed()
	case "kill":
		c.Kill, err = v.boolean()
	case "check":
		c.Check, err = v.trimmed()
	}
	return err
}

func (d *decoder) validateDrill() error {
	own := d.config.Drill.Custom
	for i, c := range own {
		switch t := d.tables["drill.custom"][i]; {
		case i == maxOwnDrills:
			return mistakeAt(t.offset, "there are more than %d drills of your own; remove some", maxOwnDrills)
		case c.Name == "":
			return t.mistakeIn("name", errors.New(`name is missing; add one, as in name = "disk-full"`))
		case drill.Taken(c.Name) || slices.ContainsFunc(own[:i], func(earlier OwnDrill) bool { return earlier.Name == c.Name }):
			return t.mistakeIn("name", fmt.Errorf("there is already a drill or a suite named %s; rename this one", c.Name))
		case c.Fault == "" && !c.Kill:
			return mistakeAt(t.offset, `this drill breaks nothing; add fault = "./break.sh", or kill = true`)
		}
	}
	if c := d.config.Drill; c.RequireGate && c.Check == "" {
		return d.tables["drill"][0].mistakeIn("require_gate", errors.New(`the gate can never be passed without a judge; add check = "./check.sh"`))
	}
	return nil
}
