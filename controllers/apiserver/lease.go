package apiserver

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=create,namespace=poolbudget-system
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;update,resourceNames=poolbudget,namespace=poolbudget-system

// The timing of leader election.
const (
	// LeaseDuration is how long pods wait after the leader has frozen, or lost its node.
	LeaseDuration = 15 * time.Second
	// RenewDeadline is how long a leader acts without renewing. The rest of the
	// lease is the margin for requests that it has under way.
	RenewDeadline = 10 * time.Second
	// RetryPeriod, with up to 120% of jitter, is how long pods wait in a planned handover.
	RetryPeriod = 600 * time.Millisecond
)

var errNotLeader = errors.New("this replica's lease has run out")

// Lease is a leader election lock that can be asked whether it still holds. The
// elector alone notices too late: a process that was frozen just carries on.
type Lease struct {
	resourcelock.Interface
	podName string

	// Only the elector's goroutine writes these. renewed is nil until the term starts.
	renewed atomic.Pointer[time.Time]
	lost    atomic.Bool
}

// NewLease returns the lock of one process, which leads for at most one term.
func NewLease(config *rest.Config, namespace, podName string) (*Lease, error) {
	config = protobuf(config)
	config.Timeout = RenewDeadline / 2
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Lease{podName: podName, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: "poolbudget"},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: podName + "_" + string(uuid.NewUUID())},
	}}, nil
}

// Check returns an error unless no other replica can be the leader.
func (l *Lease) Check() error {
	if renewed := l.renewed.Load(); renewed == nil || l.lost.Load() || time.Since(*renewed) >= RenewDeadline {
		return errNotLeader
	}
	return nil
}

// Get ends the term for good once another holder has been seen.
func (l *Lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.renewed.Load() != nil && record.HolderIdentity != l.Identity() {
		l.lost.Store(true)
	}
	if l.lost.Load() {
		return nil, nil, errNotLeader
	}
	if err == nil && l.heldByPredecessor(record) {
		record.HolderIdentity = ""
	}
	return record, raw, err
}

// heldByPredecessor reports whether the holder is an earlier process of this
// very pod. That one has ended, so pods need not wait for its lease to run out.
func (l *Lease) heldByPredecessor(record *resourcelock.LeaderElectionRecord) bool {
	return l.podName != "" && record.HolderIdentity != l.Identity() && strings.HasPrefix(record.HolderIdentity, l.podName+"_")
}

// Create takes the lease for the first time.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update takes, renews or releases the lease.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sent := time.Now()
	// A release ends the term before it is sent.
	if releases := record.HolderIdentity != l.Identity(); !l.lost.CompareAndSwap(false, releases) {
		return errNotLeader
	}
	if err := send(ctx, record); err != nil {
		return err
	}
	l.renewed.Store(&sent)
	return nil
}
