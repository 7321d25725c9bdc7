package model

import (
	"errors"
	"fmt"
)

// The refusals that every door reports alike. Errors wrap these with the facts.
var (
	ErrUnknown        = errors.New("outcome unknown")
	ErrFailed         = errors.New("known not to have happened")
	ErrFenced         = errors.New("another run owns this agent")
	ErrKeyConflict    = errors.New("the key belongs to a different action")
	ErrApproval       = errors.New("approval needed")
	ErrOutputLost     = errors.New("the recorded output is incomplete")
	ErrBreaker        = errors.New("stopped by a breaker")
	ErrUnacknowledged = errors.New("the brief has not been acknowledged")
	ErrInternal       = errors.New("internal error")
	ErrNoLink         = errors.New("the link is not valid")
	ErrNoAgent        = errors.New("no agent")
	ErrStore          = errors.New("the store cannot be used")
)

// Refusal is an error whose whole text is written for the reader, and whose
// class is one of the errors above.
type Refusal struct {
	Class error
	Text  string
	// Cause is the caller's own error, if there was one.
	Cause error
}

func (r *Refusal) Error() string { return r.Text }

// Unwrap lets errors.Is match both the class and the cause.
func (r *Refusal) Unwrap() []error {
	if r.Cause == nil {
		return []error{r.Class}
	}
	return []error{r.Class, r.Cause}
}

// Refuse builds a Refusal of the given class.
func Refuse(class error, format string, args ...any) *Refusal {
	return &Refusal{Class: class, Text: fmt.Sprintf(format, args...)}
}
