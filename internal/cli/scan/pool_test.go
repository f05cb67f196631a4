package scan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/test/harness"
)

func TestProposePools(t *testing.T) {
	const url = "{name: DATABASE_URL, value: 'postgres://app@db/shop'}"
	for container, want := range map[string]string{
		"env: [" + url + ", {name: DB_POOL, value: '20'}]":                                       "[{min:2,max:20,env:{DB_POOL:$(SIZE)}}]",
		"args: [sidekiq, -c, '12'], env: [" + url + ", {name: DB_POOL, value: '20'}]":            "[{min:12,max:20,env:{DB_POOL:$(SIZE)}}]",
		"args: [sidekiq], env: [" + url + ", {name: DB_POOL, value: '20'}]":                      "[{min:20,max:20,env:{DB_POOL:$(SIZE)}}]",
		"env: [{name: SPRING_DATASOURCE_URL, value: 'jdbc:postgresql://db/shop'}]":               "[{driver:hikari,min:2}]",
		"args: [--db-pool-size=7, --workers=3], env: [" + url + "]":                              "[{size:7,processes:3}]",
		"env: [" + url + ", {name: NODE_ENV, value: production}]":                                "[{}]",
		"env: [{name: KC_DB, value: postgres}, {name: KC_DB_POOL_MAX_SIZE, value: '2'}]":         "[{size:2}]",
		"env: [" + url + ", {name: DB_POOL, value: '20'}, {name: WEB_CONCURRENCY, value: auto}]": "workers in container app is unknown",
		"env: [{name: DB_URL, value: 'postgresql+asyncpg://db/shop'}]":                           "overflow of the pool in container app is unknown",
		"image: 'postgres:18'":  "runs the database server",
		"image: 'pgbouncer:1'":  "is a pooler",
		"image: 'storefront:1'": "shows no PostgreSQL client",
	} {
		var template corev1.PodTemplateSpec
		harness.Must(t, yaml.UnmarshalStrict([]byte("spec: {containers: [{name: app, "+container+"}]}"), &template))
		pools, err := scan.ProposePools(&template, "shop", nil)
		text, _ := json.Marshal(pools)
		if got := strings.ReplaceAll(string(text), `"`, ""); got != want && (err == nil || !strings.Contains(fmt.Sprint(err), want)) {
			t.Errorf("%s: got %s and %v, want %s", container, got, err, want)
		}
	}
}
