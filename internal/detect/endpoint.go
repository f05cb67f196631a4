package detect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Endpoint is where a pool connects. What cannot be seen is empty.
type Endpoint struct {
	Host, Port, User, Database string
	// SecretHost and SecretUser are set for what came from a Secret, and must not be shown.
	SecretHost, SecretUser bool

	source setting
}

// Local reports whether it is in the same pod.
func (e Endpoint) Local() bool { return e.Host == "localhost" || e.Host == "127.0.0.1" }

// Hidden names the connection string, if it cannot be seen.
func (e Endpoint) Hidden() string {
	if e.source.hidden && connectionKey.MatchString(e.source.key) {
		return e.source.String()
	}
	return ""
}

// LooksPooled reports whether its host or port is a pooler's by custom.
func (e Endpoint) LooksPooled() bool {
	return e.Port == "6432" || e.Port == "6543" || poolerHost.MatchString(e.Host) || strings.Contains(e.source.value, "pgbouncer=true")
}

// aboutDatabase reports whether a setting's key, or the section that it is in, says that it is the database's.
func (c *container) aboutDatabase(s setting) bool {
	if c.sections == nil {
		c.sections = map[string]bool{}
		for _, other := range c.settings {
			if section := other.holder + "/" + other.section; other.section != "" && other.origin != inArgument && other.pointsAtPostgres() {
				c.sections[section] = true
			} else if other.section != "" && engineKey.MatchString(other.key) && otherEngine.MatchString(other.value) && !c.sections[section] {
				c.sections[section] = false
			}
		}
	}
	if otherKey.MatchString(s.key) && !postgresKey.MatchString(s.key) || strings.Contains(s.key, "_TEST_") {
		return false
	}
	if postgres, stated := c.sections[s.holder+"/"+s.section]; stated {
		return postgres
	}
	return databaseKey.MatchString(s.key)
}

func (s setting) pointsAtPostgres() bool {
	if value := strings.TrimSpace(s.value); value == "5432" || value == "6432" {
		return s.key == "" || portKey.MatchString(s.key) || s.name == "-p"
	}
	return postgresValue.MatchString(s.value) || s.key == "" && clientCommand.MatchString(s.value) ||
		postgresWord.MatchString(s.value) && (engineKey.MatchString(s.key) || databaseKey.MatchString(s.key)) ||
		postgresKey.MatchString(s.key) && (s.value != "" || s.hidden) && (hostKey.MatchString(s.key) || connectionKey.MatchString(s.key) || s.key == "PGPASSWORD" || s.key == "PGUSER") ||
		hostKey.MatchString(s.key) && strings.Contains(s.value, "postgres")
}

// evidence says why the container looks like a PostgreSQL client; "" if it does not.
// own is set unless all of that comes with stores that other containers may share.
func (c *container) evidence() (text string, own bool) {
	first := func(test func(setting) bool) (s setting, found bool) {
		if s, own = c.find(func(s setting) bool { return !s.shared && test(s) }); own {
			return s, true
		}
		return c.find(test)
	}
	if s, found := first(setting.pointsAtPostgres); found {
		return s.place() + " points at PostgreSQL", own
	}
	if _, found := c.find(func(s setting) bool {
		return (engineKey.MatchString(s.key) || connectionKey.MatchString(s.key) || hostKey.MatchString(s.key) || portKey.MatchString(s.key)) &&
			databaseKey.MatchString(s.key) && !otherKey.MatchString(s.key) && otherEngine.MatchString(s.value)
	}); found {
		return "", false
	}
	const unsure = " suggests a database, which may not be PostgreSQL"
	if s, found := first(func(s setting) bool {
		return (s.value != "" || s.hidden) && (connectionKey.MatchString(s.key) || hostKey.MatchString(s.key) || s.isSize(true) ||
			postgresKey.MatchString(s.key) && (secretKey.MatchString(s.key) || userKey.MatchString(s.key))) && c.aboutDatabase(s)
	}); found {
		return s.place() + unsure, own
	}
	for _, store := range c.unseen {
		if key := keyOf(store.Name); databaseKey.MatchString(key) && !otherKey.MatchString(key) {
			return store.String() + unsure, false
		}
	}
	return "", false
}

var (
	// An unescaped password may hold anything, so the host is what follows the last @.
	connectionURL = regexp.MustCompile(`(?i)^(?:jdbc:|r2dbc:(?:pool:)?)?(?:postgres|postgis|pgsql|ecto)[+\w]*://(?:([^:@/]*)(?::.*)?@)?([^/?@]*)(?:/([^?@]*))?[^@]*$`)
	plainHost     = regexp.MustCompile(`(?i)^([a-z0-9][-a-z0-9.]{0,252})(?::(\d+))?$`)
	plainUser     = regexp.MustCompile(`^[A-Za-z_][-.\w]{0,62}$`)
)

// endpoints lists the distinct connections that the container is told of.
func (c *container) endpoints() []Endpoint {
	var urls, hosts []Endpoint
	for _, s := range c.settings {
		e := Endpoint{source: s, SecretHost: s.secret}
		switch parts := connectionURL.FindStringSubmatch(strings.TrimSpace(s.value)); {
		case len(urls)+len(hosts) > maxPools:
			c.cut = true
		case parts != nil:
			e.User, e.Database, e.SecretUser = parts[1], parts[3], s.secret
			urls = c.appendEndpoint(urls, e, parts[2])
		case s.hidden && connectionKey.MatchString(s.key) && c.aboutDatabase(s) && s.variable == s.holder:
			urls = c.appendEndpoint(urls, e, "")
		case hostKey.MatchString(s.key) && (s.hidden || plainHost.MatchString(s.value)) && !otherEngine.MatchString(s.value) && c.aboutDatabase(s):
			hosts = c.appendEndpoint(hosts, e, s.value)
		}
	}
	// A host is most often a part of the URL beside it.
	return append(urls, slices.DeleteFunc(hosts, func(host Endpoint) bool {
		return slices.ContainsFunc(urls, func(url Endpoint) bool { return url.Host == host.Host || url.Host == "" || host.Host == "" })
	})...)
}

func (c *container) appendEndpoint(all []Endpoint, e Endpoint, address string) []Endpoint {
	if parts := plainHost.FindStringSubmatch(address); parts != nil {
		e.Host, e.Port = strings.ToLower(parts[1]), parts[2]
	}
	beside := func(key *regexp.Regexp) (nearest setting) {
		for _, s := range c.settings {
			if key.MatchString(s.key) && c.aboutDatabase(s) && (nearest.key == "" || likeness(s, e.source) > likeness(nearest, e.source)) {
				nearest = s
			}
		}
		return nearest
	}
	if user := beside(userKey); e.User == "" {
		e.User, e.SecretUser = user.value, user.secret
	}
	if !plainUser.MatchString(e.User) {
		e.User = ""
	}
	e.Port, e.Database = cmp.Or(e.Port, beside(portKey).value), cmp.Or(e.Database, beside(nameKey).value)
	if slices.ContainsFunc(all, func(other Endpoint) bool {
		a, b := e.source, other.source
		if a.hidden || b.hidden {
			return a.from == b.from && a.entry == b.entry
		}
		return a.value == b.value && e.Database == other.Database && e.User == other.User
	}) {
		return all
	}
	return append(all, e)
}

// commonWord says what a setting is, and not which connection it belongs to.
var commonWord = regexp.MustCompile(`^(DB|DATABASE|MAX|MAXIMUM|POOL|SIZE|OVERFLOW|OPEN|CONN(ECTION)?S?|UR[LI]|DSN|HOST|PORT|USER(NAME)?|NAME)$`)

// likeness is larger the more telling words two keys share, and the fewer they do not.
func likeness(a, b setting) (score int) {
	ours, theirs := slices.DeleteFunc(strings.Split(a.key, "_"), commonWord.MatchString), slices.DeleteFunc(strings.Split(b.key, "_"), commonWord.MatchString)
	for _, word := range ours {
		if slices.Contains(theirs, word) {
			score += 5
		}
	}
	if a.holder == b.holder {
		score += 20
	}
	return score - len(ours) - len(theirs)
}
