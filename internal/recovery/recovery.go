// Package recovery confines a panic to the budget, the object or the request that caused it.
package recovery

import (
	"fmt"
	"runtime/debug"
)

// Panic is a fault in the operator's own code.
type Panic struct {
	Value any
	// Stack is for the log.
	Stack string
}

func (p *Panic) Error() string {
	return fmt.Sprintf("poolbudget met a fault of its own (%.200v); please report it, with the operator's log", p.Value)
}

// Catch runs work, and returns its panic or nil.
func Catch(work func()) (caught *Panic) {
	defer func() {
		if value := recover(); value != nil {
			caught = &Panic{value, string(debug.Stack())}
		}
	}()
	work()
	return nil
}
