package model

import (
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// checkRolloutsFinish is guarantee 3. Once the faults have stopped, the floors fit and the
// images work, all that a person may have to do is run the commands that Stalled gives.
func (w *world) checkRolloutsFinish() {
	w.weather = weather{unlabelled: w.unlabelled, bypasses: 100}
	w.log("THE FAULTS STOP")
	w.comeToRest()
	for _, p := range w.pods {
		if p.gated && !p.explained {
			fail("%s waits, and no event says why", p.name)
		}
	}
	w.repair()

	const mostRemedies = 40
	for range mostRemedies {
		w.comeToRest()
		unready := slices.DeleteFunc(slices.Clone(budgetNames), func(name string) bool {
			return meta.IsStatusConditionTrue(w.budgets[name].Status.Conditions, v1alpha1.ConditionReady)
		})
		if len(unready) == 0 {
			w.checkAllIsDone()
			return
		}
		if !slices.ContainsFunc(unready, w.followStalled) {
			fail("guarantee 3: %s is not ready, and names no pod to replace: %+v", unready[0], w.budgets[unready[0]].Status.Conditions)
		}
	}
	fail("guarantee 3: following Stalled %d times has not helped", mostRemedies)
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
		all, inQuota := w.floors(name)
		w.editBudget(name, func(spec *v1alpha1.DatabaseBudgetSpec) {
			spec.Mode = v1alpha1.ModeEnforce
			spec.MaxConnections += int32(max(0, all-w.capacity(name)))
			spec.Quotas[0].Max = int32(max(inQuota, w.quota(name)))
		})
	}
}

var remedy = regexp.MustCompile(`kubectl -n \S+ (?:delete pod (\S+)|rollout restart deployment/(\S+))$`)

func (w *world) followStalled(budget string) bool {
	stalled := meta.FindStatusCondition(w.budgets[budget].Status.Conditions, v1alpha1.ConditionStalled)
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
	for _, a := range w.apps {
		if next := a.spec; a.exists && a.Name == command[2] {
			next.template.release = w.Int()
			w.apply(a, next)
			return true
		}
	}
	return false
}

func (w *world) checkAllIsDone() {
	for _, a := range w.apps {
		if a.exists && (a.isJob() && a.completions > 0 || !a.isJob() && !w.rolloutOf(a).complete()) {
			fail("guarantee 3: every budget is Ready, but %s does not finish", a.Name)
		}
		for _, name := range budgetNames {
			pods, connections := guaranteeOf(&w.budgets[name].Status, a)
			if a.template.pooler { // its guarantee widens to the plan
				connections = min(connections, a.template.floor(name))
			}
			if pods*connections != a.floor(name) {
				fail("guarantee 2: %s is Ready, but gives %s %d × %d for a floor of %d", name, a.Name, pods, connections, a.floor(name))
			}
		}
	}
	for _, name := range budgetNames {
		if w.limits[name] > w.capacity(name) && !w.adopting() {
			fail("guarantee 1: %s is Ready, but its overdraft has not ended", name)
		}
	}
}

// comeToRest lets everything move until nothing has been written for minutes.
func (w *world) comeToRest() {
	const quiet, mostWrites = 3 * time.Minute, 5000
	first := w.version
	for lastWrite := w.now; w.now.Before(lastWrite.Add(quiet)); {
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
			w.now = w.nextAlarm(lastWrite.Add(quiet))
		}
	}
}

func (w *world) nextAlarm(latest time.Time) time.Time {
	alarms := slices.Concat([]time.Time{latest, w.leader.leadsAt, w.leader.again[primary], w.leader.again[standby]}, w.leader.stalled[:])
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
