package server

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// eventObjects are what one workload's events can be about.
type eventObjects struct {
	// owner is nil unless the workload is of a kind that the operator reads.
	owner *workload.Object
	pods  []snapshot.PodUsage
}

func eventObjectsOf(u *snapshot.WorkloadUsage) eventObjects {
	objects := eventObjects{pods: u.Pods}
	if u.Member != nil && u.Known() {
		objects.owner = u.Member.Object
	}
	return objects
}

// reference is the named pod, or else the workload, or else any of its pods.
func (o eventObjects) reference(pod string) *corev1.ObjectReference {
	switch at := slices.IndexFunc(o.pods, func(p snapshot.PodUsage) bool { return p.Name == pod }); {
	case at < 0 && o.owner != nil:
		version := workload.KindNamed(o.owner.Kind).Resource.GroupVersion()
		return &corev1.ObjectReference{APIVersion: version.String(), Kind: o.owner.Kind, Namespace: o.owner.Namespace, Name: o.owner.Name, UID: o.owner.UID}
	case len(o.pods) > 0:
		return apiserver.PodReference(o.pods[max(0, at)].Pod)
	}
	return nil
}

// notices tells a workload's team, who may not read the budget, of saturation and excess.
type notices struct {
	*Options
	saturated map[usage.Ref]sent
	excesses  map[offender]sent
}

type offender struct {
	workload usage.Ref
	pod      string
}

// sent is the last event on something that still holds.
type sent struct {
	at      time.Time
	message string
	held    int
}

// send says nothing while the server is unseen: what was last said may still be true.
func (n *notices) send(now time.Time, f facts, server *advice.Server, standing []v1alpha1.Advice) {
	if server != nil && server.SeesActivity {
		n.sendSaturation(now, f, standing)
		n.sendExcesses(now, f, server.Usage)
	}
}

func (n *notices) sendSaturation(now time.Time, f facts, standing []v1alpha1.Advice) {
	messages, earlier := map[string]string{}, n.saturated
	for _, a := range standing {
		if a.Code == advice.PoolSaturated {
			messages[a.Subject] = a.Evidence + " " + a.Fix
		}
	}
	n.saturated = map[usage.Ref]sent{}
	for ref := range f.objects {
		switch message, last := messages[ref.String()], earlier[ref]; {
		case message == "" && last.message != "":
			n.record(f, offender{workload: ref}, corev1.EventTypeNormal, v1alpha1.ReasonPoolRecovered, "Its pools are no longer seen to be saturated.")
		case message == "":
		case message == last.message && now.Sub(last.at) < v1alpha1.EventRepeat:
			n.saturated[ref] = last
		default:
			n.record(f, offender{workload: ref}, corev1.EventTypeWarning, v1alpha1.ReasonPoolSaturated, message)
			n.saturated[ref] = sent{at: now, message: message}
		}
	}
}

// sendExcesses does not wait for an excess to last, unless it is one connection in one reading: a pool may just be replacing that.
func (n *notices) sendExcesses(now time.Time, f facts, report usage.Report) {
	earlier := n.excesses
	n.excesses = map[offender]sent{}
	for _, excess := range slices.Concat(report.PodExcesses, report.Excesses) {
		who := offender{excess.Holder, excess.Pod}
		if _, done := n.excesses[who]; done {
			continue
		}
		last, seenBefore := earlier[who]
		if (seenBefore || excess.Held > excess.Allowed+1) && (now.Sub(last.at) >= v1alpha1.EventRepeat || excess.Held >= 2*last.held) {
			n.record(f, who, corev1.EventTypeWarning, v1alpha1.ReasonGrantExceeded, excess.Message)
			last = sent{at: now, held: excess.Held}
		}
		n.excesses[who] = last
	}
}

func (n *notices) record(f facts, who offender, kind, reason, message string) {
	if object := f.objects[who.workload].reference(who.pod); object != nil {
		n.events.AnnotatedEventf(object, map[string]string{v1alpha1.WorkloadAnnotation: who.workload.String()}, kind, reason, "%s", bounded.Message(message))
	}
}
