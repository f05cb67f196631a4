package usage

import (
	"reflect"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/observe/debounce"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// The sizes of a holder's texts in bytes. Tenants choose them, and a status that cannot be written holds up the whole budget.
const kindSize, nameSize = 63, 253

// Status is the report as the budget's status shows it.
func (r Report) Status() *v1alpha1.Usage {
	return &v1alpha1.Usage{
		ConnectionCounts:  r.ConnectionCounts,
		Undeclared:        r.UndeclaredConnections,
		Holders:           shown(r.Declared),
		UndeclaredHolders: shown(r.Undeclared),
	}
}

func shown(holders []Holder) []v1alpha1.Holder {
	var list []v1alpha1.Holder
	for _, h := range holders[:min(len(holders), v1alpha1.MaxHolders)] {
		list = append(list, v1alpha1.Holder{
			Kind: bounded.Text(h.Kind, kindSize), Namespace: h.Namespace, Name: bounded.Text(h.Name, nameSize),
			ConnectionCounts: h.ConnectionCounts, Granted: int64(h.Granted), Reserved: int64(h.Reserved),
		})
	}
	return list
}

// Display decides which reading the status shows, so that jitter causes no writes.
type Display struct {
	// Shown is the reading to show.
	Shown *v1alpha1.Usage
	// LargeAfter is how long a large difference must last before it shows, and AnyAfter any difference.
	LargeAfter, AnyAfter time.Duration

	differences debounce.Set[string, struct{}]
}

// Offer shows the reading if it is the first, or if readings have differed for long enough.
func (d *Display) Offer(now time.Time, reading *v1alpha1.Usage) {
	if d.Shown == nil {
		d.Shown = reading
	}
	if !reflect.DeepEqual(d.Shown, reading) {
		d.differences.See(now, "any", struct{}{}, debounce.Policy{Raise: d.AnyAfter})
	}
	if far(d.Shown, reading) {
		d.differences.See(now, "large", struct{}{}, debounce.Policy{Raise: d.LargeAfter})
	}
	if len(d.differences.Settle(now)) > 0 {
		d.Shown, d.differences = reading, debounce.Set[string, struct{}]{}
	}
}

// far reports whether a holder has joined or left, or its connections moved by more than two and by more than a quarter.
func far(before, after *v1alpha1.Usage) bool {
	if overlap(before.UndeclaredHolders, after.Holders) || overlap(before.Holders, after.UndeclaredHolders) {
		return true
	}
	counts := map[workload.Ref][2]int64{}
	for i, reading := range []*v1alpha1.Usage{before, after} {
		for _, holder := range slices.Concat(reading.Holders, reading.UndeclaredHolders) {
			ref := workload.RefOfHolder(holder)
			pair := counts[ref]
			pair[i] = holder.Connections
			counts[ref] = pair
		}
	}
	for _, pair := range counts {
		low, high := min(pair[0], pair[1]), max(pair[0], pair[1])
		if high-low > max(2, low/4) {
			return true
		}
	}
	return false
}

func overlap(some, others []v1alpha1.Holder) bool {
	return slices.ContainsFunc(some, func(h v1alpha1.Holder) bool {
		return slices.ContainsFunc(others, func(other v1alpha1.Holder) bool { return workload.RefOfHolder(h) == workload.RefOfHolder(other) })
	})
}
