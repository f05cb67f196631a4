package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Pooler is a workload that pools the connections of others.
type Pooler struct {
	Workload
	detect.Pooler
	// Entry is its name in the budget's spec.poolers.
	Entry string `json:"entry"`
	// Connections is the most that it opens at its peak, for the users that were found.
	Connections int64 `json:"connections"`

	// databases are those of each user that was found behind it.
	databases map[string]map[detect.Login]bool
}

// userPlaceholder stands for a role that cannot be seen, or is kept in a Secret.
const userPlaceholder = Placeholder + "_USER"

func (p Pool) user() string {
	if p.Endpoint.SecretUser {
		return userPlaceholder
	}
	return cmp.Or(p.Endpoint.User, userPlaceholder)
}

func (p Pool) lacksPooler() bool { return p.Pooled && p.Via == "" }

// route finds the pools that go through a pooler, and counts each pooler for its clients.
func (s *scanner) route() {
	r := s.Result
	addresses := s.nameAndAddressPoolers()
	for _, client := range r.Clients {
		direct := len(client.Pools) == 1 && s.observedOf(client.Ref) > 0
		for i := range client.Pools {
			pool := &client.Pools[i]
			service, rest, _ := strings.Cut(pool.Endpoint.Host, ".")
			namespace, _, _ := strings.Cut(rest, ".")
			switch pooler := cmp.Or(addresses[pool.Endpoint.Host], addresses[service+"."+cmp.Or(namespace, client.Namespace)]); {
			case pooler != nil:
				pool.Pooled, pool.Via = true, pooler.Entry
				pooler.addLogin(*pool)
			case pool.Endpoint.LooksPooled():
				pool.Pooled = true
				pool.Findings.Note(detect.Unknown, "its address looks like that of a pooler that was not found, whose connections count in its place")
			case pool.Endpoint.Host == "" && len(r.Poolers) > 0 && !pool.Sidecar && !direct:
				pool.MaybePooled = true
				pool.Findings.Note(detect.Unknown, "whether it goes through a pooler: its host cannot be seen")
			}
		}
	}
	s.leaveOutOtherHosts()
	for _, pooler := range r.Poolers {
		s.count(pooler)
	}
}

// nameAndAddressPoolers gives each an entry of its own, and returns them by "service.namespace", and by cluster IP.
func (s *scanner) nameAndAddressPoolers() map[string]*Pooler {
	addresses, taken := map[string]*Pooler{}, map[string]bool{}
	for _, entry := range s.Result.Server.budget.Spec.Poolers {
		taken[entry.Name] = true
	}
	for _, pooler := range s.Result.Poolers {
		if pooler.Entry == "" {
			pooler.Entry = freeName(pooler.Name, func(name string) bool { return taken[name] })
		}
		taken[pooler.Entry], pooler.databases = true, map[string]map[detect.Login]bool{}
		addresses[pooler.Name+"."+pooler.Namespace] = pooler
	}
	for _, service := range s.Others {
		selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
		if service.GetKind() != "Service" || len(selector) == 0 {
			continue
		}
		address := service.GetName() + "." + service.GetNamespace()
		delete(addresses, address)
		for _, pooler := range s.Result.Poolers {
			selects := labels.SelectorFromValidatedSet(selector).Matches(labels.Set(pooler.Template.Labels)) || selector["cnpg.io/poolerName"] == pooler.Name
			if selects && pooler.Namespace == service.GetNamespace() {
				addresses[address] = pooler
				if ip, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP"); ip != "" {
					addresses[ip] = pooler
				}
			}
		}
	}
	return addresses
}

func (p *Pooler) addLogin(pool Pool) {
	user, login := pool.user(), pool.Endpoint.Login()
	if p.databases[user] == nil {
		p.databases[user] = map[detect.Login]bool{}
	}
	if !p.databases[user][login] && login.Hidden() {
		p.Findings.Note(detect.Unknown, "the user or the database of a client; each pair has a pool of its own")
	}
	p.databases[user][login] = true
}

// count asks the operator's own code what the pooler's entry would cost.
func (s *scanner) count(p *Pooler) {
	if p.Joined {
		if p.Findings.Guessed() || len(s.entryOf(p).Users) > len(s.storedEntry(p).Users) {
			s.doubt("the users of %s", p)
		}
		return
	}
	if limits := p.Object.Pooler; limits != nil {
		p.Findings.Note(detect.Read, "size %d for each user and database, and for its auth user", limits.PoolSize)
	}
	if len(p.databases) == 0 {
		p.databases[userPlaceholder] = map[detect.Login]bool{{}: true}
		p.Findings.Note(detect.Unknown, "who connects through it; one user on one database is counted")
	}
	entry := s.entryOf(p)
	for i := range entry.Users {
		entry.Users[i].Size = int32(p.Size.Value)
	}
	budget := demand.NewBudget(&v1alpha1.DatabaseBudget{ObjectMeta: s.Result.Server.budget.ObjectMeta, Spec: v1alpha1.DatabaseBudgetSpec{Poolers: []v1alpha1.Pooler{entry}}})
	member := s.member(p.Workload, workload.PoolerDeclaration(budget.Name, p.Entry), budget)
	p.Connections = int64(budget.Limits(slices.Values([]*demand.Member{member}))[0].Most)
	if member.Problem != nil {
		p.Findings.Note(detect.Unknown, "%v", member.Problem)
	}
}

func (s *scanner) storedEntry(p *Pooler) v1alpha1.Pooler {
	if stored := s.Result.Server.budget.Pooler(p.Entry); stored != nil {
		return *stored.DeepCopy()
	}
	return v1alpha1.Pooler{}
}

// entryOf is the pooler's entry in spec.poolers, with every user that was found. It is only counted.
func (s *scanner) entryOf(p *Pooler) v1alpha1.Pooler {
	entry := s.storedEntry(p)
	if entry.Name == "" {
		entry = v1alpha1.Pooler{Name: p.Entry, Namespace: p.Namespace, MaxClientConnections: int32(cmp.Or(p.MaxClients, unfilled))}
		if p.Object.Pooler != nil {
			entry.PoolerRef, entry.MaxClientConnections = &v1alpha1.LocalReference{Name: p.Name}, 0
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.databases)) {
		if slices.ContainsFunc(entry.Users, func(user v1alpha1.PoolerUser) bool { return user.Name == name }) {
			continue
		}
		user := v1alpha1.PoolerUser{Name: name, Databases: above(1, int32(len(p.databases[name])))}
		if entry.PoolerRef == nil {
			user.Size, user.PoolMode = cmp.Or(valueOf(p.Size), unfilled), p.Mode
		}
		entry.Users = append(entry.Users, user)
	}
	return entry
}
