package detect

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Server is a PostgreSQL server that a pod runs.
type Server struct {
	// MaxConnections is 0 unless it is stated.
	MaxConnections int
}

// server is nil unless the container is one. unsure is set where it could as well be a client with a server's name or variables.
func (c *container) server() (server *Server, unsure bool) {
	command := slices.Concat(c.Command, c.Args, []string{""})
	image := serverImage.MatchString(path.Base(c.repository())) && !c.isTool()
	holdsData := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return serverData.MatchString(m.MountPath) })
	likeServer := image || holdsData
	sure := serverCommand.MatchString(strings.Join(command, " ")) || c.listensOn(5432) && (likeServer || c.has(serverKey)) || image && holdsData
	switch {
	case sure:
	case c.runsToCompletion() && len(command) > 1:
		return nil, false
	case image && len(command) == 1 && !c.runsToCompletion():
	case (likeServer || c.listensOn(5432) || c.has(serverKey)) && !c.connects(likeServer):
	case c.hasOnlyALogin():
	default:
		return nil, false
	}
	if !sure && !c.cannotBeClient(likeServer) {
		return nil, true
	}
	return &Server{MaxConnections: c.maxConnections()}, false
}

// cannotBeClient reports whether what looks like a server has a stock image, or is surely told of no other server.
func (c *container) cannotBeClient(likeServer bool) bool {
	return stockServerImage.MatchString(path.Base(c.repository())) ||
		(likeServer || c.listensOn(5432) && c.has(postgresKey)) && len(c.unseen) == 0 && !c.connects(likeServer)
}

// hasOnlyALogin reports whether it has just what the server's own image needs, and no host or pool.
func (c *container) hasOnlyALogin() bool {
	password, stated := c.variables["POSTGRES_PASSWORD"]
	return stated && len(c.Command)+len(c.Args) == 0 && !password.shared && len(c.unseen) == 0 && !c.connects(false) && !c.setsUpPool()
}

func (c *container) maxConnections() int {
	limit, _ := c.named(serverLimitKey)
	if n, ok := limit.count(); ok {
		return n
	}
	return 0
}

// connects reports whether it is told of a server. One that looks like a server may be told of itself.
func (c *container) connects(likeServer bool) bool {
	return c.runsClient() || slices.ContainsFunc(c.endpoints(), func(e Endpoint) bool { return !e.Local() || !likeServer })
}
