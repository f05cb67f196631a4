package observer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/advice"
	"github.com/poolbudget/poolbudget/internal/lasting"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/usage"
)

// watch is what the observer remembers of one budget. One goroutine uses it.
type watch struct {
	link      link
	wall      *wall
	strangers strangers
	display   usage.Display
	board     advice.Board
	excesses  lasting.Set[usage.Ref, usage.Excess]

	started time.Time
	server  *v1alpha1.ObservedServer
	// reading and failure are the outcome of the last reading; both are nil without spec.connection.
	reading *advice.Server
	failure error
	advice  []v1alpha1.Advice
	within  metav1.Condition
}

// newWatch carries on from the budget's status, so that a new leader changes nothing in it.
func newWatch(options *Options, checkLease func() error, status v1alpha1.DatabaseBudgetStatus) *watch {
	timing := options.Timing
	w := &watch{
		link:      link{Options: options},
		wall:      newWall(timing.Lasts, checkLease, status.LimitedRoles),
		strangers: strangers{reader: options.Reader, lookups: map[string]lookup{}},
		display:   usage.Display{Shown: status.Usage, Prompt: timing.Reading / 2, Patient: 3 * timing.Lasts},
		board:     advice.Board{Lasts: timing.Lasts, Remembers: timing.Remembers},
		server:    status.Server,
		started:   time.Now(),
	}
	w.board.Restore(time.Now(), status.Advice)
	if earlier := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUsageWithinGrants); earlier != nil {
		w.within = condition(earlier.Type, earlier.Status, earlier.Reason, earlier.Message)
	}
	return w
}

// read takes one reading of the server, if there is one, and applies the rules.
func (w *watch) read(ctx context.Context, f facts) {
	if f.budget.Spec.Connection == nil {
		w.release(ctx, f.budget)
		w.server, w.display.Shown, w.reading, w.failure = nil, nil, nil, nil
	} else {
		wasOpen := w.link.conn != nil
		w.reading, w.failure = w.readServer(ctx, f)
		// An idle timeout or a failover is no outage.
		if w.failure != nil && wasOpen && w.link.conn != nil && w.link.conn.Broken() {
			w.reading, w.failure = w.readServer(ctx, f)
		}
	}
	now := time.Now()
	w.judgeUsage(now)
	w.advice = w.board.Update(now, advice.Evaluate(advice.Input{
		Spec: f.budget.Spec, Workloads: f.workloads, Poolers: f.poolers, UnlistedRoles: f.unlistedRoles,
		Server: w.reading, LongIdle: w.link.Timing.Reading,
	}))
}

func (w *watch) readServer(ctx context.Context, f facts) (*advice.Server, error) {
	if err := w.link.open(ctx, f.budget.Spec.Connection.SecretRef); err != nil {
		return nil, err
	}
	conn := w.link.conn
	server, err := conn.Server(ctx)
	if err != nil {
		return nil, err
	}
	w.server = &v1alpha1.ObservedServer{MaxConnections: int64(server.MaxConnections), Reserved: int64(server.Reserved), Version: int32(server.Version)}
	if err := w.wall.keep(ctx, conn, f.budget, f.roleLimits); err != nil {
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
	reading.Usage = w.attribute(ctx, f, sessions)
	return reading, nil
}

func (w *watch) attribute(ctx context.Context, f facts, sessions []postgres.Sessions) usage.Report {
	return usage.Attribute(usage.Input{
		Sessions: sessions, Workloads: f.holders, FreeReserve: f.freeReserve,
		Strangers: w.strangers.name(ctx, usage.UnknownAddresses(sessions, f.holders)),
	})
}

func (w *watch) judgeUsage(now time.Time) {
	if w.reading == nil || !w.reading.SeesActivity {
		w.excesses, w.within = lasting.Set[usage.Ref, usage.Excess]{}, usageUnseen()
		return
	}
	w.display.Offer(now, w.reading.Usage.Status())
	lasts := w.link.Timing.Lasts
	for _, excess := range w.reading.Usage.Excesses {
		w.excesses.See(now, excess.Holder, excess, lasting.Policy{Raise: lasts, Clear: lasts / 2, Refresh: 3 * lasts})
	}
	raised := w.excesses.Settle(now)
	// An earlier verdict stands until the excess that is seen now has had time to last.
	if len(raised) > 0 || !w.excesses.Pending() || w.within.Status != metav1.ConditionFalse || time.Since(w.started) > 2*lasts {
		w.within = usageSeen(raised)
	}
}

// raise brings the role limits up to date between readings, since pods wait for it.
func (w *watch) raise(ctx context.Context, f facts) {
	if w.link.conn != nil && w.failure == nil {
		if err := w.wall.keep(ctx, w.link.conn, f.budget, f.roleLimits); err != nil {
			w.read(ctx, f)
		}
	}
}

// release gives every role its own settings back, and closes the connection.
func (w *watch) release(ctx context.Context, budget *v1alpha1.DatabaseBudget) {
	if w.link.conn == nil {
		return
	}
	defer w.link.close(ctx)
	if err := w.wall.keep(ctx, w.link.conn, budget, nil); err != nil || len(w.wall.roles) > 0 {
		log.FromContext(ctx).Error(err, "Roles keep the operator's limits", "roles", w.wall.list(), "problems", w.wall.problems)
	}
}

// observation is the watch's part of the status.
func (w *watch) observation() v1alpha1.Observation {
	return v1alpha1.Observation{Server: w.server, Usage: boundedUsage(w.display.Shown), LimitedRoles: w.wall.list(), Advice: boundedAdvice(w.advice)}
}

func (w *watch) conditions(spec v1alpha1.DatabaseBudgetSpec) []metav1.Condition {
	switch {
	case w.failure != nil:
		return []metav1.Condition{serverUnread(w.failure, w.wall), w.within}
	case w.reading != nil:
		return []metav1.Condition{serverRead(spec, w.reading.Server, w.wall), w.within}
	case len(w.wall.roles) > 0:
		return []metav1.Condition{serverLeft()}
	default:
		return nil
	}
}
