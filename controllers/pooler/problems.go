package pooler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

const (
	// startTimeout is how long a pod that is not ready may leave its console closed.
	startTimeout = 30 * time.Second
	// volumeTimeout is how long a pod may keep an earlier file.
	volumeTimeout = 30 * time.Second
	// moveTimeout is how long a step that follows demand may take.
	moveTimeout = 10 * time.Second
	// A console fails, and a pod lacks the file, so many times before that is reported.
	failuresToReport = 3
)

func (p *pooler) reportOn(v *view) report {
	r := report{generation: v.Budget.Generation, summary: p.summary(v)}
	subject := fmt.Sprintf("Pooler %q: ", p.name)
	if err := pgbouncer.CheckPooler(*v.pooler); err != nil {
		r.add(subject, pgbouncer.Problemf(v1alpha1.ReasonInvalidBudget, "%v", errors.Unwrap(err)))
	}
	r.add(subject, p.file.problem, p.loginProblem)
	if v.entry == nil {
		r.add("", pgbouncer.Problemf(v1alpha1.ReasonNoWorkload, "%s", strings.TrimSuffix(explain.PoolerWithoutWorkload{Pooler: v.pooler}.String(), ".")))
	}
	most := v.costOf(v.target(p.file.File))
	written := p.file.known() && (len(v.planned) == 0 || p.holdsShares(v))
	if v.managed && p.file.problem == nil && (!written || !slices.Equal(v.NextShares(p.name), v.planned)) {
		r.add(subject, pgbouncer.Problemf(v1alpha1.ReasonApplying, "new limits are about to be written"))
	}
	for _, pod := range v.pods {
		if seen := pod.current(); seen != nil && pod.addressable() {
			r.snapshots = append(r.snapshots, *seen)
		}
		if p.report.generation == 0 && p.login.User != "" && pod.addressable() && pod.last == nil && pod.failures.count < failuresToReport {
			r.generation = 0
		}
		subject := subject + "pod " + pod.Key() + " "
		if pod.addressable() && p.login.User != "" {
			r.add(subject, p.consoleProblems(v, pod)...)
		}
		r.add(subject, p.grantProblem(v, pod, most))
	}
	r.status = p.statusOf(v, r.snapshots)
	p.hideMove(v, &r)
	return r
}

// grantProblem says why a pod counts at more than its limits. most is the cost of the target shares.
func (p *pooler) grantProblem(v *view, pod livePod, most int) *pgbouncer.Problem {
	const keeps = "keeps its grant of %s until it is seen to hold no more than %d"
	switch {
	case pod.Terms.CountOnly() && pod.grant > pod.Terms.Requests[0].MaxCost():
		return pgbouncer.Problemf(v1alpha1.ReasonApplying, keeps+". %s", spelling.Count(pod.grant, "connection"), pod.Terms.Requests[0].MaxCost(), explain.Remedy{Pod: pod.Pod, Pooler: true})
	case len(v.planned) == 0 || pod.grant <= most && v.keepsTo(pod, p.file.File):
		return nil
	}
	return pgbouncer.Problemf(v1alpha1.ReasonApplying, keeps, spelling.Count(pod.grant, "connection"), min(most, v.costOf(p.file.Shares())))
}

// settled is when a pooler was last found in sync, and with what.
type settled struct {
	at         time.Time
	generation int64
	planned    []v1alpha1.Share
}

// hideMove keeps the condition as it is while shares follow demand, unless a step takes long.
func (p *pooler) hideMove(v *view, r *report) {
	applying := func(problem pgbouncer.Problem) bool { return problem.Reason == v1alpha1.ReasonApplying }
	was := p.settled
	switch {
	case !slices.ContainsFunc(r.problems, applying):
		p.settled = settled{v.now, r.generation, v.planned}
	case v.followsDemand() && was.generation == r.generation && slices.Equal(was.planned, v.planned) && slices.Equal(was.planned, v.NextShares(p.name)) &&
		min(v.now.Sub(was.at), v.now.Sub(p.file.writtenAt)) < moveTimeout:
		r.problems = slices.DeleteFunc(r.problems, applying)
	}
}

func (p *pooler) summary(v *view) string {
	switch {
	case !v.managed:
		return fmt.Sprintf("Pooler %q is only counted.", p.name)
	case !v.sized && len(p.file.Limits) > 0:
		return fmt.Sprintf("Pooler %q is only observed, and keeps its last shares. For its ini's own sizes, empty %s in ConfigMap %s/%s and restart its pods.",
			p.name, fileKey, v.pooler.Namespace, v.pooler.ConfigMap)
	case !v.sized:
		return fmt.Sprintf("Pooler %q is only observed.", p.name)
	}
	return fmt.Sprintf("Pooler %q has its limits in ConfigMap %s/%s, and every running pod has loaded them.", p.name, v.pooler.Namespace, v.pooler.ConfigMap)
}

// consoleProblems returns messages that continue the pod's name.
func (p *pooler) consoleProblems(v *view, pod livePod) []*pgbouncer.Problem {
	var problem *pgbouncer.Problem
	switch seen := pod.current(); {
	case seen != nil && pod.Terms.CountOnly():
		return countedProblems(pod, seen.Snapshot)
	case seen != nil:
		return append(pgbouncer.Diagnose(*v.pooler, p.file.File, seen.Snapshot), p.loadProblem(v, pod))
	case errors.Is(pod.failure, loop.ErrPanic):
		problem = pgbouncer.Problemf(v1alpha1.ReasonWorkerFailed, "cannot be read: %v", pod.failure)
	case pod.failures.count >= failuresToReport && (pod.Ready || pod.failures.lasted(startTimeout, v.now)):
		problem = pgbouncer.Problemf(v1alpha1.ReasonConsoleUnreachable,
			"has a console that cannot be used (%v). Check port, the Secret, admin_users, any NetworkPolicy, and the pod's log", pod.failure)
	case pod.last != nil && p.appliesFile(v) && canLoad(pod.last.Snapshot, p.file.File) && !pod.last.Loaded(p.file.File):
		problem = pgbouncer.Problemf(v1alpha1.ReasonApplying, "has not loaded the new limits yet")
	}
	return []*pgbouncer.Problem{problem}
}

// countedProblems leaves out what a pod holds within the limits that it has had.
func countedProblems(pod livePod, console pgbouncer.Snapshot) []*pgbouncer.Problem {
	pooler, file := counted(pod)
	problems, request := pgbouncer.Diagnose(pooler, file, console), &pod.Terms.Requests[0]
	_, total := console.Excess(file)
	switch {
	case pod.grant > request.MaxCost() && total <= pod.grant:
		return slices.DeleteFunc(problems, func(problem *pgbouncer.Problem) bool {
			return problem.Reason == v1alpha1.ReasonLimitDiffers || problem.Reason == v1alpha1.ReasonUnlistedUser
		})
	case request.Most > 0 && total > request.Most:
		return append(problems, pgbouncer.Problemf(v1alpha1.ReasonUndeclaredDatabase,
			"holds %d server connections, and max_db_connections was counted at %d. Set one user's databases to the number that all users connect to", total, request.Most))
	}
	return problems
}

// loadProblem says what keeps a reachable pod from running with the file's limits.
func (p *pooler) loadProblem(v *view, pod livePod) *pgbouncer.Problem {
	if !p.appliesFile(v) || !canLoad(pod.last.Snapshot, p.file.File) {
		return nil
	}
	progress := pod.progressWith(p.file.File)
	if problem, ok := errors.AsType[*pgbouncer.Problem](progress.refusal); ok {
		return problem
	}
	switch {
	case errors.Is(progress.refusal, pgbouncer.ErrLoginsUnderWay):
		return pgbouncer.Problemf(v1alpha1.ReasonApplying, "must wait: %v", progress.refusal)
	case progress.refusal != nil:
		return pgbouncer.Problemf(v1alpha1.ReasonConsoleUnreachable,
			"refuses a command (%v). The Secret's user must be one of admin_users", progress.refusal)
	case pod.last.Loaded(p.file.File):
		return nil
	case pod.last.Revision == 0 && progress.reloads.count >= failuresToReport:
		return pgbouncer.Problemf(v1alpha1.ReasonIncludeMissing,
			"does not load the limits. Mount ConfigMap %q, and end pgbouncer.ini with an %%include of its %s", v.pooler.ConfigMap, fileKey)
	case progress.reloads.lasted(volumeTimeout, v.now):
		return pgbouncer.Problemf(v1alpha1.ReasonIncludeMissing,
			"keeps earlier limits after RELOAD. Mount ConfigMap %q without subPath, and look for an error in the pod's log", v.pooler.ConfigMap)
	}
	return pgbouncer.Problemf(v1alpha1.ReasonApplying, "has not loaded the new limits yet")
}
