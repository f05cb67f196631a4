// Package workload reduces Kubernetes objects to what a budget needs to know
// about them. No package after it knows what a Deployment is.
package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
)

// Ref names an object. A kind that this package does not read carries its API
// group, so that it cannot be mistaken for a built-in kind of the same name.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// RefOfRecord names the workload of a record in a budget's status.
func RefOfRecord(record *v1alpha1.WorkloadStatus) Ref {
	return Ref{record.Kind, record.Namespace, record.Name}
}

// RefOfHolder names a holder of connections.
func RefOfHolder(holder v1alpha1.Holder) Ref { return Ref{holder.Kind, holder.Namespace, holder.Name} }

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// IsZero reports whether r names nothing.
func (r Ref) IsZero() bool { return r.Kind == "" }

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(strings.Compare(r.Namespace, other.Namespace), strings.Compare(r.Name, other.Name), strings.Compare(r.Kind, other.Kind))
}

func refTo(apiVersion, kind, namespace, name string) Ref {
	groupKind := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	name = bounded.Name(name)
	known := KindNamed(kind)
	if known != nil && (apiVersion == "" || known.Resource.Group == groupKind.Group) {
		return Ref{known.Name, namespace, name}
	}
	return Ref{bounded.Name(groupKind.String()), namespace, name}
}

func controllerOf(meta metav1.Object) Ref {
	owner := metav1.GetControllerOfNoCopy(meta)
	if owner == nil {
		return Ref{}
	}
	return refTo(owner.APIVersion, owner.Kind, meta.GetNamespace(), owner.Name)
}

// Version is a resourceVersion. Those of one kind grow with every write.
type Version uint64

// ParseVersion reads a resourceVersion; that of an object not yet stored is 0.
func ParseVersion(resourceVersion string) Version {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return Version(version)
}

func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }

// Object is a workload, an autoscaler or a claim. It is never changed once read.
type Object struct {
	Ref
	UID     types.UID `json:"uid"`
	Version Version   `json:"version,omitempty"`
	// Created is in Unix seconds.
	Created int64 `json:"created,omitempty"`
	Owner   Ref   `json:"owner,omitzero"`

	// Declaration is nil unless the pod template carries the budget label, or a claim selects it.
	Declaration *Declaration `json:"declaration,omitempty"`
	// Labels are the pod template's, and Claims names those that select them, the oldest first.
	Labels Labels   `json:"labels,omitempty"`
	Claims []string `json:"claims,omitempty"`
	// ExperimentLabels are those of its experiments' pods, where they differ. Unselected is one set that its claim misses.
	ExperimentLabels []Labels `json:"-"`
	Unselected       Labels   `json:"-"`
	// Overridden is the template's own declaration, where the first of those replaces it.
	Overridden *Declaration `json:"overridden,omitempty"`
	// Claim is set for a claim.
	Claim *Claim `json:"claim,omitempty"`
	// TemplateFrom names the object that holds this one's pod template.
	TemplateFrom Ref `json:"templateFrom,omitzero"`
	// CopyOf is set for Flagger's primary. The original idles between releases, and then runs as many pods as its copy.
	CopyOf Ref `json:"copyOf,omitzero"`
	// Revision is set for the Deployment of one of Knative's Revisions.
	Revision Revision `json:"revision,omitzero"`
	// Selector finds its pods, those from before it joined a budget included.
	Selector string `json:"selector,omitempty"`

	Scale
	// Placement is set for a workload that runs one pod on each matching node.
	Placement *Placement `json:"placement,omitempty"`
	// Serving names the ReplicaSets that take traffic, for a kind whose new revisions may take none.
	Serving []string `json:"-"`
	// AtPause is set while a rollout waits with its revisions as they are.
	AtPause bool `json:"-"`
	// Uncapped names the setting that lets it start more pods than any peak.
	Uncapped string `json:"-"`
	// Ended is set for a kind that runs once, when it has.
	Ended *Ending `json:"-"`
	// Pooler is set for a pooler that states its own limits.
	Pooler *PoolerLimits `json:"pooler,omitempty"`

	// Target is set for an autoscaler, whose Replicas is its maximum.
	Target      Ref `json:"target,omitzero"`
	MinReplicas int `json:"minReplicas,omitempty"`
	// Refusal is what this operator answered to an autoscaler's last step, if it refused that.
	Refusal string `json:"-"`
}

// Ending is how a run ended.
type Ending struct {
	Failed bool
	// Reason is its controller's word for that.
	Reason string
}

// Scale is how many pods an object asks for, and how it replaces them.
type Scale struct {
	Replicas int `json:"replicas,omitempty"`
	// PodsEach is the pods in each replica, where that is more than one.
	PodsEach int `json:"podsEach,omitempty"`
	// Surge and Unavailable are a number, or a percentage of the replicas.
	Surge       intstr.IntOrString `json:"surge,omitzero"`
	Unavailable intstr.IntOrString `json:"unavailable,omitzero"`
	// FixedSurge is set when the strategy, not maxSurge, decides the surge.
	FixedSurge bool `json:"fixedSurge,omitempty"`
	// LeastSurge is a surge that applies even where Surge comes to less.
	LeastSurge int `json:"leastSurge,omitempty"`
	// ThirdSet is the pods of a revision that arrives while two others still run, and at least LeastThirdSet.
	ThirdSet      intstr.IntOrString `json:"thirdSet,omitzero"`
	LeastThirdSet int                `json:"leastThirdSet,omitempty"`
	// Experiment is the pods that a rollout's largest experiment runs beside its revisions.
	Experiment int `json:"experiment,omitempty"`
	// Deadline is a Job's activeDeadlineSeconds, or 0.
	Deadline int64 `json:"deadline,omitempty"`
	// Recreate is set when all its pods stop before a new one starts.
	Recreate bool `json:"recreate,omitempty"`
	// Paused is set while added replicas get the template that runs, and Partition is how many always do.
	Paused    bool `json:"paused,omitempty"`
	Partition int  `json:"partition,omitempty"`
	// OnDelete is set when a new template replaces no pod.
	OnDelete bool `json:"onDelete,omitempty"`
	// Idle is set while it makes no pod, whatever its replicas.
	Idle bool `json:"idle,omitempty"`
	// GuaranteedReplicas is the annotation, or 0. An Object has here only that on the workload itself.
	GuaranteedReplicas int `json:"guaranteedReplicas,omitempty"`
}

// Matters reports whether the object can bear on any budget, now or once a claim selects it.
func (o *Object) Matters() bool {
	claimable := o.Labels != "" && (o.Replicas > 0 || !o.IsPart())
	return o.Declaration != nil || claimable || o.Claim != nil || o.Pooler != nil || !o.Target.IsZero() || !o.TemplateFrom.IsZero()
}

// IsPart reports whether the object's pods count as its owner's, as a
// ReplicaSet's count as its Deployment's.
func (o *Object) IsPart() bool { return o.Owner.Known() && o.Owner.Traits().Runs == o.Kind }

// The hashes, times and random endings in the names that controllers make.
const (
	generatedLetters  = "bcdfghjklmnpqrstvwxz0123456789"
	shortestGenerated = 5
)

// LikelyOwners lists the workloads that would have given a part this name.
// A part may be deleted while its pods drain, and its pods may be seen before it is.
func (r Ref) LikelyOwners() []Ref {
	var owners []Ref
	if rollout, found := rolloutOfExperiment(r); found {
		owners = append(owners, rollout)
	}
	dash := strings.LastIndexByte(r.Name, '-')
	if ending := r.Name[dash+1:]; dash < 0 || len(ending) < shortestGenerated || strings.Trim(ending, generatedLetters) != "" {
		return owners
	}
	for _, kind := range Kinds {
		if kind.Runs == r.Kind {
			owners = append(owners, Ref{kind.Name, r.Namespace, r.Name[:dash]})
		}
	}
	return owners
}

// SameDemand reports whether two versions of an object ask the same of every budget.
func (o *Object) SameDemand(other *Object) bool {
	return o.Scale == other.Scale && o.Owner == other.Owner && o.TemplateFrom == other.TemplateFrom &&
		o.CopyOf == other.CopyOf && o.Revision == other.Revision && slices.Equal(o.ExperimentLabels, other.ExperimentLabels) &&
		o.Target == other.Target && o.MinReplicas == other.MinReplicas &&
		o.Declaration.Equal(other.Declaration) && o.Claim.sameSelector(other.Claim) &&
		o.Pooler.equal(other.Pooler) && o.Placement.equal(other.Placement)
}

// SameStatus reports whether their controllers and their claims say the same of them.
func (o *Object) SameStatus(other *Object) bool {
	return o.Refusal == other.Refusal && o.AtPause == other.AtPause && o.Unselected == other.Unselected && slices.Equal(o.Serving, other.Serving) &&
		slices.Equal(o.Claims, other.Claims) && o.Overridden.Equal(other.Overridden) && o.Claim.sameGeneration(other.Claim)
}

// WithReplicas is the object after a write to its scale subresource.
func (o *Object) WithReplicas(replicas int) *Object {
	scaled := *o
	scaled.Replicas = replicas
	return &scaled
}

// Restarts reports whether kubectl rollout restart replaces all its pods.
func (o *Object) Restarts() bool {
	return o.Traits().Restartable && !o.Paused && !o.OnDelete && o.Partition == 0
}
