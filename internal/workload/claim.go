package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// +kubebuilder:rbac:groups=poolbudget.io,resources=poolclaims,verbs=list;watch
// +kubebuilder:webhook:name=claims.poolbudget.io,path=/validate,mutating=false,failurePolicy=ignore,sideEffects=NoneOnDryRun,timeoutSeconds=5,groups=poolbudget.io,versions=v1alpha1,resources=poolclaims,verbs=create;update;delete,admissionReviewVersions=v1,serviceName=poolbudget-webhook,serviceNamespace=poolbudget-system,patch=`{"clientConfig":{"service":{"path":null}}}`

// ClaimKind reads a PoolClaim into an Object with the Declaration that its pods get.
var ClaimKind = register(Kind{
	Name:     "PoolClaim",
	Resource: v1alpha1.GroupVersion.WithResource("poolclaims"),
	reader: reads(func(claim *v1alpha1.PoolClaim, into *Object) *corev1.PodTemplateSpec {
		c := &Claim{Budget: claim.Spec.Budget, Generation: claim.Generation, Status: claim.Status.DeepCopy()}
		if c.Applied, c.Err = apply(claim); c.Err != nil {
			c.Applied = c.Status.Applied // else a typing error that admission missed would let its pods loose
		}
		into.Claim = c
		if c.Applied != nil && c.Selector.UnmarshalText([]byte(c.Applied.Selector)) == nil {
			into.Declaration = declare(c.Applied.Budget, c.Applied.Annotations, claim.Name)
			c.keepEarlierPools(into.Declaration)
		}
		return nil
	}),
})

// ClaimNamed refers to a claim.
func ClaimNamed(namespace, name string) Ref { return Ref{ClaimKind.Name, namespace, name} }

// Claim is what a PoolClaim has beyond its declaration.
type Claim struct {
	Selector Selector `json:"selector"`
	// Budget is the spec's.
	Budget string `json:"budget"`
	// Earlier is what its pods without the label count as; nil if that is its declaration.
	Earlier *Declaration `json:"earlier,omitempty"`
	// Applied is what it writes on pods. It is nil if no spec of it could ever be used.
	Applied *v1alpha1.AppliedClaim `json:"-"`
	// Err says why its spec cannot be used.
	Err        error                     `json:"-"`
	Generation int64                     `json:"-"`
	Status     *v1alpha1.PoolClaimStatus `json:"-"`
}

// apply writes a spec as the annotations that a template would have.
func apply(claim *v1alpha1.PoolClaim) (*v1alpha1.AppliedClaim, error) {
	spec := &claim.Spec
	selector, err := readSelector(&spec.Selector)
	if err != nil {
		return nil, errors.New(bounded.Text("spec.selector: "+err.Error(), bounded.MessageBytes/2))
	}
	pools, _ := json.Marshal(append([]v1alpha1.Pool{}, spec.Pools...)) // it was read from JSON
	annotations := map[string]string{
		v1alpha1.PoolsAnnotation: string(pools), v1alpha1.PoolerAnnotation: spec.Pooler,
		v1alpha1.MaxPodsAnnotation: strconv.Itoa(int(spec.MaxPods)), v1alpha1.GuaranteedReplicasAnnotation: strconv.Itoa(int(spec.GuaranteedReplicas)),
	}
	maps.DeleteFunc(annotations, func(key, value string) bool {
		return value == "" || value == "0" && key != v1alpha1.PoolerAnnotation || key == v1alpha1.PoolsAnnotation && spec.Pooler != ""
	})
	if declaration := declare(spec.Budget, annotations, claim.Name); declaration != nil && declaration.Err != nil {
		return nil, declaration.Err
	}
	return &v1alpha1.AppliedClaim{Selector: selector.String(), Budget: spec.Budget, Annotations: annotations}, nil
}

// keepEarlierPools notes those that were last applied, if they are the larger.
func (c *Claim) keepEarlierPools(present *Declaration) {
	last := c.Status.Applied
	if last == nil || present == nil || present.Pooler != "" {
		return
	}
	pools := cmp.Or(last.EarlierPools, last.Annotations[v1alpha1.PoolsAnnotation])
	earlier := declare(present.Budget, map[string]string{v1alpha1.PoolsAnnotation: pools}, present.Claim)
	if earlier != nil && earlier.Err == nil && poolspec.Largest(earlier.Pools) > poolspec.Largest(present.Pools) {
		applied := *c.Applied
		applied.EarlierPools, c.Applied, c.Earlier = pools, &applied, earlier
	}
}

func (c *Claim) sameSelector(other *Claim) bool {
	return c == other || c != nil && other != nil && c.Selector.String() == other.Selector.String()
}

func (c *Claim) sameGeneration(other *Claim) bool {
	return c == other || c != nil && other != nil && c.Generation == other.Generation && c.Earlier.Equal(other.Earlier)
}

// Selects reports whether the object, which may be nil, is a claim that selects pods with these labels.
func (o *Object) Selects(l Labels) bool {
	return o != nil && o.Claim != nil && o.Claim.Selector.Matches(l)
}

// AsDeleted is a claim as admission judges its deletion: one that selects nothing.
func (o *Object) AsDeleted() *Object {
	return &Object{Ref: o.Ref, UID: o.UID, Version: o.Version, Created: o.Created, Claim: &Claim{Budget: o.Claim.Budget}}
}

// Deleted reports whether the object is such a claim.
func (o *Object) Deleted() bool { return o.Claim != nil && len(o.Claim.Selector) == 0 }

// Orphans reports whether the label of a claim's declaration would take a workload's pods out of the workload's own selector.
func (d *Declaration) Orphans(owner *Object) bool {
	if d == nil || owner == nil || !strings.Contains(owner.Selector, v1alpha1.BudgetLabel) {
		return false
	}
	requirements, _ := labels.ParseToRequirements(owner.Selector) // it was written from a parsed one
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == v1alpha1.BudgetLabel && !r.Matches(labels.Set{v1alpha1.BudgetLabel: d.Budget})
	})
}

// Under is a workload with the declaration of the first of the claims that select it, or with none its own.
func (o *Object) Under(claims []*Object) *Object {
	if len(claims)+len(o.Claims) == 0 {
		return o
	}
	next := *o
	if len(o.Claims) > 0 {
		next.Declaration, next.Overridden, next.Claims, next.Unselected = o.Overridden, nil, nil, ""
	}
	for _, claim := range claims {
		next.Claims = append(next.Claims, claim.Name)
	}
	if len(claims) > 0 {
		next.Declaration, next.Overridden = claims[0].Declaration, next.Declaration
		if i := slices.IndexFunc(o.ExperimentLabels, func(l Labels) bool { return !claims[0].Selects(l) }); i >= 0 {
			next.Unselected = o.ExperimentLabels[i]
		}
	}
	return &next
}

// Under is Object.Under, with the template as its pods get it.
func (m Manifest) Under(claims []*Object) Manifest {
	m.Object = m.Object.Under(claims)
	if len(claims) > 0 {
		m.Template = new(*m.Template)
		claims[0].Stamp(&m.Template.ObjectMeta)
	}
	return m
}

// Stamp gives a pod a claim's label and declaration, in place of any that it has. It changes none of its maps.
func (o *Object) Stamp(pod *metav1.ObjectMeta) {
	applied := o.Claim.Applied
	if o.Declaration != nil {
		pod.Labels = labels.Merge(pod.Labels, labels.Set{v1alpha1.BudgetLabel: applied.Budget})
	} else if _, labelled := pod.Labels[v1alpha1.BudgetLabel]; !labelled {
		return
	}
	pod.Annotations = labels.Merge(pod.Annotations, labels.Set{v1alpha1.ClaimAnnotation: o.Name})
	for key := range claimFields {
		if pod.Annotations[key] = applied.Annotations[key]; pod.Annotations[key] == "" {
			delete(pod.Annotations, key)
		}
	}
}

// claimFields holds the field of a claim for each annotation.
var claimFields = map[string]string{
	v1alpha1.PoolsAnnotation: "pools", v1alpha1.PoolerAnnotation: "pooler",
	v1alpha1.MaxPodsAnnotation: "maxPods", v1alpha1.GuaranteedReplicasAnnotation: "guaranteedReplicas",
}

// Fault says where users wrote what an error is about: in an annotation, or in a claim's field of that name.
func (d *Declaration) Fault(annotation string, err error) error {
	switch field := claimFields[annotation]; {
	case d.Claim == "":
		return fmt.Errorf("annotation %s: %w", annotation, err)
	case strings.HasPrefix(err.Error(), field+"["):
		return fmt.Errorf("PoolClaim %q: spec.%w", d.Claim, err)
	default:
		return fmt.Errorf("PoolClaim %q: spec.%s: %w", d.Claim, field, err)
	}
}

// GuaranteedUnder is the guaranteed replicas that a workload asks for, or 0. A claim comes before its own annotation, and that before a template's.
func (o *Object) GuaranteedUnder(d *Declaration) int {
	if d.Claim != "" {
		return cmp.Or(d.GuaranteedReplicas, o.GuaranteedReplicas)
	}
	return cmp.Or(o.GuaranteedReplicas, d.GuaranteedReplicas)
}
