package cli_test

import (
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli"
)

func (a app) declaring(pools string) app {
	a.pools = pools
	return a
}

func claim(name, fields string) string {
	return object("poolbudget.io/v1alpha1", "PoolClaim", name, "spec: {budget: db, selector: {matchLabels: {app: "+name+"}}, "+fields+"}")
}

func TestPlanWarnsOfContradictions(t *testing.T) {
	const sized = "[{env: {DB_POOL: $(SIZE)}, min: 3, max: 12}]"
	db, web := budget(100, ""), withPool("web", 2, "12")
	runExamples(t, "plan", map[string]example{
		"none":         {input: manifests(db, web.declaring(sized)), says: says("fits", "!Warnings")},
		"another size": {input: manifests(db, web.declaring("[{size: 4}]")), says: says("DB_POOL sets the size to 12, but size is 4")},
		"in a claim":   {input: manifests(db, web, claim("web", "pools: [{size: 4}]")), says: says("DB_POOL sets the size to 12, but size is 4")},
		"in a ConfigMap": {
			input: manifests(db, object("v1", "ConfigMap", "web", "data: {SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE: '45'}"),
				app{name: "web", env: env(dbURL), container: "envFrom: [{configMapRef: {name: web}}]", pools: "[{size: 4}]"}),
			says: says("in ConfigMap web sets the size to 45, but size is 4"),
		},
		"that Observe keeps": {input: manifests(budget(100, "mode: Observe"), withPool("web", 2, "40").declaring(sized)), says: says("which pods keep in Observe")},
		"more workers":       {input: manifests(db, web.running("uvicorn --workers 6").declaring(sized)), says: says("starts 6 workers, but processes is 1")},
		"more threads":       {input: manifests(db, web.running("sidekiq -c 12").declaring(sized)), says: says("starts 12 threads, but the pool may be as small as 3")},
		"more replicas":      {input: manifests(db, withPool("web", 5, "12"), claim("web", "maxPods: 2, pools: "+sized)), says: says("it asks for 5 pods, but max-pods is 2")},
		"more instances": {
			input: manifests(db, object("apps.example.com/v1", "Wiki", "docs",
				`spec: {instances: 6, podLabels: {poolbudget.io/budget: db}, podAnnotations: {poolbudget.io/pools: "[{size: 5}]", poolbudget.io/max-pods: "2"}}`)),
			says: says("spec.instances is 6, but max-pods is 2"),
		},
	})
}

func TestPlanNamesWhatItDoesNotCount(t *testing.T) {
	db, web := budget(100, ""), withPool("web", 2, "12").declaring("[{size: 12}]")
	unlabelled := app{name: "cart", replicas: 12, env: env(dbURL), annotations: "poolbudget.io/pools: '[{size: 9}]'"}
	runExamples(t, "plan", map[string]example{
		"a client that has not joined": {
			input: manifests(db, web, withPool("search", 9, "35"), app{name: "static"}, app{name: "orders", image: "postgres:18"}),
			says:  says("Deployment default/search is a likely PostgreSQL client of 315 connections, and has joined no budget", "!default/static", "!default/orders"),
		},
		"a bare pod":                   {input: manifests(db, web, withPool("once", 1, "7").asPod()), says: says("Pod default/once is a likely PostgreSQL client of 7")},
		"a pooler that has not joined": {input: manifests(db, web, bouncer), says: says("Deployment default/bouncer is a pooler")},
		"a pooler that nothing runs": {
			input: manifests(budget(100, "poolers: [{name: front, namespace: default, maxClientConnections: 500, users: [{name: shop, size: 200}]}]"),
				web.declaring("[{size: 12, user: shop, via: front}]")),
			says: says(`pooler "front"`, "not counted"),
		},
		"a chart with no pod labels": {input: manifests(db, unlabelled), says: says("it is not counted", "PoolClaim")},
		"and its claim":              {input: manifests(db, unlabelled, claim("cart", "pools: [{size: 9}]")), code: cli.ExitDoesNotFit, says: says("it needs 108")},
		"a label on a pod with no pool": {
			input: manifests(db, web, app{name: "login", pools: "[]"}, app{name: "mail", env: env(dbURL), pools: "[{size: 1}]"}, claim("mail", "pools: []")),
			says:  says("fits: 24 of 97", "!Warnings"),
		},
		"a pod that draws on a reserve": {
			input: manifests(budget(100, "reserves: {named: [{name: chores, connections: 12}]}"), app{name: "chore", env: env(dbURL), pools: "[{size: 3, reserve: chores}]"}.asPod()),
			says:  says("fits", "!Warnings", "!No workload has joined"),
		},
	})
}

func TestPlanOffersAWayOut(t *testing.T) {
	hook := func(name string) string {
		job := app{name: name, env: env(dbURL), pools: "[{size: 20}]", pod: "restartPolicy: Never"}
		return object("batch/v1", "Job", name, "spec: {template: {"+job.podFields()+"}}")
	}
	web := app{name: "web", replicas: 5, env: env(dbURL), pools: "[{size: 12}]"}
	runExamples(t, "plan", map[string]example{
		"for two workloads": {
			input: manifests(budget(200, ""), app{name: "a", replicas: 9, pools: "[{size: 30}]"}, app{name: "b", replicas: 8, pools: "[{size: 15, processes: 2}]"}),
			code:  cli.ExitDoesNotFit, says: says("These changes together are enough", "in Deployment default/a", "in Deployment default/b"),
		},
		"for an overflow": {
			input: manifests(budget(100, ""), app{name: "web", replicas: 12, pools: "[{env: {DB_POOL: $(SIZE)}, min: 2, max: 9, overflow: 20, processes: 4}]"}),
			code:  cli.ExitDoesNotFit, says: says("overflow 0 in Deployment default/web"),
		},
		"for Jobs that take turns": {
			input: manifests(budget(100, ""), web, hook("install"), hook("upgrade"), hook("verify")),
			code:  cli.ExitDoesNotFit, says: says("a named reserve of 20 for the pools of Job default/install and Job default/upgrade and Job default/verify"),
		},
		"for a pooler in session mode": {
			input: manifests(budget(100, "poolers: [{name: front, namespace: default, maxClientConnections: 500, users: [{name: shop, size: 15, poolMode: session}]}]"),
				bouncer, claim("bouncer", "pooler: front"), web.declaring("[{size: 12, user: shop, via: front}]")),
			code: cli.ExitDoesNotFit, says: says(`(clients of user "shop") needs 60`, "transaction mode"),
		},
		// The auth user has a pool on a database of its own, so each pod may open twice max_db_connections.
		"not for a Pooler within max_db_connections": {
			input: manifests(budget(100, "poolers: [{name: front, namespace: default, poolerRef: {name: rw}, users: [{name: shop}]}]"),
				cnpgPooler("rw", 2, "default_pool_size: '50', max_db_connections: '15'")),
			says: says("fits: 90 of 97"),
		},
	})
}

func TestPlanAgreesWithOtherControllers(t *testing.T) {
	db, web := budget(100, "reserves: {named: [{name: batch, connections: 10}]}"), withPool("web", 4, "5")
	joined := web.declaring("[{size: 5}]")
	canary := func(fields string) string {
		return object("flagger.app/v1beta1", "Canary", "web", "spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "+fields+"}")
	}
	queued := "template: {" + app{name: "job", pools: "[{size: 5, reserve: batch}]"}.podFields() + "}"
	runExamples(t, "plan", map[string]example{
		"Flagger's pair":   {input: manifests(db, canary(""), joined), says: says("web-primary", "!Warnings")},
		"that is too much": {input: manifests(budget(40, ""), canary(""), joined), code: cli.ExitDoesNotFit, says: says("default/web: replicas 3, or size 4", "!web-primary:")},
		"its autoscalers": {
			input: manifests(db, joined, autoscaler("v2", "web", 6),
				canary("autoscalerRef: {kind: HorizontalPodAutoscaler, name: web, primaryScalerReplicas: {maxReplicas: 9}}")),
			says: says(`HPA "web" maxReplicas 6`, `HPA "web-primary" maxReplicas 9`),
		},
		"a missing autoscaler": {
			input: manifests(db, joined, canary("autoscalerRef: {kind: HorizontalPodAutoscaler, name: web}")),
			says:  says("spec.autoscalerRef: there is no autoscaler"),
		},
		"a missing target": {input: manifests(db, canary("")), says: says("spec.targetRef: there is no workload")},
		"a claim that misses the primary": {
			input: manifests(db, canary(""), web, claim("web", "pools: [{size: 5}]")),
			says:  says("also runs pods with the labels app=web-primary"),
		},
		"or an experiment": {
			input: manifests(db, claim("web", "pools: [{size: 5}]"), object("argoproj.io/v1alpha1", "Rollout", "web", "spec: {template: {"+web.podFields()+
				"}, strategy: {canary: {steps: [{experiment: {templates: [{metadata: {labels: {role: a}}}, {metadata: {labels: {app: trial}}}]}}]}}}")),
			says: says("also runs pods with the labels app=trial"),
		},
		"a lender with replicas": {
			input: manifests(db, joined, object("argoproj.io/v1alpha1", "Rollout", "web", "spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")),
			says:  says("its 4 replicas count beside those of Rollout default/web"),
		},
		"Jobs with no limit": {
			input: manifests(db, object("keda.sh/v1alpha1", "ScaledJob", "job",
				"spec: {scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: '0'}, jobTargetRef: {"+queued+"}}")),
			says: says("nothing limits its pods"),
		},
		"a deadline in a queue": {
			input: manifests(db, object("batch/v1", "Job", "job", "spec: {parallelism: 3, activeDeadlineSeconds: 60, "+queued+"}")),
			says:  says(`activeDeadlineSeconds of 60 run while its pods queue in reserve "batch"`),
		},
	})
}
