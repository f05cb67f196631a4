package detect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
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

// aboutDatabase reports whether a setting's key, or a section that it is in, says that it is the database's.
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
	if s.isOthers() {
		return false
	}
	for section := s.section; section != ""; section = section[:max(0, strings.LastIndex(section, "_"))] {
		if postgres, stated := c.sections[s.holder+"/"+section]; stated {
			return postgres
		}
	}
	return databaseKey.MatchString(s.key)
}

// isOthers reports whether the key is about something else than PostgreSQL, or about tests.
func (s setting) isOthers() bool {
	return otherKey.MatchString(s.key) && !postgresKey.MatchString(s.key) || strings.Contains(s.key, "_TEST_")
}

func (s setting) pointsAtPostgres() bool {
	if value := strings.TrimSpace(s.value); value == "5432" || value == "6432" {
		return s.key == "" || portKey.MatchString(s.key) || s.name == "-p"
	}
	// Few values hold any of these, and the pattern is slow on long ones.
	mayPoint := strings.Contains(s.value, "://") || strings.Contains(s.value, "432") || strings.Contains(s.value, "dbc:") || strings.Contains(s.value, ".backends.")
	return mayPoint && postgresValue.MatchString(s.value) || s.key == "" && clientCommand.MatchString(s.value) ||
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
	if c.usesOtherEngine() {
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

func (c *container) usesOtherEngine() bool {
	_, found := c.find(func(s setting) bool {
		return (engineKey.MatchString(s.key) || connectionKey.MatchString(s.key) || hostKey.MatchString(s.key) || portKey.MatchString(s.key)) &&
			databaseKey.MatchString(s.key) && !otherKey.MatchString(s.key) && otherEngine.MatchString(s.value)
	})
	return found
}

var (
	// credentials in a query may hold an @ too, so they are cut off first.
	credentials = regexp.MustCompile(`(?is)[?&;]\w*(password|pwd|user(name)?)=.*`)
	// An unescaped password may hold anything, so the host is what follows the last @.
	connectionURL = regexp.MustCompile(`(?i)^(?:jdbc:|r2dbc:(?:pool:)?|\w+\+)?(?:postgres|postgis|pgsql|ecto)[+\w]*://(?:([^:@/]*)(?::.*)?@)?([^/?@]*)(?:/([^?@]*))?[^@]*$`)
	plainHost     = regexp.MustCompile(`(?i)^([a-z0-9][-a-z0-9.]{0,252})(?::(\d+))?$`)
	plainUser     = regexp.MustCompile(`^[A-Za-z_][-.\w]{0,62}$`)
)

// endpoints lists the distinct connections that the container is told of.
func (c *container) endpoints() []Endpoint {
	var urls, hosts []Endpoint
	users, ports, names := c.ofDatabase(userKey), c.ofDatabase(portKey), c.ofDatabase(nameKey)
	complete := func(e Endpoint, address string) Endpoint {
		if parts := plainHost.FindStringSubmatch(address); parts != nil {
			e.Host, e.Port = strings.ToLower(parts[1]), parts[2]
		}
		if user := beside(e.source, users); e.User == "" {
			e.User, e.SecretUser = user.value, user.secret
		}
		if !plainUser.MatchString(e.User) {
			e.User = ""
		}
		e.Port, e.Database = cmp.Or(e.Port, beside(e.source, ports).value), cmp.Or(e.Database, beside(e.source, names).value)
		return e
	}
	for _, s := range c.few(func(s setting) bool {
		return strings.Contains(s.value, "://") && connectionURL.MatchString(strings.TrimSpace(s.value)) || s.hidden && s.variable == s.holder && connectionKey.MatchString(s.key) && c.aboutDatabase(s)
	}) {
		e, address := Endpoint{source: s, SecretHost: s.secret}, ""
		if parts := connectionURL.FindStringSubmatch(credentials.ReplaceAllString(strings.TrimSpace(s.value), "")); parts != nil {
			e.User, e.SecretUser, address, e.Database = parts[1], s.secret, parts[2], parts[3]
		}
		urls = appendDistinct(urls, complete(e, address))
	}
	for _, s := range c.ofDatabase(hostKey) {
		if (s.hidden || plainHost.MatchString(s.value)) && !otherEngine.MatchString(s.value) {
			hosts = appendDistinct(hosts, complete(Endpoint{source: s, SecretHost: s.secret}, s.value))
		}
	}
	// A host is most often a part of the URL beside it.
	return append(urls, slices.DeleteFunc(hosts, func(host Endpoint) bool {
		return slices.ContainsFunc(urls, func(url Endpoint) bool {
			apart := host.source.role() != url.source.role() || host.source.origin == inString && host.source.holder != url.source.holder
			return !apart && (url.Host == host.Host || url.Host == "" || host.Host == "")
		})
	})...)
}

func (c *container) ofDatabase(key *regexp.Regexp) []setting {
	return c.few(func(s setting) bool { return key.MatchString(s.key) && c.aboutDatabase(s) })
}

// beside picks the setting that most likely goes with another.
func beside(s setting, candidates []setting) setting {
	if i := nearest(candidates, func(other setting) int { return likeness(other, s) }); i >= 0 {
		return candidates[i]
	}
	return setting{}
}

func (s setting) role() string { return strings.Trim(roleKey.FindString(s.key), "_") }

func appendDistinct(all []Endpoint, e Endpoint) []Endpoint {
	if slices.ContainsFunc(all, func(other Endpoint) bool {
		a, b := e.source, other.source
		if a.role() != b.role() {
			return false
		}
		if a.hidden || b.hidden {
			return a.from == b.from && a.entry == b.entry
		}
		return a.value == b.value && e.Database == other.Database
	}) {
		return all
	}
	return append(all, e)
}

// commonWords say what a setting is, and not which connection it belongs to.
var commonWords = sets.New(strings.Fields("DB DATABASE MAX MAXIMUM POOL SIZE OVERFLOW OPEN CONN CONNS CONNECTION CONNECTIONS URL URI DSN HOST PORT USER USERNAME NAME")...)

// likeness is larger the more telling words two keys share, and the fewer they do not.
func likeness(a, b setting) (score int) {
	ours, theirs := slices.DeleteFunc(strings.Split(a.key, "_"), commonWords.Has), slices.DeleteFunc(strings.Split(b.key, "_"), commonWords.Has)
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
