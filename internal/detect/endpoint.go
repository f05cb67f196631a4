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
