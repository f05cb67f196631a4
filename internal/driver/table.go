package driver

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const jdbcUnprepared = "prepareThreshold=0 in the JDBC URL"

var table = slices.Concat(presets, manual)

// presets are the libraries that can be sized from outside.
var presets = []Driver{
	{
		Name: "hikari", Title: "Spring Boot with HikariCP", Synonyms: []string{"hikaricp", "spring", "spring-boot"}, SingleProcess: true, Migrates: true,
		Settings:    hikariSettings("SPRING_DATASOURCE_HIKARI_", ""),
		Rivals:      beatenBy(`maximum[-_]?pool[-_]?size`),
		DefaultSize: 10, DefaultAcquire: 30 * time.Second, DefaultLifetime: 30 * time.Minute,
		Prepares: true, DisablePrepared: jdbcUnprepared,
		Note:   "Sizes the auto-configured data source. One built in code needs `env`.",
		Tested: "HikariCP 2.7, which has no keepalive, without Spring Boot",
	},
	{
		Name: "r2dbc", Title: "Spring Boot with R2DBC", Synonyms: []string{"spring-r2dbc"}, SingleProcess: true,
		Settings: []Setting{
			{Purpose: Size, Key: "SPRING_R2DBC_POOL_MAXSIZE"},
			{Purpose: Minimum, Key: "SPRING_R2DBC_POOL_INITIALSIZE", Always: true},
			{Purpose: Minimum, Key: "SPRING_R2DBC_POOL_MINIDLE", Always: true},
			{Purpose: Acquire, Key: "SPRING_R2DBC_POOL_MAXACQUIRETIME", Unit: suffixedMilliseconds},
			{Purpose: Lifetime, Key: "SPRING_R2DBC_POOL_MAXLIFETIME", Unit: suffixedMilliseconds},
		},
		Rivals: append(beatenBy(`r2dbc.*pool.*max[-_]?size`), Rival{
			regexp.MustCompile(`r2dbcs?:pool:`),
			`has a ":pool:" URL, with which Spring Boot refuses to start once a pool setting is injected; remove "pool:"`,
		}),
		DefaultSize: 10,
		Prepares:    true, DisablePrepared: "preparedStatementCacheQueries=0 in the URL",
		Note: "The URL must not contain `:pool:`. A JDBC pool for migrations is another pool.",
	},
	{
		Name: "quarkus", Title: "Quarkus with Agroal", Synonyms: []string{"agroal"}, SingleProcess: true, Migrates: true,
		Settings: []Setting{
			{Purpose: Size, Key: "QUARKUS_DATASOURCE_JDBC_MAX_SIZE"},
			{Purpose: Minimum, Key: "QUARKUS_DATASOURCE_JDBC_MIN_SIZE", Always: true},
			{Purpose: Minimum, Key: "QUARKUS_DATASOURCE_JDBC_INITIAL_SIZE", Always: true},
			{Purpose: Acquire, Key: "QUARKUS_DATASOURCE_JDBC_ACQUISITION_TIMEOUT", Unit: Seconds},
			{Purpose: Lifetime, Key: "QUARKUS_DATASOURCE_JDBC_MAX_LIFETIME", Unit: Seconds},
			{Purpose: Keepalive, Key: "QUARKUS_DATASOURCE_JDBC_BACKGROUND_VALIDATION_INTERVAL", Unit: Seconds},
			{Purpose: LeakDetection, Key: "QUARKUS_DATASOURCE_JDBC_LEAK_DETECTION_INTERVAL", Unit: Seconds},
		},
		Rivals:      beatenBy(`quarkus\.datasource\.jdbc\.max-size`),
		DefaultSize: 50, DefaultAcquire: 5 * time.Second,
		Prepares: true, DisablePrepared: jdbcUnprepared,
		Note: "Sizes the default JDBC data source. Named and reactive ones need `env`.",
	},
	{
		Name: "keycloak", Title: "Keycloak", SingleProcess: true,
		Settings: []Setting{
			{Purpose: Size, Key: "KC_DB_POOL_MAX_SIZE"},
			{Purpose: Minimum, Key: "KC_DB_POOL_MIN_SIZE", Always: true},
			{Purpose: Minimum, Key: "KC_DB_POOL_INITIAL_SIZE", Always: true},
			{Purpose: Lifetime, Key: "KC_DB_POOL_MAX_LIFETIME", Unit: suffixedSeconds},
		},
		Rivals:   beatenBy(`db-pool-max-size`),
		Smallest: 4, DefaultSize: 100, DefaultAcquire: 5 * time.Second,
		Prepares: true, DisablePrepared: jdbcUnprepared,
		Note: "Releases before 26.4 may ignore the lifetime.",
	},
	{
		Name: "micronaut", Title: "Micronaut with HikariCP", SingleProcess: true, Migrates: true,
		Settings:    hikariSettings("DATASOURCES_DEFAULT_", "_"),
		Rivals:      beatenBy(`maximum[-_]?pool[-_]?size`),
		DefaultSize: 10, DefaultAcquire: 30 * time.Second, DefaultLifetime: 30 * time.Minute,
		Prepares: true, DisablePrepared: jdbcUnprepared,
		Note: "Sizes the data source called `default`. Others need `env`.",
	},
	{
		Name: "ecto", Title: "Phoenix with Ecto", Synonyms: []string{"phoenix", "elixir"}, Migrates: true,
		Settings:    []Setting{{Purpose: Size, Key: "POOL_SIZE"}},
		Rivals:      beatenBy(`[?&]pool_size=`),
		DefaultSize: 10, DefaultAcquire: 15 * time.Second,
		Prepares: true, DisablePrepared: "prepare: :unnamed in the repo's configuration",
		Note: "`runtime.exs` must read the variable, as the generated one does. Count `pool_count` in `processes`.",
	},
	{
		Name: "rails", Title: "Rails", Synonyms: []string{"activerecord", "ruby", "puma", "sidekiq"},
		Settings:    []Setting{{Purpose: Size, Key: "RAILS_MAX_THREADS"}, {Purpose: Minimum, Key: "RAILS_MIN_THREADS", Always: true}},
		Rivals:      beatenBy(`postgres(ql)?://.*[?&](pool|max_connections)=`),
		DefaultSize: 5, DefaultAcquire: 5 * time.Second,
		Prepares: true, DisablePrepared: "prepared_statements=false in the URL or in database.yml",
		Note: "`database.yml` must read the variable, as the generated one does. It also sets Puma's and Sidekiq's " +
			"threads, unless `-c` or `sidekiq.yml` does. `processes` is workers × databases. " +
			"If the application queries as it loads, add `overhead: 1` for Puma's master. Solid Queue needs a `min` of its threads + 2.",
		Tested: "Rails 7.2 under Puma 6, with and without workers, and under Sidekiq 7",
	},
	{
		Name: "postgrest", Title: "PostgREST", SingleProcess: true,
		Settings: []Setting{
			{Purpose: Size, Key: "PGRST_DB_POOL"},
			{Purpose: Acquire, Key: "PGRST_DB_POOL_ACQUISITION_TIMEOUT", Unit: Seconds},
			{Purpose: Lifetime, Key: "PGRST_DB_POOL_MAX_LIFETIME", Unit: Seconds},
		},
		Listener:    "PGRST_DB_CHANNEL_ENABLED",
		DefaultSize: 10, DefaultAcquire: 10 * time.Second, DefaultLifetime: 30 * time.Minute,
		Prepares: true, DisablePrepared: "PGRST_DB_PREPARED_STATEMENTS=false",
		Note: "Add `overhead: 1` for its listener.",
	},
	{
		Name: "grafana", Title: "Grafana", SingleProcess: true,
		Settings: []Setting{
			{Purpose: Size, Key: "GF_DATABASE_MAX_OPEN_CONN"},
			{Purpose: Minimum, Key: "GF_DATABASE_MAX_IDLE_CONN"},
			{Purpose: Lifetime, Key: "GF_DATABASE_CONN_MAX_LIFETIME", Unit: Seconds},
		},
		Rivals:   beatenBy(`cfg:database\.max_open_conn`),
		Smallest: 2, RaisesMax: true, Copies: 2, DefaultLifetime: 4 * time.Hour,
		Note: "Sizes Grafana's own database. Its unified storage opens a second pool, so `processes` is 2 unless you set it. " +
			"Each PostgreSQL data source has another pool.",
	},
	{
		Name: "prisma", Title: "Prisma 6", Synonyms: []string{"prisma6"},
		Syntax: URL, Variable: "DATABASE_URL",
		Settings: []Setting{
			{Purpose: Size, Key: "connection_limit"},
			{Purpose: Acquire, Key: "pool_timeout", Unit: Seconds},
			{Purpose: Lifetime, Key: "max_connection_lifetime", Unit: Seconds},
		},
		DefaultAcquire: 10 * time.Second,
		Prepares:       true, DisablePrepared: "pgbouncer=true in the URL",
		Note: "Prisma 7, and Prisma 6 with a driver adapter, ignore the URL: see `prisma7`.",
	},
	{
		Name: "pgxpool", Title: "pgxpool", Synonyms: []string{"pgx"}, SingleProcess: true,
		Syntax: URLOrKeywords, Variable: "DATABASE_URL",
		Settings: []Setting{
			{Purpose: Size, Key: "pool_max_conns"},
			{Purpose: Minimum, Key: "pool_min_conns"},
			{Purpose: Lifetime, Key: "pool_max_conn_lifetime", Unit: suffixedSeconds},
		},
		DefaultLifetime: time.Hour,
		Prepares:        true, DisablePrepared: "default_query_exec_mode=exec in the connection string",
		Note: "Only pgxpool may read the string: psql, plain pgx and `database/sql` refuse its keys. " +
			"Acquiring waits on the caller's context.",
		Tested: "pgx 5 in a pod, with its URL in a Secret",
	},
	{
		Name: "npgsql", Title: "Npgsql", Synonyms: []string{"dotnet", "efcore"}, SingleProcess: true,
		Syntax: Semicolons,
		Settings: []Setting{
			{Purpose: Size, Key: "Maximum Pool Size", Aliases: []string{"MaxPoolSize"}},
			{Purpose: Minimum, Key: "Minimum Pool Size", Aliases: []string{"MinPoolSize"}, Always: true},
			{Purpose: Acquire, Key: "Timeout", Unit: Seconds, Most: 1024 * time.Second},
			{Purpose: Lifetime, Key: "Connection Lifetime", Aliases: []string{"Load Balance Timeout"}, Unit: Seconds},
			{Purpose: Keepalive, Key: "Keepalive", Unit: Seconds},
		},
		Rivals:      []Rival{{regexp.MustCompile(`(?i)(^|;)\s*pooling\s*=\s*false`), "turns the pool off, so that no size applies; remove Pooling=false"}},
		DefaultSize: 100, DefaultAcquire: 15 * time.Second, DefaultLifetime: time.Hour,
		DisablePrepared: "Max Auto Prepare=0 in the connection string",
		Note:            "Name the string in `variable`, such as `ConnectionStrings__Default`.",
	},
}

// hikariSettings spells HikariCP's properties with this prefix, and this text between their words.
func hikariSettings(prefix, between string) []Setting {
	key := func(words string) string { return prefix + strings.ReplaceAll(words, " ", between) }
	return []Setting{
		{Purpose: Size, Key: key("MAXIMUM POOL SIZE")},
		{Purpose: Minimum, Key: key("MINIMUM IDLE")},
		{Purpose: Acquire, Key: key("CONNECTION TIMEOUT"), Unit: Milliseconds, Least: 250 * time.Millisecond},
		{Purpose: Validation, Key: key("VALIDATION TIMEOUT"), Unit: Milliseconds, Least: 250 * time.Millisecond},
		{Purpose: Lifetime, Key: key("MAX LIFETIME"), Unit: Milliseconds, Least: 30 * time.Second},
		{Purpose: Keepalive, Key: key("KEEPALIVE TIME"), Unit: Milliseconds, Least: 30 * time.Second},
		{Purpose: LeakDetection, Key: key("LEAK DETECTION THRESHOLD"), Unit: Milliseconds, Least: 2 * time.Second},
	}
}

func beatenBy(pattern string) []Rival {
	return []Rival{{regexp.MustCompile("(?is)" + pattern), "sets a pool size that beats the injected one; remove that setting"}}
}
