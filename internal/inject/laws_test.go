package inject_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/inject"
)

func drawTimeouts(t *rapid.T) *v1alpha1.Timeouts {
	return rapid.SampledFrom([]*v1alpha1.Timeouts{nil, usualTimeouts}).Draw(t, "timeouts")
}

// injectTwice fails unless the second injection changes nothing.
func injectTwice(t *rapid.T, app corev1.Container, all []inject.Target) corev1.Container {
	app.Env, _ = inject.Env(&app, all)
	if again, changed := inject.Env(&app, all); changed {
		t.Fatalf("a second injection turned\n%v\ninto\n%v", app.Env, again)
	}
	return app
}

func TestAnAcceptedPodSeesItsSizeAndKeepsTheRest(t *testing.T) {
	entries := rapid.SampledFrom([]string{
		"*", "A=1", "A<name", "B=$(A)$$", "B=$$(A)", "DB_POOL=50", "DB_POOL<name", "C=$(DB_POOL)",
		"OPTS=-x", "OPTS<name", "OPTS=$(A)", "OPTS=$(OPTS) -y", "D=$(OPTS)",
	})
	rapid.Check(t, func(t *rapid.T) {
		app := container("app", rapid.SliceOfN(entries, 0, 6).Draw(t, "env")...)
		extension := rapid.SampledFrom([]string{"$(OPTS) n=$(SIZE)", "$(OPTS) $(A) n=$(SIZE)", "$(A) n=$(SIZE)"}).Draw(t, "extension")
		all := targets(t, "- {min: 1, max: 9, env: {DB_POOL: $(SIZE)}}\n- {min: 1, max: 9, env: {OPTS: '"+extension+"'}}", drawTimeouts(t))
		before, injected := seen(app), injectTwice(t, app, all)
		after := seen(injected)
		if after["DB_POOL"] != "7" || after["A"] != before["A"] || after["B"] != before["B"] {
			t.Fatalf("%v became %v", before, after)
		}
		if hasDuplicates(injected.Env) && !hasDuplicates(app.Env) {
			t.Fatalf("duplicate names in %v", injected.Env)
		}
		if _, err := inject.CheckTargets(all, &corev1.PodSpec{Containers: []corev1.Container{app}}); err != nil {
			return
		}
		if own, set := before["OPTS"]; !strings.HasSuffix(after["OPTS"], " n=3") ||
			set && strings.HasPrefix(extension, "$(OPTS)") && !strings.HasPrefix(after["OPTS"], own) {
			t.Fatalf("%v became %v", before, after)
		}
	})
}

func TestPgxReadsEveryExtendedString(t *testing.T) {
	settings := rapid.SampledFrom([]string{
		"sslmode=disable", "pool_max_conns=50", "pool_min_conns=20", "pool_min_conns=1", "pool_max_conn_lifetime=5m",
	})
	rapid.Check(t, func(t *rapid.T) {
		own := rapid.SliceOfN(settings, 0, 3).Draw(t, "settings")
		query := ""
		if len(own) > 0 {
			query = "?" + strings.Join(own, "&")
		}
		text := rapid.SampledFrom([]string{
			"postgres://db/shop" + query, "postgres://u:$(NAME)@db:5432/$(NAME)" + query,
			"host=db dbname=$(NAME) " + strings.Join(own, " "),
		}).Draw(t, "string")
		app := injectTwice(t, container("app", "NAME<name", "DATABASE_URL="+text),
			targets(t, "- {min: 4, max: 15, driver: pgxpool}", drawTimeouts(t)))
		config, err := pgxpool.ParseConfig(seen(app)["DATABASE_URL"])
		if err != nil || config.MaxConns != 7 || config.MinConns > 7 || config.ConnConfig.Database != "shop" {
			t.Fatalf("pgx read %q as %+v, %v", seen(app)["DATABASE_URL"], config, err)
		}
	})
}
