package scan

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
)

var (
	postgresValue = regexp.MustCompile(`(?i)\b(postgres(ql)?(\+\w+)?|postgis|pgsql)://|\b(jdbc|r2dbc):(\w+:)?postgres|(:|port\s*=\s*)[56]432\b`)
	postgresWord  = regexp.MustCompile(`(?i)^(postgres(ql|db)?|pg|pgsql|[56]432)$`)
	postgresName  = regexp.MustCompile(`(?i)^(PG(HOST|USER|DATABASE|PASSWORD)$|PGRST_)|(^|_)(POSTGRES(QL|DB)?|PG)_\w*(HOST|SERVER|UR[LI]|DSN)`)
	// databaseWord matches the name of a variable, a ConfigMap or a Secret that has to do with some database.
	databaseWord   = regexp.MustCompile(`(?i)(^|[-_.])(db|pg|sql|database|datasources?|jdbc|postgres\w*)($|[-_.])`)
	connectionName = regexp.MustCompile(`(?i)(^|_)(DB|DATABASE|DATASOURCES?|JDBC|R2DBC|PG|POSTGRES(QL)?)_(\w+_)?(UR[LI]|DSN|HOST(NAME)?|CONN(ECTION)?(_?STRING)?)$|^ConnectionStrings__`)
	hostName       = regexp.MustCompile(`(?i)^PGHOST$|(^|_)(DB|DATABASE|PG|POSTGRES(QL|DB)?)_(\w+_)?HOST(NAME)?$`)
	otherEngine    = regexp.MustCompile(`(?i)mysql|mariadb|mongo|sqlserver|mssql|oracle|sqlite|clickhouse|redis|\b(3306|1433|27017)\b`)
	// relay matches the programs that serve or forward connections, and open none of their own.
	relay = regexp.MustCompile(`^(cloud-?sql-proxy|gce-proxy|alloydb-auth-proxy|proxyv2)$`)
	// postgresImage holds a server, unless it is given a client's command or a host to connect to.
	postgresImage = regexp.MustCompile(`^(postgres(ql)?(-ha|-repmgr)?|postgis|timescaledb(-ha)?|pgvector|spilo.*)$`)
	clientCommand = regexp.MustCompile(`\b(psql|pg_dump\w*|pg_restore|pgbench)\b`)
)

// evidence says why the container looks like a PostgreSQL client; "" if it does not.
func (e environment) evidence() string {
	if relay.MatchString(e.program()) || e.isServer() {
		return ""
	}
	if v, ok := e.find(func(v variable) bool {
		return postgresValue.MatchString(v.value) || postgresName.MatchString(v.name) ||
			databaseWord.MatchString(v.name) && postgresWord.MatchString(v.value) && !strings.Contains(strings.ToUpper(v.name), "PASS")
	}); ok {
		return v.String() + " points at PostgreSQL"
	}
	if _, ok := e.find(func(v variable) bool {
		return (databaseWord.MatchString(v.name) || connectionName.MatchString(v.name)) && otherEngine.MatchString(v.value)
	}); ok {
		return ""
	}
	const unsure = " suggests a database, which may not be PostgreSQL"
	if v, ok := e.find(func(v variable) bool {
		return connectionName.MatchString(v.name) || databaseWord.MatchString(v.name) && isSizeName(v.name)
	}); ok {
		return v.String() + unsure
	}
	for _, store := range e.unseen {
		if databaseWord.MatchString(store.Name) {
			return store.String() + unsure
		}
	}
	return ""
}

func (e environment) isServer() bool {
	_, connects := e.find(func(v variable) bool {
		return v.name == "PGHOST" || v.name == commandLine && clientCommand.MatchString(v.value)
	})
	return postgresImage.MatchString(e.program()) && !connects
}

var (
	connectionURL = regexp.MustCompile(`(?i)^(jdbc:|r2dbc:(pool:)?)?((postgres|postgis|pgsql|ecto)[+\w]*://\S+)$`)
	plainHost     = regexp.MustCompile(`(?i)^([a-z0-9][-a-z0-9.]*)(:\d+)?$`)
)

// host returns the server that the container names, where that is no secret.
func (e environment) host() string {
	for _, v := range e.variables {
		host := ""
		if parts := connectionURL.FindStringSubmatch(v.value); parts != nil {
			// An unescaped password can spill into what parses as the host. Its @ then comes after.
			if parsed, err := url.Parse(parts[3]); err == nil && !strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
				host = parsed.Host
			}
		} else if hostName.MatchString(v.name) {
			host = v.value
		}
		if parts := plainHost.FindStringSubmatch(host); parts != nil && !v.secret {
			return strings.ToLower(parts[1])
		}
	}
	return ""
}

// marks are the signs of a library, in a variable written as NAME=value or in the
// program's name. They go from the most telling to the least.
var marks = []struct {
	driver  string
	pattern *regexp.Regexp
}{
	{"keycloak", regexp.MustCompile(`^(KC_DB|keycloak$)`)},
	{"postgrest", regexp.MustCompile(`^(PGRST_|postgrest$)`)},
	{"grafana", regexp.MustCompile(`^(GF_DATABASE_|grafana$)`)},
	{"r2dbc", regexp.MustCompile(`^SPRING_R2DBC_`)},
	{"hikari", regexp.MustCompile(`^SPRING_|-Dspring\.|--spring\.`)},
	{"quarkus", regexp.MustCompile(`^QUARKUS_`)},
	{"micronaut", regexp.MustCompile(`^(MICRONAUT_|DATASOURCES_DEFAULT_)`)},
	{"ecto", regexp.MustCompile(`^(PHX_|ECTO_)|=ecto://`)},
	{"rails", regexp.MustCompile(`^RAILS_`)},
	{"npgsql", regexp.MustCompile(`(?i)^ConnectionStrings__`)},
	{"sqlalchemy", regexp.MustCompile(`SQLALCHEMY_|=postgresql\+\w+://`)},
	{"node-postgres", regexp.MustCompile(`^NODE_ENV=`)},
}

// library guesses the container's client library, and says what from.
func (e environment) library() (driver.Driver, string) {
	for _, mark := range marks {
		library, _ := driver.Lookup(mark.driver)
		if mark.pattern.MatchString(e.program()) {
			return library, "the image"
		}
		if v, ok := e.find(func(v variable) bool { return mark.pattern.MatchString(v.name + "=" + v.value) }); ok {
			return library, v.name
		}
	}
	return driver.Driver{}, ""
}

var (
	sizeName = regexp.MustCompile(`(?i)(^|_)(DB|DATABASE|PG|POSTGRES(QL|DB)?|SQL_?ALCHEMY|SQL|JDBC|HIKARI)_?(\w+_)?` +
		`((MAX(IMUM)?_?)?POOL(_?MAX)?(_?SIZE|_?CONN(ECTION)?S)?|MAX_?(OPEN_?)?CONN(ECTION)?S?|CONNECTION_LIMIT)$|^(MAX_)?POOL_SIZE$`)
	notSizeName = regexp.MustCompile(`(?i)(^|_)(MIN(IMUM)?|IDLE|INIT(IAL)?|REDIS|MONGO(DB)?|MYSQL|HTTP|THREAD|PASSWORD|SECRET|TOKEN|KEY)(_|$)`)
)

// isSizeName reports whether programs that read such a variable take it as a pool's size.
func isSizeName(name string) bool {
	return sizeName.MatchString(name) && !notSizeName.MatchString(name) ||
		slices.ContainsFunc(driver.All(), func(d driver.Driver) bool { return readsSizeFrom(d, name) })
}

func readsSizeFrom(library driver.Driver, name string) bool {
	size, ok := library.Setting(driver.Size)
	return ok && library.Syntax == driver.Variables && size.Matches(name)
}
