package cli_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/cli"
)

// drawClient gives a workload in one of the ways that charts state a pool, its workers and its server.
func drawClient(t *rapid.T, name string) string {
	pick := func(label string, choices ...string) string {
		number := strconv.Itoa(rapid.IntRange(1, 30).Draw(t, label+" number"))
		return strings.NewReplacer("#", number, "NAME", name).Replace(rapid.SampledFrom(choices).Draw(t, label))
	}
	host := pick("host", "orders.example", "orders.example", "sql", "rw")
	url := "postgres://" + pick("user", "shop", "NAME") + ":" + password + "@" + host + "/orders"
	a := app{name: name, replicas: rapid.IntRange(1, 6).Draw(t, "replicas"), labels: pick("labels", "app: NAME", "app: NAME, version: v#", "app: shop, part: NAME")}
	objects := manifests(
		object("v1", "Secret", name, "stringData: {url: '"+url+pick("query", "?connection_limit=#", "?pool_max_conns=#", "")+"'}"),
		object("v1", "ConfigMap", name, "data: {DB_HOST: "+host+", DB_PORT: '5432', DB_MAX_CONNS: '"+pick("size", "#")+"'}"))
	variables := pick("pool", "DATABASE_URL="+url+" DB_POOL=#", "DATABASE_URL="+url, "DB_URL="+url+"?connection_limit=#", "DATABASE_URL="+url+" RAILS_MAX_THREADS=#",
		"DATABASE_URL="+url+" DB_POOL_SIZE=# DB_MAX_OVERFLOW=#", "DATABASE_URL="+url+" SQLALCHEMY_POOL_SIZE=# MAX_CONNS=#", "DATABASE_URL="+url+" DB_POOL=# READ_DB_POOL=#",
		"SPRING_DATASOURCE_URL=jdbc:postgresql://"+host+"/a", "KC_DB=postgres KC_DB_POOL_MAX_SIZE=#", "PGRST_DB_URI="+url+" PGRST_DB_POOL=#",
		"ConnectionStrings__Main=Host="+host+";Port=5432;MaxPoolSize=#", "{name:DATABASE_URL,valueFrom:{secretKeyRef:{name:NAME,key:url}}}", "")
	for variable := range strings.FieldsSeq(variables + pick("workers", "", "", " WEB_CONCURRENCY=2", " GUNICORN_WORKERS=auto", " WORKER_THREADS=#")) {
		if strings.HasPrefix(variable, "{") {
			variable = strings.ReplaceAll(variable, ":", ": ")
		}
		a.env = append(a.env, variable)
	}
	if a = a.running(pick("command", "serve", "serve", "sidekiq -c #", "celery worker", "gunicorn -w 3")); variables == "" {
		a.container += ", envFrom: [{configMapRef: {name: " + name + "}}]"
	}
	a.sidecar = pick("sidecar", "", "", "name: logs, image: logs", "name: twin, image: 'example.com/shop:3', envFrom: [{configMapRef: {name: NAME}}]", "name: pool, image: pgbouncer")
	switch pick("kind", "Deployment", "Deployment", "autoscaled", "Pod") {
	case "Pod":
		return objects + a.asPod()
	case "autoscaled":
		objects += autoscaler("v2", name, rapid.IntRange(6, 40).Draw(t, "maxReplicas"))
	}
	return objects + a.String()
}

// proposed matches each manifest that scan prints.
var proposed = regexp.MustCompile(`(?ms)^---\n.*?\n\n`)

func TestPlanAcceptsWhatScanProposes(t *testing.T) {
	outcomes := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.SampledFrom([]string{"", "", manifests(bouncer, bouncerService), cnpgPooler("rw", 1, "default_pool_size: '8', max_client_conn: '400'")}).Draw(t, "pooler")
		for i := range rapid.IntRange(1, 3).Draw(t, "clients") {
			input += drawClient(t, fmt.Sprint("app", i))
		}
		scanned := run(t, input, "scan", "-f", "-", "--max-connections", strconv.Itoa(rapid.IntRange(20, 900).Draw(t, "maxConnections")))
		proposal := strings.Join(proposed.FindAllString(scanned.out, -1), "")
		filled := strings.NewReplacer("FILL_IN_USER", "someone", "FILL_IN", strconv.Itoa(rapid.IntRange(4, 30).Draw(t, "FILL_IN"))).Replace(proposal)
		if strings.Contains(strings.ReplaceAll(proposal, "FILL_IN_USER", ""), "FILL_IN") {
			run(t, input+proposal, "plan", "-f", "-").expect(t, cli.ExitError)
		}
		planned := run(t, input+filled, "plan", "-f", "-")
		said := regexp.MustCompile("These fit|These do not fit|Whether they fit depends").FindString(scanned.out)
		outcomes[said]++
		agrees := map[string]bool{
			"These fit": planned.code == cli.ExitOK, "These do not fit": planned.code == cli.ExitDoesNotFit, "Whether they fit depends": planned.code != cli.ExitError,
		}
		if !agrees[said] || strings.Contains(scanned.out, password) || strings.Contains(planned.out, "has joined no budget") {
			t.Fatalf("scan said:\n%s%s\nand plan, with exit code %d:\n%s%s", scanned.out, scanned.errOut, planned.code, planned.out, planned.errOut)
		}
		// Threads that outnumber today's pool are the only thing that the template may say against a proposal that was all read.
		if warnings := strings.Join(strings.Fields(planned.out), " "); filled == proposal &&
			strings.Count(warnings, ": in container ") > strings.Count(warnings, " threads, but the pool") ||
			filled == proposal && strings.Contains(warnings, " threads, but the pool") && !strings.Contains(scanned.out, "already outnumber") {
			t.Fatalf("scan said:\n%s\nand plan warned:\n%s", scanned.out, planned.out)
		}
	})
	if len(outcomes) < 3 {
		t.Errorf("the cases reach only %v", outcomes)
	}
}
