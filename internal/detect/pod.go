// Package detect reads what a pod template says of PostgreSQL: its clients with
// their pools, workers and threads, or its server or pooler. It says where each
// number came from, and does no I/O.
package detect

import (
	"cmp"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Pod is what a pod template says.
type Pod struct {
	// Evidence says why it looks like a client; "" if it does not.
	Evidence string
	Pools    []Pool
	Server   *Server
	Pooler   *Pooler
	// Unsure says what it could be, where that cannot be told. Nothing may be proposed for it.
	Unsure string
	// Sharing names the containers that are taken only to share a client's variables or files.
	Sharing []string
	// Unseen lists where a pool or its workers could be set without being seen.
	Unseen []string

	containers []*container
	// poolless are those that are taken to have no pool of their own.
	poolless []*container
}

const (
	poolerOrClient = "a pooler or a client"
	serverOrClient = "a server or a client"
)

// Template reads a pod template in a namespace.
func Template(template *corev1.PodTemplateSpec, namespace string, lookup Lookup) Pod {
	r := &reader{spec: &template.Spec, namespace: namespace, lookup: lookup, bytes: maxPodBytes, settings: maxPodSettings, containers: maxContainers}
	if lookup == nil {
		r.bytes, r.settings = r.bytes/10, r.settings/10
	}
	var pod Pod
	if len(r.spec.Containers) == 0 {
		return pod
	}
	var setup []*corev1.Container
	for i := range r.spec.Containers {
		pod.add(r.read(&r.spec.Containers[i]))
	}
	for i, c := range r.spec.InitContainers {
		if c.RestartPolicy == nil {
			setup = append(setup, &r.spec.InitContainers[i])
		} else {
			pod.add(r.read(&r.spec.InitContainers[i]))
		}
	}
	names := sets.New(slices.Collect(maps.Values(template.Labels))...).Insert(template.Annotations["kubectl.kubernetes.io/default-container"])
	main := pod.findMain(r.spec, names)
	if pod.Pooler != nil {
		// Its tools use its console.
		pod.containers = slices.DeleteFunc(pod.containers, func(c *container) bool { return c.isMonitor() || c.isTool() && c.Name != main })
	}
	pod.findClients()
	for _, spec := range setup {
		if pod.Evidence != "" || pod.Server == nil && pod.Pooler == nil && len(pod.containers) > 0 {
			pod.addInit(r.read(spec))
		}
	}
	if pod.Pooler != nil && pod.Server == nil {
		pod.placePooler(main, names)
	}
	for _, c := range pod.containers {
		if pod.Evidence == "" || c.cut || c.isClient {
			pod.Unseen = append(pod.Unseen, c.unseenPlaces()...)
		}
		if c.isClient {
			pod.Unseen = append(pod.Unseen, c.unseenAddresses()...)
		}
	}
	if pod.Evidence == "" {
		pod.Unseen = append(pod.Unseen, pod.hints(template.Annotations)...)
	}
	slices.Sort(pod.Unseen)
	pod.Unseen = slices.Compact(pod.Unseen)
	return pod
}

// findMain names the container that the pod is for: one that its labels name, or else the first.
// If that may be a client, it is put first among them.
func (p *Pod) findMain(spec *corev1.PodSpec, names sets.Set[string]) string {
	if i := slices.IndexFunc(p.containers, func(c *container) bool { return names.Has(c.Name) }); i >= 0 {
		p.containers[0], p.containers[i] = p.containers[i], p.containers[0]
		return p.containers[0].Name
	}
	return spec.Containers[max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return names.Has(c.Name) }))].Name
}

func (p *Pod) add(c *container) {
	if c.opensNone() {
		p.poolless = append(p.poolless, c)
		return
	}
	pooler, maybePooler := c.pooler()
	server, maybeServer := c.server()
	// A server may be given its pooler's settings too.
	hasServerImage := (server != nil || maybeServer) && serverImage.MatchString(path.Base(c.repository()))
	switch {
	case pooler != nil && (!hasServerImage || poolerName.MatchString(c.Image+" "+c.Name)):
		if p.Pooler = cmp.Or(p.Pooler, pooler); p.Pooler != pooler {
			p.Unsure = "one pooler or several"
		}
	case server != nil:
		p.Server = cmp.Or(p.Server, server)
	case maybeServer:
		p.Unsure = serverOrClient
	case maybePooler:
		p.Unsure, p.containers = poolerOrClient, append(p.containers, c)
	default:
		p.containers = append(p.containers, c)
	}
}

func (p *Pod) findClients() {
	var clients []*container
	for _, c := range p.containers {
		evidence, own := c.evidence()
		if evidence == "" {
			continue
		}
		// A second container of the application's family of images, or with a job runner, is a client like the first.
		if !own && len(c.programs) == 0 && slices.ContainsFunc(clients, c.shares) && !slices.ContainsFunc(clients, func(other *container) bool { return other.family() == c.family() }) {
			p.Sharing = append(p.Sharing, c.Name)
			continue
		}
		clients, c.isClient = append(clients, c), true
		p.Evidence, p.Pools = cmp.Or(p.Evidence, evidence), append(p.Pools, c.pools()...)
	}
}

// shares reports whether the other container has all that makes this one look like a client.
func (c *container) shares(other *container) bool {
	stores := map[Store]bool{}
	for _, s := range other.settings {
		stores[s.from] = stores[s.from] || s.shared
	}
	_, more := c.find(func(s setting) bool { return !stores[s.from] && (s.pointsAtPostgres() || s.isSize(c.aboutDatabase(s))) })
	return !more
}
