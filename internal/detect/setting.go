package detect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"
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

func (c *container) addVariable(name string) {
	s := c.variables[name]
	if !c.afford(s.text) {
		return
	}
	s.name, s.key, s.holder, s.variable, s.origin = name, keyOf(name), name, cmp.Or(s.variable, name), inVariable
	switch text := strings.TrimSpace(s.text); {
	case secretKey.MatchString(s.key) && !connectionKey.MatchString(s.key):
		s.text, s.value, s.hidden = "", "", true
		c.add(s)
	case strings.HasPrefix(text, "-") && len(text) > 2 || strings.Contains(text, " -") && !strings.Contains(text, ":\n"):
		c.add(setting{name: name, key: s.key, holder: name, origin: inVariable})
		c.addArguments(s, text)
	case strings.HasPrefix(text, "{") || strings.Contains(text, "\n"):
		s.section = s.key
		c.addFile(s, text)
	default:
		c.add(s)
	}
}

var (
	parameter = regexp.MustCompile(`(?:^|[\s?&;,])([A-Za-z][-.\w]*)=([^\s?&;,]*)`)
	// dotNetParameter has spaces in its name.
	dotNetParameter = regexp.MustCompile(`(?:^|;)\s*([A-Za-z][\w ]*?)\s*=\s*([^;]*)`)
	scheme          = regexp.MustCompile(`^(?:jdbc:|r2dbc:(?:pool:)?)?([A-Za-z][+\w]*)://`)
)

// add keeps a setting, and those within its value.
func (c *container) add(s setting) {
	if !c.count() {
		return
	}
	c.settings = append(c.settings, s)
	if s.origin == inString || !strings.Contains(s.text, "=") {
		return
	}
	pattern, text := parameter, s.text
	if s.section = s.key; scheme.MatchString(s.value) {
		s.section = keyOf(s.key, scheme.FindStringSubmatch(s.value)[1])
		text = text[strings.LastIndex(text, "@")+1:]
	} else if strings.Contains(text, ";") {
		pattern = dotNetParameter
	}
	if s.origin != inVariable {
		s.entry = s.key
	}
	for _, match := range pattern.FindAllStringSubmatch(text, c.reader.settings+1) {
		c.addWithin(s, inString, match[1], match[2])
	}
}

// addWithin adds a setting that is written inside another.
func (c *container) addWithin(s setting, how origin, name, text string) {
	s.name, s.key, s.origin, s.variable, s.hidden = name, keyOf(s.section, name), how, "", false
	if s.text = strings.Trim(text, "\"'`,; \t\r"); secretKey.MatchString(s.key) && !connectionKey.MatchString(s.key) {
		s.text = ""
	}
	c.add(c.expand(s, anyReference))
}

var gluedFlag = regexp.MustCompile(`^(-[a-z])(\d\S*)$`)

// addArguments reads a command line or a script, or the part of one that a variable holds.
func (c *container) addArguments(holder setting, text string) {
	if !c.afford(text) {
		return
	}
	running, isRun := programIn(holder.key), holder.holder == commandLine || holder.origin != inVariable && c.mentions(holder.holder)
	words := strings.Fields(text)
	for i := 0; i < len(words) && c.reader.settings >= 0; i++ {
		word := strings.Trim(words[i], `"';\`)
		name, value, joined := strings.Cut(word, "=")
		switch glued := gluedFlag.FindStringSubmatch(word); {
		case glued != nil:
			name, value = glued[1], glued[2]
		case strings.HasPrefix(word, "-") && !joined:
			if i+1 < len(words) && !strings.HasPrefix(words[i+1], "--") && programNamed(words[i+1]) == nil && !strings.HasSuffix(words[i], ";") {
				if next := words[i+1]; !strings.HasPrefix(next, "-") || next == "-1" {
					value, i = next, i+1
				}
			}
		case !joined || strings.Contains(name, "://"):
			name, value = "", word
			if found := programNamed(word); found != nil {
				if running = found; isRun && !slices.Contains(c.programs, found) {
					c.programs = append(c.programs, found)
				}
			}
		}
		holder.section = ""
		if running != nil && strings.HasPrefix(name, "-") {
			if holder.section = running.key(); running.flags[name] != "" {
				s := holder
				s.name, s.key, s.origin, s.variable, s.text = name, keyOf(s.section, running.flags[name]), inArgument, "", strings.Trim(value, `"';`)
				c.add(c.expand(s, anyReference))
				continue
			}
		}
		c.addWithin(holder, inArgument, strings.TrimPrefix(name, "-D"), value)
	}
}

var (
	heading = regexp.MustCompile(`^\[+([-.\w: "]+)\]+\s*$`)
	entry   = regexp.MustCompile(`^(?:- +|export +|[<:"'$])?([A-Za-z_*][-.\w\[\]']*?)["']?(?:\s*(?:=>|[:=>])\s*|\s+|$)(.*?)(?:\s+#.*|</.*)?$`)
)

// addFile reads YAML and JSON by their structure, and anything else by its headings, indentation and lines.
func (c *container) addFile(file setting, text string) {
	if strings.HasPrefix(text, "-----BEGIN") || !c.afford(text) {
		return
	}
	var trees []map[any]any
	structured := slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(file.holder)) || strings.HasPrefix(text, "{")
	if structured {
		trees = documents(text, c.reader.settings)
	}
	switch {
	case trees != nil:
		for _, tree := range trees {
			c.addTree(file, "", tree)
		}
	case path.Ext(file.holder) == ".sh" || strings.HasPrefix(text, "#!"):
		c.addArguments(file, text)
	case !strings.Contains(strings.TrimSpace(text), "\n") && (scheme.MatchString(text) || !strings.ContainsAny(text, " =:")):
		c.addWithin(file, inFile, file.holder, strings.TrimSpace(text))
	default:
		c.addLines(file, text)
	}
}

// documents is nil unless the text is YAML. It stops one past the limit.
func documents(text string, limit int) (trees []map[any]any) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(trees) <= limit; {
		var tree map[any]any
		if err := decoder.Decode(&tree); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil
		}
		trees = append(trees, tree)
	}
	return trees
}

func (c *container) addTree(s setting, name string, value any) {
	if !c.count() {
		return
	}
	switch typed := value.(type) {
	case map[any]any:
		s.section = keyOf(s.section, name)
		for _, key := range slices.SortedFunc(maps.Keys(typed), func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
			c.addTree(s, fmt.Sprint(key), typed[key])
		}
	case []any:
		for i, item := range typed {
			c.addTree(s, fmt.Sprint(i, "_", name), item)
		}
	case nil:
	default:
		if text := fmt.Sprint(typed); c.afford(text) {
			c.addWithin(s, inFile, name, text)
		}
	}
}

func (c *container) addLines(file setting, text string) {
	type level struct {
		indent  int
		section string
	}
	if named := programIn(keyOf(file.holder)); named != nil {
		file.section = named.key()
	}
	levels := []level{{-2, file.section}}
	for line := range strings.Lines(text) {
		if c.reader.settings < 0 {
			return
		}
		trimmed := strings.TrimSpace(line)
		if title := heading.FindStringSubmatch(trimmed); title != nil {
			levels = []level{levels[0], {-1, keyOf(levels[0].section, title[1])}}
		}
		parts := entry.FindStringSubmatch(trimmed)
		if parts == nil {
			continue
		}
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		for levels[len(levels)-1].indent >= indent {
			levels = levels[:len(levels)-1]
		}
		file.section = levels[len(levels)-1].section
		levels = append(levels, level{indent, keyOf(file.section, parts[1])})
		if dot := strings.LastIndex(parts[1], "."); dot > 0 {
			file.section, parts[1] = keyOf(file.section, parts[1][:dot]), parts[1][dot+1:]
		}
		if value := strings.TrimRight(parts[2], "{[( "); value != "" {
			c.addWithin(file, inFile, parts[1], value)
		}
	}
}
