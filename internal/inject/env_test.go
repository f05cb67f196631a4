package inject_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/inject"
)

type envCase struct {
	name, pools string
	timeouts    *v1alpha1.Timeouts
	env, want   []string
}

// runEnvCases checks what the program sees when the first pool is given 7 and the second 3.
func runEnvCases(t *testing.T, cases []envCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			app, all := container("app", c.env...), targets(t, c.pools, c.timeouts)
			env, changed := inject.Env(&app, all)
			if !reflect.DeepEqual(app, container("app", c.env...)) {
				t.Error("the argument was changed")
			}
			if changed == reflect.DeepEqual(env, app.Env) {
				t.Errorf("changed is %t", changed)
			}
			app.Env = env
			if got := lines(seen(app)); !slices.Equal(got, slices.Sorted(slices.Values(c.want))) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
			if hasDuplicates(env) {
				t.Errorf("duplicate names in %v", env)
			}
			if again, changed := inject.Env(&app, all); changed {
				t.Errorf("a second injection turned\n%v\ninto\n%v", env, again)
			}
		})
	}
}

func TestEnvSetsThePoolsOwnVariables(t *testing.T) {
	const sized = "- {min: 2, max: 9, env: {DB_POOL: $(SIZE)}}"
	runEnvCases(t, []envCase{
		{name: "a size alone is only counted", pools: "- {size: 4}", env: []string{"A=1"}, want: []string{"A=1"}},
		{name: "another container's pool", pools: "- {size: 4, driver: rails, container: worker}"},
		{
			name: "placeholders", pools: `- {min: 2, max: 9, processes: 4, overflow: 0, env: {A: "$(SIZE)x$(PROCESSES)+$(OVERFLOW)"}}`,
			want: []string{"A=7x4+0"},
		},
		{name: "escapes", pools: `- {size: 7, env: {A: "$$(SIZE) $$$(SIZE) $5 $("}}`, want: []string{"A=$(SIZE) $7 $5 $("}},
		{
			name: "two pools", pools: sized + "\n- {min: 1, max: 5, env: {JOBS: $(SIZE)}}",
			want: []string{"DB_POOL=7", "JOBS=3"},
		},
		{
			name: "later references see the new value", pools: sized,
			env: []string{"A=1", "DB_POOL=50", "FLAG=--pool=$(DB_POOL)"}, want: []string{"A=1", "DB_POOL=7", "FLAG=--pool=7"},
		},
		{
			name: "envFrom loses, in references too", pools: sized,
			env: []string{"*", "FLAG=$(DB_POOL)"}, want: []string{"DATABASE_URL=postgres://db/all", "DB_POOL=7", "FLAG=7"},
		},
		{name: "valueFrom and duplicates are replaced", pools: sized, env: []string{"DB_POOL=1", "DB_POOL<name"}, want: []string{"DB_POOL=7"}},
		{
			name: "follows what it refers to", pools: `- {size: 7, env: {URL: "$(BASE)?max=$(SIZE)"}}`,
			env: []string{"URL=old", "BASE<bare"}, want: []string{"BASE=postgres://db/shop", "URL=postgres://db/shop?max=7"},
		},
		{
			name: "extends a literal", pools: `- {size: 7, env: {OPTS: "$(OPTS) -Dpool=$(SIZE)"}}`,
			env:  []string{"OPTS=shadowed", "HEAP=1g", "OPTS=-Xmx$(HEAP) $$HOME", "ALL=$(OPTS)"},
			want: []string{"HEAP=1g", "OPTS=-Xmx1g $HOME -Dpool=7", "ALL=-Xmx1g $HOME -Dpool=7"},
		},
		{
			name: "extends envFrom with no placeholder", pools: `- {size: 7, env: {DATABASE_URL: "$(DATABASE_URL)?a=b"}}`,
			env: []string{"*"}, want: []string{"DATABASE_URL=postgres://db/all?a=b", "DB_POOL=99"},
		},
		{name: "a sidecar that cannot expand it", pools: `- {size: 7, env: {DATABASE_URL: "$(DATABASE_URL)&n=$(SIZE)"}}`},
		{
			name: "nor through a prefixed envFrom", pools: `- {size: 7, env: {DATABASE_URL: "$(DATABASE_URL)&n=$(SIZE)"}}`,
			env: []string{"X_*"}, want: []string{"X_DATABASE_URL=postgres://db/all", "X_DB_POOL=99"},
		},
		{
			name: "timeouts", timeouts: usualTimeouts,
			pools: `- {size: 7, env: {T: "$(ACQUIRE_TIMEOUT_MS) $(MAX_LIFETIME_SECONDS) $(KEEPALIVE_SECONDS) $(LEAK_DETECTION_MS)"}}`,
			want:  []string{"T=2000 600 120 20000"},
		},
		{
			name: "timeouts that the budget lacks", env: []string{"WAIT=5"},
			pools: `- {size: 7, env: {WAIT: $(ACQUIRE_TIMEOUT_SECONDS), BOTH: "$(SIZE) $(ACQUIRE_TIMEOUT_SECONDS)"}}`,
			want:  []string{"WAIT=5", "BOTH=7 30"},
		},
	})
}

func prefixed(prefix string, entries ...string) []string {
	for i := range entries {
		entries[i] = prefix + entries[i]
	}
	return entries
}

func TestEnvSetsEachDriversVariables(t *testing.T) {
	pool := func(name string) string { return "- {min: 4, max: 15, driver: " + name + "}" }
	hikari := func(entries ...string) []string { return prefixed("SPRING_DATASOURCE_HIKARI_", entries...) }
	quarkus := func(entries ...string) []string { return prefixed("QUARKUS_DATASOURCE_JDBC_", entries...) }
	runEnvCases(t, []envCase{
		{name: "hikari", pools: pool("hikari"), want: hikari("MAXIMUMPOOLSIZE=7")},
		{name: "hikari with timeouts", pools: pool("hikari"), timeouts: usualTimeouts, want: hikari(
			"MAXIMUMPOOLSIZE=7", "MINIMUMIDLE=7", "CONNECTIONTIMEOUT=2000", "VALIDATIONTIMEOUT=1000",
			"MAXLIFETIME=600000", "KEEPALIVETIME=120000", "LEAKDETECTIONTHRESHOLD=20000")},
		{
			name: "hikari keeps its own, however spelt", pools: pool("hikari"), timeouts: usualTimeouts,
			env: hikari("MINIMUM_IDLE=2", "CONNECTION_TIMEOUT=5000", "MAXLIFETIME=60000"),
			want: hikari("MAXIMUMPOOLSIZE=7", "MINIMUM_IDLE=2", "CONNECTION_TIMEOUT=5000", "VALIDATIONTIMEOUT=1000",
				"MAXLIFETIME=60000", "LEAKDETECTIONTHRESHOLD=20000"),
		},
		{
			name: "hikari's legal range", pools: pool("hikari"),
			timeouts: &v1alpha1.Timeouts{Acquire: duration(time.Millisecond), NetworkIdle: duration(time.Second), LeakDetection: duration(time.Hour)},
			want: hikari("MAXIMUMPOOLSIZE=7", "MINIMUMIDLE=7", "CONNECTIONTIMEOUT=250", "VALIDATIONTIMEOUT=250",
				"MAXLIFETIME=30000", "LEAKDETECTIONTHRESHOLD=30000"),
		},
		{
			name: "the pool's env beats the driver's minimum", timeouts: &v1alpha1.Timeouts{},
			pools: "- {size: 7, driver: hikari, env: {SPRING_DATASOURCE_HIKARI_MINIMUM_IDLE: 1}}",
			want:  hikari("MAXIMUMPOOLSIZE=7", "MINIMUM_IDLE=1"),
		},
		{name: "micronaut", pools: pool("micronaut"), timeouts: usualTimeouts, want: prefixed("DATASOURCES_DEFAULT_",
			"MAXIMUM_POOL_SIZE=7", "MINIMUM_IDLE=7", "CONNECTION_TIMEOUT=2000", "VALIDATION_TIMEOUT=1000",
			"MAX_LIFETIME=600000", "KEEPALIVE_TIME=120000", "LEAK_DETECTION_THRESHOLD=20000")},
		{name: "r2dbc", pools: pool("r2dbc"), want: prefixed("SPRING_R2DBC_POOL_", "MAXSIZE=7", "INITIALSIZE=7", "MINIDLE=7")},
		{name: "r2dbc with timeouts", pools: pool("r2dbc"), timeouts: usualTimeouts, want: prefixed("SPRING_R2DBC_POOL_",
			"MAXSIZE=7", "INITIALSIZE=7", "MINIDLE=7", "MAXACQUIRETIME=2000ms", "MAXLIFETIME=600000ms")},
		{
			name: "a minimum is lowered only if a size can fall below it", pools: pool("quarkus"),
			env: quarkus("MIN_SIZE=1", "INITIAL_SIZE=2"), want: quarkus("MAX_SIZE=7", "MIN_SIZE=1", "INITIAL_SIZE=7"),
		},
		{name: "quarkus with timeouts", pools: pool("quarkus"), timeouts: usualTimeouts, want: quarkus(
			"MAX_SIZE=7", "MIN_SIZE=7", "INITIAL_SIZE=7", "ACQUISITION_TIMEOUT=2", "MAX_LIFETIME=600",
			"BACKGROUND_VALIDATION_INTERVAL=120", "LEAK_DETECTION_INTERVAL=20")},
		{name: "keycloak", pools: pool("keycloak"), timeouts: usualTimeouts, want: prefixed("KC_DB_POOL_",
			"MAX_SIZE=7", "MIN_SIZE=7", "INITIAL_SIZE=7", "MAX_LIFETIME=600s")},
		{name: "ecto", pools: pool("ecto"), timeouts: usualTimeouts, want: []string{"POOL_SIZE=7"}},
		{name: "rails", pools: pool("rails"), timeouts: usualTimeouts, want: []string{"RAILS_MAX_THREADS=7", "RAILS_MIN_THREADS=7"}},
		{name: "postgrest", pools: pool("postgrest"), timeouts: usualTimeouts, want: prefixed("PGRST_DB_POOL",
			"=7", "_ACQUISITION_TIMEOUT=2", "_MAX_LIFETIME=600")},
		{name: "grafana", pools: pool("grafana"), timeouts: usualTimeouts, want: prefixed("GF_DATABASE_",
			"MAX_OPEN_CONN=7", "MAX_IDLE_CONN=7", "CONN_MAX_LIFETIME=600")},
	})
}

func TestEnvExtendsConnectionStrings(t *testing.T) {
	const pgxpool = "- {min: 4, max: 15, driver: pgxpool}"
	stated := func(separator string) string { return `- {size: 7, driver: pgxpool, separator: "` + separator + `"}` }
	url := func(value string, more ...string) []string { return append(more, "DATABASE_URL="+value) }
	runEnvCases(t, []envCase{
		{name: "bare URL", pools: pgxpool, env: url("postgres://db/shop"), want: url("postgres://db/shop?pool_max_conns=7")},
		{name: "query", pools: pgxpool, env: url("postgres://db/shop?a=b"), want: url("postgres://db/shop?a=b&pool_max_conns=7")},
		{name: "empty query", pools: pgxpool, env: url("postgres://db/shop?"), want: url("postgres://db/shop?pool_max_conns=7")},
		{name: "block scalar", pools: pgxpool, env: url("postgres://db/shop\n"), want: url("postgres://db/shop?pool_max_conns=7")},
		{name: "odd password", pools: pgxpool, env: url("postgres://u:a?&&@db/shop"), want: url("postgres://u:a?&&@db/shop?pool_max_conns=7")},
		{name: "keywords", pools: pgxpool, env: url("host=db password=a?b"), want: url("host=db password=a?b pool_max_conns=7")},
		{
			name: "its own size goes", pools: pgxpool,
			env:  url("postgres://db/shop?pool_max_conns=50&a=b&pool_min_conns=20"),
			want: url("postgres://db/shop?a=b&pool_max_conns=7&pool_min_conns=7"),
		},
		{name: "only its own size", pools: pgxpool, env: url("postgres://db/shop?pool_max_conns=50"), want: url("postgres://db/shop?pool_max_conns=7")},
		{name: "what is seen beats what is stated", pools: stated("&"), env: url("postgres://db/shop"), want: url("postgres://db/shop?pool_max_conns=7")},
		{
			name: "built from parts", pools: pgxpool,
			env: url("postgres://db/$(NAME)", "NAME<name"), want: url("postgres://db/shop?pool_max_conns=7", "NAME=shop"),
		},
		{
			name: "built from parts, with its own size", pools: pgxpool,
			env:  url("$(BASE)?pool_max_conns=50", "BASE<bare"),
			want: url("postgres://db/shop?pool_max_conns=7", "BASE=postgres://db/shop"),
		},
		{
			name: "through another literal", pools: pgxpool,
			env: url("$(BASE)", "BASE=postgres://db/x?a=b"), want: url("postgres://db/x?a=b&pool_max_conns=7", "BASE=postgres://db/x?a=b"),
		},
		{
			name: "Secret", pools: stated("&"), env: []string{"DATABASE_URL<query"},
			want: url("postgres://u:p$$(X)@db/shop?sslmode=require&pool_max_conns=7"),
		},
		{
			name: "Secret with timeouts", pools: stated("?"), timeouts: usualTimeouts, env: []string{"DATABASE_URL<bare"},
			want: url("postgres://db/shop?pool_max_conns=7&pool_min_conns=7&pool_max_conn_lifetime=600s"),
		},
		{name: "no guess at a Secret", pools: pgxpool, env: []string{"DATABASE_URL<bare"}, want: url("postgres://db/shop")},
		{name: "envFrom", pools: stated("?"), env: []string{"*"}, want: url("postgres://db/all?pool_max_conns=7", "DB_POOL=99")},
		{
			name: "the template extends envFrom itself", pools: pgxpool,
			env: url("$(DATABASE_URL)?a=b", "*"), want: url("postgres://db/all?a=b&pool_max_conns=7", "DB_POOL=99"),
		},
		{name: "sidecar", pools: stated("?"), env: []string{"A=1"}, want: []string{"A=1"}},
		{
			name: "prisma keeps its own timeout", pools: "- {size: 7, driver: prisma}", timeouts: usualTimeouts,
			env:  url("postgresql://db/shop?pool_timeout=9"),
			want: url("postgresql://db/shop?pool_timeout=9&connection_limit=7&max_connection_lifetime=600"),
		},
		{
			name: "npgsql", pools: "- {size: 7, driver: npgsql, variable: DB}", timeouts: usualTimeouts,
			env:  []string{"DB=Host=db;Password='a;Timeout=1';Command Timeout=9;MinPoolSize=1"},
			want: []string{"DB=Host=db;Password='a;Timeout=1';Command Timeout=9;MinPoolSize=1;Maximum Pool Size=7;Timeout=2;Connection Lifetime=600;Keepalive=120"},
		},
	})
}

func TestEnvKeepsWhatAnotherWebhookAdded(t *testing.T) {
	app := container("app", "JAVA_TOOL_OPTIONS=-Xmx1g")
	all := targets(t, `- {size: 7, env: {JAVA_TOOL_OPTIONS: "$(JAVA_TOOL_OPTIONS) -Dpool=$(SIZE)"}}`, nil)
	app.Env, _ = inject.Env(&app, all)
	app.Env[len(app.Env)-1].Value += " -javaagent:trace.jar"
	app.Env = slices.Insert(app.Env, 0, corev1.EnvVar{Name: "TRACE", Value: "on"})
	app.Env, _ = inject.Env(&app, all)
	if got, want := seen(app)["JAVA_TOOL_OPTIONS"], "-Xmx1g -Dpool=7 -javaagent:trace.jar"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEnvOfACopiedPodFollowsItsNewDeclaration(t *testing.T) {
	const pool = `- {size: 7, driver: prisma, separator: "?"}`
	for source, base := range map[string]string{"DATABASE_URL<bare": "postgres://db/shop", "*": "postgres://db/all"} {
		app := container("app", source)
		app.Env, _ = inject.Env(&app, targets(t, pool, nil))
		app.Env, _ = inject.Env(&app, targets(t, pool, &v1alpha1.Timeouts{Acquire: duration(time.Second)}))
		if got, want := seen(app)["DATABASE_URL"], base+"?connection_limit=7&pool_timeout=1"; got != want || hasDuplicates(app.Env) {
			t.Errorf("got %q from %v, want %q", got, app.Env, want)
		}
	}
}
