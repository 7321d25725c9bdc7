package slip39

import "fmt"

// A Share is one holder's part of a secret, with a sound checksum. Only Words
// reveals its value.
type Share struct {
	set              set
	group            int
	index, threshold int

	// Behind a pointer, because fmt calls no String method for %d or on an unexported field.
	value *string
}

// A set is what all the shares of one split have in common.
type set struct {
	id, exponent               int
	extendable                 bool
	groupThreshold, groupCount int
	secretBytes                int
}

// ID is the random 15-bit identifier of the share's set. It is not secret.
func (s Share) ID() int { return s.set.id }

// Index is the share's place in its group, from 0: Split returns share i at [i].
func (s Share) Index() int { return s.index }

// Threshold is how many shares of the group are needed.
func (s Share) Threshold() int { return s.threshold }

// GroupIndex is the place of the share's group in the set, from 0.
func (s Share) GroupIndex() int { return s.group }

// GroupThreshold is how many groups are needed.
func (s Share) GroupThreshold() int { return s.set.groupThreshold }

// GroupCount is how many groups the set has.
func (s Share) GroupCount() int { return s.set.groupCount }

// SecretBytes is the length of the secret.
func (s Share) SecretBytes() int { return s.set.secretBytes }

// String describes the share without its value, counting from 1 as people do.
func (s Share) String() string {
	group := ""
	if s.set.groupCount > 1 {
		group = fmt.Sprintf(" of group %d", s.group+1)
	}
	return fmt.Sprintf("member %d%s of set %d (%d needed)", s.index+1, group, s.set.id, s.threshold)
}

// GoString is String, for %#v.
func (s Share) GoString() string { return "slip39.Share{" + s.String() + "}" }
