package workload

import (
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
	generation, _ := strconv.Atoi(deployment.Labels["serving.knative.dev/configurationGeneration"]) // with none, no other is older
	return Revision{refTo("serving.knative.dev/v1", "Configuration", deployment.Namespace, configuration), generation}
}
