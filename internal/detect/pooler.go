package detect

import (
	"path"
	"slices"
	"strings"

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

// pooler is nil unless the container is one.
func (c *container) pooler() *Pooler {
	command := slices.Concat(c.Command, c.Args, []string{""})
	name := poolerName.FindString(strings.ToLower(path.Base(c.Image) + " " + c.Name + " " + command[0]))
	// A client may be given all the variables of a chart, its pooler's included.
	_, told := c.find(func(s setting) bool {
		return poolerKey.MatchString(s.key) && (!s.shared || s.origin == inFile || c.listensOn(6432) || c.listensOn(5432))
	})
	if c.isTool() || c.runsClient() && name == "" || name == "" && !told && !c.listensOn(6432) {
		return nil
	}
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

// Login is empty where it cannot be seen.
func (e Endpoint) Login() Login { return Login{e.User, e.Database} }

// foldSidecar puts a sidecar pooler's own pool in the place of those that go through it.
func (p *Pod) foldSidecar() {
	sidecar := Pool{Container: p.Pooler.Container, Size: p.Pooler.Size}
	sidecar.Findings.Note(Read, "container %s is a pooler, so its pool counts in place of those behind it", sidecar.Container)
	sidecar.Findings = append(sidecar.Findings, p.Pooler.Findings...)
	logins := map[Login]bool{}
	p.Pools = slices.DeleteFunc(p.Pools, func(pool Pool) bool {
		behind := pool.Endpoint.Local() || pool.Endpoint.Host == ""
		if behind {
			logins[pool.Endpoint.Login()] = true
		}
		if pool.Endpoint.Host == "" {
			sidecar.Findings.Note(Unknown, "whether container %s goes through the pooler: its host cannot be seen", pool.Container)
		}
		return behind
	})
	sidecar.Processes = Number{Value: max(1, len(logins)), Basis: Read}
	p.Pools, p.Pooler = append(p.Pools, sidecar), nil
}
