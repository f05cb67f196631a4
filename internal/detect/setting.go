package detect

import (
	"slices"
	"strconv"
	"strings"
)

// origin says how a setting is written. Of two spellings of one setting, programs take the earlier origin.
type origin int

const (
	inArgument origin = iota
	inString
	inVariable
	inFile
)

const commandLine = "the command line"

// setting is a name with a value: a variable, an argument, a key of a connection string or an entry of a file.
// Its value may be a password: only numbers, hosts and users are ever taken from it.
type setting struct {
	// name is as it is written, and key is its whole path as WORDS_LIKE_THESE.
	name, key string
	// section is the path without the name.
	section string
	// text is as it is written, and value has its references filled in.
	text, value string
	origin      origin
	// variable is the one whose whole value it has, and through which it can be changed.
	variable string
	// holder is the variable or the file that it is written in, or the command line.
	holder string
	// from and entry say where the holder is kept; zero for the template itself.
	from  Store
	entry string
	// shared is set when it comes with all of a store, and so may be meant for another container.
	shared bool
	// hidden is set when the value cannot be seen, and secret when any of it came from a Secret.
	hidden, secret bool
}

// place names the holder.
func (s setting) place() string {
	if s.from == (Store{}) {
		return s.holder
	}
	return s.holder + " in " + s.from.String()
}

func (s setting) String() string {
	if s.origin == inVariable || !printable.MatchString(strings.ReplaceAll(strings.TrimLeft(s.name, "-"), " ", "")) {
		return s.place()
	}
	if s.holder == commandLine {
		return s.name + " on " + commandLine
	}
	return s.name + " in " + s.place()
}

// count reads a small whole number. Anything longer could be a PIN.
func (s setting) count() (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(s.value))
	return n, err == nil && n >= 0 && n < 10_000
}

// isSwitch reports whether the value is empty, or turns something on or off.
func (s setting) isSwitch() bool {
	return !s.hidden && slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off"}, strings.ToLower(s.value))
}

// isOff reports whether the value is empty, or says that there is none.
func (s setting) isOff() bool {
	return !s.hidden && slices.Contains([]string{"", "0", "false", "no", "off", "none", "null", "[]"}, strings.ToLower(strings.TrimSpace(s.value)))
}

// isText reports whether the value is neither a count nor a switch, or cannot be seen.
func (s setting) isText() bool {
	_, isCount := s.count()
	return !isCount && !s.isSwitch()
}

// keyOf spells maxOpenConns, max-open-conns and MAX_OPEN_CONNS alike.
func keyOf(names ...string) string {
	const longest = 256
	var key []byte
	name := strings.Join(names, "_")
	name = name[max(0, len(name)-longest):]
	lower := func(i int) bool { return i >= 0 && name[i] >= 'a' && name[i] <= 'z' }
	for i := range len(name) {
		letter, upper := name[i], name[i] >= 'A' && name[i] <= 'Z'
		inWord := upper || lower(i) || letter >= '0' && letter <= '9'
		if (!inWord || upper && lower(i-1)) && len(key) > 0 && key[len(key)-1] != '_' {
			key = append(key, '_')
		}
		if inWord {
			key = append(key, letter)
		}
	}
	return strings.ToUpper(strings.TrimSuffix(string(key), "_"))
}
