package slip39

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
)

// Combine recovers the secret. Shares beyond the threshold must agree with the
// rest, except in a spare group that is short of its own threshold, which cannot
// be opened and is passed over.
//
// A wrong passphrase gives a different secret and no error: the standard has no
// way to tell. The time taken doubles with each step of the set's iteration exponent.
func Combine(shares []Share, passphrase string) ([]byte, error) {
	if strings.ContainsFunc(passphrase, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("a SLIP-39 passphrase holds only printable ASCII: look for an accent, a tab or a line break in it")
	}
	if err := Check(shares); err != nil {
		return nil, err
	}
	s := shares[0].set
	groups := groupsOf(shares)
	complete := slices.DeleteFunc(slices.Clone(groups), func(g []member) bool { return len(g) < g[0].threshold })
	if len(complete) < s.groupThreshold {
		return nil, tooFew(s, groups, len(complete))
	}
	parts := make([]part, len(complete))
	for i, g := range complete {
		var err error
		if parts[i], err = openGroup(g); err != nil {
			return nil, err
		}
	}
	encrypted, err := join(parts, s.groupThreshold)
	if err != nil {
		return nil, err
	}
	return s.decrypt(encrypted, passphrase)
}

func tooFew(s set, groups [][]member, complete int) error {
	if s.groupCount == 1 {
		have, need := len(groups[0]), groups[0][0].threshold
		return fmt.Errorf("%w: have %d, need %d. Add %s of the same set", ErrTooFew, have, need, plain.Count(need-have, "more share"))
	}
	var short strings.Builder
	for _, g := range groups {
		if len(g) < g[0].threshold {
			fmt.Fprintf(&short, "; group %d has %s and needs %d", g[0].group+1, plain.Count(len(g), "share"), g[0].threshold)
		}
	}
	return fmt.Errorf("%w: have %s, need %d of the %d%s. Add shares to complete %s", ErrTooFew,
		plain.Count(complete, "complete group"), s.groupThreshold, s.groupCount, short.String(), plain.Count(s.groupThreshold-complete, "more group"))
}

// A part is a point with the positions of the shares that it came from.
type part struct {
	point
	from []int
}

func openGroup(group []member) (part, error) {
	parts := make([]part, len(group))
	var from []int
	for i, m := range group {
		parts[i] = part{point{byte(m.index), []byte(*m.value)}, []int{m.position}}
		from = append(from, m.position)
	}
	y, err := join(parts, group[0].threshold)
	return part{point{byte(group[0].group), y}, from}, err
}

// join recovers the value that parts were split from, or says which are at fault.
func join(parts []part, threshold int) ([]byte, error) {
	points := make([]point, len(parts))
	for i, p := range parts {
		points[i] = p.point
	}
	secret, camps := reconcile(points, threshold)
	const cause = "was altered or is from another split"
	switch {
	case secret != nil:
		return secret, nil
	case len(camps) == 0:
		return nil, fmt.Errorf("%w: %s give no valid secret, so at least one %s. Add another share, so that the wrong one can be told",
			ErrDigest, outside(0, parts), cause)
	case len(camps) > 1 && camps[0].size() == camps[1].size():
		return nil, fmt.Errorf("%w: among %s, at least one %s, and there is no telling which. Add another share to decide it",
			ErrDisagree, outside(0, parts), cause)
	}
	return nil, fmt.Errorf("%w: %s cannot belong with %s, and may have been altered or come from another split. Try again without %[2]s",
		ErrDisagree, outside(camps[0], parts), outside(^camps[0], parts))
}

// outside names the shares behind the parts that are not in s.
func outside(s subset, parts []part) string {
	var positions []int
	for i, p := range parts {
		if !s.has(i) {
			positions = append(positions, p.from...)
		}
	}
	slices.Sort(positions)
	return named(positions)
}
