package model

import (
	"context"
	"errors"
	"flag"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/configurations"
	"github.com/poolbudget/poolbudget/controllers/pooler"
	"github.com/poolbudget/poolbudget/controllers/server"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

var serverSeeds = flag.Int("servers", 25, "the percentage of seeds in which the primary budget has a connection and role limits")

const (
	// appRole is that of every direct pool on the primary.
	appRole = "app"
	// ownLimit is what each role has when no budget limits it.
	ownLimit = 500
	// serverDelay is longer than the controller takes to follow any change.
	serverDelay = 30 * time.Second
)

var (
	errServerDown = errors.New("the server is down")

	serverSecret = v1alpha1.SecretKeyReference{Namespace: poolerNamespace, Name: "server"}
	// serverAPI holds what the controller reads of the cluster, which never changes.
	serverAPI = fake.NewClientBuilder().WithObjects(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: serverSecret.Namespace, Name: serverSecret.Name}, Data: map[string][]byte{"uri": []byte("host=db user=monitor sslmode=disable")}},
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: configurations.Key.Name}},
	).Build()
)

// database is the primary's PostgreSQL. It hides its sessions, which bear only on advice and history.
type database struct {
	maxConnections int
	roles          map[string]postgres.Role
	// A restart ends every connection, and none can be made until upAt.
	restarts int
	upAt     time.Time
}

func (w *world) connectTo(spec *v1alpha1.DatabaseBudgetSpec) {
	w.db = &database{maxConnections: int(spec.MaxConnections) + pick(w, -15, 0, 100), roles: map[string]postgres.Role{}}
	spec.Connection, spec.RoleLimits = &v1alpha1.Connection{SecretRef: serverSecret}, &v1alpha1.RoleLimits{}
	for _, name := range append(poolerUsers[:], appRole) {
		w.db.roles[name] = postgres.Role{Name: name, Limit: ownLimit}
		spec.RoleLimits.Roles = append(spec.RoleLimits.Roles, v1alpha1.ListedRole{Name: name})
	}
}

func (w *world) restartServer(maxConnections int) {
	w.db.maxConnections, w.db.restarts, w.db.upAt = maxConnections, w.db.restarts+1, w.within(pick(w, 1, 40))
	w.log("the server restarts with max_connections %d, until %s", maxConnections, w.db.upAt.Format(time.TimeOnly))
}

// serverController is a leader's.
type serverController struct {
	serverQueue queue[string]
	// serverNews is when it was last woken.
	serverNews time.Time
	// hasReadServer is false while it goes by the limits in the status, which may be old.
	hasReadServer bool
}

func (r *replica) startServerController(poolers *pooler.Reconciler) {
	servers := server.New(r.gate, &r.serverQueue, server.Options{
		Reader: serverAPI, Webhooks: serverAPI, Namespaces: []string{serverSecret.Namespace}, Consoles: poolers.Snapshots,
		Timing: server.TimingFor(server.DefaultInterval), Clock: r.gate.Clock,
		Connect: func(ctx context.Context, _ postgres.Target) (server.Conn, error) {
			conn := &serverConn{r: r, restarts: r.db.restarts}
			if err := conn.call(ctx); err != nil {
				return nil, err
			}
			return conn, nil
		},
	})
	poolers.Servers = servers
	r.gate.Subscribe(func(string) { r.serverNews = r.now })
	r.serverQueue.open(r, func(ctx context.Context, name string) (reconcile.Result, error) {
		known := r.knownRoleLimits()
		result, err := servers.Reconcile(ctx, name)
		if err != nil {
			r.fault = err.Error()
		}
		r.hasReadServer = r.hasReadServer || name == primary
		r.acted = r.acted || !maps.Equal(known, r.knownRoleLimits())
		return result, err
	})
}

// serverAlarms leaves out the readings of a server that has been left alone, which would read the same for ever.
func (r *replica) serverAlarms() []time.Time {
	if r.db == nil || r.now.After(r.serverNews.Add(serverDelay)) && r.now.After(r.db.upAt.Add(serverDelay)) {
		return nil
	}
	return r.serverQueue.alarms()
}

func (r *replica) knownRoleLimits() (limits map[string]int) {
	r.gate.With(primary, func(b *leader.Budget) { limits = b.RoleLimits })
	return limits
}

// appOpens is what the pods that the operator has let start may open as appRole.
func (w *world) appOpens() (opens int) {
	for _, p := range w.podsWhere(func(p *pod) bool { return p.live(w.now) && !p.unasked && !p.template.pooler }) {
		opens += p.opens[primary] + p.opens[reserveAccount]
	}
	return opens
}

// checkRoleLimitsAreKnown fails a leader that would start a pod in room which its role does not have.
func (r *replica) checkRoleLimitsAreKnown() {
	if !r.hasReadServer {
		return
	}
	for name, known := range r.knownRoleLimits() {
		if limit := r.db.roles[name].Limit; known > limit {
			fail("role limits: the leader counts on %d for %s, which has %d", known, name, limit)
		}
	}
}

// checkServerIsFollowed is for a cluster at rest.
func (w *world) checkServerIsFollowed() {
	if w.db == nil {
		return
	}
	status := &w.budgets[primary].Status
	if status.Server == nil || int(status.Server.MaxConnections) != w.db.maxConnections {
		fail("guarantee 1: the server has max_connections %d, and the status says %+v: %+v", w.db.maxConnections, status.Server, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionServerObserved))
	}
	needs := 0
	for _, a := range w.apps {
		if pods, connections := guaranteeOf(status, a); a.Name != poolerName {
			needs += pods * connections
		}
	}
	needs = max(needs, w.appOpens())
	if limit := w.db.roles[appRole].Limit; limit < needs || (limit == ownLimit) != (needs == 0) {
		fail("role limits: %s has %d, and its pods and guarantees need %d", appRole, limit, needs)
	}
}

// serverConn is server.Conn.
type serverConn struct {
	r        *replica
	restarts int
	broken   bool
}

// call takes some time, and may find the connection lost.
func (c *serverConn) call(ctx context.Context) error {
	r := c.r
	if r.chance(r.slowWrites) {
		c.broken = r.sleep(ctx, 200*time.Millisecond) != nil || c.broken
	}
	if c.broken = c.broken || c.restarts != r.db.restarts || r.now.Before(r.db.upAt); c.broken {
		return errServerDown
	}
	return nil
}

func (c *serverConn) Server(ctx context.Context) (postgres.Server, error) {
	return postgres.Server{Version: 18, MaxConnections: c.r.db.maxConnections, Reserved: 3}, c.call(ctx)
}

func (c *serverConn) Roles(ctx context.Context, _ []string) (map[string]postgres.Role, error) {
	return maps.Clone(c.r.db.roles), c.call(ctx)
}

func (c *serverConn) NotedRoles(ctx context.Context, _ string) ([]string, error) {
	roles := c.r.db.roles
	return slices.DeleteFunc(slices.Sorted(maps.Keys(roles)), func(name string) bool { return roles[name].Note() == nil }), c.call(ctx)
}

func (c *serverConn) SetLimits(ctx context.Context, role postgres.Role, limits postgres.RoleLimits, note *postgres.Note) error {
	r := c.r
	if err := c.call(ctx); err != nil {
		return err
	}
	r.log("role %s gets the limit %d", role.Name, limits.Connections)
	if falls := note != nil && limits.Connections < role.Limit && role.Limit != ownLimit; falls {
		if r.tally.roleFalls++; role.Name == appRole && limits.Connections < r.appOpens() {
			r.fault = "role limits: the limit of " + appRole + " falls below what its pods were granted" // the controller would recover from fail
		}
	}
	if note == nil && limits.Connections != ownLimit {
		r.fault = "role limits: " + role.Name + " does not get its own limit back"
	}
	role.Limit, role.Comment, r.acted = limits.Connections, role.CommentWith(note), true
	r.db.roles[role.Name] = role
	return nil
}

func (c *serverConn) Sessions(context.Context, bool) ([]postgres.Sessions, error) { panic("not used") }
func (c *serverConn) Backends(context.Context) ([]postgres.Backend, error)        { panic("not used") }
func (c *serverConn) Broken() bool                                                { return c.broken }
func (c *serverConn) Close(context.Context)                                       {}
