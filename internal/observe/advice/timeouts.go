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

func queryWait(in Input) []Finding {
	request := length(in.timeouts().Request)
	var found []Finding
	for _, pooler := range in.Poolers {
		for _, console := range pooler.Consoles {
			if wait := console.Config.Duration("query_wait_timeout"); reaches(wait, request) {
				found = append(found, Finding{QueryWaitAboveRequest, pooler.String(),
					fmt.Sprintf("query_wait_timeout is %s and timeouts.request is %s, so statements still run after their callers have given up.",
						limit(wait), brief(request)),
					fmt.Sprintf("Set query_wait_timeout in PgBouncer well below %s.", brief(request)),
				})
			}
		}
	}
	return found
}

// timeoutOf returns a pool's acquire timeout or lifetime. It is unknown where the
// library has no such limit, and so relies on its callers or on pings.
func (in Input) timeoutOf(pool Pool, role driver.Role) (library driver.Driver, timeout time.Duration, known bool) {
	library, _ = driver.Lookup(pool.Driver)
	injected := in.Spec.Timeouts
	if in.Spec.Mode == v1alpha1.ModeObserve {
		injected = nil
	}
	_, settable := library.Setting(role)
	timeout = library.Effective(role, injected)
	return library, timeout, settable || timeout > 0
}

func acquireTimeouts(in Input) []Finding {
	request := length(in.timeouts().Request)
	var found []Finding
	for workload, pool := range in.eachPool {
		library, acquire, known := in.timeoutOf(pool, driver.Acquire)
		if !known || !reaches(acquire, request) {
			continue
		}
		fix := fmt.Sprintf("Set the pool's acquire timeout well below %s in the application.", brief(request))
		if _, settable := library.Setting(driver.Acquire); settable {
			fix = fmt.Sprintf("Set spec.timeouts.acquire well below %s.", brief(request))
		}
		found = append(found, Finding{AcquireAboveRequest, workload.String(),
			fmt.Sprintf("The acquire timeout of %s is %s unless the application sets its own, and timeouts.request is %s, "+
				"so callers give up before the pool reports that it is exhausted.", library.Title, limit(acquire), brief(request)),
			fix,
		})
	}
	return found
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
	for _, console := range in.pooler(via).Consoles {
		first = first.sooner("the pooler's client_idle_timeout", console.Config.Duration("client_idle_timeout"))
	}
	return first
}

func poolLifetimes(in Input) []Finding {
	var found []Finding
	for workload, pool := range in.eachPool {
		library, lifetime, known := in.timeoutOf(pool, driver.Lifetime)
		if cut := in.idleLimit(pool.User, pool.Via); known && reaches(lifetime, cut.after) {
			found = append(found, Finding{LifetimeAboveIdleLimit, workload.String(),
				fmt.Sprintf("The connection lifetime of %s is %s unless the application sets its own, and %s is %s, so the pool can hand out dead connections.",
					library.Title, limit(lifetime), cut.name, brief(cut.after)),
				fmt.Sprintf("Bring the lifetime below %s, which spec.timeouts.networkIdle does for drivers that take it, or raise that limit.", brief(cut.after)),
			})
		}
	}
	return found
}

func poolerLifetimes(in Input) []Finding {
	var found []Finding
	for _, pooler := range in.Poolers {
		for _, console := range pooler.Consoles {
			kept := idleLimit{"server_idle_timeout", console.Config.Duration("server_idle_timeout")}.
				sooner("server_lifetime", console.Config.Duration("server_lifetime"))
			for _, user := range slices.Sorted(maps.Keys(pooler.Shares)) {
				if cut := in.idleLimit(user, ""); reaches(kept.after, cut.after) {
					found = append(found, Finding{LifetimeAboveIdleLimit, pooler.String(),
						fmt.Sprintf("Its %s is %s and %s is %s, so it can hand out dead connections.", kept.name, limit(kept.after), cut.name, brief(cut.after)),
						fmt.Sprintf("Set server_idle_timeout in PgBouncer below %s.", brief(cut.after)),
					})
				}
			}
		}
	}
	return found
}

const aboveMigrations = " above your longest migration: Ecto, Grafana and Flyway hold its lock in an idle transaction."

func idleTransactionTimeouts(in Input) []Finding {
	if in.Server == nil {
		return nil
	}
	var found []Finding
	for role := range in.exposedRoles() {
		if timeouts := in.Server.timeoutsOf(role); timeouts.IdleInTransaction > 0 || timeouts.Transaction > 0 {
			continue
		}
		finding := Finding{Code: NoIdleInTransactionTimeout,
			Evidence: "idle_in_transaction_session_timeout is off, so a stuck client keeps its connection and its locks for ever.",
			Fix:      "Set idle_in_transaction_session_timeout on the server," + aboveMigrations}
		if role != "" {
			finding.Subject = usage.Ref{Kind: usage.KindRole, Name: role}.String()
			finding.Fix = "Set idle_in_transaction_session_timeout on the server or the role, or spec.roleLimits.idleInTransactionTimeout," + aboveMigrations
		}
		found = append(found, finding)
	}
	return found
}

// exposedRoles are the roles whose idle transactions no pooler ends. The empty name
// stands for those that nobody declared.
func (in Input) exposedRoles() map[string]bool {
	roles := map[string]bool{}
	if len(in.Workloads)+len(in.Poolers) == 0 {
		roles[""] = true
	}
	for _, pool := range in.eachPool {
		if pool.Via == "" {
			roles[pool.User] = true
		}
	}
	for _, pooler := range in.Poolers {
		if slices.ContainsFunc(pooler.Consoles, func(c pgbouncer.PodSnapshot) bool {
			return c.Config.Duration("idle_transaction_timeout")+c.Config.Duration("transaction_timeout") > 0
		}) {
			continue
		}
		for user := range pooler.Shares {
			if !in.endsIdleTransactions(pooler.Name, user) {
				roles[user] = true
			}
		}
	}
	return roles
}

func (in Input) endsIdleTransactions(pooler, user string) bool {
	return slices.ContainsFunc(in.Spec.Poolers, func(p v1alpha1.Pooler) bool {
		return p.Name == pooler && slices.ContainsFunc(p.Users, func(u v1alpha1.PoolerUser) bool { return u.Name == user && u.IdleTransactionTimeout != nil })
	})
}
