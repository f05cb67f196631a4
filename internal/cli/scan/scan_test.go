package scan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	password = "hunter2"
	url      = "{name: DATABASE_URL, value: 'postgres://app:" + password + "@db.shop:5432/shop'}"
)

var stores = map[string]map[string]string{
	"ConfigMap spring": {"SPRING_DATASOURCE_URL": "jdbc:postgresql://db/shop", "SPRING_DATASOURCE_HIKARI_MAXIMUM_POOL_SIZE": "30"},
	"ConfigMap sizes":  {"pool": " 12\n", "POOL": "6"},
	"Secret prisma":    {"url": "postgresql://app:" + password + "@" + password + ".example/shop?schema=public&connection_limit=9"},
}

func scanContainer(t *testing.T, container string) scan.Result {
	t.Helper()
	return scanWithin(t, container, 0)
}

func scanWithin(t *testing.T, container string, capacity int) scan.Result {
	t.Helper()
	var template corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict([]byte("spec: {containers: [{name: app, "+container+"}]}"), &template); err != nil {
		t.Fatal(err)
	}
	lookup := func(store scan.Store) (map[string]string, bool) {
		entries, ok := stores[store.String()]
		return entries, ok
	}
	api := scan.Workload{Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}, PeakPods: 10, Template: &template}
	return scan.Scan([]scan.Workload{api}, lookup, scan.Server{MaxConnections: int32(capacity) + v1alpha1.DefaultSuperuserReserve})
}

func TestClients(t *testing.T) {
	for name, test := range map[string]struct {
		container   string
		basis       scan.Basis
		connections int64
		declaration string
	}{
		"envFrom": {"envFrom: [{configMapRef: {name: spring}}]",
			scan.Read, 300, "{driver: hikari, min: 2, max: 30}"},
		"env beats envFrom": {"envFrom: [{configMapRef: {name: spring}}], env: [{name: SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE, value: '8'}]",
			scan.Read, 80, "{driver: hikari, min: 2, max: 8}"},
		"a property beats both": {"envFrom: [{configMapRef: {name: spring}}], env: [{name: JAVA_OPTS, value: -Dspring.datasource.hikari.maximum-pool-size=40}]",
			scan.Read, 400, "{size: 40}"},
		"prefix": {"envFrom: [{prefix: DB_, configMapRef: {name: sizes}}], env: [" + url + ", {name: DB_pool, value: '6'}]",
			scan.Read, 120, "{env: {DB_POOL: $(SIZE)}, min: 2, max: 6} {env: {DB_pool: $(SIZE)}, min: 2, max: 6}"},
		"valueFrom": {"env: [" + url + ", {name: DB_POOL_SIZE, valueFrom: {configMapKeyRef: {name: sizes, key: pool}}}]",
			scan.Read, 120, "{env: {DB_POOL_SIZE: $(SIZE)}, min: 2, max: 12}"},
		"reference": {"env: [" + url + ", {name: 'N', value: '7'}, {name: DB_MAX_OPEN_CONNS, value: $(N)}]",
			scan.Read, 70, "{env: {DB_MAX_OPEN_CONNS: $(SIZE)}, min: 2, max: 7}"},
		"URL in a Secret": {"env: [{name: DATABASE_URL, valueFrom: {secretKeyRef: {name: prisma, key: url}}}]",
			scan.Read, 90, "{driver: prisma, min: 2, max: 9}"},
		"keywords": {"env: [{name: DB_DSN, value: 'host=db password=" + password + " pool_max_conns=6'}]",
			scan.Read, 60, "{driver: pgxpool, variable: DB_DSN, min: 2, max: 6}"},
		"dotnet": {"env: [{name: ConnectionStrings__A, value: 'Host=db;Password=" + password + ";Maximum Pool Size=20'}]",
			scan.Read, 200, "driver: npgsql variable: ConnectionStrings__A min: 2 max: 20"},
		"workers": {"env: [" + url + ", {name: RAILS_MAX_THREADS, value: '5'}, {name: WEB_CONCURRENCY, value: '3'}]",
			scan.Read, 150, "{driver: rails, min: 2, max: 5, processes: 3}"},
		"Rails with its own variable": {"env: [" + url + ", {name: RAILS_MAX_THREADS, value: '5'}, {name: DB_POOL, value: '25'}]",
			scan.Read, 250, "{env: {DB_POOL: $(SIZE)}, min: 2, max: 25}"},
		"defaults, and workers in arguments": {"args: [gunicorn, -w, '4', app], env: [{name: DB_URL, value: 'postgresql+psycopg2://a:" + password + "/x@db/shop'}]",
			scan.LibraryDefault, 600, "{size: 5, processes: 4, overflow: 10}"},
		"image": {"image: 'example.com/keycloak:26', env: [{name: KC_DB, value: postgres}]",
			scan.LibraryDefault, 1000, "{driver: keycloak, min: 4, max: 100}"},
		"lookalikes": {"env: [" + url + ", {name: DB_POOL_MIN_SIZE, value: '1'}, {name: REDIS_DB_POOL_SIZE, value: '9'}, {name: DB_POOL_TIMEOUT, value: '30'}]",
			scan.Unknown, 0, "{size: FILL_IN}"},
		"unlimited": {"env: [" + url + ", {name: DB_POOL, value: '0'}]",
			scan.Unknown, 0, "{env: {DB_POOL: $(SIZE)}, min: 2, max: FILL_IN}"},
		"hidden size": {"env: [{name: DB_POOL, valueFrom: {secretKeyRef: {name: other, key: pool}}}]",
			scan.Unknown, 0, "{env: {DB_POOL: $(SIZE)}, min: 2, max: FILL_IN}"},
		"hidden everything": {"envFrom: [{secretRef: {name: shop-db}}]",
			scan.Unknown, 0, "{size: FILL_IN}"},
	} {
		t.Run(name, func(t *testing.T) {
			result := scanContainer(t, test.container)
			if len(result.Clients) != 1 {
				t.Fatalf("got %+v", result)
			}
			client := result.Clients[0]
			declaration := strings.Join(strings.Fields(strings.ReplaceAll(client.Declaration(), "- ", "")), " ")
			if client.Pools[0].Basis != test.basis || result.Connections != test.connections || declaration != test.declaration {
				t.Errorf("got %s, %d, %s", client.Pools[0].Basis, result.Connections, declaration)
			}

			pools, err := poolspec.ParsePools(client.Declaration())
			if err == nil {
				err = inject.CheckPools(pools)
			}
			if (err != nil) != (test.basis == scan.Unknown) {
				t.Errorf("only a declaration with a placeholder should be invalid; got %v", err)
			}
			encoded, err := json.Marshal(result)
			if all := fmt.Sprint(string(encoded), client.Patch("b")); err != nil || strings.Contains(all, password) {
				t.Errorf("the password shows in %s (%v)", all, err)
			}
		})
	}
}

func TestOthersAreLeftOut(t *testing.T) {
	for name, container := range map[string]string{
		"no database":    "env: [{name: HTTP_POOL_SIZE, value: '5'}, {name: REDIS_URL, value: 'redis://cache'}]",
		"another engine": "env: [{name: DATABASE_URL, value: 'mysql://db/shop'}, {name: DB_POOL, value: '5'}]",
		"the server":     "image: 'postgres:18', env: [{name: POSTGRES_DB, value: postgres}], envFrom: [{secretRef: {name: shop-db}}]",
	} {
		if result := scanContainer(t, container); len(result.Clients)+len(result.Opaque) > 0 {
			t.Errorf("%s: got %+v", name, result)
		}
	}
}

func TestWhatCannotBeSeenIsNamed(t *testing.T) {
	if got := scanContainer(t, "envFrom: [{secretRef: {name: settings}}]").Opaque; len(got) != 1 {
		t.Errorf("opaque workloads: got %q", got)
	}
	client := scanContainer(t, "envFrom: [{secretRef: {name: settings}}], env: ["+url+"]").Clients[0]
	if fmt.Sprint(client.Unseen) != "[Secret settings (envFrom)]" || client.Host != "db.shop" {
		t.Errorf("got %+v", client)
	}
}

func TestTheProposedMinIsLoweredOnlyUntilItFits(t *testing.T) {
	for capacity, want := range map[int]int{1000: 15, 150: 15, 149: 8, 79: 4, 5: 2} {
		result := scanWithin(t, "envFrom: [{configMapRef: {name: spring}}]", capacity)
		if got := result.Clients[0].Pools[0].ProposedMin; got != want || result.ProposedFloor != int64(10*want) {
			t.Errorf("10 pods of 30 in %d: got min %d and a floor of %d, want min %d", capacity, got, result.ProposedFloor, want)
		}
	}
}
