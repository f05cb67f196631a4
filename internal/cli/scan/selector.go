package scan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// changingLabel matches the labels that differ from one release, run or pod to the next.
var changingLabel = regexp.MustCompile(`(?i)version|revision|chart|hash|checksum|sha$|commit|build|date|time|uid$|job-name$|pod-(name|index)$|^poolbudget\.io/`)

// labelIndex holds the workloads by namespace and label, as in "shop/app=api".
type labelIndex map[string][]*Workload

func indexLabels(workloads []Workload) labelIndex {
	index := labelIndex{}
	for i := range workloads {
		w := &workloads[i]
		for key, value := range w.Template.Labels {
			index[w.Namespace+"/"+key+"="+value] = append(index[w.Namespace+"/"+key+"="+value], w)
		}
	}
	return index
}

// alsoSelected lists the other workloads that have all of these labels.
func (x labelIndex) alsoSelected(w Workload, set labels.Set) (others []*Workload) {
	var fewest []*Workload
	for key, value := range set {
		if having := x[w.Namespace+"/"+key+"="+value]; fewest == nil || len(having) < len(fewest) {
			fewest = having
		}
	}
	selector := labels.SelectorFromValidatedSet(set)
	for _, other := range fewest {
		if other.Ref != w.Ref && other.Ref != w.Object.TemplateFrom && selector.Matches(labels.Set(other.Template.Labels)) {
			others = append(others, other)
		}
	}
	return others
}

// selectorOf selects the workload's pods and no others; it is nil if no lasting labels can.
func (x labelIndex) selectorOf(w Workload) *metav1.LabelSelector {
	const longest = 1000
	lasting := maps.Clone(w.Template.Labels)
	maps.DeleteFunc(lasting, func(key, _ string) bool { return changingLabel.MatchString(key) })
	own, _ := labels.ConvertSelectorToLabelsMap(w.Object.Selector) // one with expressions gives way to the template's labels
	maps.DeleteFunc(own, func(key, value string) bool { return lasting[key] != value })
	selector := &metav1.LabelSelector{MatchLabels: own}
	if len(own) == 0 || len(x.alsoSelected(w, own)) > 0 {
		selector.MatchLabels = lasting
	}
	lacking := map[string]bool{}
	for _, other := range x.alsoSelected(w, selector.MatchLabels) {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(other.Template.Labels)), func(key string) bool {
			_, has := w.Template.Labels[key]
			return has || changingLabel.MatchString(key)
		})
		if len(keys) == 0 {
			return nil
		}
		if !slices.ContainsFunc(keys, func(key string) bool { return lacking[key] }) {
			lacking[keys[0]] = true
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: keys[0], Operator: metav1.LabelSelectorOpDoesNotExist})
		}
	}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err != nil || len(selector.MatchLabels) == 0 || len(parsed.String()) > longest {
		return nil
	}
	return selector
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName makes a DNS label of a name, and numbers it if that is taken.
func freeName(name string, taken func(string) bool) string {
	const longest = 56
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	name = strings.Trim(name[:min(len(name), longest)], "-")
	free := name
	for n := 2; free == "" || taken(free); n++ {
		free = strings.TrimPrefix(fmt.Sprint(name, "-", n), "-")
	}
	return free
}
