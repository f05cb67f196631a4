package pooler

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/shares"
)

// followsDemand reports whether any user's share may move.
func (v *view) followsDemand() bool {
	return len(v.planned) > 0 && v.Budget.Injects() && slices.ContainsFunc(v.pooler.Users, func(user v1alpha1.PoolerUser) bool { return user.Max > user.Min })
}

// followDemand notes the new readings, unless some pod could not confirm a fall: the rise would then never follow.
func (p *pooler) followDemand(v *view) {
	if p.demand == nil || !v.followsDemand() || len(v.pods) == 0 {
		p.demand = shares.Demand{}
	}
	v.demand = p.demand
	cannotConfirm := func(pod livePod) bool {
		seen := pod.current()
		return pod.Terminating() || pod.Ready && (seen == nil || !seen.Enforces(p.file.File))
	}
	if !v.followsDemand() || slices.ContainsFunc(v.pods, cannotConfirm) {
		return
	}
	for _, pod := range v.pods {
		if seen := pod.current(); seen != nil && seen != pod.box.observed && seen.Enforces(p.file.File) {
			pod.box.observed = seen
			p.demand.Observe(seen.Snapshot, p.file.Shares(), v.now)
		}
	}
	if v.server != nil && v.server.At.Before(p.demand.RaisedAt()) {
		p.Servers.ReadSoon(p.budget)
	}
}

// target is where the shares should be, given those in a file.
func (v *view) target(file pgbouncer.File) []v1alpha1.Share {
	if !v.followsDemand() || len(v.pods) == 0 {
		return v.planned
	}
	in := shares.Input{
		Pooler: v.pooler, Planned: v.planned, Current: file.Shares(), Pods: len(v.pods), Loan: v.loan, Server: v.server, Held: v.held,
	}
	if server := v.Budget.Spec.Server; server != nil {
		in.Useful = server.UsefulConnections()
	}
	return v.demand.Target(in)
}

// mayBorrow is 0 for a pooler that could not be made to give all of it back.
func (v *view) mayBorrow() int {
	cannotRepay := func(pod livePod) bool {
		return pod.Terminating() || !pod.Granted || pod.failures.count >= failuresToReport || pod.last == nil && pod.Borrowed == 0
	}
	if !v.followsDemand() || v.entry == nil || len(v.entry.Pods) != len(v.pods) || slices.ContainsFunc(v.pods, cannotRepay) {
		return 0
	}
	return v.LoanFor(v.entry)
}

// serverOf is the last reading of the budget's server, or nil.
func (p *pooler) serverOf(v *view) *shares.Server {
	if p.Servers == nil || v.entry == nil {
		return nil
	}
	report, at := p.Servers.Usage(p.budget)
	if report == nil {
		return nil
	}
	server := &shares.Server{At: at, ActiveElsewhere: int(report.Active)}
	for _, holder := range report.Holders() {
		// Behind a proxy or NAT, its connections are known only by their roles.
		if holder.Ref == usage.Ref(v.entry.Workload.Ref) || holder.Kind == usage.KindRole && shares.Of(v.planned, holder.Name).Size > 0 {
			server.Pooler, server.ActiveElsewhere = append(server.Pooler, holder.Sessions...), server.ActiveElsewhere-int(holder.Active)
		}
	}
	return server
}
