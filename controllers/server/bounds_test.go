package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/rolelimit"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestTenantsTextCannotMakeTheStatusTooLarge(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	long := strings.Repeat("<", 100_000)
	r.addWorkload(long, "127.0.0.2", 1)
	r.connect(r.db.URL(pgtest.App), "127.0.0.2", 3)
	for i := range 100 {
		r.unlistedRoles = append(r.unlistedRoles, advice.UnlistedRole{Name: fmt.Sprint(i, long), Workload: usage.Ref{Kind: long, Namespace: "shop", Name: long}})
	}
	r.allowLimits("app")
	r.askForTimeout()
	r.roleLimits = map[string]int{"app": 5}
	r.db.Exec("ALTER ROLE app SET idle_in_transaction_session_timeout = '" + strings.Repeat(" ", 100_000) + "5min'")

	r.waitCondition(v1alpha1.ConditionUsageWithinGrants, v1alpha1.ReasonGrantExceeded, "Pod <<<")
	status := r.read()
	stored, err := json.Marshal(status)
	harness.Must(t, err)
	if len(stored) > 400_000 || len(status.Advice) != v1alpha1.MaxAdvice || len(status.Usage.Holders) != 1 {
		t.Errorf("the status has %d bytes, %d pieces of advice and %d holders", len(stored), len(status.Advice), len(status.Usage.Holders))
	}
	r.roleLimits = nil
	r.waitLimit("app", -1)
	harness.Must(t, r.settingsOf("app", "idle_in_transaction_session_timeout=300000ms"))
}

func TestTheListOfLimitedRolesIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, 15)
	r.db.Exec(fmt.Sprintf("ALTER ROLE monitor CREATEROLE; DO $$ BEGIN FOR i IN 0..%d LOOP EXECUTE 'CREATE ROLE r' || i; END LOOP; END $$", rolelimit.MaxRecords))
	r.roleLimits = map[string]int{}
	for i := range rolelimit.MaxRecords + 1 {
		r.roleLimits[fmt.Sprint("r", i)] = 1
	}
	r.waitCondition(observed, v1alpha1.ReasonRoleLimitFailed, "roles already")
	harness.Must(t, harness.Equal("records", len(r.read().LimitedRoles), rolelimit.MaxRecords))
	harness.Must(t, harness.Equal("limited roles", r.db.Count("SELECT count(*) FROM pg_roles WHERE rolconnlimit > 0"), rolelimit.MaxRecords))
}
