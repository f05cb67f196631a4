package detect

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// Pooler is a connection pooler that a pod runs.
type Pooler struct {
	Container string `json:"-"`
	// Size is the most that one pod opens for each user and database.
	Size Number `json:"size"`
	// MaxClients and Mode are zero unless they are stated.
	MaxClients int      `json:"-"`
	Mode       string   `json:"-"`
	Findings   Findings `json:"findings"`
}

var pgBouncerSettings = []string{"default_pool_size", "reserve_pool_size", "max_db_connections", "max_user_connections", "max_client_conn", "pool_mode"}

// pooler is nil unless the container is one. unsure is set where it could as well be a client.
func (c *container) pooler() (pooler *Pooler, unsure bool) {
	command := slices.Concat(c.Command, c.Args, []string{""})
	name := poolerName.FindString(strings.ToLower(path.Base(c.Image) + " " + c.Name + " " + command[0]))
	stock := slices.ContainsFunc([]string{path.Base(c.repository()), c.Name, path.Base(command[0])}, stockPoolerName.MatchString)
	// A client may be given all the variables of a chart, its pooler's included.
	isTold := func(key *regexp.Regexp) bool {
		_, found := c.find(func(s setting) bool {
			return key.MatchString(s.key) && (!s.shared || s.origin == inFile || name != "" || c.listensOn(6432) || c.listensOn(5432))
		})
		return found
	}
	sized := isTold(poolerSizeKey)
	sure := stock || c.listensOn(6432) || isTold(poolerKey) || sized && name != ""
	switch application := len(c.applications()) > 0; {
	case c.isTool() || c.runsClient() && name == "" || !sure && !sized && name == "":
		return nil, false
	case application:
		return nil, sure
	case !sure:
		return nil, sized || !commonPoolerName.MatchString(name) || !c.setsUpPool()
	}
	return c.readPooler(name), false
}

// setsUpPool reports whether it shows a client library, or a size that is the database's by name.
func (c *container) setsUpPool() bool {
	library, _, _ := c.library()
	return library.Name != "" || slices.ContainsFunc(c.sizes(library), c.aboutDatabase)
}

func (c *container) readPooler(name string) *Pooler {
	pooler := &Pooler{Container: c.Name, Size: Number{Basis: Unknown}}
	for _, place := range c.unseenPlaces() {
		pooler.Findings.Note(Unknown, "what is set in %s", place)
	}
	if !strings.HasSuffix(name, "bouncer") && (name != "" || !c.has(pgBouncerKey)) {
		pooler.Findings.Note(Unknown, "what the pooler in container %s opens: only PgBouncer's settings are read", c.Name)
		return pooler
	}
	settings := map[string]string{}
	for _, s := range c.settings {
		i := slices.IndexFunc(pgBouncerSettings, func(name string) bool { return strings.HasSuffix(s.key, keyOf(name)) })
		_, isCount := s.count()
		switch {
		case i >= 0 && s.origin != inString && (isCount || slices.Contains([]string{"session", "transaction", "statement"}, s.value)):
			settings[pgBouncerSettings[i]] = strings.TrimSpace(s.value)
		case i >= 0 && !s.isSwitch(), s.origin == inString && s.isSize(true), s.key == "INCLUDE":
			pooler.Findings.Note(Unknown, "how %s changes the pooler's limits", s)
		}
	}
	pooler.limit(settings)
	return pooler
}

func (p *Pooler) limit(settings map[string]string) {
	p.Mode = settings["pool_mode"]
	limits := workload.ReadPoolerLimits(p.Mode, settings)
	if settings["max_client_conn"] != "" {
		p.MaxClients = limits.MaxClientConnections
	}
	bounds := slices.DeleteFunc([]int{limits.PoolSize, limits.MaxUserConnections, limits.MaxDatabaseConnections}, func(n int) bool { return n == 0 })
	switch {
	case len(bounds) == 0:
		p.Findings.Note(Unknown, "PgBouncer's default_pool_size is 0, which is no limit")
	case settings["default_pool_size"] == "" && slices.Min(bounds) == limits.PoolSize:
		p.Size = Number{Value: limits.PoolSize, Basis: Default}
		p.Findings.Note(Default, "size %d is the default of PgBouncer; its image or a file may set another", limits.PoolSize)
	default:
		p.Size = Number{Value: slices.Min(bounds), Basis: Read}
		p.Findings.Note(Read, "size %d for each user and database, from PgBouncer's settings", p.Size.Value)
	}
}

// Login is a user on a database, for which a pooler keeps a pool.
type Login struct{ User, Database string }

// Hidden reports whether either part cannot be seen.
func (l Login) Hidden() bool { return l.User == "" || l.Database == "" }

// Login is empty where it cannot be seen.
func (e Endpoint) Login() Login { return Login{e.User, e.Database} }

// placePooler tells a pooler with helpers from an application with a pooler beside it. names are the values of the pod's labels.
func (p *Pod) placePooler(main string, names sets.Set[string]) {
	switch {
	case len(p.containers) == 0:
		if slices.ContainsFunc(p.poolless, func(c *container) bool { return c.Name == main && c.isUtility() }) {
			p.Pooler, p.Unsure = nil, poolerOrClient
		}
	case p.Pooler.Container != main, slices.ContainsFunc(p.Pools, func(pool Pool) bool { return pool.Endpoint.Local() }):
		p.foldSidecar()
	case !names.Has(main) && !slices.ContainsFunc(names.UnsortedList(), stockPoolerName.MatchString):
		p.Pooler, p.Unsure = nil, poolerOrClient
	}
}

// foldSidecar puts a sidecar pooler's own pool in the place of those that go through it.
func (p *Pod) foldSidecar() {
	sidecar := Pool{Container: p.Pooler.Container, Size: p.Pooler.Size, Sidecar: true}
	sidecar.Findings.Note(Read, "container %s is a pooler, so its pool counts in place of those behind it", sidecar.Container)
	sidecar.Findings = append(sidecar.Findings, p.Pooler.Findings...)
	logins := map[Login]bool{}
	p.Pools = slices.DeleteFunc(p.Pools, func(pool Pool) bool {
		if !pool.Endpoint.Local() && (pool.Endpoint.Host != "" || pool.Endpoint.several) {
			return false
		}
		login := pool.Endpoint.Login()
		logins[login] = true
		if pool.Endpoint.Host == "" {
			sidecar.Findings.Note(Unknown, "whether container %s goes through the pooler: its host cannot be seen", pool.Container)
		} else if login.Hidden() {
			sidecar.Findings.Note(Unknown, "the user or the database of container %s; each pair has a pool of its own", pool.Container)
		}
		return true
	})
	sidecar.Processes = (Number{Value: len(logins), Basis: Read})
	if len(logins) == 0 {
		sidecar.Processes = Number{Value: 1, Basis: Unknown}
		sidecar.Findings.Note(Unknown, "who connects through it; each user and database has a pool of its own")
	}
	p.Evidence = cmp.Or(p.Evidence, "it has a pooler as a sidecar")
	p.Pools, p.Pooler = append(p.Pools, sidecar), nil
}
