package pooler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/internal/loop"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	// startTimeout is how long a pod that is not ready may leave its console closed.
	startTimeout = 30 * time.Second
	// volumeTimeout is how long a pod may keep an earlier file.
	volumeTimeout = 30 * time.Second
	// A console fails, and a pod lacks the file, so many times before that is reported.
	failuresToReport = 3
)

func (p *pooler) reportOn(v *view) report {
	r := report{generation: v.Budget.Generation, summary: p.summary(v)}
	add := func(subject string, problem pgbouncer.Problem) {
		if !slices.ContainsFunc(r.problems, func(known pgbouncer.Problem) bool { return known.Reason == problem.Reason }) {
			problem.Message = fmt.Sprintf("Pooler %q: %s%s.", p.name, subject, problem.Message)
			r.problems = append(r.problems, problem)
		}
	}
	for _, problem := range p.ownProblems(v) {
		add("", problem)
	}
	for _, pod := range v.pods {
		if seen := pod.current(); seen != nil && pod.addressable() {
			r.snapshots = append(r.snapshots, *seen)
		}
		if p.report.generation == 0 && p.login.User != "" && pod.addressable() && pod.last == nil && pod.failures.count < failuresToReport {
			r.generation = 0
		}
		for _, problem := range p.podProblems(v, pod) {
			add("pod "+pod.Namespace+"/"+pod.Name+" ", problem)
		}
	}
	return r
}

func (p *pooler) summary(v *view) string {
	switch {
	case !v.managed():
		return fmt.Sprintf("Pooler %q is only counted.", p.name)
	case !v.Budget.Injects() && len(p.file.Limits) > 0:
		return fmt.Sprintf("Pooler %q is only observed, and keeps its last shares. For its ini's own sizes, empty %s in ConfigMap %s/%s and restart its pods.",
			p.name, fileKey, v.pooler.Namespace, v.pooler.ConfigMap)
	case !v.Budget.Injects():
		return fmt.Sprintf("Pooler %q is only observed.", p.name)
	}
	return fmt.Sprintf("Pooler %q has its limits in ConfigMap %s/%s, and every running pod has loaded them.", p.name, v.pooler.Namespace, v.pooler.ConfigMap)
}

func (p *pooler) ownProblems(v *view) (problems []pgbouncer.Problem) {
	if err := pgbouncer.CheckPooler(*v.pooler); err != nil {
		problems = append(problems, pgbouncer.Problem{Reason: v1alpha1.ReasonInvalidBudget, Message: errors.Unwrap(err).Error()})
	}
	for _, problem := range []*pgbouncer.Problem{p.file.problem, p.loginProblem} {
		if problem != nil {
			problems = append(problems, *problem)
		}
	}
	written := p.file.known() && (len(v.shares) == 0 || p.holdsShares(v))
	if v.managed() && p.file.problem == nil && (!written || !slices.Equal(v.NextShares(p.name), v.shares)) {
		problems = append(problems, pgbouncer.Problem{Reason: v1alpha1.ReasonApplying, Message: "new limits are about to be written"})
	}
	return problems
}

// podProblems returns messages that continue the pod's name.
func (p *pooler) podProblems(v *view, pod livePod) (problems []pgbouncer.Problem) {
	var own *pgbouncer.Problem
	switch seen := pod.current(); {
	case !pod.addressable() || p.login.User == "":
	case seen != nil:
		problems = pgbouncer.Diagnose(*v.pooler, p.countedFile(v, pod), seen.Snapshot)
		own = p.loadProblem(v, pod)
	case errors.Is(pod.failure, loop.ErrPanic):
		own = pgbouncer.Problemf(v1alpha1.ReasonWorkerFailed, "cannot be read: %v", pod.failure)
	case pod.failures.count >= failuresToReport && (pod.Ready || pod.failures.lasted(startTimeout, v.now)):
		own = pgbouncer.Problemf(v1alpha1.ReasonConsoleUnreachable,
			"has a console that cannot be used (%v). Check port, the Secret, admin_users, any NetworkPolicy, and the pod's log", pod.failure)
	case pod.last != nil && p.appliesFile(v) && canLoad(pod.last.Snapshot, p.file.File) && !pod.last.Loaded(p.file.File):
		own = pgbouncer.Problemf(v1alpha1.ReasonApplying, "has not loaded the new limits yet")
	}
	if own != nil {
		problems = append(problems, *own)
	}
	if len(v.shares) > 0 && pod.grant > v.podCost {
		problems = append(problems, *pgbouncer.Problemf(v1alpha1.ReasonApplying,
			"keeps its grant of %s until it is seen to hold no more than %d", demand.Count(pod.grant, "connection"), v.podCost))
	}
	return problems
}

// countedFile holds the limits that the pod is counted at.
func (p *pooler) countedFile(v *view, pod livePod) pgbouncer.File {
	if v.managed() {
		return p.file.File
	}
	var file pgbouncer.File
	for _, pool := range pod.Terms.Pools {
		file.Limits = append(file.Limits, pgbouncer.Limit{User: pool.User, PoolSize: pool.Max, Databases: pool.Processes})
	}
	return file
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
