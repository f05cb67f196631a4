// Package advice holds the rules that say what is worth changing, each with its
// evidence and its fix. It does no I/O.
package advice

import (
	"cmp"
	"slices"
)

// Code names a rule. Alerts match on codes, so none is ever renamed.
type Code string

// The codes.
const (
	IdleInTransaction          Code = "IdleInTransaction"
	TooManyActive              Code = "TooManyActive"
	QueueFromHoldTime          Code = "QueueFromHoldTime"
	QueueFromBusyServer        Code = "QueueFromBusyServer"
	QueueFromSmallShare        Code = "QueueFromSmallShare"
	QueueUnexplained           Code = "QueueUnexplained"
	PreparedStatements         Code = "PreparedStatements"
	SearchPathLeak             Code = "SearchPathLeak"
	ListenThroughPooler        Code = "ListenThroughPooler"
	AdvisoryLockThroughPooler  Code = "AdvisoryLockThroughPooler"
	MigrationThroughPooler     Code = "MigrationThroughPooler"
	TwoQueues                  Code = "TwoQueues"
	QueryWaitAboveRequest      Code = "QueryWaitAboveRequest"
	AcquireAboveRequest        Code = "AcquireAboveRequest"
	LifetimeAboveIdleLimit     Code = "LifetimeAboveIdleLimit"
	NoIdleInTransactionTimeout Code = "NoIdleInTransactionTimeout"
	RoleNotListed              Code = "RoleNotListed"
)

// Basis is the kind of evidence that a rule rests on.
type Basis int

// The bases.
const (
	// Settings hold until someone changes them.
	Settings Basis = iota
	// Load comes and goes, so it counts once it has lasted.
	Load
	// Sighting is a statement that a reading happened to catch, so one is enough.
	Sighting
)

type rule struct {
	code  Code
	basis Basis
}

// rules has the most urgent first.
var rules = []rule{
	{IdleInTransaction, Load}, {TooManyActive, Load},
	{QueueFromHoldTime, Load}, {QueueFromBusyServer, Load}, {QueueFromSmallShare, Load}, {QueueUnexplained, Load},
	{SearchPathLeak, Sighting}, {ListenThroughPooler, Sighting}, {AdvisoryLockThroughPooler, Sighting}, {MigrationThroughPooler, Sighting},
	{PreparedStatements, Settings}, {TwoQueues, Settings}, {QueryWaitAboveRequest, Settings},
	{NoIdleInTransactionTimeout, Settings}, {AcquireAboveRequest, Settings}, {LifetimeAboveIdleLimit, Settings},
	{RoleNotListed, Settings},
}

// Codes returns every code, the most urgent first.
func Codes() []Code {
	codes := make([]Code, len(rules))
	for i, r := range rules {
		codes[i] = r.code
	}
	return codes
}

// rank is -1 for a code that this version does not know.
func (c Code) rank() int { return slices.IndexFunc(rules, func(r rule) bool { return r.code == c }) }

// Finding is what one rule found about one subject.
type Finding struct {
	Code Code
	// Subject is empty for the whole server.
	Subject, Evidence, Fix string
}

// Evaluate applies every rule that has its facts. It finds each code at most once for a subject.
func Evaluate(in Input) []Finding {
	var all []Finding
	for _, find := range []func(Input) []Finding{
		idleInTransaction, tooManyActive, queues, twoQueues, preparedStatements, sessionFeatures,
		queryWait, acquireTimeouts, poolLifetimes, poolerLifetimes, idleTransactionTimeouts, unlistedRoles,
	} {
		all = append(all, find(in)...)
	}
	slices.SortStableFunc(all, compare)
	return slices.CompactFunc(all, func(a, b Finding) bool { return compare(a, b) == 0 })
}

func compare(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Code.rank(), b.Code.rank()), cmp.Compare(a.Subject, b.Subject))
}
