package poolspec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolbudget/poolbudget/internal/spelling"
)

// field is one key of a YAML mapping, and knows where its value goes. The mapping
// is read node by node, so that every error can carry its path and its fix.
type field struct {
	name   string
	decode func(path string, node *yaml.Node) error
}

func scalar(name string, set func(value string) error) field {
	return field{name, func(path string, node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode || isNull(node) || node.Value == "" {
			return fmt.Errorf("%s: is %s; give it one value, or remove the field", path, describe(node))
		}
		if err := set(node.Value); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	}}
}

func number(name string, least, most int, into *int) field {
	return scalar(name, func(value string) (err error) {
		*into, err = wholeNumber(value, least, most)
		return err
	})
}

func text(name string, check func(string) []string, into *string) field {
	return scalar(name, func(value string) error {
		if problems := check(value); len(problems) > 0 {
			rule, _, _ := strings.Cut(problems[0], " (e.g.")
			if name == "variable" {
				return errors.New(rule) // The value may be the connection string itself.
			}
			return fmt.Errorf("%s is not valid: %s", quote(value), rule)
		}
		*into = value
		return nil
	})
}

// pair is a mapping that needs both of its fields.
func pair(name string, first, second field) field {
	return field{name, func(path string, node *yaml.Node) error {
		absent, err := decodeFields(path, node, first, second)
		if err == nil && len(absent) > 0 {
			return fmt.Errorf("%s.%s: is missing; give both %s and %s", path, absent[0], first.name, second.name)
		}
		return err
	}}
}

// decodeFields returns the names of the fields that the mapping lacks.
func decodeFields(path string, node *yaml.Node, fields ...field) (absent []string, err error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s: is %s, not a mapping; write {FIELD: VALUE, ...} with fields from: %s", path, describe(node), strings.Join(names, ", "))
	}
	absent = slices.Clone(names)
	err = eachEntry(path, node, func(name string, value *yaml.Node) error {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("%s: unknown field %s; %s", path, quote(name), fieldHint(name, names))
		}
		absent = slices.DeleteFunc(absent, func(other string) bool { return other == name })
		return fields[i].decode(path+"."+name, value)
	})
	return absent, err
}

// eachEntry visits a mapping's entries. Aliases are never followed, so the work
// is bounded by the length of the text.
func eachEntry(path string, mapping *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	var seen []string
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], entry[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("%s: has a key that is %s; is there a template that was not rendered?", path, describe(key))
		case value.Kind == yaml.AliasNode:
			return fmt.Errorf("%s: %s is a YAML alias, which is not supported; write the value out", path, quote(key.Value))
		case slices.Contains(seen, key.Value):
			return fmt.Errorf(`%s.%s: appears twice; keep one, or start another pool with "- "`, path, key.Value)
		}
		seen = append(seen, key.Value)
		if err := visit(key.Value, value); err != nil {
			return err
		}
	}
	return nil
}

// fieldSynonyms are the words of other pools' settings, folded.
var fieldSynonyms = map[string]string{
	"minimum": "min", "minsize": "min", "maximum": "max", "maxsize": "max", "maximumpoolsize": "max",
	"pool": "size", "poolsize": "size", "connections": "size", "workers": "processes", "maxoverflow": "overflow",
	"role": "user", "username": "user", "pooler": "via", "rps": "requestsPerSecond",
}

func fieldHint(name string, known []string) string {
	if before, _, found := strings.Cut(strings.ReplaceAll(name, "=", ":"), ":"); found && slices.Contains(known, before) {
		return fmt.Sprintf(`write "%s: VALUE", with a colon and a space`, before)
	}
	meant := fieldSynonyms[spelling.Fold(name)]
	if !slices.Contains(known, meant) {
		meant = spelling.Closest(name, known)
	}
	if meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "the fields are " + strings.Join(known, ", ")
}

func wholeNumber(value string, least, most int) (int, error) {
	value = strings.TrimSpace(value)
	// Out of range, Atoi returns the nearest int, which the limits below refuse.
	n, err := strconv.Atoi(value)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("%s is not a whole number; write one from %d to %d, in digits", quote(value), least, most)
	case n < least:
		return 0, fmt.Errorf("%s is below %d; write a number from %d to %d", clip(value), least, least, most)
	case n > most:
		return 0, fmt.Errorf("%s is above the limit of %d; lower it", clip(value), most)
	}
	return n, nil
}

func isSeparator(value string) []string {
	if !slices.Contains([]string{"?", "&", ";", " "}, value) {
		return []string{`write "?" for a URL with no parameters, "&" for one that has some, or " " or ";" for a list of key=value`}
	}
	return nil
}

func isBudgetName(value string) []string {
	return append(validation.IsDNS1123Subdomain(value), validation.IsValidLabelValue(value)...)
}

// maxRoleNameBytes is where PostgreSQL cuts an identifier off.
const maxRoleNameBytes = 63

func isRoleName(value string) []string {
	if len(value) > maxRoleNameBytes || strings.ContainsFunc(value, unicode.IsControl) {
		return []string{fmt.Sprintf("a role's name has at most %d bytes and no control characters", maxRoleNameBytes)}
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.AliasNode:
		return "a YAML alias"
	case isNull(node) || node.Value == "":
		return "empty"
	}
	return "a single value"
}

// clip keeps a user's text short enough for a message.
func clip(value string) string {
	const most = 40
	if runes := []rune(value); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return value
}

func quote(value string) string { return strconv.Quote(clip(value)) }
