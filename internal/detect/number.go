package detect

import (
	"fmt"
	"slices"
	"strconv"
)

// Basis says how far a number can be trusted. Only what was read supports a conclusion.
type Basis string

// The bases.
const (
	Read    Basis = "read"
	Default Basis = "default"
	Unknown Basis = "unknown"
)

// Number is a count, and how it is known. Its JSON is the count.
type Number struct {
	Value int
	// Basis is empty where nothing suggests that there is such a number.
	Basis Basis

	source setting
	// unreadable is set where the source decides the number without stating it, as "auto" does.
	unreadable bool
}

func numberIn(s setting, n int) Number { return Number{Value: n, Basis: Read, source: s} }

// Variable names the variable whose whole value the number is, or "".
func (n Number) Variable() string { return n.source.variable }

// Guessed reports whether there is such a number, and it was not read.
func (n Number) Guessed() bool { return n.Basis == Default || n.Basis == Unknown }

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) { return []byte(strconv.Itoa(n.Value)), nil }

// Finding is one statement about a pool. It quotes no value but a number.
type Finding struct {
	Basis Basis  `json:"basis"`
	Text  string `json:"text"`
}

// Findings are the statements about one pool.
type Findings []Finding

// Guessed reports whether any of them was not read.
func (f Findings) Guessed() bool {
	return slices.ContainsFunc(f, func(each Finding) bool { return each.Basis != Read })
}

// Note adds one.
func (f *Findings) Note(basis Basis, format string, args ...any) {
	*f = append(*f, Finding{basis, fmt.Sprintf(format, args...)})
}
