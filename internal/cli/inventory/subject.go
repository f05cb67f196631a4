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
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Subject is all that the user may read about one workload.
type Subject struct {
	workload.Ref
	// Members is empty unless the workload, or else one of its pods, names a budget.
	Members []*demand.Member
	// Claim is the one that selects it, or nil.
	Claim *workload.Object
	// Budget returns nil for one that does not exist, or could not be read.
	Budget func(name string) *demand.Budget
	// Pods are its pods, oldest first, or only the one that was asked about.
	Pods    []*workload.Pod
	Waiters []Waiter
	// Refused is the latest word that admission kept one of its pods from being created.
	Refused   string
	RefusedAt time.Time
	Findings
	// Ended is the Job that was asked about, or whose pod was, if it has ended.
	Ended    *workload.Object
	Operator Operator
	// Forbidden names the resources that the user may not read.
	Forbidden []string

	// fail ends the reading, so that further requests are not sent.
	fail context.CancelCauseFunc
}

// MayRead reports whether the user was let to read a resource.
func (s *Subject) MayRead(resource string) bool { return !slices.Contains(s.Forbidden, resource) }

// note carries on past a refusal, and fails on any other error.
func (s *Subject) note(resource string, err error) {
	switch {
	case err == nil:
	case !apierrors.IsForbidden(err):
		s.fail(err)
	case s.MayRead(resource):
		s.Forbidden = append(s.Forbidden, resource)
	}
}

// Subject reads about a workload, or about the one that a pod, a part or an autoscaler leads to.
func (c Cluster) Subject(ctx context.Context, asked workload.Ref) (*Subject, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	v := New()
	s := &Subject{Ref: asked, Budget: v.Budget, fail: fail}
	pods := c.readAround(ctx, s, v)
	if asked.Kind == workload.BarePodKind {
		pod, err := get[corev1.Pod](ctx, c, core("pods"), asked.Namespace, asked.Name)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		s.Pods = []*workload.Pod{workload.ReadPod(pod)}
		s.Ref, s.Ended = v.WorkloadOf(s.Pods[0].Owner), v.ended(s.Pods[0].Owner)
	} else {
		object, exists := v.Objects[asked]
		if exists && !object.Target.IsZero() {
			s.Ref = object.Target
		}
		s.Ref, s.Ended = v.WorkloadOf(s.Ref), v.ended(s.Ref)
		s.Pods = slices.DeleteFunc(pods, func(pod *workload.Pod) bool {
			return v.WorkloadOf(pod.Owner) != s.Ref && (exists || !pod.BelongsTo(s.Ref))
		})
		if !exists && len(s.Pods) == 0 {
			return nil, cmp.Or(context.Cause(ctx), notFound(s))
		}
	}
	slices.SortFunc(s.Pods, (*workload.Pod).Older)
	c.addMembers(ctx, s, v)
	if asked.Kind != workload.BarePodKind && !v.HasClaims(s.Namespace) {
		s.note("pods", c.addUnlabelled(ctx, s))
	}
	s.note("events", c.addEvents(ctx, s, v))
	s.note("events", c.addFindings(ctx, s))
	operator, err := c.Operator(ctx)
	s.Operator = operator
	return s, cmp.Or(context.Cause(ctx), err)
}

func (v *Inventory) ended(ref workload.Ref) *workload.Object {
	if object, ok := v.Objects[ref]; ok && object.Ended != nil {
		return object.Object
	}
	return nil
}

func notFound(s *Subject) error {
	if !s.MayRead("workloads") || !s.MayRead("pods") {
		return fmt.Errorf("found no %s, but you may not list all %s in that namespace", s.Ref, strings.Join(s.Forbidden, ", "))
	}
	return fmt.Errorf("%s not found: is it in another namespace (-n)?", s.Ref)
}

// readAround reads the subject's namespace, and returns its labelled pods, or where it has claims all.
func (c Cluster) readAround(ctx context.Context, s *Subject, v *Inventory) []*workload.Pod {
	s.note("workloads", c.AddWorkloads(ctx, v, s.Namespace))
	if object, ok := v.Objects[s.Ref]; ok && object.Placement != nil || s.Kind == workload.BarePodKind {
		s.note("nodes", c.AddNodes(ctx, v))
	}
	namespace, err := get[corev1.Namespace](ctx, c, core("namespaces"), "", s.Namespace)
	s.note("namespaces", err)
	if err == nil {
		v.SetNamespace(s.Namespace, namespace.Labels)
	}
	pods, err := c.addPods(ctx, v, s.Namespace)
	s.note("pods", err)
	claimable, err := c.AddClaimable(ctx, v)
	s.note("pods", err)
	return append(pods, claimable...)
}

func (c Cluster) addMembers(ctx context.Context, s *Subject, v *Inventory) {
	var declaration *workload.Declaration
	var newest *workload.Pod
	if len(s.Pods) > 0 {
		newest = s.Pods[len(s.Pods)-1]
		declaration = newest.Declaration
	}
	if s.Claim = v.ClaimOf(s.Ref, newest); s.Claim != nil {
		declaration = s.Claim.Declaration
	} else if members := v.Memberships(s.Ref); len(members) > 0 {
		declaration = members[0].Declaration
	}
	if declaration == nil {
		return
	}
	for _, name := range declaration.Budgets {
		budget, err := get[v1alpha1.DatabaseBudget](ctx, c, budgetResource, "", cmp.Or(name, "-"))
		if err == nil {
			v.SetBudget(budget)
		} else if !apierrors.IsNotFound(err) {
			s.note("databasebudgets", err)
		}
	}
	if s.Members = v.Memberships(s.Ref); len(s.Members) == 0 {
		for _, name := range declaration.Budgets {
			s.Members = append(s.Members, v.Resolve(s.Ref, declaration, name))
		}
	}
}

// addUnlabelled adds the pods from before the workload joined, which its new pods may be waiting for.
func (c Cluster) addUnlabelled(ctx context.Context, s *Subject) error {
	if len(s.Members) == 0 || s.Members[0].Selector == "" {
		return nil
	}
	pods, err := c.pods(ctx, s.Namespace, metav1.ListOptions{LabelSelector: s.Members[0].Selector + ",!" + v1alpha1.BudgetLabel})
	s.Pods = append(s.Pods, slices.DeleteFunc(pods, func(pod *workload.Pod) bool { return !pod.BelongsTo(s.Ref) })...)
	slices.SortFunc(s.Pods, (*workload.Pod).Older)
	return err
}

func (c Cluster) addEvents(ctx context.Context, s *Subject, v *Inventory) (err error) {
	if s.Waiters, err = c.Waiters(ctx, s.Pods); err != nil {
		return err
	}
	refusal, err := c.latestEvent(ctx, s.Namespace, "reason=FailedCreate", func(event *corev1.Event) bool {
		creator := workload.Ref{Kind: event.InvolvedObject.Kind, Namespace: s.Namespace, Name: event.InvolvedObject.Name}
		return v.WorkloadOf(creator) == s.Ref && strings.Contains(event.Message, "poolbudget")
	})
	// A pod that was created since shows that the refusal is over.
	if len(s.Pods) == 0 || s.Pods[len(s.Pods)-1].Created <= lastSeen(&refusal).Unix() {
		s.Refused, s.RefusedAt = refusal.Message, lastSeen(&refusal)
	}
	return err
}
