package inject_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/inject"
)

// expect fails unless got holds want, or both are empty.
func expect(t *testing.T, subject, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "hunter2") {
		t.Errorf("%s:\n got %s\nwant %s", subject, got, want)
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// check is CheckTargets for the first pool of an annotation.
func check(t *testing.T, pools string, spec *corev1.PodSpec, timeouts *v1alpha1.Timeouts) (warnings []string, err error) {
	t.Helper()
	return inject.CheckTargets([]inject.Target{{Pool: parse(t, pools)[0], Timeouts: timeouts}}, spec)
}

func TestCheckPools(t *testing.T) {
	for _, c := range []struct{ pools, want string }{
		{"- {size: 5}", ""},
		{"- {min: 5, max: 5}", ""},
		{"- {min: 1, max: 4, driver: keycloak}", ""},
		{"- {size: 5, driver: hikary}", `pools[0].driver: "hikary" is unknown; did you mean "hikari"?`},
		{"- {size: 5, driver: spring-boot}", `did you mean "hikari"?`},
		{"- {size: 5, driver: hasura}", "use one of hikari, r2dbc, "},
		{"- {size: 5, driver: pg}", "for node-postgres, replace driver with env: {DB_POOL: $(SIZE)}"},
		{"- {size: 5, driver: node-postgres}", "env: {DB_POOL: $(SIZE)}, and read it in the program: new Pool({ max: Number(process.env.DB_POOL) })"},
		{"- {size: 5, driver: SQLAlchemy}", "DB_OVERFLOW: $(OVERFLOW)"},
		{"- {size: 5, driver: database/sql}", "db.SetMaxOpenConns"},
		{"- {min: 1, max: 3, driver: keycloak}", "pools[0].max: 3 is below 4, the smallest pool that Keycloak starts with"},
		{"- {size: 3, driver: keycloak}", "pools[0].size: 3 is below 4"},
		{"- {min: 1, max: 3}", "pools[0].driver: is missing, so the pool would never learn its size"},
		{"- {min: 1, max: 3, env: {A: $$(SIZE)}}", "pools[0].env: no value uses $(SIZE)"},
		{"- {size: 3, env: {A: $(size)}}", `pools[0].env.A: "$(size)" is not a placeholder; did you mean $(SIZE)?`},
		{"- {size: 3, env: {A: $(SZIE)}}", "did you mean $(SIZE)?"},
		{"- {size: 3, env: {A: $(ACQUIRE_TIMEOUT)}}", "did you mean $(ACQUIRE_TIMEOUT_MS)?"},
		{"- {size: 3, env: {A: '${SIZE}'}}", "${SIZE} is not replaced; write $(SIZE)"},
		{"- {size: 3, env: {A: $(SITE)/$(SIZE)}}", ""},
		{"- {size: 3, env: {POOLBUDGET_X: a}}", "are the operator's"},
		{"- {size: 3, driver: rails, env: {RAILS_MAX_THREADS: 9}}", "driver rails sets this variable too"},
		{"- {size: 3, driver: rails, variable: URL}", "pools[0].variable: applies only to the drivers that are sized through a connection string (prisma, pgxpool, npgsql)"},
		{"- {size: 3, separator: '&'}", "pools[0].separator: applies only"},
		{"- {size: 3, driver: prisma, separator: ' '}", `pools[0].separator: " " does not join settings for Prisma 6`},
		{"- {size: 3, driver: npgsql}", "pools[0].variable: is missing"},
		{"- {size: 3, driver: rails}\n- {size: 3, driver: rails, container: a}", "pools[1]: sets RAILS_MAX_THREADS, as pools[0] does"},
		{"- {size: 3, driver: rails, container: a}\n- {size: 3, driver: rails, container: b}", ""},
		{"- {size: 3, driver: prisma}\n- {size: 3, driver: prisma, variable: REPLICA_URL}", ""},
		{"- {size: 3, env: {A: $(SIZE), B: $(A)}}", "pools[0].env.B: refers to $(A), which pools[0] sets"},
	} {
		expect(t, c.pools, message(inject.CheckPools(parse(t, c.pools))), c.want)
	}
}

func pod(env ...string) *corev1.PodSpec {
	return &corev1.PodSpec{Containers: []corev1.Container{container("app", env...)}}
}

func withInit(spec *corev1.PodSpec, env ...string) *corev1.PodSpec {
	spec.InitContainers = append(spec.InitContainers, container("migrate", env...))
	return spec
}

func withArgs(spec *corev1.PodSpec, args ...string) *corev1.PodSpec {
	spec.Containers[0].Args = args
	return spec
}

func TestCheckPodRejects(t *testing.T) {
	const timeout = "SPRING_DATASOURCE_HIKARI_CONNECTION_TIMEOUT="
	for _, c := range []struct {
		pool string
		pod  *corev1.PodSpec
		want string
	}{
		{"container: migrate", withInit(pod()), ""},
		{"container: ap", pod(), `pools[0].container: the pod has no container "ap"; did you mean "app"?`},
		{"container: worker", withInit(pod()), "name one of app, migrate"},
		{"driver: pgxpool", pod(), `pools[0].variable: container "app" does not have a connection string in DATABASE_URL`},
		{"driver: pgxpool", withInit(pod("DATABASE_URL=")), "no container has a connection string"},
		{"driver: pgxpool", withInit(pod("DATABASE_URL=postgres://db")), ""},
		{"driver: pgxpool", pod("DATABASE_URL<bare"), `pools[0].separator: is missing, and the template does not show how DATABASE_URL ends in container "app"`},
		{"driver: prisma", pod("*"), `add separator: "?" if it is a URL with no parameters`},
		{"driver: prisma", pod("REST<name", "DATABASE_URL=postgres://u:hunter2@db/shop$(REST)"), "separator: is missing"},
		{"driver: prisma, separator: '&'", pod("*"), ""},
		{"driver: prisma", withInit(pod("DATABASE_URL=postgres://db"), "*"), `ends in container "migrate"`},
		{"driver: npgsql, variable: DB", pod("DB<bare"), ""},
		{"env: {A: $(POOL_SIZE)}", pod(), `pools[0].env.A: refers to "$(POOL_SIZE)", which is no placeholder`},
		{"env: {A: $(DB_SERVICE_HOST)}", pod(), ""},
		{"env: {URL: '$(URL)&n=$(SIZE)'}", pod("URL=postgres://u:hunter2@db/shop"), `must be continued with "?", not "&"`},
		{"env: {URL: '$(URL)?n=$(SIZE)'}", pod("URL=postgres://db/shop?a=b"), `must be continued with "&", not "?"`},
		{"env: {URL: '$(URL)&n=$(SIZE)'}", pod("URL<query"), ""},
		{"env: {A: $(LATE)}", pod("A=1", "READER=$(A)", "LATE=2"), "move READER to the end of env"},
		{"driver: hikari", pod(timeout + "29999"), ""},
		{"driver: hikari", pod(timeout + "30000"), "to 30s, which is not below the budget's timeouts.request of 30s"},
		{"driver: hikari", pod(timeout + "0"), "to no limit"},
		{"driver: hikari, env: {SPRING_DATASOURCE_HIKARI_CONNECTIONTIMEOUT: 60000}", pod(), "to 1m0s"},
		{"driver: quarkus", pod("QUARKUS_DATASOURCE_JDBC_ACQUISITION_TIMEOUT=PT1M"), "to 1m0s"},
		{"driver: prisma", pod("DATABASE_URL=postgres://u:hunter2@db/shop?pool_timeout=45"), "pool_timeout to 45s"},
	} {
		_, err := check(t, "- {size: 5, "+c.pool+"}", c.pod, usualTimeouts)
		expect(t, fmt.Sprint(c.pool, c.pod.Containers[0].Env), message(err), c.want)
	}
}

func TestCheckPodWarns(t *testing.T) {
	optional := pod("DATABASE_URL<bare")
	optional.Containers[0].Env[0].ValueFrom.SecretKeyRef.Optional = new(true)
	tight := &v1alpha1.Timeouts{Acquire: duration(time.Millisecond), Request: duration(time.Second), NetworkIdle: duration(20 * time.Second)}
	for _, c := range []struct {
		pool     string
		pod      *corev1.PodSpec
		timeouts *v1alpha1.Timeouts
		want     string
	}{
		{"driver: hikari", pod("SPRING_DATASOURCE_HIKARI_MAXIMUM_POOL_SIZE=50", "JAVA_TOOL_OPTIONS=-Xmx1g"), usualTimeouts, ""},
		{
			"driver: hikari", pod("JAVA_TOOL_OPTIONS=-Dpassword=hunter2 -Dspring.datasource.hikari.maximumPoolSize=50"), nil,
			`pools[0]: in container "app", JAVA_TOOL_OPTIONS sets a pool size that beats the injected one`,
		},
		{"driver: hikari", pod(`SPRING_APPLICATION_JSON={"spring":{"datasource":{"hikari":{"maximum-pool-size":50}}}}`), nil, "SPRING_APPLICATION_JSON sets"},
		{"driver: hikari", withArgs(pod(), "run", "--spring.datasource.hikari.maximum-pool-size=50"), nil, "args[1] sets"},
		{"driver: keycloak", withArgs(pod(), "--db-pool-max-size=50"), nil, "args[0] sets"},
		{"driver: keycloak", withArgs(pod(), "--db-pool-max-size=$(KC_DB_POOL_MAX_SIZE)"), nil, ""},
		{"driver: r2dbc", pod("SPRING_R2DBC_URL=r2dbc:pool:postgresql://db"), nil, "refuses to start"},
		{"driver: rails", pod("DATABASE_URL=postgres://db/shop?pool=50"), nil, "DATABASE_URL sets"},
		{"driver: ecto", pod("DATABASE_URL=ecto://db/shop?pool_size=50"), nil, "DATABASE_URL sets"},
		{"driver: npgsql, variable: DB", pod("DB=Host=DB;Pooling=False"), nil, "turns the pool off"},
		{"driver: postgrest", pod(), nil, "add overhead: 1"},
		{"driver: postgrest", pod("PGRST_DB_CHANNEL_ENABLED=false"), nil, ""},
		{"driver: pgxpool, separator: '?'", withInit(pod("*"), "*"), nil, "in containers app, migrate, and other clients such as psql refuse them"},
		{"driver: pgxpool, separator: '?'", optional, nil, "DATABASE_URL is optional"},
		{"env: {A: $(LEAK_DETECTION_MS)}", pod(), tight, "env.A is not set, since the budget has no timeouts.leakDetection"},
		{"driver: quarkus", pod(), tight, "takes no acquire timeout below 1s"},
		{"driver: hikari", pod(), tight, "takes no lifetime below 30s"},
	} {
		warnings, err := check(t, "- {size: 5, "+c.pool+"}", c.pod, c.timeouts)
		if err != nil {
			t.Errorf("%s: %v", c.pool, err)
		}
		expect(t, c.pool, strings.Join(warnings, "\n"), c.want)
	}
}

func TestCheckPodFinishesOnReferencesThatMultiply(t *testing.T) {
	env := []string{"V0=" + strings.Repeat("$( $$ ", 10_000)}
	for i := 1; i <= 100; i++ {
		env = append(env, fmt.Sprintf("V%d=$(V%d)$(V%[2]d)", i, i-1))
	}
	_, err := check(t, "- {size: 5, driver: pgxpool, variable: V100}", pod(env...), nil)
	expect(t, "doubling", message(err), "separator: is missing")
}

func TestASizeBelowTheDriversIsWarnedOf(t *testing.T) {
	for pool, want := range map[string]string{
		"driver: grafana, size: 1":         "Grafana needs a pool of at least 2, and gets that in place of 1",
		"driver: grafana, min: 2, max: 5":  "",
		"driver: keycloak, min: 3, max: 5": "at least 4",
		"driver: hikari, size: 1":          "",
	} {
		warnings, err := check(t, "- {"+pool+"}", pod(), nil)
		expect(t, pool, strings.Join(warnings, "\n")+message(err), want)
	}
}
