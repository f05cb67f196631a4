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
	"strings"

	"go.yaml.in/yaml/v2"
)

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
	if !c.affordSetting() {
		return
	}
	c.settings = append(c.settings, s)
	if s.origin == inString || !strings.Contains(s.text, "=") {
		return
	}
	pattern, text := parameter, s.text
	s.section = s.key
	if scheme.MatchString(s.value) {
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
	fields := strings.Fields(text)
	for i := 0; i < len(fields) && c.reader.settings >= 0; i++ {
		word := strings.Trim(fields[i], `"';\`)
		name, value, joined := strings.Cut(word, "=")
		switch glued := gluedFlag.FindStringSubmatch(word); {
		case glued != nil:
			name, value = glued[1], glued[2]
		case strings.HasPrefix(word, "-") && !joined:
			if i+1 < len(fields) && !strings.HasPrefix(fields[i+1], "--") && programNamed(fields[i+1]) == nil && !strings.HasSuffix(fields[i], ";") {
				if next := fields[i+1]; !strings.HasPrefix(next, "-") || next == "-1" {
					value, i = next, i+1
				}
			}
		case !joined || strings.Contains(name, "://"):
			name, value = "", word
			if found := programNamed(word); found != nil {
				running = found
				if isRun && !slices.Contains(c.programs, found) {
					c.programs = append(c.programs, found)
				}
			}
		}
		holder.section = ""
		if running != nil && strings.HasPrefix(name, "-") {
			holder.section = running.key()
			if running.flags[name] != "" {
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
	if named := programIn(keyOf(file.holder)); named != nil && file.section == "" {
		file.section = named.key()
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
	if !c.affordSetting() {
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
