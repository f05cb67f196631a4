package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func (r pluginResult) lacks(phrases ...string) error {
	for _, phrase := range phrases {
		if r.has(r.code, phrase) == nil {
			return fmt.Errorf("want no %q, got:\n%s", phrase, r.text)
		}
	}
	return nil
}

func TestStatusShowsRunningSizesBesidePlannedOnes(t *testing.T) {
	t.Parallel()
	s := cluster.DatabaseScope(t)
	s.ApplyBudget("maxConnections: 24\nmode: Observe" + kube.ConnectionSpec)
	s.Deploy(kube.App{Name: "api", Replicas: 3, Pools: kube.Pool(2, 10)})
	s.WaitHeld(30, 0)
	s.WaitCondition(v1alpha1.ConditionServerObserved, metav1.ConditionFalse, v1alpha1.ReasonInvalidSecret)
	status, explained := plugin(t, "", "status", s.Name), plugin(t, "", "explain", "deploy/api", "-n", s.Name)
	harness.Must(t, status.has(cli.ExitOK, "/api 4 5 3 × own", "In Enforce it would not be Ready", "has not been seen yet"))
	harness.Must(t, status.lacks("Stalled", "kubectl", "spec.connection", "confirm"))
	harness.Must(t, explained.has(cli.ExitOK, "size: its own. In Enforce it would be 5", "ready own none"))
	harness.Must(t, explained.lacks("restart", "rollout", " 0 none"))

	s.ApplyBudget("maxConnections: 23\nmode: Warn")
	s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("seen", b.Status.ObservedGeneration, b.Generation)
	})
	s.Restart("api")
	s.WaitSizes("api", 5, 5, 5)
	s.ApplyBudget("maxConnections: 100")
	s.WaitPlan("Deployment api 4×10")
	harness.Must(t, plugin(t, "", "status", s.Name).has(cli.ExitOK, "/api 4 10 3 × 5 4 × 2"))
}

func TestExplainKnowsThatAJobHasEnded(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 50")
	job := func(name string, runFor time.Duration, deadline int64) *batchv1.Job {
		spec := s.CronJob(kube.App{Name: name, Pools: kube.Pool(2, 5), RunFor: runFor}).Spec.JobTemplate.Spec
		spec.ActiveDeadlineSeconds, spec.Template.Spec.RestartPolicy = &deadline, corev1.RestartPolicyNever
		return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	}
	s.Apply(job("done", time.Second, 3600), job("late", time.Hour, 1), s.CronJob(kube.App{Name: "report", Pools: kube.Pool(2, 5), RunFor: time.Second}))
	s.Kubectl("create", "job", "run", "--from=cronjob/report")
	explain := func(name string, phrases ...string) {
		t.Helper()
		harness.Eventually(t, func() error { return plugin(t, "", "explain", name, "-n", s.Name).has(cli.ExitOK, phrases...) })
		harness.Must(t, plugin(t, "", "explain", name, "-n", s.Name).lacks("has not joined", "none is planned for this kind"))
	}
	explain("job/done", "/done has finished", "no budget plans for it")
	explain("pod/"+strings.TrimSpace(s.Kubectl("get", "pods", "--selector=app=done", "--output=jsonpath={.items[0].metadata.name}")), "/done has finished")
	explain("job/late", "/late has failed (DeadlineExceeded)")
	explain("job/run", "/run has finished")
	explain("cronjob/report", "/report draws on")

	s.Apply(kube.Claim("done", kube.Pools(2, 5)))
	kube.Says(t, s.WaitClaim("done", v1alpha1.ReasonNothingSelected), "Jobs that have ended do not count")
	explain("job/done", "/done has finished")
}

func TestAClaimInObserveIsOnlyToldThatItDoesNotFit(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23\nmode: Observe")
	s.Deploy(kube.App{Name: "api", Replicas: 3})
	s.Apply(`{apiVersion: poolbudget.io/v1alpha1, kind: PoolClaim, metadata: {name: api},
  spec: {budget: $SCOPE, selector: {matchLabels: {app: api}}, pools: [{driver: hikari, min: 8, max: 10}]}}`)
	status := func() pluginResult { return plugin(t, "", "status", "-n", s.Name) }
	harness.Eventually(t, func() error {
		return status().has(cli.ExitOK, "is Ready", "In Enforce it would not be Ready", "floors add up to 32", "3 × own")
	})
	harness.Must(t, harness.Equal("Stalled", strings.Contains(s.Kubectl("get", "poolclaim/api", "databasebudget/"+s.Name, "--output=yaml"), "Stalled"), false))
	harness.Eventually(t, func() error { return plugin(t, "", "status", s.Name).has(cli.ExitOK, "/api 4 8 own") })
	harness.Must(t, plugin(t, "", "explain", "deploy/api", "-n", s.Name).has(cli.ExitOK, "ready own none"))
	_, err := s.Scale("api", 4)
	harness.Must(t, err)
	harness.Eventually(t, func() error { return plugin(t, "", "status", s.Name).has(cli.ExitOK, "1 × own; others own") })
}

func TestAClaimShowsNoUsageWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	s, db := cluster.DatabaseScope(t), pgtest.Start(t, pgtest.Options{})
	s.Monitor(db)
	s.ApplyBudget("maxConnections: 100\nmode: Observe" + kube.ConnectionSpec)
	s.Deploy(kube.App{Name: "api", Replicas: 1})
	s.Apply(`{apiVersion: poolbudget.io/v1alpha1, kind: PoolClaim, metadata: {name: api},
  spec: {budget: $SCOPE, selector: {matchLabels: {app: api}}, pools: [{size: 2, user: app}]}}`)
	conn, err := pgconn.Connect(t.Context(), db.URL(pgtest.App))
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Conn().Close() })
	shows := func(want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			return harness.Equal("connections", s.Kubectl("get", "poolclaim/api", "--output=jsonpath={.status.workloads[0].usage.connections}"), want)
		})
	}
	shows("1")
	db.Shutdown()
	shows("")
}
