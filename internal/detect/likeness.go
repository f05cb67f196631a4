package detect

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// commonWords say what a setting is, and not which connection it belongs to.
var commonWords = sets.New(strings.Fields("DB DATABASE MAX MAXIMUM POOL SIZE OVERFLOW OPEN CONN CONNS CONNECTION CONNECTIONS URL URI DSN HOST HOSTNAME SERVER ADDR ADDRESS ENDPOINT PORT USER USERNAME NAME")...)

func (s setting) tellingWords() []string {
	return slices.DeleteFunc(strings.Split(s.key, "_"), commonWords.Has)
}

// likeness is larger the more telling words two keys share, and the fewer they do not.
func likeness(a, b setting) (score int) {
	ours, theirs := a.tellingWords(), b.tellingWords()
	for _, word := range ours {
		if slices.Contains(theirs, word) {
			score += 5
		}
	}
	if a.holder == b.holder {
		score += 20
	}
	return score - len(ours) - len(theirs)
}

// nearest is the index of the first item with the highest score, or -1.
func nearest[T any](items []T, score func(T) int) int {
	best := -1
	for i, item := range items {
		if best < 0 || score(item) > score(items[best]) {
			best = i
		}
	}
	return best
}

// beside picks the setting that most likely goes with another.
func beside(s setting, candidates []setting) setting {
	if i := nearest(candidates, func(other setting) int { return likeness(other, s) }); i >= 0 {
		return candidates[i]
	}
	return setting{}
}

// rank sorts the cases where a condition holds after the others.
func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}
