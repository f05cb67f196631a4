package server

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Each look-up has the API server scan its pods, so they are few and remembered.
const (
	lookupsPerReading = 10
	lookupTTL         = 5 * time.Minute
	// A pod can connect before its address is published, so a miss is repeated soon, and then ever later.
	firstMissTTL = 3 * time.Second
	// An address that has had no connection may have gone to another pod.
	absentTTL = 30 * time.Second
)

// unknownClients finds the workloads behind addresses that no member has. The operator caches no such pod.
type unknownClients struct {
	*Options
	lookups map[string]lookup
}

type lookup struct {
	// owner is zero if no single pod has the address.
	owner usage.Ref
	at    time.Time
	ttl   time.Duration
}

func (l lookup) next(owner usage.Ref, now time.Time) lookup {
	ttl := lookupTTL
	if owner == (usage.Ref{}) {
		ttl = min(max(4*l.ttl, firstMissTTL), lookupTTL)
	}
	return lookup{owner, now, ttl}
}

// name returns the owners of the addresses, which are in order, that it knows by now.
func (u *unknownClients) name(ctx context.Context, addresses []string) map[string]usage.Ref {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	maps.DeleteFunc(u.lookups, func(_ string, l lookup) bool { return u.Clock.Since(l.at) > 2*lookupTTL })

	for address, l := range u.lookups {
		if _, connected := slices.BinarySearch(addresses, address); !connected && l.owner != (usage.Ref{}) {
			u.lookups[address] = lookup{l.owner, l.at, absentTTL}
		}
	}

	owners, left := map[string]usage.Ref{}, lookupsPerReading
	for _, address := range addresses {
		if last := u.lookups[address]; left > 0 && u.Clock.Since(last.at) > last.ttl {
			left--
			if owner, err := u.find(ctx, address); err == nil {
				u.lookups[address] = last.next(owner, u.Clock.Now())
			} else {
				left = 0
				log.FromContext(ctx).V(1).Info("Cannot look for the pod at a client's address", "address", address, "error", err)
			}
		}
		if owner := u.lookups[address].owner; owner != (usage.Ref{}) {
			owners[address] = owner
		}
	}
	return owners
}

func (u *unknownClients) find(ctx context.Context, address string) (usage.Ref, error) {
	var pods corev1.PodList
	fromWatchCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	running := client.MatchingFields{"status.podIP": address, "status.phase": string(corev1.PodRunning)}
	if err := u.Reader.List(ctx, &pods, fromWatchCache, running); err != nil {
		return usage.Ref{}, err
	}
	// A node's address is also that of every pod behind its NAT.
	if len(pods.Items) != 1 || pods.Items[0].Spec.HostNetwork {
		return usage.Ref{}, nil
	}
	return usage.Ref(u.workloadOf(workload.ReadPod(&pods.Items[0]).Owner)), nil
}
