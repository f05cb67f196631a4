package model

import (
	"context"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/controllers/pooler"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

var (
	poolerUsers = [...]string{"api", "reports"}
	usersLine   = regexp.MustCompile(`(?m)^(\S+) =.* max_user_connections=(\d+)`)

	errUnreachable = errors.New("the console does not answer")
)

// usersFile is what PgBouncer makes of the ConfigMap's text.
type usersFile struct {
	limits   [len(poolerUsers)]int
	revision int
}

func readUsersFile(configMap *corev1.ConfigMap) (file usersFile) {
	for _, line := range usersLine.FindAllStringSubmatch(configMap.Data["users.ini"], -1) {
		number, _ := strconv.Atoi(line[2]) // the pattern admits only digits
		if user := slices.Index(poolerUsers[:], line[1]); user >= 0 {
			file.limits[user] = number
		} else {
			file.revision = number
		}
	}
	return file
}

type containerState int

const (
	// creating: the kubelet has mounted the file, and does not update it before the container starts.
	creating containerState = iota
	running
	crashed
)

// bouncer is a pooler's pod past the gate: its volume, and the process in it. What takes
// time in it happens when it is next looked at, so it needs no alarm.
type bouncer struct {
	address netip.Addr
	state   containerState
	// The volume has mounted, and from updatesAt has update. The process has loaded.
	mounted, update, loaded usersFile
	updatesAt               time.Time
	pools                   [len(poolerUsers)]userPool
}

// userPool is one user's. Its clients are always busy, and those without a server connection wait.
type userPool struct {
	clients, servers int
	// shrinksAt is when the connections above its limit have closed, after a RECONNECT. Some transactions are long.
	shrinksAt time.Time
}

func (w *world) poolerPods() []*pod {
	return w.podsWhere(func(p *pod) bool { return p.bouncer != nil })
}

// mount begins the life of a pooler's pod that has been granted.
func (w *world) mount(p *pod) {
	w.serial++
	p.bouncer = &bouncer{address: netip.AddrFrom4([4]byte{127, 1, byte(w.serial >> 8), byte(w.serial)}), mounted: w.file}
	for user := range p.bouncer.pools {
		p.bouncer.pools[user].clients = pick(w, 1, 50)
	}
	w.reckon(p)
}

// mayChangeLoad gives one of the pooler's users another number of clients.
func (w *world) mayChangeLoad() {
	if len(w.poolerPods()) == 0 || !w.chance(25) {
		return
	}
	user, clients := w.IntN(len(poolerUsers)), pick(w, 0, 1, 8, 50)
	for _, p := range w.poolerPods() {
		w.log("%s has %d clients of %s", p.name, clients, poolerUsers[user])
		p.bouncer.pools[user].clients = clients
		w.reckon(p)
	}
}

// syncVolume is the kubelet's answer to a change of the pod.
func (w *world) syncVolume(p *pod) {
	if b := p.bouncer; b != nil && b.state != creating && !p.lost {
		w.reckon(p)
		b.update, b.updatesAt = w.file, w.within(1)
	}
}

// followReadiness starts the process of a pod that becomes ready, and may crash that of one that ceases to be.
func (w *world) followReadiness(p *pod) {
	b := p.bouncer
	if b == nil {
		return
	}
	switch w.reckon(p); {
	case p.ready && b.state != running:
		w.log("%s runs with %v", p.name, b.mounted)
		b.state, b.loaded = running, b.mounted
	case !p.ready && !p.lost && b.state == running && w.chance(50):
		w.log("%s crashes", p.name)
		b.state, b.loaded = crashed, usersFile{}
	}
	w.reckon(p)
}

// reckon brings the pod up to now, and works out what it may open. A kubelet may update the
// volume and anybody may send a RELOAD, so the highest limit counts, wherever it is.
func (w *world) reckon(p *pod) {
	b, opens := p.bouncer, 0
	if !b.updatesAt.IsZero() && !w.now.Before(b.updatesAt) {
		b.mounted, b.update, b.updatesAt = b.update, usersFile{}, time.Time{}
	}
	if p.lost && b.state == crashed {
		b.mounted, b.update = usersFile{}, usersFile{} // nothing starts on a lost node, which the manual lists as a limit
	}
	for user := range b.pools {
		pool, limit := &b.pools[user], b.loaded.limits[user]
		if b.state != running || !pool.shrinksAt.IsZero() && !w.now.Before(pool.shrinksAt) {
			pool.servers, pool.shrinksAt = 0, time.Time{}
		}
		pool.servers = max(pool.servers, min(pool.clients, limit))
		opens += max(pool.servers, limit, b.mounted.limits[user], b.update.limits[user], w.file.limits[user])
	}
	p.opens = map[string]int{primary: opens}
}

// report is the kubelet's part of the pod's status. It does nothing for any other pod.
func (b *bouncer) report(status *corev1.PodStatus) {
	if b == nil {
		return
	}
	status.Phase, status.PodIP = corev1.PodRunning, b.address.String()
	var container corev1.ContainerStatus
	switch b.state {
	case creating:
		status.Phase, status.PodIP = corev1.PodPending, ""
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case running:
		container.State.Running = &corev1.ContainerStateRunning{}
	case crashed:
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{}
	}
	status.ContainerStatuses = []corev1.ContainerStatus{container}
}

// console is a session on one pod's.
type console struct {
	*replica
	pod *pod
}

func (r *replica) dial(_ context.Context, address netip.AddrPort, login pgbouncer.Login) (pooler.Console, error) {
	for _, p := range r.poolerPods() {
		if p.bouncer.address == address.Addr() && login == (pgbouncer.Login{User: consoleUser, Password: consolePassword}) {
			return console{r, p}, nil
		}
	}
	return nil, errUnreachable
}

// reach comes before each command.
func (c console) reach() error {
	if p := c.pod; p.gone || p.lost || p.terminating() || p.bouncer.state != running || c.chance(c.failedWrites) {
		return errUnreachable
	}
	c.reckon(c.pod)
	return nil
}

func (c console) Snapshot(ctx context.Context) (pgbouncer.Snapshot, error) {
	if err := c.reach(); err != nil {
		return pgbouncer.Snapshot{}, err
	}
	b := c.pod.bouncer
	seen := pgbouncer.Snapshot{Version: pgbouncer.Version{Major: 1, Minor: 24}, Revision: b.loaded.revision, Users: map[string]pgbouncer.User{}}
	for user, pool := range b.pools {
		served := min(pool.clients, pool.servers)
		seen.Users[poolerUsers[user]] = pgbouncer.User{MaxConnections: b.loaded.limits[user]}
		seen.Pools = append(seen.Pools, pgbouncer.Pool{
			Database: primary, User: poolerUsers[user], Mode: pgbouncer.ModeTransaction,
			ClientsActive: served, ClientsWaiting: pool.clients - served, Servers: pool.servers, ServersActive: served,
		})
	}
	if c.chance(c.slowWrites) {
		return seen, c.sleep(ctx, c.within(2).Sub(c.now))
	}
	return seen, nil
}

func (c console) Reload(context.Context, pgbouncer.Snapshot) error {
	if err := c.reach(); err != nil {
		return err
	}
	b := c.pod.bouncer
	c.log("%s loads %v", c.pod.name, b.mounted)
	b.loaded, c.acted = b.mounted, true
	c.tally.reloads++
	c.reckon(c.pod)
	return nil
}

func (c console) Shrink(_ context.Context, _ pgbouncer.Snapshot, file pgbouncer.File) (shrinks bool, err error) {
	if err := c.reach(); err != nil {
		return false, err
	}
	for user, name := range poolerUsers {
		if limit, _ := file.Limit(name); c.pod.bouncer.pools[user].servers > limit.Connections() {
			c.log("%s closes connections of %s", c.pod.name, name)
			c.pod.bouncer.pools[user].shrinksAt, shrinks, c.acted = c.within(pick(c.world, 2, 10, 10, 90)), true, true
			c.tally.shrinks++
		}
	}
	return shrinks, nil
}

func (c console) Close(context.Context) {}
