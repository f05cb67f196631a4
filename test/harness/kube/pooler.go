package kube

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// PoolerSample is the YAML block of docs/pgbouncer.md that holds this text, moved into the scope.
func (s *Scope) PoolerSample(holding string) string {
	s.T.Helper()
	return strings.NewReplacer("namespace: db", "namespace: $SCOPE", "orders}", "$SCOPE}").Replace(harness.Sample(s.T, "docs/pgbouncer.md", "yaml", holding))
}

// InstallPgBouncer installs the chart as the manual does, in front of a server, with these further flags for Helm.
func (s *Scope) InstallPgBouncer(db *pgtest.Postgres, flags ...string) {
	s.T.Helper()
	values := filepath.Join(s.T.TempDir(), "values.yaml")
	harness.Must(s.T, os.WriteFile(values, []byte(s.PoolerSample("# values.yaml")), 0o600))
	_, err := s.Cluster.Helm(append([]string{
		"upgrade", "--install", "pgbouncer", harness.Path("charts/pgbouncer"), "--namespace", s.Name, "--values", values,
		"--set=image=pgbouncer:1.24,podLabels.app=pgbouncer,shutdownDelaySeconds=3,terminationGracePeriodSeconds=8,resources=null,budget=" + s.Name,
		fmt.Sprintf("--set=databases.orders=host=%s port=%d", db.Host, db.Port),
	}, flags...)...)
	harness.Must(s.T, err)
	s.WaitRollout("pgbouncer")
}

// PoolerURL connects to a pod of the manual's pooler.
func PoolerURL(pod corev1.Pod, user string) string {
	return fmt.Sprintf("postgres://%s:%[1]s-password@%s:6432/orders?sslmode=disable", user, pod.Status.PodIP)
}

// WaitPoolers waits until PoolersInSync has this reason for the budget's present spec, and says every part.
func (s *Scope) WaitPoolers(reason string, parts ...string) {
	s.T.Helper()
	s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error { return poolersAre(budget, reason, parts) })
}

// WaitShares waits until the first pooler is in sync at these shares, written as "api=10 reports=2".
func (s *Scope) WaitShares(want string) {
	s.T.Helper()
	s.WaitBudget(func(budget *v1alpha1.DatabaseBudget) error {
		if err := poolersAre(budget, v1alpha1.ReasonInSync, nil); err != nil {
			return err
		}
		var got []string
		for _, share := range budget.Status.Poolers[0].Shares {
			got = append(got, fmt.Sprintf("%s=%d", share.User, share.Size))
		}
		return harness.Equal("shares", strings.Join(got, " "), want)
	})
}

func poolersAre(budget *v1alpha1.DatabaseBudget, reason string, parts []string) error {
	condition := meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionPoolersInSync)
	matches := condition != nil && condition.Reason == reason && condition.ObservedGeneration == budget.Generation
	for _, part := range parts {
		matches = matches && strings.Contains(condition.Message, part)
	}
	if !matches {
		return fmt.Errorf("want %s saying %q at generation %d, got %+v", reason, parts, budget.Generation, condition)
	}
	return nil
}
