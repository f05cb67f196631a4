// Package driver knows how each client library's pool is configured.
package driver

import (
	"regexp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/spelling"
)

// Driver describes one client library.
type Driver struct {
	// Name is what a pool's driver field says.
	Name string
	// Title is the library's own name.
	Title string
	// Synonyms are other words for it, which get a "did you mean".
	Synonyms []string

	// Syntax says where the settings go.
	Syntax Syntax
	// Variable usually holds the connection string; empty if there is no convention.
	Variable string
	// Settings are the variables, or the keys of the connection string. The first is the size.
	Settings []Setting
	// Manual is set, and Settings is empty, for a library that is only configured in code.
	Manual *Manual
	// Rivals match text in a container that defeats the injected size.
	Rivals []Rival
	// Listener is the variable that turns off a connection held outside the pool.
	Listener string
	// SingleProcess is set where the runtime does not fork, so that its workers share one pool.
	SingleProcess bool

	// Smallest is the smallest size that the library starts with; 0 stands for 1.
	Smallest int
	// RaisesMax has a max below Smallest raised instead of rejected, since 0.1.0 accepted it.
	RaisesMax bool
	// Migrates is set where Flyway or Ecto often migrates on the pool, which takes two connections.
	Migrates bool
	// Copies is how many pools of that size it opens; 0 stands for 1.
	Copies int
	// DefaultSize is its own size; 0 if that is unlimited or depends on the node.
	DefaultSize int
	// DefaultOverflow is what it opens beyond the size by default.
	DefaultOverflow int
	// DefaultAcquire and DefaultLifetime are its own timeouts; 0 is no limit.
	DefaultAcquire, DefaultLifetime time.Duration

	// Prepares is set if it uses named prepared statements by default.
	Prepares bool
	// DisablePrepared is the setting that turns them off.
	DisablePrepared string

	// Note is what the manual adds about it.
	Note string
	// Tested says what the test suite runs against a real server; empty if nothing.
	Tested string
}

// Syntax says where a driver's settings go.
type Syntax int

const (
	// Variables are environment variables, one for each setting.
	Variables Syntax = iota
	// URL is the query of a connection URL.
	URL
	// URLOrKeywords is a URL, or libpq's list of key=value with spaces between.
	URLOrKeywords
	// Semicolons is a .NET connection string.
	Semicolons
)

// Purpose is what a setting controls.
type Purpose int

// The purposes. Those from Acquire on are times.
const (
	Size Purpose = iota
	// Minimum is a minimum or initial size.
	Minimum
	Acquire
	// Validation bounds the check of a connection, which is part of acquiring it.
	Validation
	Lifetime
	Keepalive
	LeakDetection
)

// Setting is one variable, or one key of a connection string.
type Setting struct {
	Purpose Purpose
	Key     string
	// Aliases are other keys for it, beyond changes of case and punctuation.
	Aliases []string
	// Always marks a Minimum that the library does not lower to the size by itself.
	Always bool
	// Unit is how a time is written.
	Unit Unit
	// Least and Most bound the times that the library takes; 0 is no bound.
	Least, Most time.Duration
}

// Matches reports whether key is a spelling of this setting.
func (s Setting) Matches(key string) bool {
	key = spelling.Fold(key)
	return key == spelling.Fold(s.Key) ||
		slices.ContainsFunc(s.Aliases, func(alias string) bool { return key == spelling.Fold(alias) })
}

// Manual is what a library with no variable needs instead of a driver.
type Manual struct {
	// Env is the pool's env entry.
	Env string
	// Code is the line that reads it.
	Code string
}

// Rival is text that defeats the injected size.
type Rival struct {
	Pattern *regexp.Regexp
	// Effect completes a sentence whose subject is the argument or the variable.
	Effect string
}

// All returns every driver, in the manual's order. Callers must not change the entries.
func All() []Driver { return table }

// Lookup finds a driver by its name.
func Lookup(name string) (Driver, bool) {
	if i := slices.IndexFunc(table, func(d Driver) bool { return d.Name == name }); i >= 0 {
		return table[i], true
	}
	return Driver{}, false
}

// Closest returns the name of the driver that an unknown name most likely means, or "".
func Closest(name string) string {
	var words []string
	owner := map[string]string{}
	for _, d := range table {
		for _, word := range append([]string{d.Name}, d.Synonyms...) {
			words, owner[word] = append(words, word), d.Name
		}
	}
	return owner[spelling.Closest(name, words)]
}

// SmallestSize is the smallest pool that the named driver starts with; 1 for an unknown name.
func SmallestSize(name string) int {
	d, _ := Lookup(name)
	return max(d.Smallest, 1)
}

// LeastSuggested is the lowest min that a remedy gives a pool with the named driver.
func LeastSuggested(name string) int {
	if d, _ := Lookup(name); d.Migrates {
		return 2
	}
	return 1
}

// DefaultProcesses is the processes of a pool that has the named driver and states none; 1 for an unknown name.
func DefaultProcesses(name string) int {
	d, _ := Lookup(name)
	return max(d.Copies, 1)
}

// Setting returns the driver's first setting with this purpose.
func (d Driver) Setting(purpose Purpose) (Setting, bool) {
	if i := slices.IndexFunc(d.Settings, func(s Setting) bool { return s.Purpose == purpose }); i >= 0 {
		return d.Settings[i], true
	}
	return Setting{}, false
}
