package observer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func (r *rig) limitOf(role string) int {
	return r.db.Count("SELECT rolconnlimit FROM pg_roles WHERE rolname = $1", role)
}

func (r *rig) waitLimit(role string, want int) {
	r.Helper()
	harness.Eventually(r, func() error {
		r.read()
		return harness.Equal("the limit of "+role, r.limitOf(role), want)
	})
}

func (r *rig) settingsOf(role, want string) error {
	return harness.Equal("roles "+role+" with "+want, r.db.Count(
		"SELECT count(*) FROM pg_roles WHERE rolname = $1 AND coalesce(array_to_string(rolconfig, ','), '') = $2", role, want), 1)
}

func (r *rig) allowLimits(roles string) {
	r.db.Exec("ALTER ROLE monitor CREATEROLE; GRANT " + roles + " TO monitor WITH ADMIN OPTION")
}

func TestTheWall(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.db.Exec("CREATE ROLE greedy LOGIN CONNECTION LIMIT 30; ALTER ROLE greedy SET idle_in_transaction_session_timeout = '5min'")
		r.allowLimits("app, greedy")
		r.roleLimits = map[string]int{"app": 5, "greedy": 2}

		for range 2 {
			r.watch.read(r.Context(), r.facts)
		}
		harness.Must(r, harness.Equal("the limit before the status shows the way back", r.limitOf("greedy"), 30))
		r.waitLimit("greedy", 2)
		harness.Must(r, r.settingsOf("greedy", "idle_in_transaction_session_timeout=60000ms"))
		if opened, err := r.tryConnect(r.db.URL("greedy"), "127.0.0.2", 50); len(opened) != 2 || !strings.Contains(fmt.Sprint(err), "too many connections for role") {
			r.Errorf("opened %d, then: %v", len(opened), err)
		}
		r.connect(r.db.URL(pgtest.App), "127.0.0.3", 5)

		r.roleLimits["app"] = 9
		r.watch.raise(r.Context(), r.facts)
		harness.Must(r, harness.Equal("a raised limit", r.limitOf("app"), 9))
		r.roleLimits["app"], r.watch.wall.lowerAfter = 0, time.Hour
		r.read()
		harness.Must(r, harness.Equal("a limit that has just become too high", r.limitOf("app"), 9))
		r.failOver()
		r.waitLimit("app", 1)
		r.db.Exec("ALTER ROLE app CONNECTION LIMIT -1")
		r.waitLimit("app", 1)

		delete(r.roleLimits, "greedy")
		r.waitLimit("greedy", 30)
		harness.Must(r, r.settingsOf("greedy", "idle_in_transaction_session_timeout=5min"))
		r.budget.Spec.Connection = nil
		r.waitLimit("app", -1)
		harness.Must(r, r.settingsOf("app", ""))
		harness.Must(r, harness.Equal("limited roles", len(r.read().LimitedRoles), 0))
	})
}

func TestARoleThatCannotBeLimitedLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	r.db.Exec("CREATE ROLE denied; CREATE ROLE locked CONNECTION LIMIT 0")
	r.allowLimits("app, locked")
	for role, problem := range map[string]string{
		"absent": "does not exist", "denied": "ADMIN option", "locked": "locked it out", "monitor": "own role", pgtest.Superuser: "superuser",
	} {
		r.roleLimits = map[string]int{role: 3, "app": len(role)}
		r.waitCondition(observed, v1alpha1.ReasonRoleLimitFailed, problem)
		r.waitLimit("app", len(role))
	}
	harness.Must(t, harness.Equal("limited roles", r.db.Count("SELECT count(*) FROM pg_roles WHERE rolconnlimit > 0"), 1))

	r.roleLimits = map[string]int{"app": 3}
	r.waitCondition(observed, v1alpha1.ReasonObserved, "")
	r.db.Shutdown()
	r.budget.Spec.Connection = nil
	r.waitCondition(observed, v1alpha1.ReasonRoleLimitFailed, "Put spec.connection back")
}
