package pooler

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// ordersTimeout keeps the password from an address that may no longer be the pod's.
const ordersTimeout = 2 * resyncInterval

// orders say what is to be done with one pod. They are never changed.
type orders struct {
	urgent
	expires        time.Time
	budget, pooler string
	pod            *workload.Pod
	login          pgbouncer.Login
	file           pgbouncer.File
	// draining is set while the pod may hold more than the file allows, and watched if its shares follow demand.
	draining, watched bool
	// replaceable is set if evicting the pod stops nothing, and brings another.
	replaceable bool
	// provenPort is the console's, or 0 while no pod has answered on it.
	provenPort int
}

// urgent is the part of the orders whose change is acted on at once.
type urgent struct {
	// console is not valid if it is not to be read.
	console  netip.AddrPort
	revision int
	// apply is set if the pod is to load the file.
	apply bool
	// mayBeDormant is set for a pod that is not ready, and whose grant waits to fall.
	mayBeDormant bool
}

// sendOrders renews each live pod's orders.
func (p *pooler) sendOrders(v *view) {
	now, port := p.Clock.Now(), cmp.Or(v.pooler.Port, v1alpha1.DefaultPoolerPort)
	if v.pooler.PoolerRef != nil {
		port = cmp.Or(v.pooler.Port, v1alpha1.CloudNativePGPort)
	}
	answered, holdsShares := slices.ContainsFunc(v.pods, func(pod livePod) bool { return pod.last != nil }), p.holdsShares(v)
	evicts := v.Budget.Enforces() && v.Budget.Spec.Resize != v1alpha1.ResizeNever
	for _, pod := range v.pods {
		o := &orders{
			expires: now.Add(ordersTimeout), budget: p.budget, pooler: p.name, pod: pod.Pod, login: p.login, file: p.file.File,
			draining: !v.keepsTo(pod, p.file.File), watched: v.followsDemand(), replaceable: evicts && !pod.Started && pod.Replaceable(),
		}
		o.urgent = urgent{revision: p.file.Revision, apply: p.appliesFile(v), mayBeDormant: holdsShares && o.draining && !pod.Ready && !pod.Terminating()}
		if ip, err := netip.ParseAddr(pod.IP); err == nil && pod.addressable() && p.login.User != "" {
			o.console = netip.AddrPortFrom(ip, uint16(port))
		}
		if answered {
			o.provenPort = int(port)
		}
		if before := pod.box.orders.Swap(o); before == nil || before.urgent != o.urgent {
			p.Pods.AddAfter(pod.box, 0)
		}
	}
}
