package model

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// checkRolloutsFinish is guarantee 3. Once the faults have stopped, the floors fit and the
// images work, all that a person may have to do is run the commands that Stalled gives.
func (w *world) checkRolloutsFinish() {
	w.weather = weather{unlabelled: w.unlabelled, sharing: w.sharing, bypasses: 100}
	w.log("THE FAULTS STOP")
	if !w.refusesUntil.IsZero() {
		w.refusesUntil = w.now
	}
	w.comeToRest()
	w.provoke()
	w.checkNobodyIsDown()
	for _, p := range w.pods {
		if p.gated && !p.explained {
			fail("%s waits, and no event says why", p.name)
		}
	}
	w.checkNoPodWaitsUnderReady(slices.ContainsFunc(w.odd, func(odd *corev1.Pod) bool { return odd.Namespace != outsideNamespace && workload.HasGate(&odd.Spec) }) && !w.warns(primary))
	w.deleteMalformedPods()
	w.repair()

	const mostRemedies = 40
	for range mostRemedies {
		w.comeToRest()
		w.checkNoPodWaitsUnderReady(false)
		// A StatefulSet does not replace a pod that never became ready.
		if broken := w.podsWhere(func(p *pod) bool { return p.set.app.Kind == "StatefulSet" && p.template.broken }); len(broken) > 0 {
			w.deletePod(broken[0])
			continue
		}
		unready := w.unready()
		if len(unready) == 0 {
			w.checkAllIsDone()
			w.checkPoolerIsDone()
			w.checkServerIsFollowed()
			pick(w, w.provokeLoan, w.provokeSpike, w.provokeSwitch)()
			return
		}
		// One budget's pods may wait for what another's remedy mends.
		if w.Shuffle(len(unready), func(i, j int) { unready[i], unready[j] = unready[j], unready[i] }); !slices.ContainsFunc(unready, w.followStalled) {
			fail("guarantee 3: %s is not ready, and names no pod to replace: %+v", unready[0], w.budgets[unready[0]].Status.Conditions)
		}
	}
	fail("guarantee 3: following Stalled %d times has not helped", mostRemedies)
}

// provoke makes a change whose check holds only for a leader that is at rest, which chance alone seldom brings.
func (w *world) provoke() {
	a := pick(w, w.apps...)
	next := a.spec
	if !a.exists || a.isBatch() || a.peak(w.shared(primary)) == 0 || a.template.pooler {
		return
	}
	steps := a.maxReplicas > a.replicas
	w.editBudget(primary, func(spec *v1alpha1.DatabaseBudgetSpec) {
		if spec.Resize = v1alpha1.ResizeNever; steps {
			spec.MaxConnections = 15
		}
	})
	if w.comeToRest(); steps {
		next.replicas = a.maxReplicas // an autoscaler's step, in an overdraft
	} else {
		// The largest pool that the floors have room for.
		floors, _ := w.floors(primary, w.shared(primary))
		size := a.template.min + max(0, w.capacity(primary)-floors)/(a.peak(w.shared(primary))*a.template.processes)
		next.template.min, next.template.max, next.template.counted, w.bypasses = size, size, w.chance(50), 0
	}
	w.apply(a, next)
	w.bypasses = 100
	w.comeToRest()
}

func (w *world) unready() []string {
	return slices.DeleteFunc(slices.Clone(budgetNames), func(name string) bool {
		return meta.IsStatusConditionTrue(w.budgets[name].Status.Conditions, v1alpha1.ConditionReady)
	})
}

// checkNoPodWaitsUnderReady is for a cluster at rest, in which a pod that still waits will wait for good.
func (w *world) checkNoPodWaitsUnderReady(malformed bool) {
	if gated := w.podsWhere(func(p *pod) bool { return p.gated }); len(w.unready()) == 0 && (malformed || len(gated) > 0) {
		fail("guarantee 3: every budget is Ready, and %d pods wait for good; a malformed one too: %t", len(gated), malformed)
	}
}

// checkNobodyIsDown is guarantee 4: no admitted change leaves a workload with no pod for want of room.
func (w *world) checkNobodyIsDown() {
	for _, a := range w.apps {
		pods := w.podsWhere(func(p *pod) bool { return p.set.app == a })
		if a.exists && a.protected && !a.isBatch() && len(pods) > 0 && !slices.ContainsFunc(pods, func(p *pod) bool { return !p.gated }) {
			fail("guarantee 4: every change to %s was admitted, and all its pods wait", a.Name)
		}
	}
}

// repair releases working images, and raises each limit to exactly its floors where it is below them.
func (w *world) repair() {
	for _, a := range w.apps {
		if next := a.spec; a.exists && a.template.broken {
			next.template.broken = false
			w.apply(a, next)
		}
	}
	for _, name := range budgetNames {
		all, inQuota := w.floors(name, w.shared(name))
		if w.budgets[name].Spec.Autoscaling == v1alpha1.AutoscalingReserved {
			reserved, inQuotaReserved := w.floors(name, false)
			all, inQuota = max(all, reserved), max(inQuota, inQuotaReserved)
		}
		w.editBudget(name, func(spec *v1alpha1.DatabaseBudgetSpec) {
			spec.Mode = v1alpha1.ModeEnforce
			spec.MaxConnections = max(spec.MaxConnections, int32(all+w.setAside(name)))
			spec.Quotas[0].Max = int32(max(inQuota, w.quota(name)))
		})
		if needs := all + w.setAside(name); name == primary && w.db != nil && w.db.maxConnections < needs {
			w.restartServer(needs)
		}
	}
}

var remedy = regexp.MustCompile(`kubectl -n \S+ (?:delete pod (\S+)|rollout restart \w+/(\S+)|delete (?:job|replicaset) (\S+)|scale \w+/(\S+) --replicas=(\d+))$`)

func (w *world) followStalled(budget string) bool {
	stalled := meta.FindStatusCondition(w.budgets[budget].Status.Conditions, v1alpha1.ConditionStalled)
	if ready := meta.FindStatusCondition(w.budgets[budget].Status.Conditions, v1alpha1.ConditionReady); stalled == nil && strings.Contains(ready.Message, "--replicas") {
		stalled = ready // what an autoscaler would do by itself in the end
	}
	if stalled == nil || !remedy.MatchString(stalled.Message) {
		return false
	}
	command := remedy.FindStringSubmatch(stalled.Message)
	w.log("USER runs %s", command[0])
	w.tally.remedies++
	if p := w.podNamed(command[1]); p != nil {
		w.deletePod(p)
		return true
	}
	if i := slices.IndexFunc(w.sets, func(set *replicaSet) bool { return set.name == command[3] }); i >= 0 {
		w.deleteSet(w.sets[i])
		return true
	}
	for _, a := range w.apps {
		if next := a.spec; a.exists && a.Name == command[2] {
			next.template.release = w.Int()
			w.apply(a, next)
			return true
		} else if a.exists && a.Name == command[4] {
			next.replicas, _ = strconv.Atoi(command[5])
			w.apply(a, next)
			return true
		}
	}
	return false
}

func (w *world) checkAllIsDone() {
	for _, a := range w.apps {
		if a.exists && !w.done(a) {
			fail("guarantee 3: every budget is Ready, but %s does not finish", a.Name)
		}
		for _, name := range budgetNames {
			pods, connections := guaranteeOf(&w.budgets[name].Status, a)
			if a.template.pooler || a.isCronJob() { // its guarantee widens to the plan, or keeps the floor of a stuck run
				connections = min(connections, a.template.floor(name))
			}
			if floor := a.scaled(w.shared(name)) * a.template.floor(name); pods*connections != floor {
				fail("guarantee 2: %s is Ready, but gives %s %d × %d for a floor of %d", name, a.Name, pods, connections, floor)
			}
		}
	}
	for _, b := range w.bounds {
		if w.countedUse(b).most > w.limit(b) {
			fail("guarantee 1: every budget is Ready, but the overdraft of %s has not ended", b)
		}
	}
}

// comeToRest lets everything move until nothing has been written for minutes.
func (w *world) comeToRest() {
	const calm, mostWrites = 11 * time.Minute, 5000
	first := w.version
	for lastWrite := w.now; w.now.Before(lastWrite.Add(calm)); {
		before, moved := w.version, false
		for _, actor := range w.actors() {
			moved = w.step(actor) || moved
		}
		if w.version > before {
			lastWrite = w.now
		}
		if w.version > first+mostWrites {
			fail("guarantee 3: the cluster does not come to rest")
		}
		if w.now = w.now.Add(10 * time.Millisecond); !moved {
			w.now = w.nextAlarm(lastWrite.Add(calm))
		}
	}
}

func (w *world) nextAlarm(latest time.Time) time.Time {
	alarms := slices.Concat([]time.Time{latest, w.leader.leadsAt}, w.leader.alarms(), w.leader.poolerAlarms(), w.leader.serverAlarms(), w.leader.stalled[:])
	for _, p := range w.pods {
		alarms = append(alarms, p.next)
	}
	for _, q := range w.requests {
		alarms = append(alarms, q.arrives)
	}
	past := w.now.Add(-10 * time.Millisecond)
	alarms = slices.DeleteFunc(alarms, func(at time.Time) bool { return !at.After(past) })
	return slices.MaxFunc([]time.Time{w.now, slices.MinFunc(alarms, time.Time.Compare)}, time.Time.Compare)
}
