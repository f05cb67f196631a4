package rolelimit

import (
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

func TestDecide(t *testing.T) {
	type records = map[string]v1alpha1.LimitedRole
	now := time.Unix(1000, 0)
	lately, longAgo := now.Add(-19*time.Second), now.Add(-20*time.Second)
	// app has a timeout of 1min. Its note, if any, says that it had 30 connections and 5min.
	app := func(limit int, notedBy string) postgres.Role {
		role := postgres.Role{Name: "app", Limit: limit, Settings: []string{"idle_in_transaction_session_timeout=1min"}}
		if notedBy != "" {
			role.Comment = fmt.Sprintf(`poolbudget.io/earlier: {"budget":%q,"connectionLimit":30,"idleInTransactionTimeout":"5min"}`, notedBy)
		}
		return role
	}
	recorded, full := records{"app": {Name: "app", Limit: 9, PreviousLimit: 40, PreviousIdleInTransactionTimeout: "7min"}}, records{}
	for i := range MaxRecords {
		full[fmt.Sprint(i)] = v1alpha1.LimitedRole{}
	}
	for name, test := range map[string]struct {
		in           Input
		askedTimeout time.Duration
		action       Action
		limit        int
		timeout      string
		// previous is the limit to give back later.
		previous int
		needed   time.Time
		problem  error
	}{
		"a first limit":            {in: Input{Role: app(-1, ""), Wanted: 5}, action: Limit, limit: 5, timeout: "1min", previous: -1, needed: now},
		"below the role's own":     {in: Input{Role: app(30, ""), Wanted: 5}, action: Limit, limit: 5, timeout: "1min", previous: 30},
		"with a timeout":           {in: Input{Role: app(30, ""), Wanted: 5}, askedTimeout: time.Second, action: Limit, limit: 5, timeout: "1000ms", previous: 30},
		"a rise":                   {in: Input{Role: app(9, "orders"), Wanted: 12, Records: recorded, Needed: lately}, action: Limit, limit: 12, timeout: "5min", previous: 30, needed: now},
		"a fall that must wait":    {in: Input{Role: app(9, "orders"), Wanted: 2, Records: recorded, Needed: lately}, action: Limit, limit: 9, timeout: "5min", previous: 30, needed: lately},
		"a fall that has waited":   {in: Input{Role: app(9, "orders"), Wanted: 2, Records: recorded, Needed: longAgo}, action: Limit, limit: 2, timeout: "5min", previous: 30, needed: longAgo},
		"an earlier budget's role": {in: Input{Role: app(9, "old"), Wanted: 2}, action: Limit, limit: 9, timeout: "5min", previous: 30, needed: now},

		"missing":      {in: Input{Wanted: 5, Records: recorded}, action: Forget, problem: ErrNoSuchRole},
		"locked out":   {in: Input{Role: app(0, ""), Wanted: 5}, problem: postgres.ErrLockedOut},
		"a superuser":  {in: Input{Role: postgres.Role{Name: "app", Superuser: true}, Wanted: 5}, problem: postgres.ErrSuperuser},
		"one too many": {in: Input{Role: app(-1, ""), Wanted: 5, Records: full}, problem: ErrTooManyRoles},

		"back from the note":      {in: Input{Role: app(9, "orders"), Records: recorded}, action: Restore, limit: 30, timeout: "5min"},
		"back from the record":    {in: Input{Role: app(9, ""), Records: recorded}, action: Restore, limit: 40, timeout: "7min"},
		"locked out meanwhile":    {in: Input{Role: app(0, "orders"), Records: recorded}, action: Restore, timeout: "5min"},
		"recorded, never changed": {in: Input{Role: app(8, ""), Records: records{"app": {PreviousLimit: 8, KeepsOwnTimeout: true}}}, action: TryRestore, limit: 8, timeout: "1min"},
		"taken over":              {in: Input{Role: app(9, "other"), Records: recorded}, action: Forget},
		"dropped":                 {in: Input{Records: recorded}, action: Forget},
	} {
		t.Run(name, func(t *testing.T) {
			in := test.in
			in.Budget, in.LowerAfter = &v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: "orders"}}, 20*time.Second
			if test.askedTimeout > 0 {
				in.Budget.Spec.RoleLimits = &v1alpha1.RoleLimits{IdleInTransactionTimeout: &metav1.Duration{Duration: test.askedTimeout}}
			}
			got := Decide(in, now)
			if got.Action != test.action || got.Limits != (postgres.RoleLimits{Connections: test.limit, IdleInTransaction: test.timeout}) ||
				got.Record.PreviousLimit != int64(test.previous) || !got.Needed.Equal(test.needed) || !errors.Is(got.Problem, test.problem) {
				t.Errorf("got %+v", got)
			}
			if noted := got.Note != nil && got.Note.Budget == "orders" && got.Note.Connections == test.previous; noted != (test.action == Limit) {
				t.Errorf("the note is %+v", got.Note)
			}
		})
	}
}
