package advice

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

func (e *evaluation) queryWait(pooler Pooler, config pgbouncer.Config) {
	if wait, request := config.Duration("query_wait_timeout"), length(e.timeouts().Request); reaches(wait, request) {
		e.advise(QueryWaitAboveRequest, pooler.String(),
			fmt.Sprintf("query_wait_timeout is %s and timeouts.request is %s, so statements still run after their callers have given up.", limit(wait), brief(request)),
			fmt.Sprintf("Set query_wait_timeout in PgBouncer well below %s.", brief(request)))
	}
}

// timeoutOf returns a pool's acquire timeout or lifetime. It is unknown where the
// library has no such limit, and so relies on its callers or on pings.
func (in Input) timeoutOf(pool Pool, purpose driver.Purpose) (library driver.Driver, timeout time.Duration, known bool) {
	library, _ = driver.Lookup(pool.Driver)
	injected := in.Spec.Timeouts
	if in.Spec.Mode == v1alpha1.ModeObserve {
		injected = nil
	}
	_, settable := library.Setting(purpose)
	timeout = library.Effective(purpose, injected)
	return library, timeout, settable || timeout > 0
}

func (e *evaluation) acquireTimeout(pool Pool) {
	request := length(e.timeouts().Request)
	library, acquire, known := e.timeoutOf(pool, driver.Acquire)
	if !known || !reaches(acquire, request) {
		return
	}
	fix := fmt.Sprintf("Set the pool's acquire timeout well below %s in the application.", brief(request))
	if _, settable := library.Setting(driver.Acquire); settable {
		fix = fmt.Sprintf("Set spec.timeouts.acquire well below %s.", brief(request))
	}
	e.advise(AcquireAboveRequest, pool.Workload.String(),
		fmt.Sprintf("The acquire timeout of %s is %s unless the application sets its own, and timeouts.request is %s, "+
			"so callers give up before the pool reports that it is exhausted.", library.Title, limit(acquire), brief(request)),
		fix)
}

// idleLimit is something that ends an idle connection behind a pool's back.
type idleLimit struct {
	name  string
	after time.Duration
}

func (l idleLimit) sooner(name string, after time.Duration) idleLimit {
	if after > 0 && (l.after == 0 || after < l.after) {
		return idleLimit{name, after}
	}
	return l
}

// idleLimit returns the first limit on a role's connection, to a pooler or else to the server.
func (in Input) idleLimit(role, via string) idleLimit {
	first := idleLimit{"timeouts.networkIdle", length(in.timeouts().NetworkIdle)}
	if via == "" && in.Server != nil {
		return first.sooner("the server's idle_session_timeout", in.Server.timeoutsOf(role).IdleSession)
	}
	for _, console := range in.Poolers[via].Consoles {
		first = first.sooner("the pooler's client_idle_timeout", console.Config.Duration("client_idle_timeout"))
	}
	return first
}

func (e *evaluation) poolLifetime(pool Pool) {
	library, lifetime, known := e.timeoutOf(pool, driver.Lifetime)
	if cut := e.idleLimit(pool.User, pool.Via); known && reaches(lifetime, cut.after) {
		e.advise(LifetimeAboveIdleLimit, pool.Workload.String(),
			fmt.Sprintf("The connection lifetime of %s is %s unless the application sets its own, and %s is %s, so the pool can hand out dead connections.",
				library.Title, limit(lifetime), cut.name, brief(cut.after)),
			fmt.Sprintf("Bring the lifetime below %s, which spec.timeouts.networkIdle does for drivers that take it, or raise that limit.", brief(cut.after)))
	}
}

func (e *evaluation) poolerLifetime(pooler Pooler, config pgbouncer.Config) {
	kept := idleLimit{"server_idle_timeout", config.Duration("server_idle_timeout")}.sooner("server_lifetime", config.Duration("server_lifetime"))
	for _, user := range slices.Sorted(maps.Keys(pooler.Shares)) {
		if cut := e.idleLimit(user, ""); reaches(kept.after, cut.after) {
			e.advise(LifetimeAboveIdleLimit, pooler.String(),
				fmt.Sprintf("Its %s is %s and %s is %s, so it can hand out dead connections.", kept.name, limit(kept.after), cut.name, brief(cut.after)),
				fmt.Sprintf("Set server_idle_timeout in PgBouncer below %s.", brief(cut.after)))
		}
	}
}

func (e *evaluation) idleTransactionTimeouts() {
	for _, role := range e.exposedRoles() {
		subject, where := "", "the server"
		if own := e.Server.Timeouts; own.IdleInTransaction+own.Transaction > 0 { // the role turns the server's off
			subject, where = usage.Role(role).String(), "the role, or spec.roleLimits.idleInTransactionTimeout"
		}
		if timeouts := e.Server.timeoutsOf(role); timeouts.IdleInTransaction+timeouts.Transaction == 0 {
			e.advise(NoIdleInTransactionTimeout, subject,
				"idle_in_transaction_session_timeout is off, so a stuck client keeps its connection and its locks for ever.",
				"Set idle_in_transaction_session_timeout on "+where+", above your longest migration: Ecto, Grafana and Flyway hold its lock in an idle transaction.")
		}
	}
}

// exposedRoles are the roles whose idle transactions no pooler ends. The empty name
// stands for those that nobody declared.
func (in Input) exposedRoles() (roles []string) {
	if len(in.Pools)+len(in.Poolers) == 0 {
		return []string{""}
	}
	for _, pool := range in.Pools {
		if pool.Via == "" {
			roles = append(roles, pool.User)
		}
	}
	for _, pooler := range in.Poolers {
		endsAll := slices.ContainsFunc(pooler.Consoles, func(c pgbouncer.PodSnapshot) bool {
			return c.Config.Duration("idle_transaction_timeout")+c.Config.Duration("transaction_timeout") > 0
		})
		for _, user := range pooler.Users {
			if _, served := pooler.Shares[user.Name]; served && !endsAll && user.IdleTransactionTimeout == nil {
				roles = append(roles, user.Name)
			}
		}
	}
	return roles
}
