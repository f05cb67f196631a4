package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// MaxReasons is the most waiting pods whose events are read for one report.
const MaxReasons = 10

// Subject is all that the user may read about one workload.
type Subject struct {
	workload.Ref
	// Members is empty unless the workload, or else one of its pods, names a budget.
	Members []*demand.Member
	// Budgets holds those of them that exist and could be read.
	Budgets map[string]*demand.Budget
	// Pods are its pods, oldest first, or only the one that was asked about.
	Pods    []*workload.Pod
	Waiters []Waiter
	// Refused is the latest word that admission kept one of its pods from being created.
	Refused   string
	RefusedAt time.Time
	// Forbidden names the resources that the user may not read.
	Forbidden []string
}

// MayRead reports whether the user was let to read a resource.
func (s *Subject) MayRead(resource string) bool { return !slices.Contains(s.Forbidden, resource) }

// tolerate notes a refusal, and passes any other error on.
func (s *Subject) tolerate(resource string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if s.MayRead(resource) {
		s.Forbidden = append(s.Forbidden, resource)
	}
	return nil
}

// Subject reads about a workload, or about the one that a pod, a part or an autoscaler leads to.
func (c Cluster) Subject(ctx context.Context, asked workload.Ref) (*Subject, error) {
	s, v := &Subject{Ref: asked, Budgets: map[string]*demand.Budget{}}, New()
	if err := c.readAround(ctx, s, v); err != nil {
		return nil, err
	}
	index := v.Index()
	if asked.Kind == workload.BarePodKind {
		pod, err := get[corev1.Pod](ctx, c, core("pods"), asked.Namespace, asked.Name)
		if err != nil {
			return nil, err
		}
		s.Pods = []*workload.Pod{workload.ReadPod(pod)}
		s.Ref = index.WorkloadOf(s.Pods[0].Owner)
	} else {
		object, exists := v.Objects[asked]
		if exists && !object.Target.IsZero() {
			s.Ref = object.Target
		}
		s.Ref = index.WorkloadOf(s.Ref)
		for i := range v.Pods {
			if pod := workload.ReadPod(&v.Pods[i]); index.WorkloadOf(pod.Owner) == s.Ref || !exists && pod.BelongsTo(s.Ref) {
				s.Pods = append(s.Pods, pod)
			}
		}
		if !exists && len(s.Pods) == 0 {
			return nil, notFound(s)
		}
	}
	slices.SortFunc(s.Pods, (*workload.Pod).Older)
	if err := c.addMembers(ctx, s, index); err != nil {
		return nil, err
	}
	if asked.Kind != workload.BarePodKind {
		if err := s.tolerate("pods", c.addStrays(ctx, s)); err != nil {
			return nil, err
		}
	}
	return s, s.tolerate("events", c.addEvents(ctx, s, index))
}

func notFound(s *Subject) error {
	if !s.MayRead("workloads") || !s.MayRead("pods") {
		return fmt.Errorf("found no %s, but you may not list all %s in that namespace", s.Ref, strings.Join(s.Forbidden, ", "))
	}
	return fmt.Errorf("%s not found: is it in another namespace (-n)?", s.Ref)
}

func (c Cluster) readAround(ctx context.Context, s *Subject, v *Inventory) (err error) {
	if err := s.tolerate("workloads", c.AddWorkloads(ctx, v, s.Namespace)); err != nil {
		return err
	}
	if object, ok := v.Objects[s.Ref]; ok && object.Placement != nil || s.Kind == workload.BarePodKind {
		if err := s.tolerate("nodes", c.AddNodes(ctx, v)); err != nil {
			return err
		}
	}
	namespace, err := get[corev1.Namespace](ctx, c, core("namespaces"), "", s.Namespace)
	if err == nil {
		v.Namespaces[s.Namespace] = namespace.Labels
	} else if err := s.tolerate("namespaces", err); err != nil {
		return err
	}
	v.Pods, err = c.Pods(ctx, s.Namespace, metav1.ListOptions{LabelSelector: v1alpha1.BudgetLabel})
	return s.tolerate("pods", err)
}

func (c Cluster) addMembers(ctx context.Context, s *Subject, index *cache.Cache) error {
	var declaration *workload.Declaration
	if members := index.Memberships(s.Ref); len(members) > 0 {
		declaration = members[0].Declaration
	} else if len(s.Pods) > 0 {
		declaration = s.Pods[len(s.Pods)-1].Declaration
	}
	if declaration == nil {
		return nil
	}
	for _, name := range declaration.Budgets {
		budget, err := get[v1alpha1.DatabaseBudget](ctx, c, budgetResource, "", cmp.Or(name, "-"))
		if err == nil {
			index.SetBudget(budget)
			s.Budgets[name] = index.Budget(name)
		} else if !apierrors.IsNotFound(err) && s.tolerate("databasebudgets", err) != nil {
			return err
		}
	}
	if s.Members = index.Memberships(s.Ref); len(s.Members) == 0 {
		for _, name := range declaration.Budgets {
			s.Members = append(s.Members, index.Resolve(s.Ref, declaration, name))
		}
	}
	return nil
}

// addStrays adds the pods from before the workload joined, which its new pods may be waiting for.
func (c Cluster) addStrays(ctx context.Context, s *Subject) error {
	if len(s.Members) == 0 || s.Members[0].Selector == "" {
		return nil
	}
	pods, err := c.Pods(ctx, s.Namespace, metav1.ListOptions{LabelSelector: s.Members[0].Selector + ",!" + v1alpha1.BudgetLabel})
	for i := range pods {
		if pod := workload.ReadPod(&pods[i]); pod.BelongsTo(s.Ref) {
			s.Pods = append(s.Pods, pod)
		}
	}
	slices.SortFunc(s.Pods, (*workload.Pod).Older)
	return err
}

func (c Cluster) addEvents(ctx context.Context, s *Subject, index *cache.Cache) error {
	for _, pod := range s.Pods {
		if pod.Waiting() && len(s.Waiters) < MaxReasons {
			s.Waiters = append(s.Waiters, Waiter{Pod: pod})
		}
	}
	if err := c.AddReasons(ctx, s.Waiters); err != nil {
		return err
	}
	events, err := list[corev1.Event](ctx, c, core("events"), s.Namespace, metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	refusal := latest(events, func(event *corev1.Event) bool {
		creator := workload.Ref{Kind: event.InvolvedObject.Kind, Namespace: s.Namespace, Name: event.InvolvedObject.Name}
		return index.WorkloadOf(creator) == s.Ref && strings.Contains(event.Message, "poolbudget")
	})
	// A pod that was created since shows that the refusal is over.
	if len(s.Pods) == 0 || s.Pods[len(s.Pods)-1].Created <= lastSeen(&refusal).Unix() {
		s.Refused, s.RefusedAt = refusal.Message, lastSeen(&refusal)
	}
	return err
}
