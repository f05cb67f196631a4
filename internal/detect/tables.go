package detect

import "regexp"

// words matches a key that has one of the words.
func words(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(^|_)(` + alternatives + `)(_|$)`)
}

// ending matches a key that ends in one of them.
func ending(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(^|_)(` + alternatives + `)$`)
}

const (
	postgresWords = `POSTGRE_?S(QL|DB)?|POSTGRE_SQL|PG|PGSQL|PSQL|PGRST|PGX|PGBOUNCER`
	databaseWords = postgresWords + `|DBS?|DATABASE[S\d]?|SQL(_?ALCHEMY|SETTINGS)?|DATA_?SOURCES?|DATASTORE|JDBC|R2DBC|HIKARI(CP)?|C3P0|DBCP2?|` +
		`(TYPE)?ORM|SEQUELIZE|KNEX|PRISMA|ECTO|CONNECTION_?STRINGS?|DSN`
	engines     = `MYSQL|MY_SQL|MARIA_?DB|MONGO(DB)?|SQL_?SERVER|MSSQL|ORACLE|SQLITE3?|CLICKHOUSE|REDISS?|VALKEY|CASSANDRA|INFLUX(DB)?|DYNAMO(DB)?|ELASTIC(SEARCH)?|OPENSEARCH`
	testWords   = `DEVELOPMENT|TEST`
	poolerWords = `pg-?bouncer|pgpool|pgcat|pgdog|pgagroal|supavisor|pg[-_]doorman`
	conns       = `CONN(ECTION)?S?`

	// replicaNouns are further servers. replicaWords also has what they are for, and roleWords all that sets a connection apart.
	replicaNouns = `REPLICAS?|READERS?|SECONDAR(Y|IES)|STANDBYS?|SLAVES?|FOLLOWERS?|SHARDS?`
	replicaWords = replicaNouns + `|READ(ONLY)?|RO`
	roleWords    = replicaWords + `|QUEUE|CABLE|ANALYTICS|AUDIT|REPORT(S|ING)?`
	hostWords    = `((PG|DB)?HOST(_?NAME)?|SERVER|ADDR(ESS)?|ENDPOINT|IP)(E?S)?|SEEDS`
	urlWords     = `(UR[LI]|DSN)S?`
	// qualifiers may follow the word for an address, as in DB_HOST_2.
	qualifiers = `(_?\d+|_(LIST|ONLY|` + roleWords + `))*`
)

// What a key is about.
var (
	postgresKey = regexp.MustCompile(words(postgresWords).String() + `|^PG(HOST|PORT|USER|DATABASE|PASSWORD)(_|$)`)
	databaseKey = regexp.MustCompile(words(databaseWords).String() + `|^PG(HOST|PORT|USER|DATABASE|PASSWORD)(_|$)|^DB(HOST|USER|NAME)$`)
	// otherKey is about something else that has connections, pools or workers.
	otherKey = words(engines + `|MEMCACHED?|AMQPS?|RABBIT(MQ)?|KAFKA|NATS|MQTT|BROKER|CACHE|HTTPS?|GRPC|LDAPS?|SMTP|E?MAIL|IMAP|S3|WEB_?SOCKETS?|WS|` +
		`NGINX|UPSTREAM|TOMCAT|JETTY|UNDERTOW|NETTY|OTEL|SENTRY|GEOIP|` + testWords)
	testKey = words(testWords)
	// webAddressKey says that a URL is that of a page or of a service.
	webAddressKey = words(`(WEB_?)?HOOKS?|SLACK|API|BASE|PUBLIC|SITE|FRONTEND|CDN|ASSETS?|CALLBACK|REDIRECT|(NEXT|O)?AUTH[02]?|OIDC|SAML|ISSUER|JWKS|BUCKET`)
	// otherStore is in a key or a value, and its clients have pools too.
	otherStore    = regexp.MustCompile(`(?i)(^|_)(` + engines + `|MEMCACHED?|AMQPS?|RABBIT(MQ)?)(_|$|[+\w]*://)`)
	secretKey     = regexp.MustCompile(`(PASS(WORD|WD)?|PWD|SECRET|TOKEN|(^|_)KEY)$`)
	connectionKey = regexp.MustCompile(`(^|_)(` + urlWords + `|CONN(ECTION)?(_?STR(INGS?)?)?|DATA_?SOURCE(_NAME)?)` + qualifiers + `(_FILE)?$|CONNECTION_?STRINGS_`)
	hostKey       = ending(`(` + hostWords + `)` + qualifiers)
	portKey       = ending(`(PG)?PORT`)
	userKey       = ending(`(PG|DB)?USER(_?NAME|_ID)?`)
	nameKey       = ending(`(PG)?DATABASE(_?NAME)?|DB(_?NAME)?|POSTGRES(QL)?_NAME`)
	engineKey     = ending(`DB|DATABASE|DRIVER(_?(CLASS_?)?NAME)?|DIALECT|ADAPTER|ENGINE|VENDOR|BACKEND|PROVIDER|CLIENT|TYPE|KIND|PLUGIN(_?NAME)?|STORAGE|STORE|CONNECTION|PROTOCOL`)

	// sizeKey names a pool's size by itself, and databaseSizeKey beside a word for the database.
	sizeKey = regexp.MustCompile(`(POOL_?(MAX(IMUM)?_?)?(SIZE|LIMIT|CAPACITY|` + conns + `)|POOL_?MAX(IMUM)?|` +
		`MAX(IMUM)?_?(NUM_|(OPEN|ACTIVE|TOTAL|POOL|DB|DATABASE|SQL|PG|POSTGRES)_?)*` + conns + `|` + conns + `_?(LIMIT|MAX)|OPEN_?` + conns + `)(_[A-Z0-9]+)?$`)
	databaseSizeKey = regexp.MustCompile(`(POOL|CP_MAX|MAX_?(ACTIVE|TOTAL|OPEN|CLIENTS)|(^|_)CONN(ECTION)?S|(SOURCE|JDBC|REACTIVE|C3P0)_(\w+_)?MAX_?SIZE|POOL_\w+_MAX(_?SIZE)?)$`)
	// plainSizeKey needs no word for the database. bareSizeKey is one that the client of any store could have.
	plainSizeKey = regexp.MustCompile(bareSizeKey.String() + `|MAX_?OPEN_?` + conns + `$`)
	bareSizeKey  = regexp.MustCompile(`^(MAX_)?(CONNECTION_)?POOL_SIZE$`)
	notSizeKey   = regexp.MustCompile(`IDLE|TIME|THREAD|CLIENT_CONN|WORKER_CONNECTIONS|` +
		words(`MIN(IMUM|POOLSIZE)?|INIT(IAL)?|AGE|TTL|LIFE|MS|SECONDS|RETRY|RETRIES|ATTEMPTS|WAIT|DELAY|USES|BUFFER|BYTES|ENABLED?|OVERFLOW|PERCENT`).String())
	overflowKey = regexp.MustCompile(`(MAX|DB|DATABASE|POOL)_?OVERFLOW(_(SIZE|MAX|LIMIT))?$`)
	minimumKey  = regexp.MustCompile(`POOL_?MIN(IMUM)?(_?SIZE)?$|(^|_)MIN(IMUM)?_?(POOL_?SIZE|(OPEN_?)?` + conns + `)$`)
	// idleKey is a minimum too, unless a driver lowers it with the size.
	idleKey       = ending(`MIN(IMUM)?_?IDLE(_` + conns + `)?|INITIAL_?(POOL_?)?SIZE`)
	poolingKey    = ending(`POOLING|POOL(ING)?_ENABLED?`)
	replicaKey    = words(replicaWords)
	replicaEnding = ending(replicaWords)
	// roleWord sets a connection apart from the main one, even to the same host.
	roleWord = regexp.MustCompile(`^(` + roleWords + `|(DATABASE|HOST|UR[LI]|DSN)?\d+)$`)
	// furtherKey lists, counts or turns on further servers, unless it is a loginKey.
	furtherKey   = ending(`(` + replicaNouns + `|SHARDING|LOAD_BALANCING|NODES)(_?\d+|_(LIST|COUNT|NUM|ENABLED?|MAP|CONFIG|NAMES))*`)
	databasesKey = ending(`DATABASES|DBS|(DB|DATABASE)_NAMES`)
	loginKey     = words(`USER(NAME)?|PASS(WORD)?|PORT`)
	// plainReplicaKey needs no word for the database.
	plainReplicaKey = regexp.MustCompile(`^((` + replicaWords + `)_?(ONLY_|\d+_)?)+(` + hostWords + `|` + urlWords + `)?` + qualifiers + `$`)
	pluralKey       = words(`HOST(NAME)?S|SERVERS|ADDRS|ADDRESSES|ENDPOINTS|IPS|SEEDS|UR[LI]S|DSNS|LIST`)
	listenerKey     = words(`LISTENERS?|LISTEN_NOTIFY|NOTIFY|NOTIFIER|PUB_?SUB|CABLE`)

	threadsKey = ending(`(MAX_?|NUM_?|N)?THREADS(_(MAX|COUNT|AMOUNT|PER_[A-Z]+))?|THREAD_?(COUNT|NUM|POOL_?SIZE)`)
	// notThreadsKey is for the threads that do no queries.
	notThreadsKey = words(`MIN|OMP|MKL|OPENBLAS|NUMEXPR|VECLIB|TORCH|RAYON|TOKIO|VIPS|MAGICK|FFMPEG|GC|IO|UV|OFFLOAD|ENABLE`)
	workersKey    = ending(`(MAX_?|NUM_?|N)?(WORKERS|PROCESSES|PROCS)(_(MAX|COUNT|NUM|AMOUNT|PER_[A-Z]+))?|(WORKER|PROCESS|POOL|CLUSTER|FORK)_?(COUNT|NUM(BER)?|AMOUNT)|` +
		`(NUM|GUNICORN|UVICORN|PUMA)_WORKER|DB_POOLS|WORKER_PROCESS|NPROC|CONCURRENCY|PARALLELISM|AUTOSCALE|MAX_CHILDREN|INSTANCES|FORKS`)
	// processesKey is a workersKey that cannot mean threads or tasks.
	processesKey = regexp.MustCompile(`PROCESSES|(NUM_?|N|WORKER_)PROCS|PROCESS_(COUNT|NUM)|CHILDREN|FORK|^POOL_COUNT$`)
	// plainWorkersKey means processes, unless singleProcessKey shows a runtime that does not fork.
	plainWorkersKey  = regexp.MustCompile(`WEB_CONCURRENCY$|^((WEB|WEBSERVER|SERVER|APP|API|CLUSTER|NUM|NUMBER|OF|MAX|N)_?)*WORKERS?(_(COUNT|NUM|AMOUNT))?$`)
	singleProcessKey = regexp.MustCompile(`^(GOMAXPROCS|GOMEMLIMIT|JAVA_(TOOL_)?OPT(ION)?S)$|HIKARI|MAX_?OPEN_?CONNS?$`)
	clusterKey       = regexp.MustCompile(`^(NODE_|PM2_|APP_|ENABLE_)?CLUSTER(_MODE|ING|_ENABLED)?$`)
	celeryPoolKey    = regexp.MustCompile(`CELERYD?_(WORKER_)?POOL(_KIND)?$`)
	sidekiqFileKey   = regexp.MustCompile(`^SIDEKIQ(SWARM)?_CONFIG$`)
	webServerKey     = words(`HTTP|NGINX`)
	jobKey           = words(`QUEUE|JOBS?`)
	webKey           = words(`WEB|WEBSERVER`)

	// serverKey and poolerKey are what only a server, or a pooler, is told.
	serverKey      = regexp.MustCompile(`^(PGDATA|PATRONI_.*|SPILO_.*|POSTGRES(QL)?_(INITDB_.*|HOST_AUTH_METHOD|MAX_CONNECTIONS|DATA_DIR|ADMIN_PASSWORD))$|(^|_)(SHARED_BUFFERS|WAL_LEVEL)$`)
	serverLimitKey = regexp.MustCompile(`^(C_|POSTGRES(QL)?_|PG_|.*PARAMETERS_)?MAX_CONNECTIONS$|^N$`)
	pgBouncerKey   = ending(`MAX_CLIENT_CONN|(PGBOUNCER_)?(DEFAULT|RESERVE)_POOL_SIZE`)
	poolerKey      = regexp.MustCompile(`(^|_)(MAX_CLIENT_CONN|NUM_INIT_CHILDREN|PGPOOL_BACKEND_NODES)$|^PGBOUNCER_DEFAULT_POOL_SIZE$`)
	// poolerSizeKey is PgBouncer's, and could be an application's.
	poolerSizeKey = regexp.MustCompile(`^DEFAULT_POOL_SIZE$`)
)

// What a value, an image or a store is.
var (
	postgresValue = regexp.MustCompile(`(?i)\b(postgres(ql)?(\+\w+)?|postgis|pgsql|ecto)://|\b(jdbc|r2dbc):(\w+:)?postgres|\.backends\.postg|(\w:|port\s*=\s*)[56]432\b`)
	postgresURL   = regexp.MustCompile(`(?i)(postgres|postgis|pgsql|ecto)[+\w]*://`)
	nameList      = regexp.MustCompile(`^[-.:\w]+(, *[-.:\w]+)+$`)
	postgresWord  = regexp.MustCompile(`(?i)^([\w.]+\.)?(postgres(ql|db)?\d*(_psycopg2|\.driver)?|postgis|pg|pgx|pgsql|psycopg2?)$`)
	otherEngine   = regexp.MustCompile(`(?i)` + engines + `|^h2$|:h2:|^https?://|^file:|\b(3306|1433|27017|6379)\b`)
	clientCommand = regexp.MustCompile(`^(\S*/)?(psql|pg_dump\w*|pg_restore|pgbench|pg_isready|pg_repack|vacuumdb|createdb)$`)
	serverCommand = regexp.MustCompile(`(^|entrypoint\S* |\bexec )(\S*/)?(postgres|postmaster|patroni|run-postgresql)(\s|$)|-c ?max_connections=`)

	serverImage = regexp.MustCompile(`postgres(ql)?($|[-_\d])|postgis|timescaledb|pgvecto|vectorchord|spilo|patroni|citus|paradedb|pgautoupgrade`)
	// stockServerImage is a serverImage that no application is named like.
	stockServerImage = regexp.MustCompile(`^(postgres(ql)?|postgis|timescaledb(-ha)?|pgvector|spilo|patroni|citus|paradedb|pgautoupgrade)($|-?\d)`)
	serverData       = regexp.MustCompile(`^/(var/lib/(postgresql|pgsql)|bitnami/postgresql|pgdata|home/postgres/pgdata)`)
	poolerName       = regexp.MustCompile(poolerWords + `|odyssey`)
	// stockPoolerName is a poolerName that no application is named like, and commonPoolerName one that any could be.
	stockPoolerName  = regexp.MustCompile(`(` + poolerWords + `)([-_]?(v?\d.*|ii|alpine|debian|ubi\d*|fips|k8s|docker|sidecar))?$`)
	commonPoolerName = regexp.MustCompile(`^odyssey$`)
	// monitorImage only watches a pooler, or reloads it.
	monitorImage = regexp.MustCompile(`exporter|metrics|reloader`)
	// toolImage is named after a server or a pooler that it works on.
	toolImage = regexp.MustCompile(monitorImage.String() + `|operator|backup|client|-meta\b|-ui\b|-mcp\b`)
	// relayImage forwards connections, and utilityImage has none to a database unless it was built upon.
	relayImage         = regexp.MustCompile(`^(cloud-?sql-proxy|gce-proxy|alloydb-auth-proxy|proxyv2|envoy(-distroless)?|haproxy|socat|ghostunnel|stunnel|toxiproxy|prometheus)$`)
	databaseRelayImage = regexp.MustCompile(`sql-proxy|gce-proxy|alloydb`)
	utilityImage       = regexp.MustCompile(`^(nginx(-unprivileged)?|redis|valkey|memcached|fluent-bit|promtail)$`)
	poolerHost         = regexp.MustCompile(poolerName.String() + `|pooler|bouncer|\.proxy-\w+\..*\.rds\.`)

	certificates  = regexp.MustCompile(`(?i)(^|[-.])(ca|tls|ssl|certs?|certificates?|crt|trust\w*)($|[-.])`)
	configuration = regexp.MustCompile(`(?i)conf|settings|\.(ya?ml|toml|ini|json|properties|env)`)
)

// marks are the signs of a library in a key, from the most telling to the least.
var marks = []struct {
	driver string
	key    *regexp.Regexp
	// configures is set where the key sets up the very pool that the driver sizes.
	configures bool
}{
	{"keycloak", regexp.MustCompile(`^KC_DB(_|$)`), true},
	{"postgrest", regexp.MustCompile(`^PGRST_DB_`), true},
	{"grafana", regexp.MustCompile(`^GF_DATABASE_`), true},
	{"r2dbc", regexp.MustCompile(`^SPRING_R2DBC_`), true},
	{"hikari", regexp.MustCompile(`^SPRING_DATASOURCE_(URL|USERNAME|PASSWORD|HIKARI_.*)$`), true},
	{"quarkus", regexp.MustCompile(`^QUARKUS_DATASOURCE_JDBC_`), true},
	{"micronaut", regexp.MustCompile(`^DATASOURCES_DEFAULT_`), true},
	{"ecto", regexp.MustCompile(`^(PHX|ECTO)_`), false},
	{"rails", regexp.MustCompile(`^RAILS_`), false},
	{"npgsql", regexp.MustCompile(`^CONNECTION_?STRINGS_`), false},
	{"sqlalchemy", sqlAlchemyKey, false},
}

var sqlAlchemyKey = words(`SQL_?ALCHEMY`)
