package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v2"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

// Aliases may grow a document to this many times its size, plus the allowance.
// The YAML library limits the nodes that they repeat, but not the bytes.
const (
	maxExpansion       = 20
	expansionAllowance = 64 << 10
)

type document struct {
	source Source
	text   []byte
}

// appendDocuments splits a file where kubectl does, so that the parts can be parsed in parallel.
func appendDocuments(documents []document, file string, text []byte) ([]document, error) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for source := (Source{File: file, Document: 1, Line: 1}); ; source.Document++ {
		part, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, fmt.Errorf("%s: only a comment may follow --- on its line", source)
		case len(part) > MaxDocumentBytes:
			return nil, fmt.Errorf("%s: larger than the limit of %d MiB for one document", source, MaxDocumentBytes>>20)
		case len(documents) == MaxDocuments:
			return nil, fmt.Errorf("%s takes the input past its limit of %d documents", file, MaxDocuments)
		}
		documents = append(documents, document{source, bytes.Clone(part)}) // without the reader's spare room
		source.Line += bytes.Count(part, []byte("\n")) + 1
	}
}

// values parses the document into JSON's types. A stream of JSON gives several.
func (d document) values() ([]any, error) {
	if utilyaml.IsJSONBuffer(d.text) {
		// YAML may open with a brace too.
		if values, err := decodeStream(kjson.NewDecoderCaseSensitivePreserveInts(bytes.NewReader(d.text))); err == nil {
			return values, nil
		}
	}
	values, err := decodeStream(yaml.NewDecoder(bytes.NewReader(d.text)))
	if err != nil {
		return nil, d.syntaxError()
	}
	// YAML's rule for a repeated key would drop the first object without a word.
	if bytes.Count(append([]byte("\n"), d.text...), []byte("\nkind:")) > len(values) {
		return nil, errors.New("kind appears twice: is a --- missing between two objects?")
	}
	room := expansionAllowance + maxExpansion*len(d.text)
	for i := range values {
		values[i] = toJSON(values[i], &room)
		if room < 0 {
			return nil, fmt.Errorf("its aliases expand it to more than %d times its size", maxExpansion)
		}
	}
	return values, nil
}

func decodeStream(decoder interface{ Decode(any) error }) ([]any, error) {
	var values []any
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

// quotedContent matches the library's messages that repeat the input, which may be a password.
var quotedContent = regexp.MustCompile("(?s)(unknown anchor|invalid map key|cannot decode).*")

// usualSuspects are the causes that the library's messages do not name.
var usualSuspects = []struct{ text, hint string }{
	{"{{", `if this is a chart's template, pipe in the output of "helm template"`},
	{"\n\t", "a line is indented with a tab"},
	{"\u00a0", "it has a no-break space, as text copied from a web page can"},
	{"\n```", "it has a Markdown fence"},
}

// syntaxError parses the document again at its place in the file, so that the line number is the file's.
func (d document) syntaxError() error {
	padding := strings.NewReader(strings.Repeat("\n", d.source.Line-1))
	_, err := decodeStream(yaml.NewDecoder(io.MultiReader(padding, bytes.NewReader(bytes.TrimPrefix(d.text, []byte("\ufeff"))))))
	message := quotedContent.ReplaceAllString(strings.TrimPrefix(fmt.Sprint(err), "yaml: "), "$1")
	parts := []string{"not valid YAML:", message}
	for _, suspect := range usualSuspects {
		if bytes.Contains(d.text, []byte(suspect.text)) {
			parts = append(parts, "("+suspect.hint+")")
		}
	}
	return errors.New(strings.Join(parts, " "))
}

// toJSON converts YAML's types to JSON's, and takes the size off room. It gives up once room is negative.
func toJSON(value any, room *int) any {
	*room--
	if *room < 0 {
		return nil
	}
	switch typed := value.(type) {
	case map[any]any:
		converted := make(map[string]any, len(typed))
		for key, item := range typed {
			name, ok := key.(string)
			if !ok {
				name = fmt.Sprint(key)
			}
			*room -= len(name)
			converted[name] = toJSON(item, room)
		}
		return converted
	case []any:
		for i, item := range typed {
			typed[i] = toJSON(item, room)
		}
	case string:
		*room -= len(typed)
	case int:
		return int64(typed)
	case uint64:
		return float64(typed)
	}
	return value
}
