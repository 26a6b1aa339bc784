package drivers

import (
	"fmt"
	"runtime/debug"
)

// Recover, when deferred, turns a panic into an error, so that it fails one refresh and not the process.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = &Panic{Cause: fmt.Sprint(cause), Stack: string(debug.Stack())}
	}
}

// Panic is a panic that Recover caught.
type Panic struct{ Cause, Stack string }

func (p *Panic) Error() string { return "internal error (a panic): " + p.Cause }
