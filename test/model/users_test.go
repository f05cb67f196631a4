package model

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var (
	budgetNames = []string{primary, standby}
	strategies  = []strategy{
		{surge: -25, unavailable: -25}, {surge: -25, unavailable: -25}, {surge: 1}, {surge: -100}, {unavailable: 1}, {surge: 2, unavailable: -50}, {recreate: true},
	}
)

// act does one thing that a user or an autoscaler does.
func (w *world) act() {
	if w.chance(w.byHand) {
		w.actByHand()
		return
	}
	w.mayChangeLoad()
	a := pick(w, w.apps...)
	next := a.spec
	switch roll := w.IntN(100); {
	case !a.exists:
		w.create(a)
		return
	case roll < 8 || a.isJob() && a.completions == 0:
		w.remove(a)
		if w.chance(50) {
			w.create(a)
		}
		return
	case roll < 16:
		w.changeBudget(pick(w, primary, primary, standby))
		return
	case a.isJob():
		return
	case a.isCronJob() && roll < 70:
		w.startRun(a)
		return
	case a.isCronJob():
		next.template.release, next.template.broken = w.Int(), w.chance(40)
	case !a.template.labelled:
		next.template.labelled, next.replicas = true, a.replicas+pick(w, 0, 0, 3)
	case roll < 36:
		next.replicas = w.between(0, max(6, a.maxReplicas))
	case roll < 44:
		next.maxReplicas = pick(w, 0, w.between(1, 8+w.sharing/10))
	case roll < 47 && w.unlabels(a):
		next.template.labelled = false
	case roll < 62:
		next.template.release, next.template.broken = w.Int(), w.chance(25)
	case roll < 84:
		next.template = w.newTemplate(a)
	case roll < 94 && a.previous.labelled:
		next.template = a.previous
	case roll < 97:
		a.minAvailable, a.maxUnavailable = w.between(0, 4), w.between(0, 2)
	case a.isDeployment() && len(active(w.rolloutOf(a).all)) < 2:
		next.strategy = pick(w, strategies...)
	}
	w.apply(a, next)
}

func (w *world) unlabels(a *app) bool {
	return a.Name != poolerName && !a.claimed && w.chance(w.unlabelled)
}

func (w *world) newTemplate(a *app) template {
	if a.Name == poolerName {
		return poolerTemplate
	}
	t := template{labelled: true, min: w.between(1, 6), processes: pick(w, 1, 1, 1, 2, 3), release: w.Int(), broken: w.chance(10)}
	if a.claimed {
		t.claimed, t.app = true, a.Name
	}
	if t.max = t.min + pick(w, 0, 2, 10, 40); w.chance(w.greedyPools) {
		t.min, t.max = w.between(1, 3), 60
	}
	if w.chance(w.sharing / 5) {
		t.guaranteed = w.between(1, 5)
	}
	t.counted = t.min == t.max && w.chance(50)
	if w.chance(w.secondPools) {
		t.second = w.between(1, 4)
	}
	return t
}

func (w *world) create(a *app) {
	next := spec{exists: true, replicas: w.between(1, 4), strategy: pick(w, strategies...), template: w.newTemplate(a), maxReplicas: a.maxReplicas}
	if !a.isDeployment() {
		next.strategy = strategy{unavailable: 1}
	}
	if a.isBatch() {
		next.completions, next.template.broken = w.between(next.replicas, 6), next.template.broken && a.isCronJob()
		next.template.reserved = w.chance(60) && next.template.floor(primary) <= w.capacity(reserveAccount)
	} else if w.unlabels(a) {
		next.template.labelled = false
	}
	w.serial++
	a.uid, a.created, a.keepsHistory, a.minAvailable = w.serial, int(w.now.Unix()), w.chance(70), pick(w, 0, 0, 0, 2, 9)
	a.maxUnavailable, a.protected = pick(w, 0, 1), false
	if w.apply(a, next); a.exists && a.isJob() {
		w.newSet(a)
	}
	if next = a.spec; a.exists && !a.isBatch() && w.chance(w.sharing) {
		next.maxReplicas = w.between(2, 14)
		w.apply(a, next)
	}
}

func (w *world) remove(a *app) {
	w.log("USER deletes %s", a.Name)
	a.exists = false
	w.forgetOverdrafts()
	w.storeApp(a)
}

// apply stores a change to a workload or to its autoscaler, if admission lets it pass or is bypassed.
func (w *world) apply(a *app, next spec) {
	was := a.spec
	editsClaim := a.editsClaim(&next)
	if next == was {
		return
	}
	enforced := !slices.ContainsFunc(budgetNames, w.warns)
	fitted := w.fits(primary) && w.fits(standby) && enforced
	var old *workload.Object
	if a.exists {
		old = a.object(a.changed[appWatch])
	}
	informed := w.nothingIsUnderWay() && w.leader.hasDecided() && w.upToDate(w.follower) && enforced
	running := w.readyPods(a) > 0 && (a.protected || w.done(a))
	if a.spec = next; a.claimed && !was.exists {
		w.storeClaim(a)
	}
	object, store := a.object(a.changed[appWatch]), w.storeApp
	if next.maxReplicas != was.maxReplicas {
		object, old, store = a.autoscaler(a.changed[autoscalerWatch]), nil, w.storeAutoscaler
	} else if editsClaim {
		object, old, store = a.claim(a.template, a.claimVersion), a.claim(was.template, a.claimVersion), w.storeClaim
	}
	judged := (object.Target.IsZero() || next.maxReplicas > 0) && !w.chance(w.bypasses)
	scales := next == spec{was.exists, next.replicas, was.strategy, was.template, was.maxReplicas, was.completions}
	if judged && !w.admit(a, verdict.Change{Object: object, Old: old, ScaleOnly: scales && w.chance(80)}, fitted) {
		a.spec = was
		return
	}
	a.protected = judged && informed && running && next.replicas > 0
	w.unsettle(a)
	if !scales || next.replicas < was.replicas {
		w.forgetOverdrafts()
	}
	w.log("USER applies %s: %+v", a.Name, a.spec)
	if next.template != was.template {
		a.previous = was.template
	}
	store(a)
}

// admit asks either replica. One that is up to date must refuse exactly what does not fit.
func (w *world) admit(a *app, request verdict.Change, fitted bool) bool {
	r := pick(w, w.leader, w.follower)
	for _, ref := range r.cache.UnlistedBeside(request.Object) {
		_ = r.ListUnlabelled(quiet, ref) // the webhook goes on without them too
	}
	if a.claimed && request.Old == nil {
		w.deliver(r, autoscalerWatch, a.claimVersion) // the webhook waits for the claim of what it is sent
	} else if a.claimed && request.Object.Claim == nil {
		request.Old = request.Old.Under(r.cache.ClaimsOf(a.Namespace, request.Old.Labels))
	}
	seen := func(o *workload.Object) workload.Version { return r.seen[o.UID] }
	verdicts, next := w.reservations.Judge(r.cache, []verdict.Change{request}, seen, w.now)
	if next != nil {
		w.reservations = next
	}
	refused := verdicts[0].Refused()
	var unsafeWay bool
	switch verdicts[0].Refusal.(type) {
	case explain.ScalesWhileJoining, explain.LeftWithoutPod:
		unsafeWay = true
	case explain.StepRefused:
		unsafeWay = true
		w.tally.refusedSteps++
	}
	if shortened := verdicts[0].Replicas; shortened > 0 && !refused {
		if !request.ScaleOnly || shortened >= a.replicas || shortened <= request.Old.Replicas {
			fail("guarantee 5: a change of %s from %d to %d replicas is made one to %d", a.Name, request.Old.Replicas, a.replicas, shortened)
		}
		a.replicas = shortened
		w.tally.shortenedSteps++
	}
	if fits := w.fits(primary) && w.fits(standby); w.upToDate(r) && fitted && refused == fits && !unsafeWay {
		fail("admission: the floors fit with this %s: %t; the refusal is %q", request.Object.Ref, fits, verdicts[0].Refusal)
	}
	if refused {
		w.log("admission refuses: %s", verdicts[0].Refusal)
		w.tally.refusals++
	}
	return !refused
}

func (w *world) changeBudget(name string) {
	w.editBudget(name, func(spec *v1alpha1.DatabaseBudgetSpec) {
		switch {
		case w.chance(w.unlabelled):
			spec.Mode = pick(w, v1alpha1.ModeWarn, v1alpha1.ModeEnforce)
		case w.sharing > 0 && w.chance(25):
			spec.Autoscaling = w.policy()
			w.tally.switches++
		case w.chance(20):
			spec.Resize = pick(w, resizePolicies...)
		case name == primary && w.chance(20):
			spec.Poolers[0].Users[0].Weight = int32(w.between(1, 5))
		case name == primary && w.db != nil && w.chance(50):
			w.restartServer(max(25, int(spec.MaxConnections)+w.between(-40, 20)))
		case w.chance(21):
			spec.Quotas[0].Max = pick[int32](w, 15, 25, 50, 1000)
		default:
			spec.MaxConnections = max(25, spec.MaxConnections+int32(w.between(-40, 40)))
		}
	})
}

func (w *world) policy() v1alpha1.AutoscalingPolicy {
	if w.chance(w.sharing) {
		return v1alpha1.AutoscalingShared
	}
	return v1alpha1.AutoscalingReserved
}

var resizePolicies = slices.Concat(slices.Repeat([]v1alpha1.ResizePolicy{v1alpha1.ResizeWhenNeeded}, 3), []v1alpha1.ResizePolicy{v1alpha1.ResizeAlways, v1alpha1.ResizeNever})

func (w *world) editBudget(name string, edit func(*v1alpha1.DatabaseBudgetSpec)) {
	budget := w.budgets[name].DeepCopy()
	edit(&budget.Spec)
	budget.Generation++
	w.forgetOverdrafts()
	w.storeBudget(budget)
	w.log("USER gives %s capacity %d, quota %d, resize %s, mode %s, %s", name, w.capacity(name), w.quota(name), budget.Spec.Resize, budget.Spec.Mode, budget.Spec.Autoscaling)
}
