package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// addItems takes a list's items that follow so many others, and lets go of each.
func (s *Set) addItems(list *unstructured.Unstructured, items []any, before int, source Source, options Options) error {
	for i, item := range items {
		// The items of a typed list, such as a DeploymentList, leave their kind out.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		if err := s.addValue(item, source, options); err != nil {
			return fmt.Errorf("item %d: %w", before+i+1, err)
		}
		items[i] = nil
	}
	return nil
}

// readItemByItem is for a List as kubectl prints it, which parsed whole takes twenty times its size.
// parsed is false for any other document, and where the items are no YAML by themselves, as when they share an anchor.
func readItemByItem(d document, options Options) (s Set, parsed bool, err error) {
	frame, items := splitItems(d.text)
	room := d.expansionRoom()
	parse := func(text []byte) any {
		if values, _ := (document{Source{Line: 1}, text}).values(room); len(values) == 1 {
			return values[0]
		}
		return nil
	}
	if len(items) == 0 {
		return s, false, nil
	}
	fields, _ := parse(frame).(map[string]any)
	list := &unstructured.Unstructured{Object: fields}
	if rest, listed := fields["items"]; !listed || rest != nil || !strings.HasSuffix(list.GetKind(), "List") || list.GroupVersionKind().Version == "" {
		return s, false, nil
	}
	for i := 0; err == nil && i < len(items); i++ {
		item, _ := parse(items[i]).([]any)
		if len(item) != 1 {
			return s, false, nil
		}
		err = s.addItems(list, item, i, d.source, options)
	}
	return s, true, err
}

// splitItems cuts the entries of a block sequence under the top-level key "items" out of a document.
func splitItems(text []byte) (frame []byte, items [][]byte) {
	var first, start, end, depth int
	for line := range bytes.Lines(text) {
		content := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		switch {
		case first == 0:
			if indent == 0 && string(content) == "items:" {
				first = end + len(line)
			}
		case len(content) == 0 || content[0] == '#' || start > 0 && indent > depth:
		case bytes.HasPrefix(content, []byte("- ")) && (start == 0 || indent == depth):
			if start > 0 {
				items = append(items, text[start:end])
			}
			start, depth = end, indent
		case start == 0 || indent > 0 || content[0] == '-':
			return nil, nil
		default:
			return slices.Concat(text[:first], text[end:]), append(items, text[start:end])
		}
		end += len(line)
	}
	if start == 0 {
		return nil, nil
	}
	return text[:first], append(items, text[start:])
}
