package workload

import (
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels are a pod's or a template's, as in "app=api,tier=web". Every workload has them, and a map takes several times the memory.
type Labels string

// longestLabels is in bytes. No claim selects a template with more.
const longestLabels = 8 << 10

// ReadLabels reduces them.
func ReadLabels(set labels.Set) Labels {
	if text := set.String(); len(text) <= longestLabels {
		return Labels(text)
	}
	return ""
}

// Pairs yields each as in "app=api".
func (l Labels) Pairs() iter.Seq[string] { return strings.SplitSeq(string(l), ",") }

// Lookup is part of labels.Labels.
func (l Labels) Lookup(key string) (string, bool) {
	for pair := range l.Pairs() {
		if name, value, _ := strings.Cut(pair, "="); name == key {
			return value, true
		}
	}
	return "", false
}

// Has is part of labels.Labels.
func (l Labels) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

// Get is part of labels.Labels.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
