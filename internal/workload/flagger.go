package workload

import "strings"

// The Flagger object that copies a workload and its autoscaler, and how it names the copies.
const (
	FlaggerCanary = "Canary.flagger.app"
	PrimarySuffix = "-primary"
)

// originalOf names the workload that Flagger has copied this one from, if it has.
func originalOf(object *Object) Ref {
	if name, primary := strings.CutSuffix(object.Name, PrimarySuffix); primary && object.Owner.Kind == FlaggerCanary {
		return Ref{object.Kind, object.Namespace, name}
	}
	return Ref{}
}
