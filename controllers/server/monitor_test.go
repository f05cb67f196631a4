package server

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

const (
	observed = v1alpha1.ConditionServerObserved
	within   = v1alpha1.ConditionUsageWithinGrants
)

func TestServerObserved(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.waitCondition(observed, v1alpha1.ReasonObserved, "max_connections 100 with 3 reserved")
		r.db.Restart(map[string]string{"max_connections": "80"})
		if status := r.read(); status.Server.MaxConnections != 80 {
			r.Errorf("the reading after a restart gave %+v", status.Conditions)
		}
		r.waitCondition(observed, v1alpha1.ReasonLimitsDiffer, "max_connections 80 with 3 reserved, and the budget says 100 with 3 reserved. The plan uses the smaller remainder, 77.")
		r.budget.Spec.MaxConnections = 80

		r.db.Exec("REVOKE pg_monitor FROM monitor")
		r.waitCondition(observed, v1alpha1.ReasonMissingPrivilege, "GRANT pg_monitor")
		r.waitCondition(within, v1alpha1.ReasonNotObserved, "")

		r.db.Shutdown()
		r.waitCondition(observed, v1alpha1.ReasonUnreachable, "connection refused")
		r.failOver()
		if status := r.read(); status.Server.MaxConnections != 80 || status.Usage == nil {
			r.Errorf("an outage lost the last figures: %+v", status)
		}

		r.budget.Spec.Connection = nil
		if status := r.read(); !reflect.DeepEqual(status, v1alpha1.DatabaseBudgetStatus{}) {
			r.Errorf("without spec.connection the status is %+v", status)
		}
	})
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	r.waitCondition(observed, v1alpha1.ReasonObserved, "")
	r.setSecret(r.monitorURL("hunter3"))
	r.waitCondition(observed, v1alpha1.ReasonUnreachable, "password authentication failed")
	r.db.Exec("ALTER ROLE monitor PASSWORD 'hunter3'")
	r.waitCondition(observed, v1alpha1.ReasonObserved, "")
	harness.Eventually(t, func() error { return harness.Equal("the operator's connections", r.db.Connections("monitor"), 1) })

	r.setSecret(r.monitorURL("hunter3") + "&passfile=" + t.TempDir())
	r.waitCondition(observed, v1alpha1.ReasonInvalidSecret, `Secret db/monitor: the connection string in key "uri" cannot be used: passfile names a file`)
	ref := &r.budget.Spec.Connection.SecretRef
	ref.Key = "url"
	r.waitCondition(observed, v1alpha1.ReasonInvalidSecret, `it has no key "url"`)
	ref.Name = "absent"
	r.waitCondition(observed, v1alpha1.ReasonInvalidSecret, "not found")
	ref.Namespace = "shop"
	r.waitCondition(observed, v1alpha1.ReasonInvalidSecret, "databaseNamespaces")
}

func TestAFullServerIsStillReadThroughARotation(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	r.db.Restart(map[string]string{"max_connections": "10"})
	r.read()
	r.db.Exec("ALTER ROLE monitor PASSWORD 'hunter3'")
	harness.Eventually(t, func() error {
		_, _ = r.tryConnect(r.db.URL(pgtest.App), "127.0.0.2", 10) // The last one is refused.
		return harness.Equal("connections", r.read().Usage.Connections, 6)
	})
	r.setSecret(r.monitorURL("hunter3"))
	refusals := r.db.Refusals()
	harness.Eventually(t, func() error {
		r.read()
		harness.Must(t, r.monitor.failure)
		return harness.Equal("tried the new password", r.db.Refusals() > refusals, true)
	})
}

func TestAnExcessIsNamedOnceItLasts(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.addWorkload("api", "127.0.0.2", 5)
		r.addWorkload("greedy", "127.0.0.3", 2)
		r.freeReserve = 2
		r.connect(r.db.URL(pgtest.App), "127.0.0.2", 5)
		r.connect(r.db.URL(pgtest.App), "127.0.0.4", 2)
		r.waitCondition(within, v1alpha1.ReasonWithinGrants, "")

		greedy := r.connect(r.db.URL(pgtest.App), "127.0.0.3", 20)
		harness.Must(r, harness.Equal("after one reading", r.read().Conditions[1].Reason, v1alpha1.ReasonWithinGrants))
		r.waitCondition(within, v1alpha1.ReasonGrantExceeded, "Pod greedy-1 of Deployment shop/greedy holds 20 connections on a grant of 2.")
		harness.Must(r, harness.Equal("usage", fmt.Sprint(*r.read().Usage),
			"{{27 0 0} 2 [{Deployment shop greedy {20 0 0} 2 0} {Deployment shop api {5 0 0} 5 0}] [{Role  app {2 0 0} 0 0}]}"))

		before := r.read()
		// The new leader's first reading comes a minute after its start.
		r.options.Clock = clocktesting.NewFakeClock(time.Now().Add(-time.Minute))
		r.failOver()
		r.options.Clock = clock.RealClock{}
		harness.Consistently(r, time.Second, func() error {
			if after := r.read(); !reflect.DeepEqual(after, before) {
				return fmt.Errorf("a new leader changed the status from %+v to %+v", before, after)
			}
			return nil
		})

		greedy.close()
		r.waitCondition(within, v1alpha1.ReasonWithinGrants, "")
		r.connect(r.db.URL(pgtest.App), "127.0.0.4", 1)
		r.waitCondition(within, v1alpha1.ReasonUndeclaredConnections, `role "app" holds 3 (from 127.0.0.4)`)
	})
}
