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
	// several is set where the source may stand for more than one connection.
	several bool
}

// Local reports whether it is in the same pod.
func (e Endpoint) Local() bool { return e.Host == "localhost" || e.Host == "127.0.0.1" }

// mayBe is false where the two are seen to take different ways.
func (e Endpoint) mayBe(other Endpoint) bool {
	return e.Host == "" || other.Host == "" || e.Host == other.Host && e.LooksPooled() == other.LooksPooled()
}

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
	plainName     = regexp.MustCompile(`^[A-Za-z_][-.\w]{0,62}$`)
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
		if !plainName.MatchString(e.User) {
			e.User = ""
		}
		e.Port, e.Database = cmp.Or(e.Port, beside(e.source, ports).value), cmp.Or(e.Database, beside(e.source, names).value)
		return e
	}
	for _, s := range c.few(c.isURL) {
		e, address := Endpoint{source: s, SecretHost: s.secret, several: s.listsURLs() || s.hidden && pluralKey.MatchString(s.key)}, ""
		if parts := connectionURL.FindStringSubmatch(credentials.ReplaceAllString(strings.TrimSpace(s.value), "")); parts != nil && !e.several {
			e.User, e.SecretUser, address, e.Database = parts[1], s.secret, parts[2], parts[3]
		}
		urls = appendDistinct(urls, complete(e, address))
	}
	for _, s := range c.few(c.namesServer) {
		e, address := Endpoint{source: s, SecretHost: s.secret, several: s.listsServers()}, ""
		if hostKey.MatchString(s.key) {
			address = s.value
		}
		hosts = appendDistinct(hosts, complete(e, address))
	}
	all := slices.Concat(urls, slices.DeleteFunc(hosts, func(host Endpoint) bool { return slices.ContainsFunc(urls, host.isPartOf) }))
	return appendDatabases(all, names)
}

// appendDatabases adds a connection for each further database that variables name.
func appendDatabases(all []Endpoint, names []setting) []Endpoint {
	names = slices.DeleteFunc(slices.Clone(names), func(s setting) bool {
		return s.origin != inVariable || s.isSwitch() || !plainName.MatchString(s.value) || postgresWord.MatchString(s.value)
	})
	for _, s := range names {
		if slices.ContainsFunc(names, func(other setting) bool { return other.value != s.value }) &&
			!slices.ContainsFunc(all, func(e Endpoint) bool { return e.Database == s.value }) {
			all = append(all, Endpoint{Database: s.value, source: s})
		}
	}
	return all
}

// isPartOf reports whether a host is that of the URL beside it. Where either cannot be seen, their names decide.
func (e Endpoint) isPartOf(url Endpoint) bool {
	host, whole := e.source, url.source
	switch {
	case e.several, host.role() != whole.role(), host.origin == inString && host.holder != whole.holder:
		return false
	case e.Host != "" && url.Host != "":
		return e.Host == url.Host
	default:
		return host.holder == whole.holder || strings.Contains(whole.text, host.holder) ||
			!slices.ContainsFunc(host.tellingWords(), func(word string) bool { return !databaseKey.MatchString(word) && !strings.Contains(whole.key, word) })
	}
}

func (c *container) isURL(s setting) bool {
	if s.hidden {
		return s.variable == s.holder && connectionKey.MatchString(s.key) && c.aboutDatabase(s)
	}
	return strings.Contains(s.value, "://") && (connectionURL.MatchString(strings.TrimSpace(s.value)) || s.listsURLs())
}

// unseenAddresses lists the stored URLs whose names do not say what they are for, such as DIRECT_URL. Each may be a further connection.
func (c *container) unseenAddresses() (places []string) {
	known := c.few(c.isURL)
	for _, s := range c.few(func(s setting) bool { return s.mayBeURL() && !c.isURL(s) }) {
		if !slices.ContainsFunc(known, func(url setting) bool { return url.from == s.from && url.entry == s.entry }) {
			places = append(places, s.String())
		}
	}
	return places
}

// mayBeURL goes by the names of a variable that cannot be seen, and of its entry in a store.
func (s setting) mayBeURL() bool {
	if !s.hidden || s.origin != inVariable || s.entry == "" {
		return false
	}
	entry := setting{key: keyOf(s.entry)}
	return (connectionKey.MatchString(s.key) || connectionKey.MatchString(entry.key) && !secretKey.MatchString(s.key)) &&
		!s.isOthers() && (namesDatabase(s.entry) || !entry.isOthers() && !webAddressKey.MatchString(s.key))
}

func (s setting) listsURLs() bool {
	return strings.Count(s.value, "://") > 1 && len(postgresURL.FindAllStringIndex(s.value, 2)) > 1
}

// namesServer reports whether a setting that is no URL stands for a connection.
func (c *container) namesServer(s setting) bool {
	meant := s.looksLikeServer() && (c.aboutDatabase(s) || s.isText() && plainReplicaKey.MatchString(s.key))
	return meant && !otherEngine.MatchString(s.value) && !c.isURL(s)
}

// looksLikeServer goes by the kind of name and of value, whatever the server is for.
func (s setting) looksLikeServer() bool {
	isFurther := func() bool { return s.role() != "" || s.listsServers() }
	switch {
	case s.key == "" || s.isOff() || strings.HasPrefix(s.value, "https://"):
		return false
	case hostKey.MatchString(s.key):
		return s.isText() && (s.hidden || isFurther() || plainHost.MatchString(s.value))
	case connectionKey.MatchString(s.key):
		return s.isText() && isFurther() && !strings.Contains(s.value, "=") // else its host is a setting of its own
	case loginKey.MatchString(s.key):
		return false
	case nameList.MatchString(s.value):
		return furtherKey.MatchString(s.key) || replicaKey.MatchString(s.key) || databasesKey.MatchString(s.key)
	default:
		return (furtherKey.MatchString(s.key) || s.isText() && replicaEnding.MatchString(s.key)) && !s.isSize(true)
	}
}

// listsServers is false for the hosts within one connection string, which one pool tries in turn.
func (s setting) listsServers() bool {
	if !hostKey.MatchString(s.key) && !connectionKey.MatchString(s.key) {
		return true
	}
	return s.origin != inString && s.key != "PGHOST" && strings.ContainsAny(strings.TrimSpace(s.value), ",; ") ||
		pluralKey.MatchString(s.key) && !plainHost.MatchString(s.value)
}

func (c *container) ofDatabase(key *regexp.Regexp) []setting {
	return c.few(func(s setting) bool { return key.MatchString(s.key) && c.aboutDatabase(s) })
}

// role is the words of the key that set a connection apart from the main one.
func (s setting) role() string {
	return strings.Join(slices.DeleteFunc(strings.Split(s.key, "_"), func(word string) bool { return !roleWord.MatchString(word) }), "_")
}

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
