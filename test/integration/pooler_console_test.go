package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

func TestPoolerThatIsNotAsDeclaredIsNamed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		version      string
		options      pgtest.PgBouncerOptions
		reason, says string
		// line is in the file once the reason is given.
		line string
	}{
		"no include": {"1.24", pgtest.PgBouncerOptions{}, v1alpha1.ReasonIncludeMissing, "%include of its users.ini", ""},
		"a later line": {
			"1.24", pgtest.PgBouncerOptions{Ini: includeLimits + "\n[users]\napp = max_user_connections=50"},
			v1alpha1.ReasonLimitDiffers, `max_user_connections 50 for user "app", and its share is 2`, "",
		},
		"another version": {"1.25", pgtest.PgBouncerOptions{Ini: includeLimits}, v1alpha1.ReasonVersionDiffers, "runs PgBouncer 1.24, and the budget says 1.25", ""},
		"too old":         {"1.24", pgtest.PgBouncerOptions{Version: "1.18"}, v1alpha1.ReasonVersionTooOld, "runs PgBouncer 1.18", "app = max_user_connections=2\n"},
		"few client slots": {
			"1.24", pgtest.PgBouncerOptions{Ini: includeLimits, Settings: map[string]string{"max_client_conn": "60"}},
			v1alpha1.ReasonClientLimitTooLow, "max_client_conn 60, and maxClientConnections is 100", "",
		},
		"not an admin": {
			"1.24", pgtest.PgBouncerOptions{Settings: map[string]string{"admin_users": "", "stats_users": pgtest.ConsoleUser}},
			v1alpha1.ReasonConsoleUnreachable, "admin access needed", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPoolerRig(t)
			r.ApplyBudget(r.spec(fmt.Sprintf("version: %q, configMap: limits, users: [{name: app, size: 2}]", test.version)))
			pod := r.deploy(1)[0]
			bouncer := r.serve(pod, test.options)
			r.WaitPoolers(test.reason, `Pooler "main": pod `+r.Name+"/"+pod.Name, test.says)
			if test.line != "" {
				r.waitFile(test.line)
				harness.Must(t, harness.Equal("reloaded", strings.Contains(bouncer.Log(), "RELOAD"), false))
			}
		})
	}
}

func TestPoolerConsoleThatHangsDelaysNobody(t *testing.T) {
	r := newPoolerRig(t)
	r.ApplyBudget(r.managed("{name: app, size: 4}"))
	pods := r.deploy(2)
	hung := r.serve(pods[0], pgtest.PgBouncerOptions{Ini: includeLimits})
	r.serve(pods[1], pgtest.PgBouncerOptions{Ini: includeLimits})
	r.WaitShares("app=4")
	harness.Must(t, hung.Signal(syscall.SIGSTOP))

	// It stays hung to the end, so nothing below can be waiting for it.
	r.ApplyBudget(r.managed("{name: app, size: 3}"))
	harness.Eventually(t, r.grants(pods[1], 3))
	r.Deploy(kube.App{Name: "direct", Replicas: 1, Pools: kube.Pool(2, 2)})
	r.Deploy(kube.App{Name: "client", Replicas: 2, Pools: "- {size: 5, user: app, via: main}"})
	other := cluster.Scope(t)
	other.ApplyBudget("maxConnections: 20")
	other.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(2, 4)})
	r.WaitPoolers(v1alpha1.ReasonConsoleUnreachable, pods[0].Name, "no answer within 3s")
	r.deploy(3)
	harness.Must(t, r.grants(pods[0], 4)())
}

func TestPoolerPasswordGoesOnlyToItsOwnCheckedPods(t *testing.T) {
	r := newPoolerRig(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("pgbouncer.db", nil, nil)
	harness.Must(t, err)
	spec := func(serverName string) string {
		// Under Warn, admission lets the namesake below in.
		return r.spec(`version: "1.24", configMap: limits, users: [{name: app, size: 2}], consoleTLS: {serverName: `+serverName+"}") + "\nmode: Warn"
	}
	r.ApplyBudget(spec("pgbouncer.db"))
	r.WaitPoolers(v1alpha1.ReasonConsoleUnreachable, "Secret "+r.Name+"/console", "ca.crt")

	elsewhere := cluster.Scope(t)
	namesake := poolerDeployment(r.Scope, "main", 1)
	namesake.Namespace = elsewhere.Name
	elsewhere.Apply(namesake)
	r.Deploy(kube.App{Name: "neighbour", Replicas: 1, Pools: kube.Pool(1, 1)})
	others := []*pgtest.PgBouncer{
		r.serve(elsewhere.WaitPods("pgbouncer", 1, 0)[0], pgtest.PgBouncerOptions{}),
		r.serve(r.Pods("neighbour")[0], pgtest.PgBouncerOptions{}),
	}
	r.serve(r.deploy(1)[0], pgtest.PgBouncerOptions{
		Ini: includeLimits, Files: map[string][]byte{"tls.crt": certificate, "tls.key": key},
		Settings: map[string]string{
			"auth_type": "scram-sha-256", "client_tls_sslmode": "require", "client_tls_cert_file": "tls.crt", "client_tls_key_file": "tls.key",
		},
	})

	const wrong = "a-mistaken-password"
	r.setSecret(map[string]string{"password": wrong, "ca.crt": string(certificate)})
	r.ApplyBudget(spec("other.db"))
	r.WaitPoolers(v1alpha1.ReasonConsoleUnreachable, "not other.db")
	r.ApplyBudget(spec("pgbouncer.db"))
	r.WaitPoolers(v1alpha1.ReasonConsoleUnreachable, "authentication failed")
	told := r.Kubectl("get", "databasebudget", r.Name, "--output=yaml")

	t.Log("A corrected Secret is picked up by itself.")
	r.setSecret(map[string]string{"password": pgtest.ConsolePassword, "ca.crt": string(certificate)})
	r.WaitShares("app=2")

	told += cluster.OperatorLog() + strings.Join(r.Events(), "\n")
	harness.Must(t, harness.Equal("a password is told", strings.Contains(told, wrong) || strings.Contains(told, pgtest.ConsolePassword), false))
	for _, other := range others {
		harness.Must(t, harness.Equal("logins but for the test's own", strings.Count(other.Log(), "login attempt")-1, 0))
	}
}

func TestPoolerThatIsOnlyCountedIsChecked(t *testing.T) {
	r := newPoolerRig(t)
	r.ApplyBudget(r.spec(`version: "1.18", users: [{name: app, size: 3}]`))
	pod := r.deploy(1)[0]
	bouncer := r.serve(pod, pgtest.PgBouncerOptions{Version: "1.18", Settings: map[string]string{
		"default_pool_size": "5", "admin_users": "", "stats_users": pgtest.ConsoleUser,
	}})
	r.WaitPlan("Deployment pgbouncer 2×3")
	r.db.StartLoad(t, bouncer.URL(pgtest.App, "postgres"), 6, time.Second)
	r.WaitPoolers(v1alpha1.ReasonLimitDiffers, `holds 5 server connections for user "app", and 3 were counted`)

	r.ApplyBudget(r.spec(`version: "1.18", users: [{name: app, size: 5}]`))
	r.WaitPoolers(v1alpha1.ReasonInSync, "only counted")
	r.WaitBudget(func(b *v1alpha1.DatabaseBudget) error { return harness.Equal("held", b.Status.Held, 5) })
	harness.Must(t, harness.Equal("ConfigMaps", r.Kubectl("get", "configmaps", "--selector=app.kubernetes.io/managed-by=poolbudget", "--output=name"), ""))
}
