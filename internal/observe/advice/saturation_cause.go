package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// anyServerServes is cores × 2 for one core.
const anyServerServes = 2

// adviseSaturated judges the smallest of the saturated pools that is declared first, over all the pods in which it is.
func (in Input) adviseSaturated(running Running, pools []saturated) v1alpha1.Advice {
	first := slices.MinFunc(pools, func(p, q saturated) int {
		return cmp.Or(p.pool.Index-q.pool.Index, p.size()-q.size(), cmp.Compare(p.pod, q.pod))
	})
	pods, samples := sets.New[string](), []sample(nil)
	for _, pool := range pools {
		if pool.role == first.role {
			pods, samples = pods.Insert(pool.pod), append(samples, pool.samples...)
		}
	}
	as := ""
	if first.role != "" {
		as = " as " + usage.Role(first.role).String()
	}
	evidence := fmt.Sprintf("Its pods keep all their connections%s in use (%d), so requests may wait or fail.", as, first.size())
	if first.pod != "" {
		evidence = fmt.Sprintf("Pod %s keeps all its connections%s in use (%d), so requests may wait or fail. That holds for %d of %d pods.",
			first.pod, as, first.size(), pods.Len(), len(running.Pods))
	}
	cause, fix := in.whyNotGrow(samples)
	if fix == "" {
		cause, fix = "The pool is too small: its transactions are short, and the server has room.", in.wayToGrow(running, first)
	}
	if first.size() < first.most {
		cause = "The operator does not know this pool's size, and takes it to be full since it opens no more. " + cause
	}
	return v1alpha1.Advice{Code: PoolSaturated, Subject: running.Workload.String(), Evidence: evidence + " " + cause, Fix: fix}
}

// whyNotGrow says why a larger pool would not help, if anything speaks against it.
func (in Input) whyNotGrow(samples []sample) (cause, fix string) {
	var sum sample
	for _, s := range samples {
		sum.inUse, sum.blocked, sum.idleInTransaction, sum.slow = sum.inUse+s.inUse, sum.blocked+s.blocked, sum.idleInTransaction+s.idleInTransaction, sum.slow+s.slow
		sum.active, sum.working = sum.active+s.active, sum.working+s.working
	}
	mean := func(total int) int { return (total + len(samples)/2) / len(samples) }
	switch server := in.Spec.Server; {
	case 2*sum.blocked >= sum.inUse:
		return "They are held long: most wait for a lock.", "Shorten the transactions that hold the lock. A larger pool would only add to its queue."
	case 2*sum.idleInTransaction >= sum.inUse:
		return "They are held long: most wait for the application inside a transaction.",
			"Commit before calling other services, and end the transaction on every path. A larger pool would only hold more locks."
	case server != nil && mean(sum.active) >= server.UsefulConnections():
		return fmt.Sprintf("The server is busy: it has %d active connections, and serves about %d at once.", mean(sum.active), server.UsefulConnections()),
			"Make the statements cheaper, or the server larger. A larger pool would slow every statement down."
	case 2*sum.slow >= sum.inUse:
		return "They are held long: most transactions take over a second.", "Shorten the transactions. A larger pool would move the queue into the server."
	case server == nil && mean(sum.working) > anyServerServes:
		return fmt.Sprintf("Its transactions are short, but the server works on %d statements at once, and its size is not known.", mean(sum.working)),
			"Set the budget's spec.server.cores: a larger pool helps only if the server has room."
	}
	return "", ""
}

// wayToGrow doubles the pool where that fits: a full pool shows only that the need is at least its size.
func (in Input) wayToGrow(running Running, found saturated) string {
	pool, ref := found.pool, running.Workload
	planned, declared := running.Planned[pool.Index]
	target := fmt.Sprintf("%s/%s -n %s", strings.ToLower(ref.Kind), ref.Name, ref.Namespace)
	replace := "replace its pods"
	if kind := workload.KindNamed(ref.Kind); kind != nil && kind.Restartable {
		replace += ": kubectl rollout restart " + target
	}
	size := min(2*pool.Size, planned.LargestFloor)
	if in.Spec.Server != nil {
		size = min(size, max(pool.Size+1, in.Spec.Server.UsefulConnections()/(len(running.Pods)*pool.Processes)))
	}
	switch {
	case in.Spec.Mode == v1alpha1.ModeObserve || !pool.Injected && !planned.Injected:
		return "The operator does not size this pool: enlarge it in the application, and declare the new size."
	case !declared || !planned.Injected:
		return "The plan does not size this pool for new pods. Raise its min where it is declared, and " + replace
	case pool.Size == 0:
		return fmt.Sprintf("The pod started with a size of its own. New pods get at least %d, so see that this is enough, and %s", planned.Floor, replace)
	case found.size() > found.most:
		return "It does not keep to the size that it was given. Have it read the injected variable, and declare every pool."
	case planned.Floor > pool.Size:
		return fmt.Sprintf("New pods get at least %d, so %s", planned.Floor, replace)
	case size <= pool.Size:
		return "The budget has no room for a higher min. Run fewer pods, lower other pools' min, or raise the capacity, quota or reserve."
	}
	if pool.Index > 0 || len(running.Planned) > 1 {
		target += fmt.Sprintf(" --pool %d", pool.Index)
	}
	return fmt.Sprintf("Enlarge it: kubectl poolbudget raise %s --min %d", target, size)
}
