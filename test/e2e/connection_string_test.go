package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestPgxpoolObeysASizeAddedToAURLInASecret(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{}), cluster.Scope(t)
	s.ApplyBudget("maxConnections: 31")
	for _, source := range []string{"key", "all"} {
		db.Exec("CREATE ROLE from_" + source + " LOGIN")
		url := db.URL("from_"+source) + "&pool_max_conns=50"
		secret := corev1.LocalObjectReference{Name: source}
		s.Apply(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: source}, StringData: map[string]string{"DATABASE_URL": url}})

		deployment := s.Deployment(kube.App{Name: source, Replicas: 1, Pools: `- {driver: pgxpool, min: 2, max: 7, separator: "&"}`})
		container := &deployment.Spec.Template.Spec.Containers[0]
		if source == "all" {
			container.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: secret}}}
		} else {
			container.Env = append(container.Env, corev1.EnvVar{Name: "DATABASE_URL", ValueFrom: &corev1.EnvVarSource{
				SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: "DATABASE_URL"},
			}})
		}
		s.Apply(deployment)
	}

	// The program asks for connections until its pool gives no more.
	s.WaitRollout("key")
	s.WaitRollout("all")
	harness.Consistently(t, time.Second, func() error {
		return harness.Equal("connections", [2]int{db.Connections("from_key"), db.Connections("from_all")}, [2]int{7, 7})
	})
	if pods := s.Kubectl("get", "pods", "--output=yaml"); strings.Contains(pods, "postgres://") {
		t.Errorf("a Secret's value is in a pod:\n%s", pods)
	}
}
