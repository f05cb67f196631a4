package workload

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// longestSelector is in bytes. All claims' selectors share one webhook configuration.
const longestSelector = 1 << 10

// Selector is a claim's. The empty one selects nothing.
type Selector []labels.Requirement

func readSelector(given *metav1.LabelSelector) (Selector, error) {
	parsed, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return nil, err
	}
	requirements, _ := parsed.Requirements()
	switch selector := Selector(requirements); {
	case len(selector.String()) > longestSelector:
		return nil, fmt.Errorf("is %d bytes long, above the limit of %d; select by fewer labels, or write several claims", len(selector.String()), longestSelector)
	case !slices.ContainsFunc(selector, Requires):
		return nil, errors.New("would select pods that have no label at all; require one, as in {matchLabels: {app: api}}")
	default:
		return selector, nil
	}
}

// Requires reports whether only pods that have the requirement's label meet it.
func Requires(r labels.Requirement) bool {
	return r.Operator() != selection.NotIn && r.Operator() != selection.DoesNotExist
}

// Matches reports whether it selects pods with these labels.
func (s Selector) Matches(l Labels) bool {
	for i := range s {
		if !s[i].Matches(l) {
			return false
		}
	}
	return len(s) > 0
}

func (s Selector) String() string { return labels.Requirements(s).String() }

// MarshalText is for the reservations.
func (s Selector) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what String gives.
func (s *Selector) UnmarshalText(text []byte) (err error) {
	*s, err = labels.ParseToRequirements(string(text))
	return err
}
