// Package bounded keeps text that others wrote within a length.
package bounded

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// PageSize bounds the whole objects that a list holds in memory. client-go would read 5,000 ahead.
const PageSize = 100

// MessageBytes is the longest message of a condition, an event or a refusal.
const MessageBytes = 2048

// Text cuts a text to at most so many bytes of valid UTF-8. It keeps both ends,
// since a message starts with its subject and ends with the way out.
func Text(text string, most int) string {
	const gap = " … "
	if len(text) > most {
		half := (most - len(gap)) / 2
		text = text[:half] + gap + text[len(text)-half:]
	}
	return strings.ToValidUTF8(text, "")
}

// Message is Text at MessageBytes.
func Message(text string) string { return Text(text, MessageBytes) }

// List joins at most so many items. rest is the format for the number of the others, if there are any.
func List(items []string, most int, separator, rest string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return strings.Join(items[:most], separator) + fmt.Sprintf(rest, len(items)-most)
}

// Name returns a name that Kubernetes could have made as it is, and for any
// other a short one that is still its own. Nothing validates an owner reference.
func Name(name string) string {
	const longest, kept = 253, 40
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("-._:", r) {
			return r
		}
		return -1
	}, name)
	if plain == name && len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%.*s-%.6x", kept, plain, sha256.Sum256([]byte(name)))
}
