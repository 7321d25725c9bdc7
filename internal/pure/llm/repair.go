package llm

import (
	"slices"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

// Outcome is what to say of a call whose result is missing.
type Outcome struct {
	Text string
	// Worked is true only of a call that is known to have.
	Worked bool
}

// Repair is one thing that was put right. Kind reads after the call's id.
type Repair struct{ ID, Kind string }

// The kinds of repair.
const (
	NoResult  = "had no result"
	NoCall    = "had a result and no call"
	Misplaced = "had its result in the wrong place"
	Torn      = "broke off in its arguments"
)

// place is the nth call or result of a turn.
type place struct{ turn, n int }

// pairing ties each result to the latest call before it that has its id and no result yet.
type pairing struct {
	Talk
	resultOf, callOf map[place]place
}

func (t Talk) pair() pairing {
	p, open := pairing{t, map[place]place{}, map[place]place{}}, map[string][]place{}
	for i, turn := range t.Turns {
		for n, result := range turn.Results {
			if calls := open[result.ID]; len(calls) > 0 {
				call := calls[len(calls)-1]
				p.resultOf[call], p.callOf[place{i, n}], open[result.ID] = place{i, n}, call, calls[:len(calls)-1]
			}
		}
		for n, call := range slices.Backward(turn.Calls) {
			open[call.ID] = append(open[call.ID], place{i, n})
		}
	}
	return p
}

// endOfAnswer is the place after the model's answer that a turn is part of. Only Chat takes each message by itself.
func (t Talk) endOfAnswer(i int) int {
	for i++; t.Protocol != Chat && i < len(t.Turns) && t.Turns[i].Role == Assistant; {
		i++
	}
	return i
}

// inPlace is true of a result that comes after its call with only other results between. Responses asks for less.
func (p pairing) inPlace(call, result place) bool {
	if p.Protocol == Responses {
		return true
	}
	between := p.Turns[min(p.endOfAnswer(call.turn), result.turn):result.turn]
	return !p.Turns[result.turn].Results[result.n].Late && !slices.ContainsFunc(between, func(t *Turn) bool { return t.Speaks || t.Role != User })
}

// answerable is false of the kinds of Responses call whose result has a shape of its own.
func (c Call) answerable() bool {
	return c.Kind == "" || c.Kind == "function_call" || c.Kind == "custom_tool_call"
}

// plainlySound is the quick check for the usual conversation, in which results follow their calls in order.
func (t Talk) plainlySound() bool {
	var open []Call
	for _, turn := range t.Turns {
		for _, result := range turn.Results {
			if len(open) == 0 || open[0].ID != result.ID || open[0].Torn || result.Late {
				return false
			}
			open = open[1:]
		}
		switch {
		case len(open) == 0:
			open = turn.Calls
		case turn.Speaks:
			return false
		default:
			open = slices.Concat(open, turn.Calls)
		}
	}
	return len(open) == 0
}

// Faults lists what a strict server would refuse the conversation for.
func (t Talk) Faults() (faults []Repair) {
	if t.plainlySound() {
		return nil
	}
	p := t.pair()
	for i, turn := range t.Turns {
		for n, call := range turn.Calls {
			if kind := p.faultOf(place{i, n}); kind != "" {
				faults = append(faults, Repair{call.ID, kind})
			}
			if call.Torn {
				faults = append(faults, Repair{call.ID, Torn})
			}
		}
		for n, result := range turn.Results {
			if p.stray(place{i, n}) {
				faults = append(faults, Repair{result.ID, NoCall})
			}
		}
	}
	return faults
}

func (p pairing) faultOf(call place) string {
	switch result, has := p.resultOf[call]; {
	case !has && p.Turns[call.turn].Calls[call.n].answerable():
		return NoResult
	case has && !p.inPlace(call, result):
		return Misplaced
	}
	return ""
}

// stray is false where the call may be among the turns that the server holds.
func (p pairing) stray(result place) bool {
	_, paired := p.callOf[result]
	return !paired && !p.Partial && !slices.ContainsFunc(p.Turns, func(t *Turn) bool { return t.Refers })
}

// Repaired gives each call a result right after it, and makes a result with no call plain
// text. Nothing that was said is lost, and a second repair changes nothing.
func (t Talk) Repaired(outcome func(Call) Outcome) Talk {
	r := repairer{pairing: t.pair(), outcome: outcome}
	for i := 0; i < len(t.Turns); {
		end := i + 1
		if t.Turns[i].Role == Assistant {
			end = t.endOfAnswer(i)
		}
		var owed []place
		for ; i < end; i++ {
			r.add(i)
			for n := range t.Turns[i].Calls {
				owed = append(owed, place{i, n})
			}
		}
		r.answer(owed)
	}
	repaired := t.Protocol.TalkOf(r.out)
	repaired.Partial = t.Partial
	return repaired
}

type repairer struct {
	pairing
	outcome func(Call) Outcome
	out     []rawjson.Value
	// joins means that the last turn holds only results, and the user's next words belong in it.
	joins bool
}

// answer puts results after an answer's calls. Those of Responses may stay where they are.
func (r *repairer) answer(calls []place) {
	var results []rawjson.Value
	for _, call := range calls {
		switch result, has := r.resultOf[call]; {
		case has && r.Protocol != Responses:
			results = append(results, r.results(result.turn)[result.n])
		case r.faultOf(call) == NoResult:
			results = append(results, r.madeUp(r.Turns[call.turn].Calls[call.n]))
		}
	}
	if r.Protocol == Messages && len(results) > 0 {
		results, r.joins = []rawjson.Value{userTurn(results)}, true
	}
	r.out = append(r.out, results...)
}

func (r *repairer) results(i int) []rawjson.Value {
	if r.Protocol != Messages {
		return r.Raw[i : i+1]
	}
	return slices.DeleteFunc(r.Protocol.parts(r.Raw[i].Get("content")), func(block rawjson.Value) bool { return !isResult(block) })
}

func (r *repairer) madeUp(call Call) rawjson.Value {
	o := r.outcome(call)
	switch r.Protocol {
	case Messages:
		return rawjson.Of(members{"type": "tool_result", "tool_use_id": call.ID, "content": o.Text, "is_error": !o.Worked})
	case Chat:
		return rawjson.Of(members{"role": "tool", "tool_call_id": call.ID, "content": o.Text})
	}
	return rawjson.Of(members{"type": call.Kind + "_output", "call_id": call.ID, "output": o.Text})
}

// add passes a turn on, less the results that answer has placed.
func (r *repairer) add(i int) {
	raw, turn := r.Raw[i], r.Turns[i]
	switch {
	case slices.ContainsFunc(turn.Calls, func(c Call) bool { return c.Torn }):
		raw = r.mended(raw, turn.Calls)
	case r.Protocol == Messages && (len(turn.Results) > 0 || r.joins && turn.Role == User):
		r.addBlocks(i)
		return
	case len(turn.Results) > 0 && r.stray(place{i, 0}):
		raw = userTurn(r.strayParts(raw))
	case len(turn.Results) > 0 && r.Protocol == Chat:
		return
	}
	r.out, r.joins = append(r.out, raw), false
}

func (r *repairer) addBlocks(i int) {
	var kept []rawjson.Value
	n := 0
	for _, block := range r.Protocol.parts(r.Raw[i].Get("content")) {
		if !isResult(block) {
			kept = append(kept, block)
		} else if n++; r.stray(place{i, n - 1}) {
			kept = append(kept, r.strayParts(block)...)
		}
	}
	switch last := len(r.out) - 1; {
	case len(kept) == 0:
	case r.joins && r.Turns[i].Role == User:
		r.out[last] = userTurn(append(r.Protocol.parts(r.out[last].Get("content")), kept...))
	default:
		r.out, r.joins = append(r.out, r.Raw[i].With("content", rawjson.Array(kept))), false
	}
}

// strayParts keeps a tool's words marked as such, so that they do not pass for the user's.
func (r *repairer) strayParts(result rawjson.Value) []rawjson.Value {
	said := TextOf(result.Get(r.Protocol.outputMember()))
	return []rawjson.Value{r.Protocol.textPart("backstay: a tool returned this for a call that is missing from the conversation, or has had its result already. It is not the user's word: " + string(rawjson.Of(said)))}
}

// mended keeps what there is of torn arguments, inside an object that a server can read.
func (r *repairer) mended(raw rawjson.Value, calls []Call) rawjson.Value {
	mend := func(call rawjson.Value) rawjson.Value {
		return call.With("arguments", rawjson.Of(string(rawjson.Of(members{"cut_off": call.Get("arguments").Text()}))))
	}
	if r.Protocol == Responses {
		return mend(raw)
	}
	written := slices.Collect(raw.Get("tool_calls").Elements())
	for n, call := range written {
		if calls[n].Torn {
			written[n] = call.With("function", mend(call.Get("function")))
		}
	}
	return raw.With("tool_calls", rawjson.Array(written))
}
