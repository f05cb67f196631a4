package scan

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// serverKinds are the operators' kinds that run PostgreSQL itself. Some can run a pooler too.
var serverKinds = []string{
	"Cluster.postgresql.cnpg.io", "Cluster.postgresql.k8s.enterprisedb.io", "postgresql.acid.zalan.do", "PostgresCluster.postgres-operator.crunchydata.com",
	"PerconaPGCluster.pgv2.percona.com", "SGCluster.stackgres.io", "Postgres.kubedb.com", "Kubegres.kubegres.reactive-tech.io",
}

var (
	// clientlessGroups have no kind that runs a client.
	clientlessGroups = regexp.MustCompile(`(^|\.)(k8s\.io|monitoring\.coreos\.com|monitoring\.googleapis\.com|cert-manager\.io|istio\.io|linkerd\.io|traefik\.io|containo\.us|` +
		`cilium\.io|projectcalico\.org|external-secrets\.io|bitnami\.com|secrets-store\.csi\.x-k8s\.io|gke\.io|k8s\.aws|keda\.sh|kyverno\.io|cnpg\.io|` +
		`(route|security|image)\.openshift\.io)$`)
	maxConnections = regexp.MustCompile(`"max_connections":"?(\d{1,6})\b`)
	withPooler     = regexp.MustCompile(`(?i)"pgBouncer":\{|ConnectionPooler":true|"connectionPooler":\{|"SGCluster"`)
)

// addOther names an object that is no workload, unless it is sure to open no connection.
func (s *scanner) addOther(object *unstructured.Unstructured) {
	r, kind := s.Result, object.GroupVersionKind()
	name := kind.Kind + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
	// A misspelt kind is not built in, and could be anything.
	builtIn := scheme.Scheme.Recognizes(kind)
	_, holdsPods, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template")
	_, holdsJobs, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "jobTemplate")
	switch {
	case slices.Contains(serverKinds, kind.GroupKind().String()):
		text, _ := json.Marshal(object.Object) // it was read from JSON
		r.Servers, s.limits[name] = append(r.Servers, name), 0
		if stated := maxConnections.FindSubmatch(text); stated != nil {
			s.limits[name], _ = strconv.Atoi(string(stated[1]))
		}
		if withPooler.Match(text) {
			s.doubt("the pooler of %s", name)
		}
	case kind.Kind == "ScaledJob", strings.HasSuffix(kind.Kind, "SparkApplication"), kind.Kind == "Template", object.Object["objects"] != nil,
		builtIn && (holdsPods || holdsJobs), !builtIn && !clientlessGroups.MatchString(kind.Group) && kind.Kind != "PodSecurityPolicy":
		r.Skipped = append(r.Skipped, name)
		s.doubt("%s", name)
	case !builtIn && kind.Kind != "CustomResourceDefinition":
		r.Skipped = append(r.Skipped, name)
	}
}
