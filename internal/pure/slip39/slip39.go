// Package slip39 splits a secret into shares of words, of which any threshold
// recovers it, in the format of SatoshiLabs' SLIP-0039. Other implementations
// read these shares, and this one reads theirs.
//
// No error holds a word of a share or a byte of a secret, so errors may be
// logged. They name a share by its position in the input, counted from 1.
//
// Arithmetic on secrets takes constant time. Turning words into numbers and
// back does not.
package slip39

import "errors"

// Limits. The standard sets the first two, and leaves the others open.
const (
	MaxShares      = 16
	MinSecretBytes = 16
	MaxSecretBytes = 64
	MaxTextBytes   = 64 << 10
)

// Errors of Read and ParseShare.
var (
	ErrTooLarge  = errors.New("too much text")
	ErrWord      = errors.New("unknown word")
	ErrLength    = errors.New("wrong number of words")
	ErrChecksum  = errors.New("failed checksum")
	ErrMalformed = errors.New("malformed share")
)

// Errors of Check and Combine. Text that holds no share is ErrTooFew as well.
var (
	ErrDifferentSets = errors.New("shares of different sets")
	ErrRepeated      = errors.New("repeated share")
	ErrTooFew        = errors.New("too few shares")
	ErrDigest        = errors.New("digest mismatch")
	ErrDisagree      = errors.New("shares disagree")
)
