package server

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
)

// The sizes of text in the status, in bytes. Tenants choose owners' and roles'
// names, and a status that cannot be written holds up the whole budget.
const (
	kindSize     = 63
	nameSize     = 253
	subjectSize  = 400
	sentenceSize = 1000
)

func boundedRef(ref usage.Ref) usage.Ref {
	return usage.Ref{Kind: bounded.Text(ref.Kind, kindSize), Namespace: ref.Namespace, Name: bounded.Text(ref.Name, nameSize)}
}

func boundedUsage(shown *v1alpha1.Usage) *v1alpha1.Usage {
	if shown == nil {
		return nil
	}
	cut := shown.DeepCopy()
	for _, holders := range [][]v1alpha1.Holder{cut.Holders, cut.UndeclaredHolders} {
		for i := range holders {
			holders[i].Kind, holders[i].Name = bounded.Text(holders[i].Kind, kindSize), bounded.Text(holders[i].Name, nameSize)
		}
	}
	return cut
}

func boundedAdvice(all []v1alpha1.Advice) []v1alpha1.Advice {
	cut := slices.Clone(all[:min(len(all), v1alpha1.MaxAdvice)])
	for i := range cut {
		a := &cut[i]
		a.Subject, a.Evidence, a.Fix = bounded.Text(a.Subject, subjectSize), bounded.Text(a.Evidence, sentenceSize), bounded.Text(a.Fix, sentenceSize)
	}
	return cut
}
