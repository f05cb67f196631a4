package pooler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	// startPatience is how long a pod that is not ready may leave its console closed.
	startPatience = 30 * time.Second
	// volumePatience is how long a pod may keep an earlier file.
	volumePatience = 30 * time.Second
	// A console fails, and a pod lacks the file, so many times before that is reported.
	failuresToReport = 3
	maxMessages      = 3
	// messageSize bounds a message, which can quote whatever a console or the API server says.
	messageSize = 1500
)

// reasons holds the gravest first: an earlier one is often the cause of a later one.
var reasons = []string{
	v1alpha1.ReasonWorkerFailed,
	v1alpha1.ReasonInvalidBudget, v1alpha1.ReasonNamespaceNotAllowed, v1alpha1.ReasonConfigMapNotOwned, v1alpha1.ReasonWriteFailed,
	v1alpha1.ReasonConsoleUnreachable, v1alpha1.ReasonVersionTooOld, v1alpha1.ReasonIncludeMissing, v1alpha1.ReasonLimitDiffers,
	v1alpha1.ReasonUnlistedUser, v1alpha1.ReasonUndeclaredDatabase, v1alpha1.ReasonClientLimitTooLow, v1alpha1.ReasonVersionDiffers,
	v1alpha1.ReasonApplying,
}

// report is what a worker has found. It is never changed.
type report struct {
	// generation is the budget's; 0 until the worker has heard from every pod.
	generation int64
	// problems holds at most one of each reason, as whole sentences.
	problems []pgbouncer.Problem
	// summary describes a pooler that has none.
	summary   string
	snapshots []pgbouncer.PodSnapshot
}

func setCondition(conditions *[]metav1.Condition, reports []report) {
	if len(reports) == 0 {
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionPoolersInSync)
		return
	}
	condition := metav1.Condition{
		Type: v1alpha1.ConditionPoolersInSync, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonInSync, ObservedGeneration: reports[0].generation,
	}
	var problems []pgbouncer.Problem
	var messages []string
	for _, r := range reports {
		condition.ObservedGeneration = min(condition.ObservedGeneration, r.generation)
		problems, messages = append(problems, r.problems...), append(messages, r.summary)
	}
	if condition.ObservedGeneration == 0 {
		return // What an earlier leader found stands until then.
	}
	if len(problems) > 0 {
		slices.SortStableFunc(problems, func(a, b pgbouncer.Problem) int {
			return slices.Index(reasons, a.Reason) - slices.Index(reasons, b.Reason)
		})
		condition.Status, condition.Reason, messages = metav1.ConditionFalse, problems[0].Reason, nil
		for _, problem := range problems[:min(len(problems), maxMessages)] {
			messages = append(messages, bounded.Text(problem.Message, messageSize))
		}
		if more := len(problems) - maxMessages; more > 0 {
			messages = append(messages, fmt.Sprintf("And %d more.", more))
		}
	}
	condition.Message = strings.Join(messages, " ")
	meta.SetStatusCondition(conditions, condition)
}

func (w *worker) publish(v *view, now time.Time) {
	before := w.report.Load()
	r := &report{generation: v.Budget.Generation, summary: w.summary(v)}
	add := func(subject string, problem pgbouncer.Problem) {
		if !slices.ContainsFunc(r.problems, func(known pgbouncer.Problem) bool { return known.Reason == problem.Reason }) {
			problem.Message = fmt.Sprintf("Pooler %q: %s%s.", w.name, subject, problem.Message)
			r.problems = append(r.problems, problem)
		}
	}
	for _, problem := range w.ownProblems(v) {
		add("", problem)
	}
	for _, pod := range v.pods {
		p := w.pods[pod.UID]
		if seen := p.current(); seen != nil && visitable(pod) {
			r.snapshots = append(r.snapshots, *seen)
		}
		if before.generation == 0 && w.login.User != "" && visitable(pod) && p.last == nil && p.attempts.failures < failuresToReport {
			r.generation = 0
		}
		for _, problem := range w.podProblems(v, pod, now) {
			add("pod "+pod.Namespace+"/"+pod.Name+" ", problem)
		}
	}
	w.report.Store(r)
	if r.generation != before.generation || r.summary != before.summary || !slices.Equal(r.problems, before.problems) {
		w.amend(v.Budget)
	}
}

func (w *worker) summary(v *view) string {
	switch {
	case !v.managed():
		return fmt.Sprintf("Pooler %q is only counted.", w.name)
	case !v.Budget.Injects() && len(w.file.Limits) > 0:
		return fmt.Sprintf("Pooler %q is only observed, and keeps its last shares. For its ini's own sizes, empty %s in ConfigMap %s/%s and restart its pods.",
			w.name, fileKey, v.pooler.Namespace, v.pooler.ConfigMap)
	case !v.Budget.Injects():
		return fmt.Sprintf("Pooler %q is only observed.", w.name)
	}
	return fmt.Sprintf("Pooler %q has its limits in ConfigMap %s/%s, and every running pod has loaded them.", w.name, v.pooler.Namespace, v.pooler.ConfigMap)
}

func (w *worker) ownProblems(v *view) (problems []pgbouncer.Problem) {
	if err := pgbouncer.CheckPooler(*v.pooler); err != nil {
		problems = append(problems, pgbouncer.Problem{Reason: v1alpha1.ReasonInvalidBudget, Message: errors.Unwrap(err).Error()})
	}
	for _, problem := range []*pgbouncer.Problem{w.file.problem, w.loginProblem} {
		if problem != nil {
			problems = append(problems, *problem)
		}
	}
	written := w.file.known() && (len(v.shares) == 0 || w.holdsShares(v))
	if v.managed() && w.file.problem == nil && (!written || !slices.Equal(v.NextShares(w.name), v.shares)) {
		problems = append(problems, pgbouncer.Problem{Reason: v1alpha1.ReasonApplying, Message: "new limits are about to be written"})
	}
	return problems
}

// podProblems returns messages that continue the pod's name.
func (w *worker) podProblems(v *view, pod decide.Holding, now time.Time) (problems []pgbouncer.Problem) {
	p := w.pods[pod.UID]
	var own *pgbouncer.Problem
	switch seen := p.current(); {
	case !visitable(pod) || w.login.User == "":
	case seen != nil:
		problems = pgbouncer.Diagnose(*v.pooler, w.countedFile(v, pod), seen.Snapshot)
		own = w.loadProblem(v, p, now)
	case errors.Is(p.failure, errPanic):
		own = pgbouncer.Problemf(v1alpha1.ReasonWorkerFailed, "cannot be read: %v", p.failure)
	case p.attempts.failures >= failuresToReport && (pod.Ready || p.attempts.failingFor(startPatience, now)):
		own = pgbouncer.Problemf(v1alpha1.ReasonConsoleUnreachable,
			"has a console that cannot be used (%v). Check port, the Secret, admin_users, any NetworkPolicy, and the pod's log", p.failure)
	case p.last != nil && w.applies(v, p.last) && !p.last.Loaded(w.file.File):
		own = pgbouncer.Problemf(v1alpha1.ReasonApplying, "has not loaded the new limits yet")
	}
	if own != nil {
		problems = append(problems, *own)
	}
	if len(v.shares) > 0 && v.grantOf(pod) > v.podCost() {
		problems = append(problems, *pgbouncer.Problemf(v1alpha1.ReasonApplying,
			"keeps its grant of %s until it is seen to hold no more than %d", demand.Count(v.grantOf(pod), "connection"), v.podCost()))
	}
	return problems
}

// countedFile holds the limits that the pod is counted at.
func (w *worker) countedFile(v *view, pod decide.Holding) pgbouncer.File {
	if v.managed() {
		return w.file.File
	}
	var file pgbouncer.File
	for _, pool := range pod.Terms.Pools {
		file.Limits = append(file.Limits, pgbouncer.Limit{User: pool.User, PoolSize: pool.Max, Databases: pool.Processes})
	}
	return file
}

// loadProblem says what keeps a reachable pod from running with the file's limits.
func (w *worker) loadProblem(v *view, p *podState, now time.Time) *pgbouncer.Problem {
	if !w.applies(v, p.last) {
		return nil
	}
	progress := p.progress
	if progress.revision != w.file.Revision {
		progress.refusal, progress.reloads = nil, retry{}
	}
	if problem, ok := errors.AsType[*pgbouncer.Problem](progress.refusal); ok {
		return problem
	}
	switch {
	case errors.Is(progress.refusal, pgbouncer.ErrLoginsUnderWay):
		return pgbouncer.Problemf(v1alpha1.ReasonApplying, "must wait: %v", progress.refusal)
	case progress.refusal != nil:
		return pgbouncer.Problemf(v1alpha1.ReasonConsoleUnreachable,
			"refuses a command (%v). The Secret's user must be one of admin_users", progress.refusal)
	case p.last.Loaded(w.file.File):
		return nil
	case p.last.Revision == 0 && progress.reloads.failures >= failuresToReport:
		return pgbouncer.Problemf(v1alpha1.ReasonIncludeMissing,
			"does not load the limits. Mount ConfigMap %q, and end pgbouncer.ini with an %%include of its %s", v.pooler.ConfigMap, fileKey)
	case progress.reloads.failingFor(volumePatience, now):
		return pgbouncer.Problemf(v1alpha1.ReasonIncludeMissing,
			"keeps earlier limits after RELOAD. Mount ConfigMap %q without subPath, and look for an error in the pod's log", v.pooler.ConfigMap)
	}
	return pgbouncer.Problemf(v1alpha1.ReasonApplying, "has not loaded the new limits yet")
}
