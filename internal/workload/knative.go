package workload

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Revision places a Deployment among those that Knative keeps for one Service.
type Revision struct {
	Of         Ref `json:"of"`
	Generation int `json:"generation"`
}

func revisionOf(deployment *metav1.ObjectMeta) Revision {
	configuration := deployment.Labels["serving.knative.dev/configuration"]
	if configuration == "" {
		return Revision{}
	}
	generation, _ := strconv.Atoi(deployment.Labels["serving.knative.dev/configurationGeneration"]) // with none, the names decide
	return Revision{refTo("serving.knative.dev/v1", "Configuration", deployment.Namespace, configuration), generation}
}

// Newer orders the Revisions of one Service.
func (o *Object) Newer(other *Object) bool {
	return cmp.Or(cmp.Compare(o.Revision.Generation, other.Revision.Generation), o.Compare(other.Ref)) > 0
}
