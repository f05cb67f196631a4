// Package claimstatus decides a claim's status: a team's view of its budgets, with nothing of other namespaces.
package claimstatus

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/readiness"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/scheduler"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Budget is one that a claim draws on.
type Budget struct {
	*snapshot.Snapshot
	Review *resize.Review
}

// Input is all that bears on a claim.
type Input struct {
	Claim *workload.Object
	// Selections are those that it is among.
	Selections []cache.Selection
	// Terms is what it asks of each of its budgets, whatever it selects.
	Terms []*demand.Member
	// Budget returns nil for one that does not exist.
	Budget    func(name string) *Budget
	NotRouted *explain.NotRouted
}

// ByClaim sorts a namespace's selections by the names of the claims in them.
func ByClaim(selections []cache.Selection) map[string][]cache.Selection {
	found := map[string][]cache.Selection{}
	for _, selection := range selections {
		for _, claim := range selection.Claims {
			found[claim.Name] = append(found[claim.Name], selection)
		}
	}
	return found
}

// faults keeps the first of each rank: those that take a person, and those that pass.
type faults struct{ stalled, passing explain.Reason }

func (f *faults) fault(stalled bool, reason explain.Reason) {
	if stalled {
		f.stalled = cmp.Or(f.stalled, reason)
	} else {
		f.passing = cmp.Or(f.passing, reason)
	}
}

// view gathers the status.
type view struct {
	Input
	v1alpha1.PoolClaimStatus
	faults
	// inWarn hold up no pod, so they must not hide the others.
	inWarn faults
	ready  explain.Claimed
	clock  *wakeup.Clock
	// unlabelled is set if it has pods from before it.
	unlabelled bool
}

// faultIn is for what a budget finds. One in Observe holds nothing up, so that is only told.
func (v *view) faultIn(b *Budget, stalled bool, reason explain.Reason) {
	switch {
	case b.Budget.Enforces():
		v.fault(stalled, reason)
	case b.Budget.Injects():
		v.inWarn.fault(stalled, reason)
	default:
		v.ready.Finding = cmp.Or(v.ready.Finding, reason)
	}
}

// Of is what the claim's status should say now.
func Of(in Input, clock *wakeup.Clock) *v1alpha1.PoolClaimStatus {
	claim := in.Claim.Claim
	v := &view{Input: in, clock: clock}
	v.ObservedGeneration, v.Applied, v.Conditions = claim.Generation, claim.Applied, slices.Clone(claim.Status.Conditions)
	if claim.Err != nil {
		v.fault(true, explain.InvalidClaim{Claim: in.Claim})
	}
	if in.NotRouted != nil {
		v.fault(in.NotRouted.Cause != nil, *in.NotRouted)
	}
	for _, terms := range in.Terms {
		b := in.Budget(terms.Budget)
		if b == nil {
			v.fault(true, explain.NoSuchBudget{Budget: terms.Budget, Timeout: scheduler.MissingBudgetTimeout})
			continue
		}
		v.addMode(b.Budget)
		if terms.Problem != nil {
			v.faultIn(b, true, explain.Invalid{Object: in.Claim.Ref, Budget: b.Budget, Problem: terms.Problem})
		}
	}
	for _, selection := range in.Selections {
		if first := selection.Claims[0].Name; first != in.Claim.Name {
			v.fault(true, explain.ClaimConflict{Workload: selection.Ref, Has: first, Other: in.Claim.Name})
		} else {
			v.addWorkload(selection.Ref)
		}
	}

	if v.Applied != nil && !v.unlabelled && v.stalled == nil && v.inWarn.stalled == nil {
		v.Applied = v.Applied.DeepCopy()
		v.Applied.EarlierPools = ""
	}
	var ready explain.Reason = v.ready
	switch {
	case len(in.Selections) == 0:
		ready = explain.NothingSelected{Claim: in.Claim}
	case in.Claim.Declaration == nil:
		ready = explain.NoPools{Workloads: v.ready.Workloads}
	case v.Mode == v1alpha1.ModeObserve:
		ready = explain.Observing{Workloads: v.ready.Workloads, Finding: v.ready.Finding}
	}
	if v.stalled == nil && v.passing == nil {
		v.faults = v.inWarn
	}
	report := readiness.Report{Ready: cmp.Or(v.stalled, v.passing, ready), Stalled: v.stalled != nil}
	report.Apply(&v.Conditions, claim.Generation, clock.Now)
	return &v.PoolClaimStatus
}

var byStrictness = []v1alpha1.Mode{v1alpha1.ModeObserve, v1alpha1.ModeWarn, v1alpha1.ModeEnforce}

func (v *view) addMode(b *demand.Budget) {
	if v.Modes == nil {
		v.Modes = map[string]v1alpha1.Mode{}
	}
	v.Modes[b.Name] = b.Spec.Mode
	if slices.Index(byStrictness, b.Spec.Mode) > slices.Index(byStrictness, v.Mode) {
		v.Mode = b.Spec.Mode
	}
	if !b.Injects() {
		v.ready.InObserve = append(v.ready.InObserve, b.Name)
	}
}

func (v *view) addWorkload(ref workload.Ref) {
	v.ready.Workloads++
	planned, counted := false, false
	for _, terms := range v.Terms {
		b := v.Budget(terms.Budget)
		if b == nil || b.Workload(ref) == nil {
			continue
		}
		u := b.Workload(ref)
		shown := describe(u, b.Budget)
		v.Held, planned = v.Held+shown.Held, planned || u.Member != nil
		if !counted { // its pods are the same in each budget
			v.Pods, v.WaitingPods, counted = v.Pods+shown.Pods, v.WaitingPods+shown.WaitingPods, true
			v.notePods(u)
		}
		if shown.OverridesTemplate && v.ready.Overrides == nil {
			v.ready.Overrides = &explain.Overrides{Workload: ref, Claim: v.Claim.Name}
		}
		if len(v.Workloads) < v1alpha1.MaxClaimedWorkloads {
			v.Workloads = append(v.Workloads, shown)
		}
		for _, advice := range b.Budget.Status.Advice {
			if advice.Subject == ref.String() && len(v.Advice) < v1alpha1.MaxAdvice {
				v.Advice = append(v.Advice, advice)
			}
		}
		v.judge(b, u)
	}
	if !planned {
		v.ready.Unplanned++
	}
}

// longWait is how long a pod waits before its claim is no longer Ready. Its budget's status tells whether that takes a person.
const longWait = 2 * time.Minute

func (v *view) notePods(u *snapshot.WorkloadUsage) {
	for _, pod := range u.Pods {
		v.unlabelled = v.unlabelled || pod.Unlabelled
		if !pod.Terminating() && !pod.Declaration.SamePools(v.Claim.Declaration) {
			v.ready.Earlier++
		}
	}
	if len(u.Source.Waiting) > 0 {
		oldest := slices.MinFunc(u.Source.Waiting, func(p, q snapshot.PodUsage) int { return p.Older(q.Pod) })
		if !v.clock.Before(time.Unix(oldest.Created, 0).Add(longWait)) {
			v.fault(false, explain.ClaimWaits{Pod: oldest.Pod})
		}
	}
}

func (v *view) judge(b *Budget, u *snapshot.WorkloadUsage) {
	if u.Problem != nil {
		v.faultIn(b, true, explain.Invalid{Object: u.Ref, Budget: b.Budget, Problem: u.Problem})
	}
	if u.Member != nil && u.Member.Unselected != "" {
		v.faultIn(b, true, explain.PodsNotSelected{Member: u.Member})
	}
	for _, e := range u.Entries {
		if e.Overstepped() {
			v.faultIn(b, true, explain.ClaimOverBudget{Reason: explain.Overstepped{Room: u.StepRoom()}})
		} else if e.OverBudget() && e.Request != nil {
			v.faultIn(b, true, explain.ClaimOverBudget{Reason: explain.DoesNotFit{Shortfall: b.ShortfallOf(e)}})
		}
	}
	for _, limit := range b.Limits {
		if !b.Budget.Injects() && limit.Over() && limit.FloorOf(u.Member) > 0 { // Observe admits every workload
			v.faultIn(b, true, explain.OverBudget{Limit: limit})
		}
	}
	for _, e := range u.Entries {
		earlier := slices.IndexFunc(u.Pods, func(pod snapshot.PodUsage) bool {
			return pod.Unlabelled && !pod.Terminating() && pod.Cost(e.Account.Name) > e.Allowed()
		})
		if earlier >= 0 && b.Budget.Enforces() && b.Review.Outlook(e.Account, e.Tightest()).Stalled {
			pod := u.Pods[earlier]
			v.fault(true, explain.EarlierPodInTheWay{Holds: pod.Cost(e.Account.Name), Remedy: resize.RemedyFor(u, pod.Pod)})
		}
	}
	if shortage := b.Review.Shortage(u); shortage != nil {
		in := shortage.Outlook.Namespace()
		v.faultIn(b, shortage.Outlook.Stalled && shortage.Outlook.Steps == nil, explain.ClaimShort{Shortage: *shortage, Elsewhere: in != "" && in != u.Namespace})
	}
}
