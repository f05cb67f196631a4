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
	subject := fmt.Sprintf("Pooler %q: ", p.name)
	if err := pgbouncer.CheckPooler(*v.pooler); err != nil {
		r.add(subject, pgbouncer.Problemf(v1alpha1.ReasonInvalidBudget, "%v", errors.Unwrap(err)))
	}
	r.add(subject, p.file.problem, p.loginProblem)
	written := p.file.known() && (len(v.shares) == 0 || p.holdsShares(v))
	if v.managed && p.file.problem == nil && (!written || !slices.Equal(v.NextShares(p.name), v.shares)) {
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
		if len(v.shares) > 0 && pod.grant > v.podCost {
			r.add(subject, pgbouncer.Problemf(v1alpha1.ReasonApplying,
				"keeps its grant of %s until it is seen to hold no more than %d", demand.Count(pod.grant, "connection"), v.podCost))
		}
	}
	return r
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
	case seen != nil:
		return append(pgbouncer.Diagnose(*v.pooler, p.countedFile(v, pod), seen.Snapshot), p.loadProblem(v, pod))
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

// countedFile holds the limits that the pod is counted at.
func (p *pooler) countedFile(v *view, pod livePod) pgbouncer.File {
	if v.managed {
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
