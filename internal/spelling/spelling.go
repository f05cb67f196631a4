// Package spelling writes plurals, and finds the word that a user most likely meant.
package spelling

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Closest returns the candidate that word is a slip of, or "" if none is near.
// Letter case and punctuation do not count as differences.
func Closest(word string, candidates []string) string {
	word = Fold(word)
	best, bestDistance := "", min(len(word)/2, 2)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, Fold(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Fold keeps only the letters and digits of a name, in lower case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
