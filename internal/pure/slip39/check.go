package slip39

import (
	"crypto/subtle"
	"fmt"
	"slices"
)

// Check says whether shares are of one set, with none repeated. It needs no
// threshold of them and computes no secret, so only Combine notices a share
// that was altered and given a new checksum.
func Check(shares []Share) error {
	if len(shares) == 0 {
		return fmt.Errorf("%w: none was given", ErrTooFew)
	}
	if i := slices.IndexFunc(shares, func(s Share) bool { return s.value == nil }); i >= 0 {
		return fmt.Errorf("%w: share %d is empty", ErrMalformed, i+1)
	}
	all := make([]member, len(shares))
	for i, s := range shares {
		all[i] = member{s, i + 1}
	}
	if err := checkAlike(all, func(m member) set { return m.set }); err != nil {
		return err
	}
	for _, g := range groupsOf(shares) {
		if err := checkAlike(g, member.Threshold); err != nil {
			return err
		}
		if err := checkDistinct(g); err != nil {
			return err
		}
	}
	return nil
}

// A member is a share with its position in the input.
type member struct {
	Share
	position int
}

// groupsOf returns the groups that have a share, in the order of their indexes.
func groupsOf(shares []Share) [][]member {
	groups := make([][]member, MaxShares)
	for i, s := range shares {
		groups[s.group] = append(groups[s.group], member{s, i + 1})
	}
	return slices.DeleteFunc(groups, func(g []member) bool { return g == nil })
}

// checkAlike names the members whose key is not the commonest.
func checkAlike[K comparable](members []member, key func(member) K) error {
	positions := map[K][]int{}
	commonest := key(members[0])
	for _, m := range members {
		k := key(m)
		if positions[k] = append(positions[k], m.position); len(positions[k]) > len(positions[commonest]) {
			commonest = k
		}
	}
	var others []int
	for _, m := range members {
		if key(m) != commonest {
			others = append(others, m.position)
		}
	}
	if others == nil {
		return nil
	}
	return fmt.Errorf("%w: %s did not come from the same split as %s. Use shares that were made together, which begin with the same two words",
		ErrDifferentSets, named(others), named(positions[commonest]))
}

func checkDistinct(group []member) error {
	var seen [MaxShares]member
	for _, m := range group {
		first := seen[m.index]
		if first.value == nil {
			seen[m.index] = m
			continue
		}
		both := named([]int{first.position, m.position})
		if subtle.ConstantTimeCompare([]byte(*first.value), []byte(*m.value)) == 1 {
			return fmt.Errorf("%w: %s are the same share, which counts once. Leave one out, or give another in its place", ErrRepeated, both)
		}
		return fmt.Errorf("%w: %s both claim to be member %d, yet differ, so one was altered or is from another split. Try without each in turn",
			ErrRepeated, both, m.index+1)
	}
	return nil
}
