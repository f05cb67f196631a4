package scan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestTheServersReadingsBeatTheManifests(t *testing.T) {
	ref := workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}
	api := scan.Workload{Ref: ref, PeakPods: 4, Object: &workload.Object{Ref: ref, Scale: workload.Scale{Replicas: 2}}, Template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "api", Env: []corev1.EnvVar{{Name: "DATABASE_URL", Value: "postgres://db/shop"}, {Name: "DB_POOL", Value: "10"}},
	}}}}}
	holding := func(kind, namespace string, connections int64) v1alpha1.Observation {
		counts := v1alpha1.ConnectionCounts{Connections: connections}
		holder := v1alpha1.Holder{Kind: kind, Namespace: namespace, Name: "api", ConnectionCounts: counts}
		return v1alpha1.Observation{Usage: &v1alpha1.Usage{ConnectionCounts: counts, Undeclared: connections, UndeclaredHolders: []v1alpha1.Holder{holder}}}
	}
	aboveGrant := v1alpha1.Observation{Usage: &v1alpha1.Usage{Holders: []v1alpha1.Holder{
		{Kind: "Deployment", Namespace: "shop", Name: "cart", ConnectionCounts: v1alpha1.ConnectionCounts{Connections: 4}, Granted: 1},
	}}}
	for name, test := range map[string]struct {
		status      v1alpha1.DatabaseBudgetStatus
		verdict     scan.Verdict
		connections int64
	}{
		"no readings":                    {v1alpha1.DatabaseBudgetStatus{}, scan.Within, 40},
		"fewer than it may open":         {v1alpha1.DatabaseBudgetStatus{Observation: holding("Deployment", "shop", 12)}, scan.Within, 40},
		"more than was read":             {v1alpha1.DatabaseBudgetStatus{Observation: holding("Deployment", "shop", 70)}, scan.CannotTell, 70},
		"more than its pods account for": {v1alpha1.DatabaseBudgetStatus{Observation: holding("Deployment", "shop", 30)}, scan.CannotTell, 40},
		"a few of one that is not seen":  {v1alpha1.DatabaseBudgetStatus{Observation: holding("Deployment", "other", 2)}, scan.CannotTell, 42},
		"a member above its grant":       {v1alpha1.DatabaseBudgetStatus{Planned: 5, Observation: aboveGrant}, scan.CannotTell, 45},
		"more than there are":            {v1alpha1.DatabaseBudgetStatus{Observation: holding("Deployment", "shop", 97)}, scan.Over, 97},
		"a client that is not seen":      {v1alpha1.DatabaseBudgetStatus{Observation: holding("Deployment", "other", 70)}, scan.Over, 110},
		"a role that may be its":         {v1alpha1.DatabaseBudgetStatus{Observation: holding("Role", "", 70)}, scan.CannotTell, 70},
		"members that are not seen":      {v1alpha1.DatabaseBudgetStatus{Planned: 60}, scan.Over, 100},
		"a smaller server":               {v1alpha1.DatabaseBudgetStatus{Observation: v1alpha1.Observation{Server: &v1alpha1.ObservedServer{MaxConnections: 30}}}, scan.Over, 40},
	} {
		budget := &v1alpha1.DatabaseBudget{Spec: v1alpha1.DatabaseBudgetSpec{MaxConnections: 100, Connection: &v1alpha1.Connection{}}, Status: test.status}
		budget.Name = "orders"
		got := scan.Scan(scan.Input{Workloads: []scan.Workload{api}, Budgets: []*demand.Budget{demand.NewBudget(budget)}}, scan.Options{})
		if got.Verdict != test.verdict || got.Connections != test.connections {
			t.Errorf("%s: got %s with %d, want %s with %d", name, got.Verdict, got.Connections, test.verdict, test.connections)
		}
	}
}

func TestTheServerShowsWhoConnectsToIt(t *testing.T) {
	running := func(name, image string, env ...corev1.EnvVar) scan.Workload {
		ref := workload.Ref{Kind: "Deployment", Namespace: "shop", Name: name}
		template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: image, Env: env}}}}
		return scan.Workload{Ref: ref, PeakPods: 1, Object: &workload.Object{Ref: ref}, Template: template}
	}
	hidden := corev1.EnvVar{Name: "DATABASE_URL", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "url"}}}
	workloads := []scan.Workload{running("api", "api", hidden, corev1.EnvVar{Name: "DB_POOL", Value: "40"}), running("silent", "silent"), running("bouncer", "pgbouncer")}
	usage := &v1alpha1.Usage{}
	for _, w := range workloads {
		usage.UndeclaredHolders = append(usage.UndeclaredHolders,
			v1alpha1.Holder{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, ConnectionCounts: v1alpha1.ConnectionCounts{Connections: 30}})
	}
	budget := &v1alpha1.DatabaseBudget{Spec: v1alpha1.DatabaseBudgetSpec{MaxConnections: 200}}
	budget.Name, budget.Status.Usage = "orders", usage
	got := scan.Scan(scan.Input{Workloads: workloads, Budgets: []*demand.Budget{demand.NewBudget(budget)}}, scan.Options{})
	if got.Clients[0].Pools[0].MaybePooled || len(got.NoSign) > 0 || got.Poolers[0].Connections != 30 || got.ReadConnections != 100 {
		t.Errorf("want a direct client of 40, a pooler of 30 and another of 30, got %+v", got)
	}
}
