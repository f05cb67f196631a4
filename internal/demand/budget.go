// Package demand works out what one workload asks of one budget, and what all ask of its limits.
package demand

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Budget is a DatabaseBudget, ready for use. It is never changed.
type Budget struct {
	*v1alpha1.DatabaseBudget
	// Capacity is what the plan divides.
	Capacity int
	// Shared is set while autoscaling Shared applies, which may outlast a switch to Reserved.
	Shared bool
	// Err says which selectors cannot be used. Only the workloads that the
	// status already lists are then allowed.
	Err error
	// Records is the status, by workload.
	Records Records
	// Unlabelled are the workloads in it that have pods without the label, which a replica lists only when it needs them.
	Unlabelled []workload.Ref

	allowed labels.Selector
	quotas  []labels.Selector
	// reserves holds the selectors of the named reserves that have one.
	reserves map[string]labels.Selector
}

// Records holds a status's workloads by name.
type Records map[workload.Ref]*v1alpha1.WorkloadStatus

// RecordsOf indexes a status.
func RecordsOf(status *v1alpha1.DatabaseBudgetStatus) Records {
	records := make(Records, len(status.Workloads))
	for i := range status.Workloads {
		record := &status.Workloads[i]
		records[workload.RefOfRecord(record)] = record
	}
	return records
}

// NewBudget prepares a budget, which must not be changed afterwards.
func NewBudget(object *v1alpha1.DatabaseBudget) *Budget {
	b := &Budget{DatabaseBudget: object, Records: RecordsOf(&object.Status), reserves: map[string]labels.Selector{}}
	b.Shared = object.Spec.Autoscaling == v1alpha1.AutoscalingShared || object.Status.Autoscaling == v1alpha1.AutoscalingShared && b.Enforces()
	for _, record := range object.Status.Workloads {
		if record.Adopting || record.Kind == workload.PoolerKindName {
			b.Unlabelled = append(b.Unlabelled, workload.RefOfRecord(&record))
		}
	}
	slots := DeclaredSlots(&object.Spec)
	if server := b.observedServer(); server != nil {
		slots = min(slots, int(server.MaxConnections-server.Reserved))
	}
	b.Capacity = max(0, slots-setAside(&object.Spec))

	parse := func(field string, selector *metav1.LabelSelector) labels.Selector {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			b.Err = errors.Join(b.Err, fmt.Errorf("%s: %w", field, err))
			return labels.Nothing()
		}
		return parsed
	}
	b.allowed = parse("spec.namespaceSelector", &object.Spec.NamespaceSelector)
	for i := range object.Spec.Quotas {
		b.quotas = append(b.quotas, parse(fmt.Sprintf("spec.quotas[%d].namespaceSelector", i), &object.Spec.Quotas[i].NamespaceSelector))
	}
	for i, reserve := range object.Spec.Reserves.Named {
		if reserve.NamespaceSelector != nil {
			b.reserves[reserve.Name] = parse(fmt.Sprintf("spec.reserves.named[%d].namespaceSelector", i), reserve.NamespaceSelector)
		}
	}
	return b
}

// DeclaredSlots is the number of connections that the spec says ordinary roles can have.
func DeclaredSlots(spec *v1alpha1.DatabaseBudgetSpec) int {
	return int(spec.MaxConnections - ptr.Deref(spec.Reserves.Superuser, v1alpha1.DefaultSuperuserReserve) - spec.Reserves.Reserved)
}

// setAside is the slots that the named reserves and the operator's own connection take.
func setAside(spec *v1alpha1.DatabaseBudgetSpec) int {
	slots := 0
	if spec.Connection != nil {
		slots++
	}
	for _, reserve := range spec.Reserves.Named {
		slots += int(reserve.Connections)
	}
	return slots
}

func (b *Budget) observedServer() *v1alpha1.ObservedServer {
	if b.Spec.Connection == nil {
		return nil
	}
	return b.Status.Server
}

func (b *Budget) String() string { return fmt.Sprintf("DatabaseBudget %q", b.Name) }

// Enforces reports whether the budget blocks and evicts.
func (b *Budget) Enforces() bool {
	return b.Spec.Mode != v1alpha1.ModeWarn && b.Spec.Mode != v1alpha1.ModeObserve
}

// Switching reports whether the spec says Reserved, and Shared still applies.
func (b *Budget) Switching() bool {
	return b.Shared && b.Spec.Autoscaling != v1alpha1.AutoscalingShared
}

// Injects reports whether the budget sizes pools.
func (b *Budget) Injects() bool { return b.Spec.Mode != v1alpha1.ModeObserve }

// Pooler returns nil for a name that the budget does not have.
func (b *Budget) Pooler(name string) *v1alpha1.Pooler {
	if i := slices.IndexFunc(b.Spec.Poolers, func(p v1alpha1.Pooler) bool { return p.Name == name }); i >= 0 {
		return &b.Spec.Poolers[i]
	}
	return nil
}

// Reserve is the size of a named reserve; 0 for a name that the budget does not have.
func (b *Budget) Reserve(name string) int {
	for _, reserve := range b.Spec.Reserves.Named {
		if reserve.Name == name {
			return int(reserve.Connections)
		}
	}
	return 0
}

// QuotasOf lists the indexes of the quotas that select a namespace.
func (b *Budget) QuotasOf(namespace labels.Set) []int {
	var quotas []int
	for i, selector := range b.quotas {
		if selector.Matches(namespace) {
			quotas = append(quotas, i)
		}
	}
	return quotas
}

// PoolerRefs are the poolers that the budget counts through their own objects, by object.
func (b *Budget) PoolerRefs() map[workload.Ref]string {
	refs := map[workload.Ref]string{}
	for _, pooler := range b.Spec.Poolers {
		if pooler.PoolerRef != nil {
			refs[poolerObject(&pooler)] = pooler.Name
		}
	}
	return refs
}

func poolerObject(pooler *v1alpha1.Pooler) workload.Ref {
	return workload.Ref{Kind: workload.PoolerKindName, Namespace: pooler.Namespace, Name: pooler.PoolerRef.Name}
}
