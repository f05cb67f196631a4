package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/observe/debounce"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// A message names so many offenders or roles, each in so many bytes: tenants choose their names.
const sentencesShown, sentenceSize = 3, 1000

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: bounded.Text(message, (sentencesShown+1)*sentenceSize)}
}

// setConditions replaces this controller's conditions in a status.
func setConditions(status *v1alpha1.DatabaseBudgetStatus, generation int64, conditions ...metav1.Condition) {
	for _, kind := range []string{v1alpha1.ConditionServerObserved, v1alpha1.ConditionUsageWithinGrants} {
		if found := meta.FindStatusCondition(conditions, kind); found == nil {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		} else {
			stamped := *found
			stamped.ObservedGeneration = generation
			meta.SetStatusCondition(&status.Conditions, stamped)
		}
	}
}

func serverUnread(err error, limiter *roleLimiter) metav1.Condition {
	reason, message := v1alpha1.ReasonUnreachable, fmt.Sprintf("The server cannot be read: %v.", err)
	if _, inSecret := errors.AsType[secretError](err); inSecret {
		reason, message = v1alpha1.ReasonInvalidSecret, err.Error()+"."
	}
	message += " The last figures stay in use."
	if len(limiter.roles) > 0 {
		message += " Role limits stay as they are."
	}
	return condition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, reason, message)
}

// serverRead names every fault, and takes its reason from the first.
func serverRead(spec v1alpha1.DatabaseBudgetSpec, server postgres.Server, limiter *roleLimiter) metav1.Condition {
	var reasons, faults []string
	if difference := limitsDifference(spec, server); difference != "" {
		reasons, faults = append(reasons, v1alpha1.ReasonLimitsDiffer), append(faults, difference)
	}
	if !server.SeesActivity {
		reasons = append(reasons, v1alpha1.ReasonMissingPrivilege)
		faults = append(faults, "The operator's role cannot see other roles' connections: GRANT pg_monitor to it.")
	}
	if len(limiter.problems) > 0 {
		reasons, faults = append(reasons, v1alpha1.ReasonRoleLimitFailed), append(faults, firstSentences(limiter.problems))
	}
	if len(faults) > 0 {
		return condition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, reasons[0], strings.Join(faults, " "))
	}
	return condition(v1alpha1.ConditionServerObserved, metav1.ConditionTrue, v1alpha1.ReasonObserved, fmt.Sprintf(
		"PostgreSQL %d has max_connections %d with %d reserved, as declared.", server.Version, server.MaxConnections, server.Reserved))
}

func limitsDifference(spec v1alpha1.DatabaseBudgetSpec, server postgres.Server) string {
	declared, reserved := int(spec.MaxConnections), int(spec.MaxConnections)-demand.DeclaredSlots(&spec)
	// A budget may reserve more than the settings show, for a provider's agents.
	if declared == server.MaxConnections && reserved >= server.Reserved {
		return ""
	}
	return fmt.Sprintf("The server has max_connections %d with %d reserved, and the budget says %d with %d reserved. "+
		"The plan uses the smaller remainder, %d. Correct spec.maxConnections and spec.reserves, or the server.",
		server.MaxConnections, server.Reserved, declared, reserved, max(0, min(server.MaxConnections-server.Reserved, declared-reserved)))
}

// serverLeft is for limits that could not be given back before spec.connection was removed.
func serverLeft() metav1.Condition {
	return condition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonRoleLimitFailed,
		"The roles in status.limitedRoles still have the operator's limits. Put spec.connection back until that list is empty.")
}

// workerFailed leaves the panic's text to the log, since it could hold anything.
func workerFailed() metav1.Condition {
	return condition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonWorkerFailed,
		"The operator's work on this server panicked, and is tried again. The last figures and role limits stay. Report the stack in the operator's log as a bug.")
}

func usageUnseen() metav1.Condition {
	return condition(v1alpha1.ConditionUsageWithinGrants, metav1.ConditionUnknown, v1alpha1.ReasonNotObserved,
		"The server's connections cannot be seen: ServerObserved says why.")
}

func usageSeen(raised map[usage.Ref]debounce.Raised[usage.Excess]) metav1.Condition {
	if len(raised) == 0 {
		return condition(v1alpha1.ConditionUsageWithinGrants, metav1.ConditionTrue, v1alpha1.ReasonWithinGrants,
			"Every workload keeps to its grants, and other clients to the named reserves.")
	}
	excesses := slices.SortedFunc(maps.Values(raised), func(a, b debounce.Raised[usage.Excess]) int {
		return a.Value.Compare(b.Value)
	})
	var messages []string
	for _, excess := range excesses {
		messages = append(messages, bounded.Text(excess.Value.Message, sentenceSize))
	}
	reason := v1alpha1.ReasonGrantExceeded
	if excesses[0].Value.Undeclared() {
		reason = v1alpha1.ReasonUndeclaredConnections
	}
	return condition(v1alpha1.ConditionUsageWithinGrants, metav1.ConditionFalse, reason, firstSentences(messages))
}

func firstSentences(sentences []string) string {
	return bounded.List(sentences, sentencesShown, " ", " There are %d more.")
}
