package verdict

import (
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Reserves warns of what queueing in a named reserve would do to one of a budget's members.
// Pods that keep running never get their turn, and a Job's deadline runs while it waits for one.
func Reserves(in snapshot.Input, member *demand.Member) (v Verdict) {
	b := in.Budget
	for i := range member.Requests {
		request := &member.Requests[i]
		switch name := request.Account.Reserve(); {
		case name == "" || !member.Known():
		case !member.Traits().Batch && plan.Total(0, request.Greatest, request.FloorCost()) > b.Reserve(name):
			v.warnIfEnforced(b, explain.ReserveTooSmall{Member: member, Request: request, Capacity: b.Reserve(name)})
		case member.Peak.Deadline > 0 && askedOf(in, request.Account) > b.Reserve(name):
			v.warnIfEnforced(b, explain.DeadlineAtGate{Member: member, Reserve: name})
		}
	}
	return v
}

// askedOf is what all workloads at once would take of a reserve.
func askedOf(in snapshot.Input, reserve workload.Account) (total int) {
	for member := range in.Members {
		if request := member.Request(reserve); request != nil {
			total = plan.Total(total, request.Greatest, request.FloorCost())
		}
	}
	return total
}
