package server

import (
	"errors"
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

func TestRoleLimitsRiseAtOnceFallLaterAndAreGivenBack(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.db.Exec("CREATE ROLE greedy LOGIN CONNECTION LIMIT 30; ALTER ROLE greedy SET idle_in_transaction_session_timeout = '5min'")
		r.allowLimits("app, greedy")
		r.roleLimits = map[string]int{"app": 5, "greedy": 2}
		r.askForTimeout()
		r.waitLimit("greedy", 2)
		harness.Must(r, r.settingsOf("greedy", "idle_in_transaction_session_timeout=60000ms"))
		if opened, err := r.tryConnect(r.db.URL("greedy"), "127.0.0.2", 50); len(opened) != 2 || !strings.Contains(fmt.Sprint(err), "too many connections for role") {
			r.Errorf("opened %d, then: %v", len(opened), err)
		}
		r.connect(r.db.URL(pgtest.App), "127.0.0.3", 5)

		r.roleLimits["app"] = 9
		r.monitor.applyLimits(r.Context(), r.facts)
		harness.Must(r, harness.Equal("a raised limit", r.limitOf("app"), 9))
		r.roleLimits["app"], r.monitor.limiter.lowerAfter = 1, time.Hour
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

const (
	ownTimeout = "idle_in_transaction_session_timeout=5min"
	ownComment = "It's ours.\nAsk \\ \"data\" first.\n"
)

// addOld adds a role with settings of its own.
func (r *rig) addOld() {
	r.db.Exec("CREATE ROLE old LOGIN CONNECTION LIMIT 30; ALTER ROLE old SET idle_in_transaction_session_timeout = '5min';" +
		"COMMENT ON ROLE old IS $$" + ownComment + "$$")
	r.allowLimits("old")
}

func (r *rig) askForTimeout() {
	r.budget.Spec.RoleLimits = &v1alpha1.RoleLimits{IdleInTransactionTimeout: duration(time.Minute)}
}

// waitOldBack waits until the role is as addOld made it.
func (r *rig) waitOldBack() {
	r.Helper()
	r.waitLimit("old", 30)
	harness.Must(r, r.settingsOf("old", ownTimeout))
	harness.Must(r, harness.Equal("roles with the comment", r.db.Count("SELECT count(*) FROM pg_shdescription WHERE description = $1", ownComment), 1))
	harness.Must(r, harness.Equal("limited roles", len(r.read().LimitedRoles), 0))
}

func TestATimeoutIsSetOnlyWhileItIsAskedFor(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.addOld()
		r.allowLimits("app")
		r.budget.Spec.RoleLimits = &v1alpha1.RoleLimits{}
		r.roleLimits = map[string]int{"app": 5, "old": 2}
		settings := func(app, old string) {
			r.Helper()
			r.waitLimit("old", 2)
			harness.Must(r, errors.Join(r.settingsOf("app", app), r.settingsOf("old", old)))
		}
		settings("", ownTimeout)

		const later, asked = "idle_in_transaction_session_timeout=7min", "idle_in_transaction_session_timeout=60000ms"
		r.db.Exec("ALTER ROLE old SET idle_in_transaction_session_timeout = '7min'")
		settings("", later)
		r.askForTimeout()
		settings(asked, asked)
		r.failOver()
		r.budget.Spec.RoleLimits.IdleInTransactionTimeout = nil
		settings("", later)

		r.db.Exec("ALTER ROLE old SET idle_in_transaction_session_timeout = '5min'")
		r.roleLimits = nil
		r.waitOldBack()
	})
}

func TestARolesOwnSettingsOutliveTheBudget(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.addOld()
		r.askForTimeout()
		limit := func(connections int) {
			r.Helper()
			r.roleLimits = map[string]int{"old": connections}
			r.waitLimit("old", connections)
		}
		recreate := func(name string) {
			r.budget.Name, r.budget.Status, r.roleLimits = name, v1alpha1.DatabaseBudgetStatus{}, nil
			r.failOver()
		}

		r.Log("The new budget limits the role too, under the same name or another.")
		limit(2)
		for i, name := range []string{"orders", "renamed"} {
			recreate(name)
			limit(3 + i)
			harness.Must(r, harness.Equal("the record", r.read().LimitedRoles[0],
				v1alpha1.LimitedRole{Name: "old", Limit: int64(3 + i), PreviousLimit: 30, PreviousIdleInTransactionTimeout: "5min"}))
		}
		r.roleLimits = nil
		r.waitOldBack()

		r.Log("The new budget does not limit it. One of another name leaves it alone.")
		limit(2)
		recreate("rename")
		r.read()
		harness.Must(r, harness.Equal("the limit", r.limitOf("old"), 2))
		recreate("renamed")
		r.waitOldBack()

		r.Log("A note that someone overwrites is put back from the status.")
		limit(2)
		r.db.Exec("COMMENT ON ROLE old IS $$" + ownComment + "$$")
		r.read()
		recreate("renamed")
		r.waitOldBack()
	})
}

func TestARecordOfVersion010MovesToTheRole(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.addOld()
		r.askForTimeout()
		r.db.Exec("ALTER ROLE old CONNECTION LIMIT 4; ALTER ROLE old SET idle_in_transaction_session_timeout = '60000ms'")
		record := v1alpha1.LimitedRole{Name: "old", Limit: 4, PreviousLimit: 30, PreviousIdleInTransactionTimeout: "5min"}
		r.budget.Status.LimitedRoles, r.roleLimits = []v1alpha1.LimitedRole{record}, map[string]int{"old": 4}
		r.failOver()
		harness.Must(r, harness.Equal("the record", r.read().LimitedRoles[0], record))
		harness.Must(r, errors.Join(harness.Equal("the limit", r.limitOf("old"), 4), r.settingsOf("old", "idle_in_transaction_session_timeout=60000ms")))

		r.budget.Status, r.roleLimits = v1alpha1.DatabaseBudgetStatus{}, nil
		r.failOver()
		r.waitOldBack()
	})
}

func TestARoleThatIsLockedOutMeanwhileStaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	r.addOld()
	r.askForTimeout()
	r.roleLimits = map[string]int{"old": 2}
	r.waitLimit("old", 2)
	r.db.Exec("ALTER ROLE old CONNECTION LIMIT 0")
	r.roleLimits = nil
	r.read()
	harness.Must(t, harness.Equal("the limit", r.limitOf("old"), 0))
	r.db.Exec("ALTER ROLE old CONNECTION LIMIT 30")
	r.waitOldBack()
}
