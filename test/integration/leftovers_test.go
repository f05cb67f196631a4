package integration

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// These are about pods that outlast, or come outside, what their workload asks for now.

func TestADeploymentOnAFullBudgetCanBeDeletedLeavingItsPods(t *testing.T) {
	s := kindScope(t)
	app := kindApp
	app.Replicas = 4
	s.Deploy(app)
	s.Kubectl("delete", "deployment", "app", "--cascade=orphan", "--timeout", harness.Timeout.String())
	s.WaitPods("app", 4, 0)
}

func TestASuspendedCronJobCanBeRunByHandOnAFullBudget(t *testing.T) {
	s := kindScope(t)
	run := kube.App{Name: "app", Pools: "- {size: 4}", RunFor: time.Hour}
	s.Apply(s.Deployment(kube.App{Name: "web", Replicas: 1, Pools: kube.Pool(1, 20)}))
	s.Apply(&batchv1.CronJob{ObjectMeta: kindMeta, Spec: batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: s.Template(run)}},
	}})
	s.WaitPlan("CronJob app 0×4", "Deployment web 2×10")
	s.Kubectl("create", "job", "by-hand", "--from=cronjob/app")
	s.WaitPods("app", 1, 0)
	s.WaitPlan("CronJob app 1×4", "Deployment web 2×8")
}

func TestAFinishedJobLeavesTheBudget(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23\nreserves: {named: [{name: hooks, connections: 5}]}")
	hook := kube.App{Name: "app", Pools: "- {size: 5, reserve: hooks}", RunFor: time.Millisecond}
	s.Apply(&batchv1.Job{ObjectMeta: kindMeta, Spec: batchv1.JobSpec{Template: s.Template(hook)}})
	s.Kubectl("wait", "job/app", "--for=condition=Complete", "--timeout", harness.Timeout.String())
	s.WaitPlan()
	s.ApplyBudget("maxConnections: 23")
}
