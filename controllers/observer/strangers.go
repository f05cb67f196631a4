package observer

import (
	"context"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/internal/usage"
)

// Each look-up has the API server scan its pods, so they are few and remembered.
const (
	lookupsPerReading = 10
	lookupLasts       = 5 * time.Minute
	// A pod can connect before its address is published, so a miss is repeated soon, and then ever later.
	firstMissLasts = 3 * time.Second
)

// strangers finds the workloads behind addresses that no member has. The operator caches no such pod.
type strangers struct {
	reader  client.Reader
	lookups map[string]lookup
}

type lookup struct {
	// owner is zero if no single pod has the address.
	owner usage.Ref
	at    time.Time
	lasts time.Duration
}

func (l lookup) next(owner usage.Ref) lookup {
	lasts := lookupLasts
	if owner == (usage.Ref{}) {
		lasts = min(max(4*l.lasts, firstMissLasts), lookupLasts)
	}
	return lookup{owner, time.Now(), lasts}
}

// name returns the owners of the addresses that it knows by now.
func (s *strangers) name(ctx context.Context, addresses []string) map[string]usage.Ref {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	maps.DeleteFunc(s.lookups, func(_ string, l lookup) bool { return time.Since(l.at) > 2*lookupLasts })

	owners, left := map[string]usage.Ref{}, lookupsPerReading
	for _, address := range addresses {
		if last := s.lookups[address]; left > 0 && time.Since(last.at) > last.lasts {
			left--
			if owner, err := s.find(ctx, address); err == nil {
				s.lookups[address] = last.next(owner)
			} else {
				left = 0
				log.FromContext(ctx).V(1).Info("Cannot look for the pod at a client's address", "address", address, "error", err)
			}
		}
		if owner := s.lookups[address].owner; owner != (usage.Ref{}) {
			owners[address] = owner
		}
	}
	return owners
}

func (s *strangers) find(ctx context.Context, address string) (usage.Ref, error) {
	var pods corev1.PodList
	fromWatchCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	running := client.MatchingFields{"status.podIP": address, "status.phase": string(corev1.PodRunning)}
	if err := s.reader.List(ctx, &pods, fromWatchCache, running); err != nil {
		return usage.Ref{}, err
	}
	// A node's address is also that of every pod behind its NAT.
	if len(pods.Items) != 1 || pods.Items[0].Spec.HostNetwork {
		return usage.Ref{}, nil
	}
	return boundedRef(ownerOf(&pods.Items[0])), nil
}

func ownerOf(pod *corev1.Pod) usage.Ref {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return usage.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if name, found := strings.CutSuffix(owner.Name, "-"+hash); found && owner.Kind == "ReplicaSet" {
		return usage.Ref{Kind: "Deployment", Namespace: pod.Namespace, Name: name}
	}
	return usage.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}
