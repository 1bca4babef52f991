package cli

import (
	"errors"

	"github.com/quorumlab/quorumlab/results"
)

// The exit codes.
const (
	exitSuccess   = 0
	exitViolation = 1 // a violation in a configuration that guarantees none
	exitBadInput  = 2
	exitFailure   = 3 // the run itself failed, or a check reached its limit
)

// exitError sets the exit code for an error.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// violationError marks err, which is not nil, as a violation.
func violationError(err error) error { return exitError{err, exitViolation} }

// inputError marks err, which is not nil, as caused by a file or an argument.
func inputError(err error) error { return exitError{err, exitBadInput} }

// errReported is the cause of an exit code that the command's output has explained.
var errReported = errors.New("reported")

func reportedError(code int) error { return exitError{errReported, code} }

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if _, ok := errors.AsType[*results.ConflictError](err); ok {
		return exitBadInput
	}
	return exitFailure
}
