package workload

import (
	"cmp"
	"fmt"
	"math"
	"sort"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// mostPods keeps products of pods and connections far from overflow.
const mostPods = math.MaxInt32

// Peak is the most pods that a workload runs at once, draining ones aside, and why.
type Peak struct {
	Pods int
	// Ceiling is the largest of the replicas and every autoscaler's maximum.
	Ceiling int
	// Autoscaler is the one that sets the ceiling, if any does, or else the workload that it follows.
	Autoscaler Ref
	// Field is what users call the ceiling, such as maxReplicas.
	Field string
	// Range is that of its widest autoscaler, even where the replicas are above it.
	Range Range
	// Refusal is that of one of its autoscalers.
	Refusal string
	// MaxPods is the annotation, or 0. Knative's newest Revision has what the older ones leave of it.
	MaxPods int
	// Available is the fewest pods that serve during a rollout, at least 1.
	Available int
	Scale
}

// Range is what an autoscaler allows, with what users call its maximum.
type Range struct {
	Min, Max int
	Field    string
	Of       Ref
}

// MinField is what users call its minimum.
func (r Range) MinField() string { return strings.Replace(r.Field, "max", "min", 1) }

// PeakOf works out the peak of a workload under its autoscalers.
func PeakOf(object *Object, autoscalers []*Object, maxPods int) Peak {
	peak := Peak{Ceiling: object.Replicas, Field: object.Traits().ReplicasField, MaxPods: maxPods, Scale: object.Scale}
	if !object.Known() {
		peak.Ceiling = maxPods
	}
	fewest := object.Replicas
	var decisive *Object
	for _, autoscaler := range autoscalers {
		fewest, peak.Refusal = min(fewest, autoscaler.MinReplicas), max(peak.Refusal, autoscaler.Refusal)
		if decisive == nil || outranks(autoscaler, decisive) {
			decisive = autoscaler
		}
	}
	if decisive != nil {
		peak.Range = Range{decisive.MinReplicas, decisive.Replicas, KindNamed(decisive.Kind).ReplicasField, decisive.Ref}
		if decisive.Replicas >= peak.Ceiling {
			peak.Ceiling, peak.Autoscaler, peak.Field = decisive.Replicas, decisive.Ref, peak.Range.Field
		}
	}
	peak.Pods = peak.PodsAt(peak.Ceiling)
	peak.Available = max(1, fewest-peak.UnavailableAt(fewest))
	return peak
}

// Following is the peak of a workload that is brought to another's replicas, if those are more.
func (p Peak) Following(other Ref, its Peak) Peak {
	p.Range = cmp.Or(p.Range, its.Range) // a primary is made before its autoscaler is
	if its.Ceiling > p.Ceiling {
		p.Ceiling, p.Field, p.Autoscaler, p.Pods = its.Ceiling, its.Field, cmp.Or(its.Autoscaler, other), p.PodsAt(its.Ceiling)
	}
	return p
}

// Shared is the part of the peak of a workload with a scale subresource that autoscaling
// Shared guarantees: its guaranteed replicas, and the surge that a rollout cannot do without.
func (p Peak) Shared() Peak {
	shared := p
	if !p.FixedSurge && p.SurgeAt(1) > p.Experiment {
		shared.Surge = intstr.FromInt32(1)
	}
	raised := p.GuaranteedReplicas
	if !p.Range.Of.IsZero() {
		shared.Ceiling, shared.Autoscaler, shared.Field = p.Range.Min, p.Range.Of, p.Range.MinField()
		shared.Replicas, shared.Range.Max, raised = 0, 0, min(max(1, raised), p.Range.Max)
	}
	if raised > shared.Ceiling {
		shared.Ceiling, shared.Autoscaler, shared.Field = raised, Ref{}, "guaranteed replicas"
	}
	shared.Pods = shared.PodsAt(shared.Ceiling)
	return shared
}

// ReplicasWithin is the most replicas, up to a limit, whose peak is within so many pods.
func (p Peak) ReplicasWithin(pods, limit int) int {
	return sort.Search(limit, func(replicas int) bool { return p.PodsAt(replicas+1) > pods })
}

// outranks prefers, of two equal maxima, the one that users edit: a ScaledObject to its HPA.
func outranks(a, b *Object) bool {
	if a.Replicas != b.Replicas {
		return a.Replicas > b.Replicas
	}
	if a.Owner.IsZero() != b.Owner.IsZero() {
		return a.Owner.IsZero()
	}
	return a.Compare(b.Ref) < 0
}

// PodsAt is the peak that another ceiling would give.
func (p Peak) PodsAt(ceiling int) int {
	return min(mostPods, max(p.MaxPods, p.SteadyPodsAt(ceiling)+p.SurgeAt(ceiling)))
}

// SteadyPodsAt is the number of pods at a ceiling between rollouts.
func (s Scale) SteadyPodsAt(ceiling int) int { return min(mostPods, ceiling*max(1, s.PodsEach)) }

// SurgeAt is the number of extra pods in a rollout at a ceiling.
func (s Scale) SurgeAt(ceiling int) int {
	if ceiling == 0 {
		return 0
	}
	return min(mostPods, s.SteadyPodsAt(max(s.LeastSurge, scaled(s.Surge, ceiling, true)))+s.thirdSetAt(ceiling)+s.Experiment)
}

func (s Scale) thirdSetAt(ceiling int) int {
	return max(s.LeastThirdSet, scaled(s.ThirdSet, ceiling, true))
}

// UnavailableAt is the number of pods that a rollout may take away before their replacements are ready.
func (s Scale) UnavailableAt(replicas int) int {
	unavailable := scaled(s.Unavailable, replicas, false)
	if unavailable == 0 && s.SurgeAt(replicas) == 0 {
		return 1
	}
	return unavailable
}

// StopsFirst reports whether a rollout stops all its pods before it starts one.
func (s Scale) StopsFirst() bool {
	return s.Replicas > 0 && (s.Recreate || s.UnavailableAt(s.Replicas) >= s.Replicas)
}

// plain drops a text that is no percentage: a custom kind's can be of any length.
func plain(value intstr.IntOrString) intstr.IntOrString {
	if len(value.StrVal) > len("2147483647%") {
		return intstr.IntOrString{}
	}
	return value
}

// scaled reads what is neither a number nor a percentage as 0: Kubernetes rolls out nothing with it.
func scaled(value intstr.IntOrString, total int, roundUp bool) int {
	count, _ := intstr.GetScaledValueFromIntOrPercent(&value, total, roundUp)
	return min(mostPods, max(0, count))
}

// String gives the derivation, such as `HPA "api" maxReplicas 20 + surge 5`.
func (p Peak) String() string {
	surge := p.SurgeAt(p.Ceiling)
	if p.Field == "" || p.MaxPods > p.SteadyPodsAt(p.Ceiling)+surge {
		return fmt.Sprintf("max-pods %d", p.MaxPods)
	}
	text := fmt.Sprintf("%s %d", p.Field, p.Ceiling)
	switch p.Autoscaler.Kind {
	case "":
	case hpaKind.Name:
		text = fmt.Sprintf("HPA %q %s", p.Autoscaler.Name, text)
	default:
		text = fmt.Sprintf("%s %q %s", p.Autoscaler.Kind, p.Autoscaler.Name, text)
	}
	if p.PodsEach > 1 {
		text += fmt.Sprintf(" × parallelism %d", p.PodsEach)
	}
	third, experiment := min(surge, p.thirdSetAt(p.Ceiling)), min(surge, p.Experiment)
	if surge > third+experiment {
		text += fmt.Sprintf(" + surge %d", surge-third-experiment)
	}
	if third > 0 {
		text += fmt.Sprintf(" + %d of a third revision", third)
	}
	if experiment > 0 {
		text += fmt.Sprintf(" + %d of an experiment", experiment)
	}
	return text
}
