package server

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/concurrency"
	"github.com/poolbudget/poolbudget/internal/observe/debounce"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// monitor reads one budget's server, and remembers what it found. One goroutine uses it.
type monitor struct {
	*Options
	connection     connection
	limiter        *roleLimiter
	unknownClients unknownClients
	display        usage.Display
	board          advice.Board
	meter          concurrency.Meter
	excesses       debounce.Set[usage.Ref, usage.Excess]
	saturation     advice.Saturation
	notices        notices

	// firstSeen is when it first saw the server's connections.
	firstSeen time.Time
	server    *v1alpha1.ObservedServer
	// reading and failure are the outcome of the last reading; both are nil without spec.connection.
	reading *advice.Server
	failure error
	// samples are nil unless the last reading saw the server's connections.
	samples map[workload.Ref]history.Sample
	advice  []v1alpha1.Advice
	within  metav1.Condition
}

// newMonitor carries on from the budget's status, so that a new leader changes nothing in it.
func newMonitor(options *Options, checkLease func() error, status v1alpha1.DatabaseBudgetStatus) *monitor {
	timing := options.Timing
	m := &monitor{
		Options:        options,
		connection:     connection{Options: options},
		limiter:        newRoleLimiter(options.Clock, timing.Lasts, checkLease, status.LimitedRoles),
		unknownClients: unknownClients{Options: options, lookups: map[string]lookup{}},
		display:        usage.Display{Shown: status.Usage, LargeAfter: timing.Reading / 2, AnyAfter: 3 * timing.Lasts},
		board:          advice.Board{Lasts: timing.Lasts, Remembers: timing.Remembers},
		server:         status.Server,
		saturation:     advice.Saturation{Interval: timing.Reading},
		notices:        notices{Options: options},
	}
	m.board.Restore(m.Clock.Now(), status.Advice)
	if earlier := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUsageWithinGrants); earlier != nil {
		m.within = condition(earlier.Type, earlier.Status, earlier.Reason, earlier.Message)
	}
	return m
}

// read takes one reading of the server, if there is one, and applies the rules.
func (m *monitor) read(ctx context.Context, f facts) {
	m.samples = nil
	if f.budget.Spec.Connection == nil {
		m.release(ctx, f.budget)
		m.server, m.display.Shown, m.reading, m.failure = nil, nil, nil, nil
	} else {
		wasOpen := m.connection.conn != nil
		m.reading, m.failure = m.readServer(ctx, f)
		// An idle timeout or a failover is no outage.
		if m.failure != nil && wasOpen && m.connection.conn != nil && m.connection.conn.Broken() {
			m.reading, m.failure = m.readServer(ctx, f)
		}
	}
	now := m.Clock.Now()
	m.judgeUsage(now)
	in := advice.Input{
		Spec: f.budget.Spec, Pools: f.pools, Running: f.running, Poolers: f.poolers, UnlistedRoles: f.unlistedRoles,
		Server: m.reading, LongIdle: m.Timing.Reading,
	}
	saturated := m.saturation.Observe(now, in)
	m.advice = m.board.Update(now, append(advice.Evaluate(in), saturated...))
	m.notices.send(now, f, m.reading, m.advice)
	m.markSamples(saturated)
}

// markSamples lets the history tell a full pool, since it does not know the sizes that pods ran with.
func (m *monitor) markSamples(saturated []v1alpha1.Advice) {
	subjects := sets.New[string]()
	for _, found := range saturated {
		subjects.Insert(found.Subject)
	}
	for ref, sample := range m.samples {
		sample.Saturated = subjects.Has(usage.Ref(ref).String())
		m.samples[ref] = sample
	}
}

func (m *monitor) readServer(ctx context.Context, f facts) (*advice.Server, error) {
	if err := m.connection.open(ctx, f.budget.Spec.Connection.SecretRef); err != nil {
		return nil, err
	}
	conn := m.connection.conn
	server, err := conn.Server(ctx)
	if err != nil {
		return nil, err
	}
	m.server = &v1alpha1.ObservedServer{MaxConnections: int64(server.MaxConnections), Reserved: int64(server.Reserved), Version: int32(server.Version)}
	if err := m.limiter.keep(ctx, conn, f.budget, f.roleLimits); err != nil {
		return nil, err
	}
	reading := &advice.Server{Server: server}
	if reading.Roles, err = conn.Roles(ctx, f.roles()); err != nil {
		return nil, err
	}
	if !server.SeesActivity {
		return reading, nil
	}
	sessions, err := conn.Sessions(ctx, len(f.poolers) > 0)
	if err != nil {
		return nil, err
	}
	backends, err := conn.Backends(ctx)
	if err != nil {
		return nil, err
	}
	reserves := f.budget.Spec.Reserves
	superuser := int(ptr.Deref(reserves.Superuser, v1alpha1.DefaultSuperuserReserve))
	in := usage.Input{
		SuperuserReserve: superuser, ProviderReserve: max(int(reserves.Reserved), server.Reserved-superuser),
		Sessions: sessions, Workloads: f.holders, FreeReserve: f.freeReserve,
		UnknownClients: m.unknownClients.name(ctx, usage.UnknownAddresses(sessions, f.holders)),
	}
	reading.Usage = usage.Attribute(in)
	m.samples = m.meter.Read(in, reading.Usage, backends)
	return reading, nil
}

func (m *monitor) judgeUsage(now time.Time) {
	if m.reading == nil || !m.reading.SeesActivity {
		m.meter = concurrency.Meter{} // What was used meanwhile was not used at once.
		m.excesses, m.within = debounce.Set[usage.Ref, usage.Excess]{}, usageUnseen()
		return
	}
	m.firstSeen = cmp.Or(m.firstSeen, now)
	m.display.Offer(now, m.reading.Usage.Status())
	lasts := m.Timing.Lasts
	for _, excess := range m.reading.Usage.Excesses {
		m.excesses.See(now, excess.Holder, excess, debounce.Policy{Raise: lasts, Clear: lasts / 2, Refresh: 3 * lasts})
	}
	raised := m.excesses.Settle(now)
	// An earlier verdict stands until the excess that is seen now has had time to last.
	if len(raised) > 0 || !m.excesses.Pending() || m.within.Status != metav1.ConditionFalse || now.Sub(m.firstSeen) > 2*lasts {
		m.within = usageSeen(raised)
	}
}

// applyLimits brings the role limits up to date between readings, since pods wait for it.
func (m *monitor) applyLimits(ctx context.Context, f facts) {
	if m.connection.conn != nil && m.failure == nil {
		if err := m.limiter.keep(ctx, m.connection.conn, f.budget, f.roleLimits); err != nil {
			m.read(ctx, f)
		}
	}
}

// release gives every role its own settings back, and closes the connection.
func (m *monitor) release(ctx context.Context, budget *v1alpha1.DatabaseBudget) {
	if m.connection.conn == nil {
		return
	}
	defer m.connection.close(ctx)
	if err := m.limiter.keep(ctx, m.connection.conn, budget, nil); err != nil || len(m.limiter.roles) > 0 {
		log.FromContext(ctx).Error(err, "Roles keep the operator's limits", "roles", m.limiter.list(), "problems", m.limiter.problems)
	}
}

// observation is the monitor's part of the status.
func (m *monitor) observation() v1alpha1.Observation {
	urgent := m.advice[:min(len(m.advice), v1alpha1.MaxAdvice)]
	return v1alpha1.Observation{Server: m.server, Usage: m.display.Shown, LimitedRoles: m.limiter.list(), Advice: urgent}
}

func (m *monitor) conditions(spec v1alpha1.DatabaseBudgetSpec) []metav1.Condition {
	switch {
	case m.failure != nil:
		return []metav1.Condition{serverUnread(m.failure, m.limiter), m.within}
	case m.reading != nil:
		return []metav1.Condition{serverRead(spec, m.reading.Server, m.limiter), m.within}
	case len(m.limiter.roles) > 0:
		return []metav1.Condition{serverLeft()}
	default:
		return nil
	}
}
