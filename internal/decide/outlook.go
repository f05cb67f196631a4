package decide

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// outlook says how an account that lacks room will get it.
type outlook struct {
	text string
	// stalled is set when that takes a person.
	stalled bool
}

func (b *Book) outlook(a *account, limit *ledger.Limit) outlook {
	shortfall := a.Shortfall(limit)
	if shortfall == 0 {
		return outlook{text: "The room comes from pods that are draining, shrinking or being rolled out."}
	}
	evictable, gain := 0, 0
	for _, o := range b.obstacles {
		switch {
		case o.entry.account != a || !limit.Counts(&o.entry.Entry):
		case o.lasting == "":
			evictable, gain = evictable+1, gain+o.gain
			if gain >= shortfall {
				return outlook{text: fmt.Sprintf("%d more must come free: the operator evicts %s above the planned size, one at a time, as disruption budgets allow.",
					shortfall, demand.Count(evictable, "pod"))}
			}
		default:
			return outlook{stalled: evictable == 0, text: fmt.Sprintf("%d more must come free. %s holds %d where the plan gives it %d, and cannot be evicted: %s. %s",
				shortfall, o.Pod, o.Cost(a.name), b.allowed(o.entry), o.lasting, remedy(o.entry.line, o.Holding))}
		}
	}
	for _, e := range a.entries {
		if !e.keepsFormer() || !limit.Counts(&e.Entry) {
			continue
		}
		text := fmt.Sprintf("%d more must come free: %s keeps its former floor of %d until its rollout ends.", shortfall, e.line.Ref, e.Goal.Connections)
		if e.stuck && evictable == 0 {
			return outlook{stalled: true, text: text + " That rollout has stopped: fix it, or undo it."}
		}
		return outlook{text: text}
	}
	return outlook{stalled: evictable == 0, text: fmt.Sprintf("%d more must come free, and no further pod is above its planned size: scale a workload down, or raise the capacity.", shortfall)}
}

// remedy says how a person can have a pod replaced.
func remedy(line *Line, pod *Holding) string {
	switch {
	case pod.Declaration == nil:
		return fmt.Sprintf("Let the rollout of %s finish: resume it, or take back a scale-up. Or do without the pod: %s", line.Ref, removal(pod.Pod))
	case pod.Batch:
		return "Wait for it to finish, or delete it: " + removal(pod.Pod)
	case line.Member != nil && line.staying > line.Member.Peak.Pods: // its controller is stuck
	case !line.guaranteed(): // a rollout would wait for the very room that it is to make
	case workload.KindNamed(line.Kind) != nil && workload.KindNamed(line.Kind).Restartable:
		return fmt.Sprintf("Replace it: kubectl -n %s rollout restart %s/%s", line.Namespace, strings.ToLower(line.Kind), line.Name)
	}
	return fmt.Sprintf("Replace it: kubectl -n %s delete pod %s", pod.Namespace, pod.Name)
}

// removal is the command after which no pod like this one comes back. A Job would make another, and so would an unlabelled ReplicaSet.
func removal(pod *workload.Pod) string {
	kind, name := "pod", pod.Name
	if owner := workload.KindNamed(pod.Owner.Kind); owner != nil && (owner.Batch || pod.Declaration == nil && !owner.Restartable) {
		kind, name = strings.ToLower(owner.Name), pod.Owner.Name
	}
	return fmt.Sprintf("kubectl -n %s delete %s %s", pod.Namespace, kind, name)
}
