// Package advice holds the rules that say what is worth changing, each with its
// evidence and its fix. It does no I/O.
package advice

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// The codes, each of which names a rule. Alerts match on them, so none is ever renamed.
const (
	PoolSaturated              = v1alpha1.ReasonPoolSaturated
	IdleInTransaction          = "IdleInTransaction"
	TooManyActive              = "TooManyActive"
	QueueFromHoldTime          = "QueueFromHoldTime"
	QueueFromBusyServer        = "QueueFromBusyServer"
	QueueFromSmallShare        = "QueueFromSmallShare"
	QueueUnexplained           = "QueueUnexplained"
	PreparedStatements         = "PreparedStatements"
	SearchPathLeak             = "SearchPathLeak"
	ListenThroughPooler        = "ListenThroughPooler"
	AdvisoryLockThroughPooler  = "AdvisoryLockThroughPooler"
	MigrationThroughPooler     = "MigrationThroughPooler"
	TwoQueues                  = "TwoQueues"
	QueryWaitAboveRequest      = "QueryWaitAboveRequest"
	AcquireAboveRequest        = "AcquireAboveRequest"
	LifetimeAboveIdleLimit     = "LifetimeAboveIdleLimit"
	NoIdleInTransactionTimeout = "NoIdleInTransactionTimeout"
	RoleNotListed              = "RoleNotListed"
)

// The codes by the kind of evidence that they rest on.
var (
	ofQueues = []string{QueueFromHoldTime, QueueFromBusyServer, QueueFromSmallShare, QueueUnexplained}
	// Load comes and goes, so it counts once it has lasted.
	ofLoad = append([]string{IdleInTransaction, TooManyActive}, ofQueues...)
	// A reading only happens to catch a statement, so one is enough.
	ofStatements = []string{SearchPathLeak, ListenThroughPooler, AdvisoryLockThroughPooler, MigrationThroughPooler}
	// Settings hold until someone changes them.
	ofSettings = []string{
		PreparedStatements, TwoQueues, QueryWaitAboveRequest, NoIdleInTransactionTimeout, AcquireAboveRequest, LifetimeAboveIdleLimit, RoleNotListed,
	}
)

// Codes holds every code, the most urgent first.
var Codes = slices.Concat([]string{PoolSaturated}, ofLoad, ofStatements, ofSettings)

// evaluation collects what the rules find.
type evaluation struct {
	Input
	found []v1alpha1.Advice
}

// advise takes an empty subject for the whole server.
func (e *evaluation) advise(code, subject, evidence, fix string) {
	e.found = append(e.found, v1alpha1.Advice{Code: code, Subject: subject, Evidence: evidence, Fix: fix})
}

// Evaluate applies every rule that has its facts. It finds each code at most once for a subject.
func Evaluate(in Input) []v1alpha1.Advice {
	e := &evaluation{Input: in}
	for _, pool := range in.Pools {
		e.acquireTimeout(pool)
		e.poolLifetime(pool)
		e.preparedStatements(pool)
	}
	for _, pooler := range in.Poolers {
		e.queues(pooler)
		e.twoQueues(pooler)
		for _, console := range pooler.Consoles {
			e.queryWait(pooler, console.Config)
			e.poolerLifetime(pooler, console.Config)
		}
	}
	for _, role := range in.UnlistedRoles {
		e.unlistedRole(role)
	}
	if in.Server != nil {
		for _, holder := range in.Server.Usage.Holders() {
			e.idleInTransaction(holder)
		}
		e.tooManyActive()
		e.sessionFeatures()
		e.idleTransactionTimeouts()
	}
	slices.SortStableFunc(e.found, compare)
	return slices.CompactFunc(e.found, func(a, b v1alpha1.Advice) bool { return compare(a, b) == 0 })
}

func compare(a, b v1alpha1.Advice) int {
	return cmp.Or(cmp.Compare(slices.Index(Codes, a.Code), slices.Index(Codes, b.Code)), cmp.Compare(a.Subject, b.Subject))
}
