package cli_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli"
)

// example is an input, and the phrases that the answer must have. It must lack those that start with "!".
type example struct {
	input string
	flags string
	code  int
	says  []string
}

func says(phrases ...string) []string { return phrases }

func runExamples(t *testing.T, command string, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			got := run(t, e.input, strings.Fields(command+" -f - "+e.flags)...)
			all := strings.Join(strings.Fields(got.out+got.errOut), " ")
			for _, phrase := range append(e.says, "!"+password) {
				if unwanted, negated := strings.CutPrefix(phrase, "!"); !negated {
					got.expect(t, e.code, phrase)
				} else if strings.Contains(all, unwanted) {
					t.Errorf("%q is in:\n%s", unwanted, got.out)
				}
			}
		})
	}
}

func withPool(name string, replicas int, size string, more ...string) app {
	return app{name: name, replicas: replicas, env: append(env(dbURL, "DB_POOL="+size), more...)}
}

func scaledToZero(a app) string {
	return strings.Replace(a.String(), "replicas: 1,", "replicas: 0,", 1)
}

func (a app) running(arguments string) app {
	a.container = "args: ['" + strings.Join(strings.Fields(arguments), "', '") + "']"
	return a
}

var (
	bouncer = app{name: "bouncer", replicas: 2, image: "example.com/tools/pgbouncer-alpine:1.24",
		env: env("DATABASES_HOST=orders.example", "PGBOUNCER_DEFAULT_POOL_SIZE=15", "PGBOUNCER_MAX_CLIENT_CONN=500", "PGBOUNCER_POOL_MODE=transaction")}
	bouncerService = object("v1", "Service", "sql", "spec: {selector: {app: bouncer}}")
	behindBouncer  = app{name: "cart", replicas: 8, env: env("DATABASE_URL=postgres://cart:"+password+"@sql.default.svc/orders", "DB_POOL=25")}
)

func TestScanFindsClients(t *testing.T) {
	const mounted = "volumeMounts: [{name: files, mountPath: /etc/shop}]"
	var named []any
	for i, variable := range []string{
		"SHOP_GRAPHQL_PG_CONNECTIONS=30", "POOL_SIZE_WEB=30", "SHOP_SQLSETTINGS_MAXOPENCONNS=30", "SHOP_DB_MAX_CONNECTION_POOL_SIZE=30", "SHOP_API_MAX_CONNS=30",
		"QUARKUS_DATASOURCE_REACTIVE_MAX_SIZE=30", "SHOP_DATABASE_POSTGRES_MAXOPENCONNS=30", "DATABASE_URL=postgres://db/shop?max_conns=30",
	} {
		named = append(named, app{name: string(rune('a' + i)), env: env(dbURL, variable)})
	}
	runExamples(t, "scan", map[string]example{
		"a bare pod": {input: withPool("once", 1, "150").asPod(), says: says("Pod default/once 1 150 150", "Over the limit", "maxPods: 1")},
		"in a mounted ConfigMap": {
			input: manifests(object("v1", "ConfigMap", "files", `data: {shop.toml: "[storage]\nengine = 'postgresql'\nmax_conns = 35\n[http]\nmax_conns = 900"}`),
				app{name: "ledger", replicas: 3, container: mounted, pod: "volumes: [{name: files, configMap: {name: files}}]"}),
			says: says("size 35 from max_conns in shop.toml in ConfigMap files", "Over the limit: at their peaks they may open 105 connections,", "- {size: 35}"),
		},
		"in arguments": {
			input: app{name: "ledger"}.running("--store postgres://a:" + password + "@db/shop --db-max-open-conns 12").String(),
			says:  says("size 12 from --db-max-open-conns on the command line", "Within the limit"),
		},
		"only in an init container": {
			input: app{name: "ledger", pod: "initContainers: [{name: wait, image: 'postgres:18', command: [pg_isready, -h, orders]}]"}.String(),
			says:  says("in init container wait", "(orders)", "Cannot tell", "- {size: FILL_IN}"),
		},
		"sizes under other names": {input: manifests(named...), says: says("may open 240 connections", "!unknown size", "!FILL_IN")},
		"a sidecar that shares envFrom": {
			input: manifests(object("v1", "ConfigMap", "all", "data: {DB_HOST: orders, DB_PORT: '5432', DB_POOL: '16'}"), app{name: "cart", replicas: 4,
				container: "envFrom: [{configMapRef: {name: all}}]", sidecar: "name: shipper, image: shipper, envFrom: [{configMapRef: {name: all}}]"}),
			says: says("Within the limit: at their peaks they may open 64 connections", "container shipper", "container: main", "!container: shipper"),
		},
		"an operator's object": {
			input: manifests(withPool("cart", 1, "5"), object("apps.example.com/v1", "Wiki", "docs", "spec: {instances: 4, database: {poolSize: 40}}")),
			says:  says("Skipped, since scan does not read their kinds: Wiki default/docs", "Cannot tell"),
		},
		"a template that holds objects": {
			input: manifests(withPool("cart", 1, "5"), object("template.openshift.io/v1", "Template", "all", "objects: []")),
			says:  says("kinds: Template default/all", "Cannot tell"),
		},
		"a kind that runs nothing": {
			input: manifests(withPool("cart", 1, "5"), object("monitoring.coreos.com/v1", "PodMonitor", "cart", "spec: {}"), bouncerService),
			says:  says("kinds: PodMonitor default/cart.", "Within the limit"),
		},
		"an old version of another's autoscaler": {
			input: manifests(withPool("cart", 2, "9"), app{name: "static"}, autoscaler("v2beta1", "static", 4)),
			says:  says("warning:", "no cluster serves", "may open 18 connections"),
		},
		"an old version of its own": {input: manifests(withPool("cart", 2, "9"), autoscaler("v2beta1", "cart", 20)), says: says("Over the limit", "180 connections")},
		"nothing":                   {input: app{name: "static"}.String(), says: says("Found 0", "Cannot tell", "!kind:")},
	})
}

func TestScanGivesNoFalseAllClear(t *testing.T) {
	cannotTell := func(phrases ...string) []string { return append(phrases, "Cannot tell", "!Within the limit") }
	runExamples(t, "scan", map[string]example{
		"workers that are no number": {input: withPool("web", 1, "12", "UVICORN_WORKERS=$(CORES)").String(), says: cannotTell("processes: FILL_IN")},
		"workers that are not given": {input: withPool("jobs", 1, "12").running("celery -A shop worker").String(), says: cannotTell("processes: FILL_IN")},
		"workers in four spellings": {
			input: manifests(withPool("a", 1, "5", "GUNICORN_CMD_ARGS=--bind :80 -w 6"), withPool("b", 1, "5").running("serve --num-workers=6"),
				withPool("c", 1, "5").running("celery worker --autoscale 6,1"), withPool("d", 1, "5", "SERVER_PROCESSES=6")),
			says: says("Over the limit: at their peaks they may open 120 connections,"),
		},
		"threads are not processes": {
			input: withPool("jobs", 1, "40").running("celery worker --pool threads -c 30").String(),
			says:  says("Within the limit: at their peaks they may open 40 connections", "min: 30", "!processes:"),
		},
		"a second pool":      {input: withPool("web", 1, "5", "REPORTS_DATABASE_URL=postgres://db/reports").String(), says: cannotTell("- {size: FILL_IN}")},
		"a list of replicas": {input: withPool("web", 1, "5", "DB_READ_REPLICAS=a,b").String(), says: cannotTell("- {size: FILL_IN, processes: FILL_IN}")},
		"two counts of workers": {
			input: withPool("web", 1, "20", "WEB_WORKERS=3", "JOB_PROCESSES=4").String(),
			says:  cannotTell("the workers in JOB_PROCESSES and in WEB_WORKERS add up", "80 connections (60 of them a guess)", "processes: FILL_IN"),
		},
		"a bare size beside Redis": {input: app{name: "web", env: env(dbURL, "REDIS_HOST=cache", "POOL_SIZE=9")}.String(), says: cannotTell("!POOL_SIZE: $(SIZE)")},
		"a client with no pods":    {input: manifests(withPool("web", 1, "5"), scaledToZero(withPool("jobs", 1, "200"))), says: cannotTell("Deployment default/jobs (it is scaled to 0)")},
		"a suspended Job": {
			input: manifests(withPool("web", 1, "5"), object("batch/v1", "Job", "load", "spec: {suspend: true, template: {"+withPool("load", 1, "200").podFields()+"}}")),
			says:  cannotTell("Job default/load (it is suspended)"),
		},
		"a member with no pods": {
			input: manifests(budget(100, ""), withPool("web", 1, "5"), scaledToZero(app{name: "old", pools: "- {size: 200}"})),
			says:  cannotTell("Deployment default/old (it is scaled to 0)"),
		},
		"no pods, but an autoscaler": {input: manifests(scaledToZero(withPool("web", 1, "5")), autoscaler("v2", "web", 4)), says: says("Within the limit", "!scaled to 0")},
		"no pods, and a template that is lent": {
			input: manifests(scaledToZero(withPool("web", 1, "5")), object("argoproj.io/v1alpha1", "Rollout", "web",
				"spec: {replicas: 2, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}, strategy: {canary: {}}}")),
			says: says("Within the limit"),
		},
		"a misspelt store": {input: manifests(withPool("web", 1, "5"), object("v1", "CONFIGMAP", "all", "data: {}")), says: cannotTell("The nearest is ConfigMap", "kinds: CONFIGMAP default/all")},
		"a misspelt autoscaler": {
			input: manifests(withPool("web", 1, "5"), strings.Replace(autoscaler("v2", "web", 40), "Autoscaler", "Autoscalar", 1)),
			says:  cannotTell("kinds: HorizontalPodAutoscalar default/web"),
		},
		"a listener":      {input: withPool("web", 1, "5", "DB_LISTEN_NOTIFY=true").String(), says: cannotTell("overhead: 1")},
		"unseen settings": {input: app{name: "web", env: env(dbURL, "DB_POOL=5"), container: "envFrom: [{secretRef: {name: rest}}]"}.String(), says: cannotTell("unseen: Secret rest")},
		"a library's default": {
			input: app{name: "web", env: env("SPRING_DATASOURCE_URL=jdbc:postgresql://db/shop")}.String(),
			says:  cannotTell("default: size 10", "- {driver: hikari, size: FILL_IN}"),
		},
		"a size beside NODE_ENV": {
			input: app{name: "web", replicas: 6, env: env("NODE_ENV=production", "DB_HOST=orders", "DB_PORT=5432", "DB_OPTIONS=schema=a&connection_limit=25")}.String(),
			says:  says("Over the limit: at their peaks they may open 150 connections,", "!node-postgres"),
		},
		"an overflow beside two pools": {
			input: app{name: "web", env: env(dbURL, "DATABASE_POOL_MAX_SIZE=9", "DATABASE_SQLALCHEMY_POOL_SIZE=3", "DATABASE_SQLALCHEMY_MAX_OVERFLOW=8")}.String(),
			says:  says("Within the limit: at their peaks they may open 20 connections,"),
		},
		"PgBouncer under another name": {input: bouncer.String(), says: cannotTell("pooler: it joins through the budget's spec.poolers", "Found 0", "pooler: bouncer")},
		"Pgpool":                       {input: manifests(withPool("web", 1, "5"), app{name: "front", image: "example.com/pgpool:4"}), says: cannotTell("Not fully read: Deployment default/front")},
		"CloudNativePG's Pooler": {
			input: manifests(withPool("web", 1, "5"), cnpgPooler("rw", 2, "default_pool_size: '30'")),
			says:  cannotTell("Pooler default/rw 3 60? 180?", "poolerRef: name: rw"),
		},
		"another operator's pooler": {
			input: manifests(withPool("web", 1, "5"), object("acid.zalan.do/v1", "postgresql", "orders", "spec: {enableConnectionPooler: true}")),
			says:  cannotTell("the pooler of postgresql default/orders"),
		},
		"a pooler that is not there": {
			input: app{name: "web", replicas: 20, env: env("DATABASE_URL=postgres://pgbouncer:6432/shop", "DB_POOL=30")}.String(),
			says:  cannotTell("Nothing is proposed for Deployment default/web", "!PoolClaim"),
		},
		"those that have joined": {
			input: manifests(budget(100, ""), app{name: "old", replicas: 8, env: env(dbURL), pools: "- {size: 10}"}, withPool("new", 2, "10")),
			says:  says("Already in the budget 80", "Over the limit"),
		},
		"a smaller server": {
			input: manifests(withPool("web", 4, "10"), app{name: "orders", image: "postgres:18"}.running("-c max_connections=30")),
			says:  says("Over the limit", "max_connections 30 from Deployment default/orders"),
		},
	})
}

func withFile(name, text string) string {
	return manifests(object("v1", "ConfigMap", "files", fmt.Sprintf("data: {%q: %q}", name, text)),
		app{name: "ledger", container: "volumeMounts: [{name: files, mountPath: /etc/shop}]", pod: "volumes: [{name: files, configMap: {name: files}}]"})
}

func TestScanCountsInitContainers(t *testing.T) {
	after := func(a app, variables ...string) app {
		for i, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			variables[i] = fmt.Sprintf("{name: %s, value: '%s'}", name, value)
		}
		a.pod = "initContainers: [{name: load, image: loader, env: [" + strings.Join(variables, ", ") + "]}]"
		return a
	}
	web := withPool("web", 2, "10")
	runExamples(t, "scan", map[string]example{
		"a larger pool": {
			input: after(web, dbURL, "DB_POOL=60").String(),
			says:  says("Over the limit: at their peaks they may open 120 connections,", "- {size: 10, env:", "- {size: 50}", "!min:"),
		},
		"a smaller pool":  {input: after(web, dbURL, "DB_POOL=2").String(), says: says("Within the limit: at their peaks they may open 20 ", "min: 5")},
		"the same pool":   {input: after(web, dbURL, "DB_POOL=10", "WEB_CONCURRENCY=4").String(), says: says("Within the limit: at their peaks they may open 20 ")},
		"no size":         {input: after(web, dbURL).String(), says: says("Within the limit")},
		"no limit":        {input: after(web, dbURL, "DB_POOL=0").String(), says: says("Cannot tell", "what init container load opens")},
		"the only pool":   {input: after(app{name: "web"}, dbURL, "DB_POOL=150").String(), says: says("Over the limit")},
		"around a pooler": {input: manifests(bouncer, bouncerService, after(behindBouncer, dbURL, "DB_POOL=25")), says: says("Over the limit", "may open 230 connections")},
	})
	larger := after(web, dbURL, "DB_POOL=30")
	runExamples(t, "plan", map[string]example{
		"not counted": {input: manifests(budget(100, ""), larger.declaring("[{size: 10}]")), says: says(`in init container "load", DB_POOL allows 30 connections, but 10 are counted`)},
		"counted":     {input: manifests(budget(100, ""), larger.declaring("[{size: 10}, {size: 20}]")), says: says("!Warnings")},
		"injected":    {input: manifests(budget(100, ""), larger.declaring("[{size: 10, env: {DB_POOL: $(SIZE)}}]")), says: says("!Warnings")},
	})
}

func TestScanDoubtsAStoredURLThatMayBeTheDatabases(t *testing.T) {
	stored := func(name, key string) string {
		return fmt.Sprintf("{name: %s, valueFrom: {secretKeyRef: {name: shop, key: %s}}}", name, key)
	}
	examples := map[string]example{}
	for variable, doubted := range map[[2]string]bool{
		{"DIRECT_URL", "direct"}: true, {"LEDGER_URI", "a"}: true, {"TARGET", "ledger-dsn"}: true, {"AUTH_URL", "auth-database-url"}: true,
		{"DIRECT_URL", "main"}: false, {"REDIS_URL", "a"}: false, {"SENTRY_DSN", "a"}: false, {"SLACK_WEBHOOK_URL", "a"}: false,
		{"QUEUE_URL", "amqp-url"}: false, {"SESSION_SECRET", "a"}: false,
	} {
		e := example{input: app{name: "web", env: env(stored("DATABASE_URL", "main"), "DB_POOL=5", stored(variable[0], variable[1]))}.String(), says: says("Within the limit")}
		if doubted {
			e.says = says("Cannot tell", "unseen: "+variable[0]+" in Secret shop")
		}
		examples[variable[0]+" from "+variable[1]] = e
	}
	runExamples(t, "scan", examples)
}

func TestScanCountsFlaggersCopy(t *testing.T) {
	canary := func(fields string) string {
		return manifests(withPool("web", 4, "5"), object("flagger.app/v1beta1", "Canary", "web", "spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "+fields+"}"))
	}
	runExamples(t, "scan", map[string]example{
		"a Canary that was read": {input: canary(""), says: says("app: web-primary", "Within the limit", "!Skipped")},
		"without its autoscaler": {input: canary("autoscalerRef: {kind: HorizontalPodAutoscaler, name: web}"), says: says("Not fully read: Canary default/web")},
	})
}

func TestScanReadsAllOfAFile(t *testing.T) {
	over := says("Over the limit", "may open 120 connections")
	runExamples(t, "scan", map[string]example{
		"a later document":  {input: withFile("shop.yaml", "a: 1\n---\ndatabase: {url: 'postgres://db/shop', pool: 120}"), says: over},
		"two profiles":      {input: withFile("shop.yaml", "database: {url: 'postgres://db/shop', pool: 5}\n---\ndatabase: {pool: 120}"), says: over},
		"a numbered name":   {input: withFile("10-db.conf", "db.url=postgres://db/shop\ndb.pool=120"), says: over},
		"a byte order mark": {input: withFile("db.conf", "\ufeffdb.pool=120\r\ndb.url=postgres://db/shop\r\n"), says: over},
		"Django's settings": {input: withFile("local.py", "A = 1\nDATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql'}}"), says: says("Found 1")},
	})
}

func TestScanDoubtsFaintSigns(t *testing.T) {
	examples := map[string]example{}
	for name, other := range map[string]app{
		"a client's image":        {image: "example.com/shop-worker:4"},
		"a login":                 {env: env("DB_PASSWORD=" + password)},
		"a service file":          {env: env("PGSERVICE=orders")},
		"a database's Secret":     {env: env("{name: STORE_URI, valueFrom: {secretKeyRef: {name: orders-pg-app, key: uri}}}")},
		"a mounted one":           {pod: "volumes: [{name: binding, secret: {secretName: orders-postgres}}]"},
		"an injected one":         {annotations: "vault.hashicorp.com/agent-inject-secret-db: creds/shop"},
		"a proxy beside it":       {sidecar: "name: proxy, image: cloud-sql-proxy"},
		"a server's name":         {image: "example.com/postgres-sync", env: env(dbURL, "DB_POOL=200")},
		"a server's variable":     {env: env("POSTGRES_MAX_CONNECTIONS=400")},
		"a web server built upon": {image: "example.com/nginx", env: env(dbURL), sidecar: "name: logs, image: shipper"},
	} {
		other.name, other.image = "other", cmp.Or(other.image, "example.com/ledger")
		examples[name] = example{input: manifests(withPool("web", 1, "5"), other), says: says("Cannot tell", "max_connections 100", "!app: other")}
	}
	for _, variable := range []string{
		"INSTANCES=8", "NPROC=8", "WORKERS_PER_POD=8", "CORE_PARALLELISM=8", "SOLID_QUEUE_IN_PUMA=true", "DB_POOL_ENABLED=false", "DB_POOL_CLASS=NullPool",
		"QUEUE_" + dbURL, "LEDGER_DSN=host=orders.example port=5432 dbname=ledger", "RESULT_BACKEND=db+postgresql://db/results",
	} {
		examples[variable] = example{input: withPool("web", 1, "5", variable).String(), says: says("Cannot tell", "FILL_IN")}
	}
	for _, command := range []string{"php-fpm8.3 -F", "php artisan octane:start", "sanic shop --fast", "celery worker -c 8 & gunicorn -w 8 shop"} {
		examples[command] = example{input: withPool("web", 1, "5").running(command).String(), says: says("Cannot tell", "processes: FILL_IN")}
	}
	examples["another server's limit"] = example{
		input: manifests(app{name: "web", env: env("DB_URL=postgres://a.b.example/shop", "DB_POOL=300")}, app{name: "trial", image: "postgres:18"}.running("-N 500")),
		says:  says("Cannot tell", "whether the clients use Deployment default/trial"),
	}
	examples["Spark"] = example{input: manifests(withPool("web", 1, "5"), object("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", "spec: {}")), says: says("Cannot tell")}
	examples["no sign at all"] = example{
		input: manifests(withPool("web", 1, "5"), app{name: "blog", image: "example.com/blog", env: env("DB_PORT=3306", "DB_USER=blog")}),
		says:  says("Within the limit"),
	}
	runExamples(t, "scan", examples)
}

func TestScanProposesNoHarm(t *testing.T) {
	server := app{name: "orders", image: "example.com/postgresql-15-ubi:2", env: env("POSTGRESQL_DATABASE=shop", "POSTGRESQL_MAX_CONNECTIONS=300")}
	allInOne := withPool("demo", 1, "5")
	allInOne.sidecar = "name: db, image: 'postgres:18'"
	sidecar := app{name: "web", replicas: 4, env: env("DATABASE_URL=postgres://shop@localhost:6432/orders", "DB_POOL=50"),
		sidecar: "name: pool, image: pgbouncer, env: [{name: DEFAULT_POOL_SIZE, value: '6'}]"}
	runExamples(t, "scan", map[string]example{
		"a new budget": {input: withPool("web", 2, "10").String(), says: says("mode: Observe", "kind: PoolClaim", "- {min: 5, max: 10, env: {DB_POOL: $(SIZE)}}", "!Shared")},
		"a budget that exists": {
			input: manifests(budget(50, "mode: Warn, reserves: {named: [{name: ops, connections: 7}]}"), withPool("web", 2, "10")),
			says:  says(`Keep DatabaseBudget "db", which is in Warn`, "the server has 40", "budget: db", "!kind: DatabaseBudget"),
		},
		"one that lacks the namespace and the pooler": {
			input: manifests(strings.Replace(budget(100, ""), "{}", "{matchLabels: {team: a}}", 1), bouncer, bouncerService, behindBouncer),
			says:  says("namespaceSelector also select: default", "poolers: - name: bouncer", "!kind: DatabaseBudget"),
		},
		"one that is named, and is not in the files": {
			input: manifests(withPool("cart", 1, "5").declaring("[{size: 5}]"), withPool("web", 2, "10")),
			says:  says("Cannot tell", `Check that DatabaseBudget "db" exists`, "budget: db", "!kind: DatabaseBudget", "!These fit"),
		},
		"a sidecar beside another pooler": {input: manifests(bouncer, bouncerService, behindBouncer, sidecar), says: says("Within the limit", "!add via")},
		"a pooler by its address": {
			input: manifests(bouncer, object("v1", "Service", "sql", "spec: {clusterIP: 10.96.0.7, selector: {app: bouncer}}"),
				strings.Replace(behindBouncer.String(), "sql.default.svc", "10.96.0.7", 1)),
			says: says("Within the limit", "via: bouncer"),
		},
		"the server": {
			input: manifests(server, withPool("web", 5, "30")),
			says:  says("Found 1", "no client: Deployment default/orders", "maxConnections: 300", "!POSTGRESQL_MAX_CONNECTIONS", "!app: orders"),
		},
		"a Job with the server's image": {
			input: manifests(withPool("web", 1, "5"), object("batch/v1", "Job", "dump", "spec: {template: {"+app{name: "dump", image: "postgres:18",
				container: "command: [/dump.sh], envFrom: [{secretRef: {name: dump}}]", pod: "restartPolicy: Never"}.podFields()+"}}")),
			says: says("Cannot tell", "Not fully read: Job default/dump", "!A database server"),
		},
		"a server known by its arguments": {
			input: app{name: "orders", env: env("POSTGRES_USER=shop")}.running("-c max_connections=300").String(),
			says:  says("no client: Deployment default/orders", "!PoolClaim"),
		},
		"a pooler known by its port": {
			input: app{name: "front", env: env(dbURL, "POOL_SIZE=20"), container: "ports: [{containerPort: 6432}]"}.String(),
			says:  says("Found 0", "Cannot tell", "!POOL_SIZE:"),
		},
		"a client that is named like a pooler": {
			input: app{name: "web", image: "example.com/odyssey-web", env: env(dbURL, "DB_POOL=10")}.String(),
			says:  says("Within the limit", "DB_POOL: $(SIZE)", "!poolers"),
		},
		"one that shows no pool": {
			input: manifests(withPool("cart", 1, "5"), app{name: "web", image: "example.com/odyssey-web", env: env(dbURL)}),
			says:  says("Cannot tell", "whether Deployment default/web is a pooler or a client", "!app: web"),
		},
		"a client that shows only its sidecar": {
			input: app{name: "web", sidecar: sidecar.sidecar}.String(),
			says:  says("Cannot tell", "it has a pooler as a sidecar", "- {size: 6, processes: FILL_IN}", "!poolers"),
		},
		"a pooler with a helper": {input: app{name: "pgbouncer", image: "pgbouncer", sidecar: "name: logs, image: shipper"}.String(), says: says("pooler: pgbouncer")},
		"Solid Queue":            {input: withPool("jobs", 30, "8").running("bin/jobs").String(), says: says("{size: 8, env: {DB_POOL: $(SIZE)}, processes: FILL_IN}", "!min:")},
		"Solid Queue below its threads": {
			input: app{name: "web", env: env(dbURL, "RAILS_MAX_THREADS=3", "SOLID_QUEUE_IN_PUMA=true")}.String(),
			says:  says("It does not start with a size below 5", "{driver: rails, size: FILL_IN, processes: FILL_IN}"),
		},
		"one that keeps some idle": {input: withPool("web", 1, "20", "DB_MIN_IDLE=15").String(), says: says("{min: 15, max: 20,")},
		"a sidecar's hidden users": {input: app{name: "web", env: env("DB_HOST=localhost"), sidecar: sidecar.sidecar}.String(), says: says("Cannot tell", "the user or the database of container main")},
		"a pool with a minimum":    {input: withPool("web", 1, "20", "DB_POOL_MIN=15").String(), says: says("{min: 15, max: 20,")},
		"a password with an @ in the query": {
			input: app{name: "web", env: env("DB_URL=jdbc:postgresql://orders:5432/shop?user=shop&password=a@" + password)}.String(),
			says:  says("(orders)"),
		},
		"a pod that holds it": {input: allInOne.String(), says: says("no client: Deployment default/demo", "Cannot tell", "!PoolClaim")},
		"an operator's server": {
			input: manifests(object("postgresql.cnpg.io/v1", "Cluster", "orders", "spec: {postgresql: {parameters: {max_connections: '350'}}}"), withPool("web", 6, "30")),
			says:  says("Within the limit", "max_connections 350 from Cluster default/orders", "maxConnections: 350"),
		},
		"a pool with threads": {
			input: withPool("jobs", 6, "20").running("bundle exec sidekiq --concurrency 20").String(),
			says:  says("- {size: 20, env: {DB_POOL: $(SIZE)}}", "These do not fit", "- replicas 4 in Deployment default/jobs", "!min:"),
		},
		"Rails' threads": {
			input: app{name: "web", replicas: 9, env: env(dbURL, "RAILS_MAX_THREADS=6")}.String(), flags: "--max-connections 40",
			says: says("- {driver: rails, size: 6}", "also cuts the web # server's threads"),
		},
		"Rails by its environment": {
			input: app{name: "web", replicas: 9, env: env(dbURL, "RAILS_ENV=production")}.String(), flags: "--max-connections 40",
			says: says("- {size: FILL_IN}", "also cuts the web # server's threads"),
		},
		"an unrelated variable": {input: app{name: "web", env: env(dbURL, "SPRING_PROFILES_ACTIVE=live")}.String(), says: says("- {size: FILL_IN}", "!hikari")},
		"clients behind a pooler": {
			input: manifests(bouncer, bouncerService, behindBouncer),
			says:  says("Within the limit: at their peaks they may open 30 connections", "user: cart, via: bouncer", "{name: cart, size: 15, poolMode: transaction}", "These fit"),
		},
		"behind a sidecar": {input: sidecar.String(), says: says("Within the limit: at their peaks they may open 24 connections", "- {size: 6}", "!DB_POOL")},
		"an overflow that is too large": {
			input: app{name: "web", replicas: 9, env: env(dbURL, "DB_POOL_SIZE=10", "DB_POOL_OVERFLOW=25")}.String(),
			says:  says("These do not fit", "overflow 8 in Deployment default/web", "DB_POOL_OVERFLOW: $(OVERFLOW)"),
		},
		"a URL in a Secret": {
			input: manifests(object("v1", "Secret", "orders", "stringData: {dsn: 'postgres://"+password+":"+password+"@"+password+"/shop?connection_limit=8'}"),
				app{name: "web", env: env("{name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders, key: dsn}}}")}),
			says: says("{driver: prisma, min: 4, max: 8, separator: '&'}", "Remove connection_limit from the stored connection string"),
		},
		"autoscalers that do not fit": {
			input: manifests(withPool("web", 2, "20"), autoscaler("v2", "web", 60)),
			says:  says("With spec.autoscaling: Shared", "mode: Observe autoscaling: Shared", "min: 10", "These fit"),
		},
		"labels that another has too": {
			input: manifests(withPool("web", 1, "4"), app{name: "cache", labels: "app: web, part: cache"}),
			says:  says("matchLabels: app: web matchExpressions: - {key: part, operator: DoesNotExist}"),
		},
		"the same labels": {
			input: manifests(withPool("web", 1, "4"), app{name: "cache", labels: "app: web"}),
			says:  says("No label sets its pods apart", "poolbudget.io/budget: postgres", "!PoolClaim"),
		},
	})
}

func TestScanLowersEachMinOnlyUntilTheyFit(t *testing.T) {
	for maxConnections, want := range map[string]string{"1003": "15", "153": "15", "152": "8", "82": "4", "8": "2"} {
		run(t, withPool("web", 10, "30").String(), "scan", "-f", "-", "--max-connections", maxConnections).expect(t, cli.ExitOK, "{min: "+want+", max: 30,")
	}
}

func TestScanSaysWhatItReadAndWhatItAssumed(t *testing.T) {
	run(t, "", "scan", "-f", "testdata/unadopted.yaml", "-n", "shop", "--max-connections", "120").expect(t, cli.ExitOK,
		"read: size 20 from SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE in ConfigMap api",
		"Over the limit: at their peaks they may open 134 connections, and the server has 117",
		"- {driver: rails, size: 5, processes: 2}")
	for _, format := range []string{"", "json", "yaml", "markdown"} {
		if got := run(t, "", "scan", "-f", "testdata/unadopted.yaml", "-o", format); got.code != cli.ExitOK || strings.Contains(got.out+got.errOut, password) {
			t.Errorf("-o %s failed, or shows the password: %+v", format, got)
		}
	}
	run(t, app{name: "web", env: env("DB_URL=postgresql+psycopg2://db/shop")}.String(), "scan", "-f", "-").
		expect(t, cli.ExitOK, "(15 of them a guess)", "- {size: FILL_IN, overflow: FILL_IN}", "# env: {DB_POOL: $(SIZE)", "# create_engine(url,")
}
