package detect_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

const (
	password = "hunter2"
	url      = "DATABASE_URL=postgres://app:" + password + "@db.shop:5432/shop\n"
	pool     = url + "DB_POOL=10\n"
)

// template takes lines of NAME=value, "$ a command", "image: name", or other fields of the container as "+ YAML".
// What follows "file NAME" is a mounted file, and "and" starts another container.
func template(t interface{ Fatal(...any) }, text string) detect.Pod {
	text, file, _ := strings.Cut(text, "file ")
	fileName, content, _ := strings.Cut(file, "\n")
	spec := corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "files"}}}}}}
	for i, part := range strings.Split(text, "\nand\n") {
		c := corev1.Container{Name: fmt.Sprint("c", i), Image: "shop", VolumeMounts: []corev1.VolumeMount{{Name: "v", MountPath: "/etc/shop"}}}
		for line := range strings.SplitSeq(strings.TrimSpace(part), "\n") {
			switch name, value, _ := strings.Cut(line, "="); {
			case strings.HasPrefix(line, "$ "):
				c.Args = strings.Fields(line[2:])
			case strings.HasPrefix(line, "image: "):
				c.Image = line[len("image: "):]
			case strings.HasPrefix(line, "+ "):
				if err := yaml.UnmarshalStrict([]byte(line[2:]), &c); err != nil {
					t.Fatal(err)
				}
			case value == "hidden":
				c.Env = append(c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: name}}})
			default:
				c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
			}
		}
		spec.Containers = append(spec.Containers, c)
	}
	stores := map[string]map[string]string{
		"files":  {fileName: content},
		"spring": {"SPRING_DATASOURCE_URL": "jdbc:postgresql://db/shop", "SPRING_DATASOURCE_HIKARI_MAXIMUM_POOL_SIZE": "30"},
		"sizes":  {"HOST": "postgres", "POOL": " 6\n"},
	}
	return detect.Template(&corev1.PodTemplateSpec{Spec: spec}, "shop", func(store detect.Store) (map[string]string, bool) {
		entries, ok := stores[store.Name]
		return entries, ok
	})
}

// summary writes each pool as size+overflow*processes/threads, with how it is sized, and with ? for what was not read.
func summary(pod detect.Pod) string {
	number := func(prefix string, n detect.Number, plain int) string {
		if n.Guessed() {
			return prefix + "?"
		} else if n.Value == plain {
			return ""
		}
		return fmt.Sprint(prefix, n.Value)
	}
	var parts []string
	if pod.Server != nil {
		parts = append(parts, fmt.Sprint("server ", pod.Server.MaxConnections))
	}
	if pod.Unsure != "" {
		return pod.Unsure
	}
	if pod.Pooler != nil {
		parts = append(parts, number("pooler ", pod.Pooler.Size, 0))
	}
	for _, p := range pod.Pools {
		text := number("", p.Size, 0) + number("+", p.Overflow, 0) + number("*", p.Processes, 1) + number("/", p.Threads, 0) + " " + p.Driver + p.SizeVariable
		if p.Doubtful {
			text += "maybe"
		}
		parts = append(parts, strings.TrimSpace(text)+strings.Repeat(" listener", p.Listeners))
	}
	return strings.Join(parts, ", ")
}

func check(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		pod := template(t, text)
		all, _ := json.Marshal(pod)
		if got := summary(pod); got != want || strings.Contains(string(all), password) {
			t.Errorf("got %q, want %q and no password, for:\n%s", got, want, text)
		}
	}
}

func TestSizes(t *testing.T) {
	const spring = "+ envFrom: [{configMapRef: {name: spring}}]\n"
	check(t, map[string]string{
		pool + "DB_POOL_OVERFLOW_MAX=20":                      "10+20 DB_POOL",
		pool + "OBAN_NOTIFIER=postgres":                       "10 DB_POOL listener",
		pool + "GOOD_JOB_EXECUTION_MODE=async":                "10 DB_POOL listener",
		spring:                                                "30 hikari",
		spring + "SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE=8": "8 hikari",
		spring + "JAVA_OPTS=-Xmx1g -Dspring.datasource.hikari.maximum-pool-size=40":                    "40",
		spring + `SPRING_APPLICATION_JSON={"spring":{"datasource":{"hikari":{"maximumPoolSize":44}}}}`: "44",
		"+ envFrom: [{prefix: DB_, configMapRef: {name: sizes}}]":                                      "6 DB_POOL",
		url + "N=7\nDB_MAX_OPEN_CONNS=$(N)":                                                            "7 N",
		url + "SIZE=7\n$ sh -c serve --db-pool-size=${SIZE:-5}":                                        "7 SIZE",
		pool + "$ --pool-size $(DB_POOL)":                                                              "10 DB_POOL",
		url + "DB_CONNECTION_LIMIT=9":                                                                  "9 DB_CONNECTION_LIMIT",
		url + "database__pool__max=9":                                                                  "9 database__pool__max",
		url + "DB_POSTGRESDB_POOL_SIZE=9":                                                              "9 DB_POSTGRESDB_POOL_SIZE",
		url + "SHOP_JDBC_MAXACTIVE=9":                                                                  "9 SHOP_JDBC_MAXACTIVE",
		url + "PG_POOL_MAX_CONNECTIONS=9":                                                              "9 PG_POOL_MAX_CONNECTIONS",
		url + "SQL_MAX_CONNS=9\nSQL_MAX_IDLE_CONNS=4\nSQL_MAX_CONN_LIFETIME=60":                        "9 SQL_MAX_CONNS",
		url + "DB_POOL_SIZE_MAX=9\nDB_POOL_SIZE_MIN=2":                                                 "9 DB_POOL_SIZE_MAX",
		url + "DB_MAX_CLIENTS=9":                                                                       "9 DB_MAX_CLIENTS",
		url + "POOL_SIZE=9\nPHX_HOST=shop":                                                             "9 ecto",
		url + "MAX_CONNECTIONS=9":                                                                      "9 maybe",
		url + "DB_POOL=0":                                                                              "? DB_POOL",
		url + "DB_POOL=hidden":                                                                         "? DB_POOL",
		url + "DB_POOL_MIN_SIZE=1\nREDIS_DB_POOL_SIZE=9\nDB_POOL_TIMEOUT=30\nDB_POOL=true\nHTTP_MAX_CONNS=8\nCACHE_URL=redis://c?pool_size=3": "?",
		url + "RAILS_MAX_THREADS=5\nDB_POOL=25":                                            "25/5 DB_POOL",
		url + "RAILS_MAX_THREADS=5\n$ sidekiq -C config/sidekiq.yml":                       "?/?",
		"DATABASE_URL=postgres://db/shop?pool=12\nRAILS_MAX_THREADS=5":                     "12/5",
		"DATABASE_URL=postgres://db/shop?schema=a&connection_limit=9":                      "9 prisma",
		"DB_DSN=host=db password=" + password + " pool_max_conns=6":                        "6 pgxpool",
		"ConnectionStrings__A=Host=db;Password=" + password + ";Maximum Pool Size=20":      "20 npgsql",
		"image: keycloak:26\nKC_DB=postgres":                                               "? keycloak",
		"KC_DB=postgres\nKC_DB_POOL_MAX_SIZE=9\n$ start --db-pool-max-size=30":             "30",
		"PGRST_DB_URI=postgres://db/shop\nPGRST_DB_POOL=9":                                 "9 postgrest listener",
		"PGRST_DB_URI=postgres://db/shop\nPGRST_DB_POOL=9\nPGRST_DB_CHANNEL_ENABLED=false": "9 postgrest",
		url + "SQLALCHEMY_POOL_SIZE=5":                                                     "5+? SQLALCHEMY_POOL_SIZE",
		pool + "DB_MAX_OVERFLOW=-1":                                                        "10+? DB_POOL",
		pool + "REPLICA_DATABASE_URL=postgres://replica/shop\nREPLICA_DB_POOL=3":           "10 DB_POOL, 3 REPLICA_DB_POOL",
		pool + "READ_DATABASE_URL=hidden":                                                  "10 DB_POOL, ?",
		pool + "DB_HOST=db.shop\nSAME_DSN=$(DATABASE_URL)":                                 "10 DB_POOL",
		"DB_HOST=a\nDB_REPLICA_HOST=b\nDB_POOL=10":                                         "10 DB_POOL, ?",
	})
}

func TestFiles(t *testing.T) {
	check(t, map[string]string{
		"file a.yaml\nstorage:\n  type: postgres\n  config: {host: db, maxOpenConns: 5}\nweb: {maxConns: 99}":                                       "5",
		"file a.json\n" + `{"db": {"client": "pg", "pool": {"min": 1, "max": 7}}}`:                                                                  "7",
		"file a.ini\n[database]\nDB_TYPE = postgres\nMAX_OPEN_CONNS = 8 # at most\n;MAX_OPEN_CONNS = 9":                                             "8",
		"file a.properties\nspring.datasource.url=jdbc:postgresql://db/a\nspring.datasource.hikari.maximum-pool-size=21":                            "21",
		"file a.conf\ndb {\n  url = \"jdbc:postgresql://db/a\"\n  maxConnections = 6\n}":                                                            "6",
		"file a.xml\n<db>\n  <url>jdbc:postgresql://db/a</url>\n  <pool-max-size>20</pool-max-size>\n</db>":                                         "20",
		"file a.toml\ndatabase_url = 'postgres://db/a'\npool_size = 14":                                                                             "14",
		"file .env\nDATABASE_URL=postgres://a:" + password + "@db/a\nDB_POOL=4":                                                                     "4",
		"N=11\nfile database.yml\nproduction:\n  adapter: postgresql\n  pool: <%= ENV.fetch('N') { 5 } %>\ntest:\n  adapter: postgresql\n  pool: 2": "11 N",
		"file a.yaml\nmain: {driver: postgres, maxConns: 3}\nstats: {driver: postgres, maxConns: 4}\nold: {driver: mysql, maxConns: 5}":             "3, 4",
		pool + "file a.yaml\ndb: {pool: 30}": "10 DB_POOL",
		pool + "$ gunicorn -c /etc/shop/gunicorn.conf.py\nfile gunicorn.conf.py\nworkers = 4\nthreads = 2": "10*4/2 DB_POOL",
		pool + "file run.sh\n#!/bin/sh\nexec gunicorn \\\n  -w 3 app":                                      "10*3 DB_POOL",
		pool + "$ /etc/shop/run.sh\nfile run.sh\n#!/bin/sh\nexec celery -A shop worker":                    "10*? DB_POOL",
		"file a.yaml\ndatabase: {type: sqlite3, host: db, max_open_conn: 4}":                               "",
		"file a.yaml\n# postgres://db/shop\nlevel: info":                                                   "",
	})
}

func TestWorkersAndThreads(t *testing.T) {
	check(t, map[string]string{
		url + "DB_MAX_OPEN_CONNS=10\n$ serve --workers 8":                                        "10/8 DB_MAX_OPEN_CONNS",
		pool + "$ bundle exec rails server":                                                      "10/? DB_POOL",
		pool + "TASK_PROCESSOR_CONCURRENCY=4":                                                    "10*? DB_POOL",
		pool + "WEB_CONCURRENCY=3":                                                               "10*3 DB_POOL",
		pool + "WEB_CONCURRENCY=3\n$ gunicorn -w4 --threads 6 app":                               "10*4/6 DB_POOL",
		pool + "N=5\n$ sh -c uvicorn app --workers \"$N\"":                                       "10*5 DB_POOL",
		pool + "$ sh -c gunicorn --workers $(nproc) app":                                         "10*? DB_POOL",
		pool + "$ uwsgi --processes 4":                                                           "10*4 DB_POOL",
		pool + "$ puma -w 2 -t 4:8":                                                              "10*2/8 DB_POOL",
		pool + "$ pm2-runtime -i max app.js":                                                     "10*? DB_POOL",
		pool + "$ python -m uvicorn app":                                                         "10 DB_POOL",
		pool + "$ gunicorn app":                                                                  "10*? DB_POOL",
		pool + "$ celery beat\nCELERY_WORKER_CONCURRENCY=8":                                      "10 DB_POOL",
		pool + "$ celery worker\nCELERYD_CONCURRENCY=8\nGUNICORN_WORKERS=20\nWEB_CONCURRENCY=20": "10*8 DB_POOL",
		pool + "$ celery worker -P gevent -c 100":                                                "10/100 DB_POOL",
		pool + "$ sidekiq -c 7\nWEB_CONCURRENCY=4":                                               "10/7 DB_POOL",
		pool + "$ sidekiq":                                                                       "10/? DB_POOL",
		pool + "$ good_job start --max-threads=6":                                                "10/6 DB_POOL listener",
		pool + "SIDEKIQ_CONCURRENCY=9":                                                           "10/9 DB_POOL",
		pool + "SHOP__WEBSERVER__WORKERS=4":                                                      "10*? DB_POOL",
		pool + "SERVER_WORKER_AMOUNT=4\nSERVER_THREADS_AMOUNT=20":                                "10*4/20 DB_POOL",
		pool + "PHP_FPM_PM_MAX_CHILDREN=12":                                                      "10*12 DB_POOL",
		pool + "WORKERS_PER_CORE=2":                                                              "10*? DB_POOL",
		pool + "WORKERS=0":                                                                       "10*? DB_POOL",
		pool + "WEB_CONCURRENCY=0\nRAILS_MAX_THREADS=5":                                          "10/5 DB_POOL",
		pool + "WEB_CONCURRENCY=hidden":                                                          "10*? DB_POOL",
		pool + "QUEUE_CONCURRENCY=6":                                                             "10*? DB_POOL",
		pool + "SHOP_NGINX_WORKER_PROCESSES=2":                                                   "10*? DB_POOL",
		pool + "CLUSTER_MODE=true":                                                               "10*? DB_POOL",
		pool + "WORKER_THREADS=8\nOMP_NUM_THREADS=32\nKAFKA_WORKERS=3":                           "10/8 DB_POOL",
		"KC_DB=postgres\nKC_DB_POOL_MAX_SIZE=9\nWORKERS=4":                                       "9/4 keycloak",
		"GF_DATABASE_TYPE=postgres\nGF_DATABASE_MAX_OPEN_CONN=9":                                 "9*2 grafana",
	})
}

func TestServersPoolersAndOthers(t *testing.T) {
	const shared = "+ envFrom: [{configMapRef: {name: spring}}]"
	check(t, map[string]string{
		"image: a/db\nPOSTGRES_PASSWORD=hidden\nPOSTGRES_DB=shop":                                                                                    "a server or a client",
		"image: postgres:18\nPOSTGRES_DB=postgres\n+ envFrom: [{secretRef: {name: shop-db}}]":                                                        "server 0",
		"image: a/postgres:15\nPGHOST=/run\nPOSTGRES_HOST=db\n$ postgres -c max_connections=250":                                                     "server 250",
		"image: a/timescaledb-ha:pg17\nfile postgresql.conf\nmax_connections = 60":                                                                   "server 60",
		"image: a/store\nPOSTGRES_PASSWORD=x\nPOSTGRES_MAX_CONNECTIONS=90\n+ ports: [{containerPort: 5432}]":                                         "server 90",
		"image: a/store\n" + url + "+ ports: [{containerPort: 5432}]\nPGDATA=/d":                                                                     "server 0",
		"image: a/store\nPOSTGRES_PASSWORD=x\n+ volumeMounts: [{name: d, mountPath: /var/lib/postgresql/data}]":                                      "server 0",
		"POSTGRES_HOST=db\nPOSTGRES_MAX_CONNECTIONS=9":                                                                                               "9 POSTGRES_MAX_CONNECTIONS",
		"POSTGRES_HOST=localhost\nPOSTGRES_MAX_CONNECTIONS=9":                                                                                        "9 POSTGRES_MAX_CONNECTIONS",
		"image: postgres:18\n$ pg_dump -h db shop":                                                                                                   "?",
		"image: a/postgres-exporter\nDATA_SOURCE_NAME=postgres://db/shop":                                                                            "?",
		"image: a/base:shop-pgbouncer-2024\nfile pgbouncer.ini\n[databases]\n* = host=db\n[pgbouncer]\ndefault_pool_size = 9\nreserve_pool_size = 2": "pooler 11",
		"image: a/front\nMAX_CLIENT_CONN=900\nDEFAULT_POOL_SIZE=30\nMAX_DB_CONNECTIONS=12":                                                           "pooler 12",
		"image: a/pgbouncer\nand\nimage: a/pgbouncer-exporter\n" + url:                                                                               "pooler ?",
		"image: a/postgresql-pgbouncer\nDEFAULT_POOL_SIZE=7":                                                                                         "pooler 7",
		"image: a/pgcat\n" + url:                                                      "pooler ?",
		"image: a/front\nPGPOOL_NUM_INIT_CHILDREN=32":                                 "pooler ?",
		"PGBOUNCER_HOST=pool\nDB_POOL=4\nPOOL_MODE=transaction":                       "4 DB_POOL",
		"DB_HOST=127.0.0.1\nDB_POOL=40\nand\nimage: pgbouncer\nDEFAULT_POOL_SIZE=5":   "5",
		"DB_HOST=127.0.0.1\nDB_POOL=40\nand\nimage: a/cloud-sql-proxy\n$ --port=5432": "40 DB_POOL",
		shared + "\nand\nimage: logs\n" + shared:                                      "30 hikari",
		shared + "\nand\n" + shared:                                                   "30 hikari, 30 hikari",
		"image: nginx\n" + pool:                                                       "10 DB_POOL",
		"image: nginx\n" + shared:                                                     "",
		pool + "and\nimage: nginx\n" + pool:                                           "10 DB_POOL",
		"HTTP_POOL_SIZE=5\nREDIS_URL=redis://cache":                                   "",
		"DATABASE_URL=mysql://db/shop\nDB_POOL=5":                                     "",
		"MONGO_DB_HOST=db\nAPI_URL=http://postgrest:3000":                             "",
		"+ envFrom: [{secretRef: {name: shop-db}}]":                                   "?",
	})
}

func TestFurtherServers(t *testing.T) {
	check(t, map[string]string{
		pool + "DB_SLAVE_IPS=10.0.0.1,10.0.0.2":                                "10 DB_POOL, ?*?",
		pool + "DB_RO=b.example":                                               "10 DB_POOL, ?*?",
		pool + "DB_REPLICA_CONNECTIONS=a,b":                                    "10 DB_POOL, ?*?",
		pool + "PGHOST_REPLICA=b":                                              "10 DB_POOL, ?",
		pool + "WAREHOUSE_DB_HOST=hidden":                                      "10 DB_POOL, ?",
		pool + "POSTGRES_HOST=hidden":                                          "10 DB_POOL",
		pool + "CACHE_DATABASE_URL=hidden":                                     "10 DB_POOL, ?",
		pool + "DB_NAME=shop\nAUTH_DB_NAME=auth":                               "10 DB_POOL, ?",
		"SHOP_DB_HOST=hidden\nDB_URL=postgres://$(SHOP_DB_HOST)/a\nDB_POOL=10": "10 DB_POOL",
		"file database.yml\nproduction:\n  primary: {adapter: postgresql, pool: 3}\n  cache: {adapter: postgresql, pool: 4, redis_pool: 9}": "4, 3",
		pool + "DB_READ_REPLICAS=a,b":                            "10 DB_POOL, ?*?",
		pool + "DB_READ_REPLICAS=hidden":                         "10 DB_POOL, ?*?",
		pool + "READ_REPLICAS=a b":                               "10 DB_POOL, ?*?",
		pool + "DB_SHARD_COUNT=4":                                "10 DB_POOL, ?*?",
		pool + "DB_USE_REPLICA=true":                             "10 DB_POOL, ?*?",
		pool + "DB_SECONDARY=b":                                  "10 DB_POOL, ?*?",
		pool + "DB_LOAD_BALANCING=on":                            "10 DB_POOL, ?*?",
		pool + "TENANT_DATABASES=red,blue":                       "10 DB_POOL, ?*?",
		pool + "DB_REPLICA_HOSTS=[\"a\",\"b\"]":                  "10 DB_POOL, ?*?",
		pool + "DB_REPLICA_HOST=a:5432,b:5432":                   "10 DB_POOL, ?*?",
		pool + "DB_REPLICA_URLS=hidden\nDB_REPLICA_POOL=3":       "10 DB_POOL, 3*? DB_REPLICA_POOL",
		pool + "TENANTS=[\"postgres://a/x\",\"postgres://b/x\"]": "10 DB_POOL, ?*?",
		pool + "$ serve --db-replicas a,b":                       "10 DB_POOL, ?*?",
		pool + "DATABASE_URL_2=hidden":                           "10 DB_POOL, ?",
		pool + "DATABASE_URL_READ_ONLY=hidden":                   "10 DB_POOL, ?",
		pool + "FOLLOWER_URL=hidden":                             "10 DB_POOL, ?",
		pool + "SHARD_1_HOST=b":                                  "10 DB_POOL, ?",
		pool + "DB_HOST_RO=b":                                    "10 DB_POOL, ?",
		pool + "DB_STANDBY_HOST=/cloudsql/a:b:c":                 "10 DB_POOL, ?",
		pool + "REPORTS_DB_URL_FILE=/run/reports":                "10 DB_POOL, ?",
		pool + "file a.yaml\ndb: {replicas: [a, b]}":             "10 DB_POOL, ?*?, ?*?",
		pool + "DB_READ_REPLICAS=\nDB_USE_REPLICA=false\nDB_SHARDS=0\nDB_REPLICA_PORT=5432":                  "10 DB_POOL",
		pool + "DB_READ_ONLY=true\nDB_READ_TIMEOUT=30\nREPLICAS=3\nREDIS_REPLICAS=a,b\nREADER_URL=https://a": "10 DB_POOL",
		pool + "DB_PASSWORD_REPLICA=x\nKAFKA_HOSTS=a,b\nALLOWED_HOSTS=a,b":                                   "10 DB_POOL",
		"DATABASE_URL=hidden\nDB_HOST2=b\nDB_POOL=10":                                                        "10 DB_POOL, ?",
		"DATABASE_URLS=postgres://u:p@a/x,postgres://u:p@b/x\nDB_POOL=10":                                    "10*? DB_POOL",
		"DB_HOSTS=a,b\nDB_POOL=10":                   "10*? DB_POOL",
		"DB_HOSTS=a\nDB_POOL=10":                     "10 DB_POOL",
		"DATABASE_URL=postgres://a,b/x\nDB_POOL=10":  "10 DB_POOL",
		"DB_DSN=host=a,b port=5432 pool_max_conns=6": "6 pgxpool",
		"DB_REPLICA_HOST=b\nDB_POOL=10":              "10 DB_POOL, ?",
		url + "DB_REPLICA_POOL=3":                    "3 DB_REPLICA_POOL, ?",
	})
}

func TestABareSizeMayBeAnotherStores(t *testing.T) {
	check(t, map[string]string{
		url + "POOL_SIZE=9":                                  "9 POOL_SIZE",
		url + "POOL_SIZE=9\nREDIS_URL=hidden":                "9 maybe",
		url + "POOL_SIZE=9\nCACHE=rediss://cache":            "9 maybe",
		url + "MAX_POOL_SIZE=9\nMONGODB_HOST=docs":           "9 maybe",
		url + "$ serve --pool-size 9 --amqp-url amqp://bus":  "9 maybe",
		url + "POOL_SIZE=9\nREDIS_ENABLED=false":             "9 POOL_SIZE",
		url + "POOL_SIZE=9\nREDIS_HOST=cache\nPHX_HOST=shop": "9 ecto",
		url + "MAX_OPEN_CONNS=9\nREDIS_HOST=cache":           "9 MAX_OPEN_CONNS",
	})
}

func TestSeveralCountsOfWorkers(t *testing.T) {
	check(t, map[string]string{
		pool + "$ node a.js & node b.js & wait":                                        "10*? DB_POOL",
		pool + "$ python manage.py qcluster":                                           "10*? DB_POOL",
		pool + "$ apache2-foreground":                                                  "10*? DB_POOL",
		pool + "$ bin/delayed_job -n 4 run":                                            "10*4 DB_POOL",
		pool + "$ shoryuken -c 9":                                                      "10/9 DB_POOL",
		pool + "GUNICORN_WORKER=4":                                                     "10*4 DB_POOL",
		pool + "NODE_CLUSTER=true":                                                     "10*? DB_POOL",
		pool + "WEB_WORKERS=2\nJOB_PROCESSES=3":                                        "10*? DB_POOL",
		pool + "WEB_WORKERS=3\nJOB_PROCESSES=3":                                        "10*? DB_POOL",
		pool + "WEB_CONCURRENCY=2\nQUEUE_CONCURRENCY=6":                                "10*? DB_POOL",
		pool + "WEB_CONCURRENCY=2\nGUNICORN_WORKERS=4":                                 "10*? DB_POOL",
		pool + "WEB_CONCURRENCY=4\nGUNICORN_WORKERS=4":                                 "10*4 DB_POOL",
		pool + "WEB_CONCURRENCY=2\nGUNICORN_CMD_ARGS=-w 4":                             "10*4 DB_POOL",
		pool + "JOB_PROCESSES=3\n$ serve --workers 2":                                  "10*? DB_POOL",
		pool + "WORKERS=3\n$ serve --workers 2":                                        "10*2 DB_POOL",
		pool + "NUM_PROCS=3\n$ serve --workers $(NUM_PROCS)":                           "10*3 DB_POOL",
		pool + "QUEUE_CONCURRENCY=6\n$ gunicorn -w 2":                                  "10*2 DB_POOL",
		pool + "$ gunicorn -w 2 shop & gunicorn -w 2 admin":                            "10*? DB_POOL",
		pool + "$ puma -w 2 -t 4 & sidekiq -c 4":                                       "10*?/? DB_POOL",
		pool + "WEB_CONCURRENCY=2\n$ supervisord":                                      "10*? DB_POOL",
		pool + "$ foreman start":                                                       "10*? DB_POOL",
		pool + "WEB_THREADS=4\nJOB_THREADS=4":                                          "10/? DB_POOL",
		pool + "WEB_CONCURRENCY=auto\n$ puma -t 5":                                     "10*?/5 DB_POOL",
		pool + "$ sidekiq -C /etc/shop/sidekiq.yml\nfile sidekiq.yml\n:concurrency: 8": "10/8 DB_POOL",
		pool + "$ puma -w 2 -t 5\nfile sidekiq.yml\n:concurrency: 8":                   "10*2/5 DB_POOL",
		pool + "$ bin/jobs":                                                            "10*? DB_POOL",
		pool + "$ rake solid_queue:start":                                              "10*? DB_POOL",
		pool + "$ shop jobs":                                                           "10 DB_POOL",
		url + "RAILS_MAX_THREADS=5\nWEB_CONCURRENCY=2\nSOLID_QUEUE_IN_PUMA=true":       "5*?/5 rails",
		url + "RAILS_MAX_THREADS=3\nSOLID_QUEUE_IN_PUMA=true":                          "?*?/3 rails",
	})
}

func TestThreadsThatDoNoQueries(t *testing.T) {
	cases := map[string]string{}
	for _, name := range []string{"TOKIO_WORKER_THREADS", "RAYON_NUM_THREADS", "UV_THREADPOOL_SIZE", "MKL_NUM_THREADS", "GC_THREADS", "IO_THREADS", "PUMA_MIN_THREADS"} {
		cases[pool+name+"=32"] = "10 DB_POOL"
	}
	check(t, cases)
}

func TestProxiesHaveNoPool(t *testing.T) {
	const client = "DB_HOST=127.0.0.1\nDB_POOL=40\nand\n"
	cases := map[string]string{}
	for _, image := range []string{
		"cloud-sql-proxy:2", "cloudsql-proxy", "gce-proxy:1.33", "alloydb-auth-proxy", "proxyv2", "envoy", "envoy-distroless", "haproxy:3", "socat", "ghostunnel", "stunnel", "toxiproxy",
	} {
		cases[client+"image: example.com/a/"+image+"\n$ --to=db:5432 --max-connections=90\n+ ports: [{containerPort: 5432}]"] = "40 DB_POOL"
	}
	check(t, cases)
}

func TestAPoolerIsToldByMoreThanItsName(t *testing.T) {
	const unsure, bouncer = "a pooler or a client", "image: pgbouncer\nDEFAULT_POOL_SIZE=5"
	check(t, map[string]string{
		"image: nginx\nand\nimage: pgbouncer":                             "a pooler or a client",
		"DB_HOST=localhost\nand\nimage: pgbouncer\nand\nimage: pgbouncer": "one pooler or several",
		pool + "image: a/odyssey-web":                                     "10 DB_POOL",
		pool + "image: a/odyssey":                                         "10 DB_POOL",
		url + "image: a/odyssey-web":                                      unsure,
		url + "image: a/odyssey\n+ ports: [{containerPort: 6432}]":        "pooler ?",
		pool + "image: a/pgbouncer-admin":                                 unsure,
		pool + "image: a/pgcat-dashboard\n$ uvicorn app":                  "10 DB_POOL",
		pool + "image: a/shop-with-pgbouncer\n$ gunicorn -w 2":            unsure,
		url + "DEFAULT_POOL_SIZE=5":                                       unsure,
		url + "image: a/pgbouncer-prod\nDEFAULT_POOL_SIZE=5":              "pooler 5",
		url + "image: a/base\n+ name: pgbouncer":                          "pooler ?",
		"image: a/shop\nand\n" + bouncer:                                  "5*?",
		"image: a/shop-client\nand\n" + bouncer:                           "5*?",
		"image: a/pgbouncer-exporter\nand\n" + bouncer:                    "pooler 5",
		"image: envoy\nand\n" + bouncer:                                   "pooler 5",
		bouncer + "\nand\nimage: a/shop":                                  unsure,
	})
}

func TestContradictions(t *testing.T) {
	const sized, rails = "env: {DB_POOL: $(SIZE)}, min: 4, max: 10", "{driver: rails, min: 4, max: 9}"
	for _, test := range []struct{ pools, template, want string }{
		{"{size: 10}", pool, ""},
		{"{size: 4}", pool, "DB_POOL sets the size to 10, but size is 4"},
		{"{size: 12}", pool, "DB_POOL sets the size to 10, but size is 12"},
		{"{size: 20}", pool + "WORKERS=2", ""},
		{"{size: 3}, {size: 10}", pool + "READ_DB_POOL=3", ""},
		{"{" + sized + "}", url + "DB_POOL=50", ""},
		{"{" + sized + ", budget: observing}", url + "DB_POOL=50", "which pods keep in Observe"},
		{"{" + sized + "}", url + "DATABASE_POOL_SIZE=50", "the entry does not replace it"},
		{"{" + sized + "}", pool + "READ_DB_POOL=3", "sets a pool of 3 that no entry sizes or counts"},
		{"{" + sized + "}", pool + "MAX_CONNECTIONS=900", ""},
		{"{" + sized + "}", pool + "$ --db-pool=$(DB_POOL)", ""},
		{"{" + sized + "}", pool + "DB_MAX_OVERFLOW=5", "set overflow: 5"},
		{"{" + sized + "}", "$ gunicorn --workers 8", "starts 8 workers, but processes is 1"},
		{"{" + sized + "}", pool + "WORKERS=auto", "is no plain number"},
		{"{" + sized + ", processes: 8}", pool + "WORKERS=8", ""},
		{"{size: 5, env: {WORKERS: $(PROCESSES)}}", url + "WORKERS=8", ""},
		{"{" + sized + "}", pool + "$ sidekiq -c 10", "starts 10 threads, but the pool may be as small as 4"},
		{"{size: 10}", pool + "$ sidekiq -c 25", "starts 25 threads"},
		{"{" + sized + ", overflow: 6}", pool + "$ sidekiq -c 10", ""},
		{"{driver: rails, min: 2, max: 9}", url + "RAILS_MAX_THREADS=9", ""},
		{"{driver: rails, min: 2, max: 9}", url + "RAILS_MAX_THREADS=9\nDB_POOL=30", "DB_POOL sets the size to 30"},
		{"{driver: prisma, min: 2, max: 9}", "DATABASE_URL=postgres://db/a?connection_limit=30", ""},
		{"{" + sized + ", processes: 4}", pool + "WEB_CONCURRENCY=auto", "may mean one for each processor, but processes is 4"},
		{"{size: 10, env: {WEB_CONCURRENCY: $(PROCESSES)}}", pool + "WEB_CONCURRENCY=auto", ""},
		{"{" + sized + ", processes: 2}", pool + "WEB_WORKERS=2\nJOB_PROCESSES=8", "JOB_PROCESSES starts 8 workers"},
		{rails, url + "$ bundle exec sidekiq -c 10", "starts 10 threads, but the pool may be as small as 4"},
		{rails, url + "RAILS_MAX_THREADS=9\n$ sidekiq --concurrency=10", "starts 10 threads"},
		{rails, url + "$ sidekiq -C /etc/shop/sidekiq.yml\nfile sidekiq.yml\n:concurrency: 2\nproduction:\n  :concurrency: 12", "starts 12 threads"},
		{rails, url + "$ sidekiq -C config/sidekiq.yml", "-C on the command line names a file that may set Sidekiq's threads"},
		{rails, url + "$ sidekiq -C config/sidekiq.yml -c 4", ""},
		{rails, url + "RAILS_MAX_THREADS=9\n$ sidekiq -c $(RAILS_MAX_THREADS)", ""},
		{rails, url + "RAILS_MAX_THREADS=9\n$ sidekiq", ""},
		{rails, url + "SOLID_QUEUE_IN_PUMA=true", "Solid Queue does not start with a pool below 5"},
		{rails, "$ ./bin/jobs", "raise it to 5"},
		{rails, url + "SOLID_QUEUE_IN_PUMA=true\n$ sidekiq -c 4", ""},
		{"{driver: rails, min: 5, max: 9}", url + "$ bin/jobs", ""},
		{"{driver: rails, min: 6, max: 9}", url + "$ bin/jobs\nfile queue.yml\nproduction: {workers: [{threads: 6}]}", "raise it to 8"},
		{"{size: 5}", "DB_HOST=localhost\nDB_POOL=40\nand\nimage: pgbouncer\nDEFAULT_POOL_SIZE=5", ""},
	} {
		declared, err := poolspec.ParsePools("[" + test.pools + "]")
		if err != nil {
			t.Fatal(err)
		}
		got := template(t, test.template).Contradictions(declared, func(p poolspec.Pool) bool { return p.Budget == "" })
		if len(got) != min(1, len(test.want)) || !strings.Contains(fmt.Sprint(got), test.want) {
			t.Errorf("%s with %q: got %q, want %q", test.pools, test.template, got, test.want)
		}
	}
}

func TestTextPastTheLimitsIsUnseen(t *testing.T) {
	doubling := "V0=" + strings.Repeat("x", 1000) + "\n"
	for i := range 60 {
		doubling += fmt.Sprintf("V%d=$(V%d)$(V%[2]d)\n", i+1, i)
	}
	for name, text := range map[string]string{
		"references": pool + doubling,
		"arguments":  pool + "$ " + strings.Repeat("-x ", 30_000),
		"a file":     pool + "file a.conf\n" + strings.Repeat("a = b\n", 200_000),
	} {
		if pod := template(t, text); !slices.Contains(pod.Unseen, "text that is too long to read") {
			t.Errorf("%s: got %q", name, pod.Unseen)
		}
	}
}

func TestAnyTextCanBeReadAndNoPasswordShows(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"\n", "\n", "\n$ ", "\nand\n", "\nfile a.yaml\n", "\nfile a.ini\n", "\nimage: pgbouncer\n", " ", "=", ": ", "[", "]", "{", "}", "$(", ")", "-", "--", ";", "?", "@", "0", "7",
		url, "DB_POOL", "DB_HOST", "workers", "celery", "hidden", "postgres://a:" + password + "@", " DB_PASSWORD=" + password + " ", "é", "\x1b",
	})
	rapid.Check(t, func(t *rapid.T) {
		pod := template(t, strings.Join(rapid.SliceOfN(piece, 5, 40).Draw(t, "text"), ""))
		if all, err := json.Marshal(pod); err != nil || strings.Contains(string(all), password) {
			t.Fatalf("got %s and %v", all, err)
		}
	})
}

func BenchmarkTemplate(b *testing.B) {
	for name, text := range map[string]string{
		"50 variables":   pool + "$ gunicorn -w 4 app\n" + variables(50, "SHOP_FEATURE_%d_URL=https://example.com/a/path"),
		"at the limits":  pool + variables(20_000, "DB_%[1]d_HOST=db-%[1]d\nDB_%[1]d_POOL=3\nDB_%[1]d_USER=u"),
		"one host often": pool + variables(20_000, "DB_%[1]d_HOST=db\nDB_%[1]d_MAX_OVERFLOW=3\nDB_%[1]d_USER=u"),
		"long values":    pool + variables(8, "V%d="+strings.Repeat("postgre ", 15_000)),
		"long commands":  pool + "$ " + strings.Repeat("celery ", 9_000),
		"containers":     variables(3000, pool+"N=%d\nand"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				template(b, text)
			}
		})
	}
}

func variables(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}
