// Package recommend turns a budget's history into sizes, and those into claims that fit together.
package recommend

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// enough is the least history that holds a busy hour.
	enough = 24 * time.Hour
	// enoughSeen is about a hundred readings, which a short nightly Job may never come to.
	enoughSeen = 10 * time.Minute
	// staleAfter is three of the operator's longest pauses between writes.
	staleAfter = 15 * time.Minute
)

// Input is a cluster, and what one of its budgets has seen.
type Input struct {
	// State has the pods that claims may select, if the budget enforces. Make changes it.
	State   *inventory.Inventory
	Claims  []*v1alpha1.PoolClaim
	Lookup  detect.Lookup
	Budget  string
	History *history.History
	// Percentile is the part of the time whose use each min covers.
	Percentile float64
	Now        time.Time
}

// Make proposes claims, and plans the budget with them.
func Make(in Input) (*Result, error) {
	clients, r := findClients(in)
	r.noteHistory(in)
	stored := in.State.Claims()
	guarantees, rejected, err := r.try(in, clients, stored)
	if err == nil && rejected {
		// Running pods count at their max, so admission may pass the claims with no room to grow.
		for _, c := range clients {
			c.leastMax = true
		}
		guarantees, rejected, err = r.try(in, clients, stored)
	}
	if err != nil {
		return nil, err
	}
	if r.Plan.Fits && !guarantees {
		r.warn("There is no room to guarantee every workload the replicas for its peak, so no guarantee is raised. Autoscalers share what is free.")
	}
	for _, c := range clients {
		r.Workloads = append(r.Workloads, c.describe(r.Plan)...)
	}
	slices.SortFunc(r.Workloads, func(a, b *Workload) int { return a.Compare(b.Ref) })
	if r.Plan.Fits || rejected {
		return r, nil
	}
	r.warn("With a min below its peak in use, a workload's requests wait for a connection at that peak.")
	if r.Plan.Mode == v1alpha1.ModeEnforce && slices.ContainsFunc(clients, func(c *client) bool { return !c.joined && c.claim != nil }) {
		r.warn("These changes make the floors fit. Enforce also counts running pods at their max, so set mode Warn until the claims are applied and their workloads rolled out.")
	}
	r.FitsAt, err = fittingPercentile(in, clients)
	return r, err
}

// try plans the claims, with raised guarantees if there is room for those, and asks admission about them.
// rejected is set when the floors fit, but admission would not pass the claims.
func (r *Result) try(in Input, clients []*client, stored []*workload.Object) (guarantees, rejected bool, err error) {
	r.Plan, err = plan(in, clients, in.Percentile, true)
	guarantees = r.Plan.Fits
	if err == nil && !guarantees {
		r.Plan, err = plan(in, clients, in.Percentile, false)
	}
	if err != nil || !r.Plan.Fits {
		return false, false, err
	}
	r.Claims = inOrder(clients, r.Plan)
	if r.Plan.Refusals, err = rejections(in.State.Cache, stored, r.Claims, in.Now); len(r.Plan.Refusals) > 0 {
		r.Plan.Fits, r.Claims, rejected = false, nil, true
	}
	return guarantees, rejected, err
}

// plan has each client propose its claim, and plans the budget with those.
func plan(in Input, clients []*client, percentile float64, guarantee bool) (forecast.Budget, error) {
	var objects []manifest.Object
	for _, c := range clients {
		c.propose(percentile, guarantee)
		if c.claim != nil {
			objects = append(objects, manifest.Object{Object: c.claim.DeepCopy(), Source: manifest.Source{File: "the proposed claims"}})
		}
	}
	if err := in.State.Apply(objects); err != nil {
		return forecast.Budget{}, err
	}
	planned, err := forecast.Make(in.State, in.Now)
	if err != nil {
		return forecast.Budget{}, err
	}
	return planned.Budgets[slices.IndexFunc(planned.Budgets, func(b forecast.Budget) bool { return b.Name == in.Budget })], nil
}

// fittingPercentile is the highest of a few lower ones at which the claims fit, or 0.
func fittingPercentile(in Input, clients []*client) (float64, error) {
	for _, percentile := range []float64{99.9, 99, 95, 90} {
		if percentile >= in.Percentile {
			continue
		}
		if planned, err := plan(in, clients, percentile, false); err != nil || planned.Fits {
			return percentile, err
		}
	}
	return 0, nil
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Result) noteHistory(in Input) {
	h := in.History
	r.Budget, r.From, r.To = in.Budget, cmp.Or(h.Of(h.Workloads()...).First, h.Updated), h.Updated
	if span := r.To.Sub(r.From); span < enough {
		r.TooShort = true
		r.warn("The history is too short to rely on: %s may hold no busy hour. Wait a day at least, and better a week.", duration.HumanDuration(span))
	}
	if age := in.Now.Sub(h.Updated); age > staleAfter {
		r.warn(`The history ends %s ago: "kubectl poolbudget status %s" says whether the operator runs and reads the server.`, duration.HumanDuration(age), in.Budget)
	}
	if h.Updated.Sub(h.Overflowed) < history.Retention {
		r.warn("The history has had no room for some workloads, which are missing here. It holds at most %d.", history.MaxWorkloads)
	}
}

// inOrder puts the claims that give room back before those that take it.
func inOrder(clients []*client, planned forecast.Budget) (claims []Claim) {
	floors := map[workload.Ref]int{}
	for _, w := range planned.Workloads {
		floors[w.Ref] = w.Floor
	}
	takes := func(c *client) int {
		rise := -c.floor
		for _, w := range c.workloads {
			rise += floors[w.Ref]
		}
		return max(-1, min(rise, 0))
	}
	for _, c := range slices.SortedStableFunc(slices.Values(clients), func(a, b *client) int { return takes(a) - takes(b) }) {
		if c.claim != nil {
			claims = append(claims, Claim{c.claim, c.notes})
		}
	}
	return claims
}
