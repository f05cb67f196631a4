package pooler

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	maxMessages = 3
	// messageSize bounds a message, which can quote whatever a console or the API server says.
	messageSize = 1500
)

// reasons holds the gravest first: an earlier one is often the cause of a later one.
var reasons = []string{
	v1alpha1.ReasonWorkerFailed,
	v1alpha1.ReasonInvalidBudget, v1alpha1.ReasonNamespaceNotAllowed, v1alpha1.ReasonConfigMapNotOwned, v1alpha1.ReasonWriteFailed,
	v1alpha1.ReasonConsoleUnreachable, v1alpha1.ReasonVersionTooOld, v1alpha1.ReasonIncludeMissing, v1alpha1.ReasonLimitDiffers,
	v1alpha1.ReasonNoWorkload, v1alpha1.ReasonUnlistedUser, v1alpha1.ReasonUndeclaredDatabase, v1alpha1.ReasonClientLimitTooLow, v1alpha1.ReasonVersionDiffers,
	v1alpha1.ReasonApplying,
}

// report is what was found of one pooler. It is never changed.
type report struct {
	// generation is the budget's; 0 until every pod has been heard from.
	generation int64
	// problems holds at most one of each reason, as whole sentences.
	problems []pgbouncer.Problem
	// summary describes a pooler that has none.
	summary   string
	status    statusPart
	snapshots []pgbouncer.PodSnapshot
}

// add makes a sentence of each problem that is the first of its reason. It skips nil.
func (r *report) add(subject string, problems ...*pgbouncer.Problem) {
	for _, problem := range problems {
		if problem != nil && !slices.ContainsFunc(r.problems, func(known pgbouncer.Problem) bool { return known.Reason == problem.Reason }) {
			r.problems = append(r.problems, pgbouncer.Problem{Reason: problem.Reason, Message: bounded.Text(subject+problem.Message+".", messageSize)})
		}
	}
}

func (r report) saysTheSame(other report) bool {
	return r.generation == other.generation && r.summary == other.summary && slices.Equal(r.problems, other.problems) && reflect.DeepEqual(r.status, other.status)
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
	var summaries []string
	for _, r := range reports {
		condition.ObservedGeneration = min(condition.ObservedGeneration, r.generation)
		problems, summaries = append(problems, r.problems...), append(summaries, r.summary)
	}
	if condition.ObservedGeneration == 0 {
		return // What an earlier leader found stands until then.
	}
	condition.Message = strings.Join(summaries, " ")
	if len(problems) > 0 {
		slices.SortStableFunc(problems, func(a, b pgbouncer.Problem) int {
			return slices.Index(reasons, a.Reason) - slices.Index(reasons, b.Reason)
		})
		var messages []string
		for _, problem := range problems {
			messages = append(messages, problem.Message)
		}
		condition.Status, condition.Reason = metav1.ConditionFalse, problems[0].Reason
		condition.Message = bounded.List(messages, maxMessages, " ", " And %d more.")
	}
	meta.SetStatusCondition(conditions, condition)
}
