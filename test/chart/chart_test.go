// Package chart tests what the chart renders. test/e2e installs it.
package chart

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestAnotherNamespaceIsUsedThroughout(t *testing.T) {
	for _, namespace := range []string{"platform", "123"} {
		text, err := template("--namespace", namespace, "--set=certManager.enabled=true")
		harness.Must(t, err)
		if strings.Contains(text, kube.OperatorNamespace) {
			t.Errorf("%s is still named in:\n%s", kube.OperatorNamespace, text)
		}
		pods := podWebhook(t, render(t, "--namespace", namespace))
		harness.Must(t, harness.Equal("service", pods.ClientConfig.Service.Namespace+"/"+pods.ClientConfig.Service.Name, namespace+"/poolbudget-webhook"))
		if spared := pods.NamespaceSelector.MatchExpressions[0].Values; !slices.Contains(spared, namespace) {
			t.Errorf("the pod webhook spares %v, and not the operator's own namespace", spared)
		}
	}
}

func TestOnlyThePodWebhookFailsClosed(t *testing.T) {
	objects := render(t)
	harness.Must(t, harness.Equal("pod webhook", *podWebhook(t, objects).FailurePolicy, admissionv1.Fail))
	for _, webhook := range find[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration/poolbudget").Webhooks {
		harness.Must(t, harness.Equal(webhook.Name, *webhook.FailurePolicy, admissionv1.Ignore))
	}
}

func TestClusterRoleReadsNoSecretAndWritesNoWorkload(t *testing.T) {
	writable := []string{
		"pods", "pods/eviction", "events", "databasebudgets/status", "poolclaims/status", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
	}
	for _, rule := range find[rbacv1.ClusterRole](t, render(t), "ClusterRole/poolbudget").Rules {
		writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
		for _, resource := range rule.Resources {
			if resource == "secrets" || resource == "*" || writes && !slices.Contains(writable, resource) {
				t.Errorf("it may %v %s in every namespace", rule.Verbs, resource)
			}
		}
	}
}

func TestCertManagerIssuesWhatTheManagerMountsAndTheWebhooksTrust(t *testing.T) {
	for issuer, flags := range map[string][]string{"poolbudget-ca": nil, "corporate": {"--set=certManager.issuerRef.name=corporate"}} {
		objects := render(t, append(flags, "--set=certManager.enabled=true")...)
		certificate := find[struct {
			Spec struct {
				SecretName string   `json:"secretName"`
				DNSNames   []string `json:"dnsNames"`
				IssuerRef  struct {
					Name string `json:"name"`
				} `json:"issuerRef"`
			} `json:"spec"`
		}](t, objects, "Certificate/poolbudget-webhook").Spec
		pod := find[appsv1.Deployment](t, objects, "Deployment/poolbudget").Spec.Template.Spec
		args := pod.Containers[0].Args
		const injected = "cert-manager.io/inject-ca-from"
		for _, err := range []error{
			harness.Equal("issuer", certificate.IssuerRef.Name, issuer),
			harness.Equal("the chart makes a CA", objects["Issuer/poolbudget-ca"] != nil, flags == nil),
			harness.Equal("names", fmt.Sprint(certificate.DNSNames), "[poolbudget-webhook.poolbudget-system.svc]"),
			harness.Equal("mounted Secret", pod.Volumes[0].Secret.SecretName, certificate.SecretName),
			harness.Equal("the chart renders the Secret", objects["Secret/"+certificate.SecretName] != nil, false),
			harness.Equal("it reads the mount", slices.Contains(args, "--cert-dir="+pod.Containers[0].VolumeMounts[0].MountPath), true),
			harness.Equal("it issues none", slices.Contains(args, "--manage-certificates=false"), true),
			harness.Equal("mutating", objects["MutatingWebhookConfiguration/poolbudget"].GetAnnotations()[injected], "poolbudget-system/poolbudget-webhook"),
			harness.Equal("validating", objects["ValidatingWebhookConfiguration/poolbudget"].GetAnnotations()[injected], "poolbudget-system/poolbudget-webhook"),
		} {
			harness.Must(t, err)
		}
	}
}

// Helm and Argo CD would undo, or report as drift, what the operator writes in a field that the chart renders.
func TestWhatTheOperatorWritesIsNotRendered(t *testing.T) {
	for _, flags := range [][]string{nil, {"--set=certManager.enabled=true"}} {
		for _, webhook := range find[admissionv1.ValidatingWebhookConfiguration](t, render(t, flags...), "ValidatingWebhookConfiguration/poolbudget").Webhooks {
			if target := webhook.ClientConfig; target.Service.Path != nil || target.CABundle != nil {
				t.Errorf("%s has a path or a caBundle", webhook.Name)
			}
		}
	}
}

func TestTheManagerIsToldItsMemoryLimit(t *testing.T) {
	env := find[appsv1.Deployment](t, render(t), "Deployment/poolbudget").Spec.Template.Spec.Containers[0].Env
	at := slices.IndexFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == "CONTAINER_MEMORY_LIMIT" })
	if at < 0 {
		t.Fatalf("got only %v", env)
	}
	harness.Must(t, harness.Equal("its source", env[at].ValueFrom.ResourceFieldRef.Resource, "limits.memory"))
}

func TestTheProbesSpareAReplicaThatCanStillAnswerAdmission(t *testing.T) {
	objects := render(t)
	manager := find[appsv1.Deployment](t, objects, "Deployment/poolbudget").Spec.Template.Spec.Containers[0]
	for name, probe := range map[string]*corev1.Probe{"readiness": manager.ReadinessProbe, "liveness": manager.LivenessProbe} {
		kube.AtMost(t, "the webhook's timeout, against that of "+name, *podWebhook(t, objects).TimeoutSeconds, probe.TimeoutSeconds)
	}
}

func TestThePoliciesDenyUnlessToldToAudit(t *testing.T) {
	// An upgrade with --reuse-values lacks the value.
	for flag, want := range map[string]string{"--set=admissionPolicy=null": "[Deny]", "--set=admissionPolicy.action=Audit": "[Audit]"} {
		binding := find[admissionv1.ValidatingAdmissionPolicyBinding](t, render(t, flag), "ValidatingAdmissionPolicyBinding/poolbudget-pod-updates")
		harness.Must(t, harness.Equal(flag, fmt.Sprint(binding.Spec.ValidationActions), want))
	}
}

func TestMetricsAreSecuredOnlyOnRequest(t *testing.T) {
	// An upgrade with --reuse-values lacks the value.
	for flag, secure := range map[string]bool{"--set=replicas=2": false, "--set=metrics=null": false, "--set=metrics.secure=true": true} {
		objects := render(t, flag, "--set=monitoring.serviceMonitor.enabled=true")
		args := find[appsv1.Deployment](t, objects, "Deployment/poolbudget").Spec.Template.Spec.Containers[0].Args
		harness.Must(t, harness.Equal(flag+": the manager's flag", slices.Contains(args, "--metrics-secure"), secure))
		for _, key := range []string{"ClusterRole/poolbudget-metrics-auth", "ClusterRoleBinding/poolbudget-metrics-auth", "ClusterRole/poolbudget-metrics-reader"} {
			harness.Must(t, harness.Equal(flag+": "+key, objects[key] != nil, secure))
		}
		want := "[map[port:metrics]]"
		if secure {
			want = "[map[bearerTokenFile:/var/run/secrets/kubernetes.io/serviceaccount/token port:metrics scheme:https " +
				"tlsConfig:map[ca:map[secret:map[key:ca.crt name:poolbudget-webhook-cert]] serverName:" + kube.WebhookHost + "]]]"
		}
		endpoints, _, err := unstructured.NestedSlice(objects["ServiceMonitor/poolbudget"].Object, "spec", "endpoints")
		harness.Must(t, errors.Join(err, harness.Equal(flag+": endpoints", fmt.Sprint(endpoints), want)))
	}
}

func TestHostNetworkWithOtherPorts(t *testing.T) {
	// An upgrade with --reuse-values lacks the values.
	for flag, want := range map[string]string{
		"--set=hostNetwork=null,ports=null,serviceAccount=null": "false  9443 8080 8081",
		"--set=hostNetwork=true,ports.webhook=10443":            "true ClusterFirstWithHostNet 10443 8080 8081",
	} {
		pod := find[appsv1.Deployment](t, render(t, flag), "Deployment/poolbudget").Spec.Template.Spec
		got := fmt.Sprint(pod.HostNetwork, " ", pod.DNSPolicy)
		for i, prefix := range []string{"--webhook-port=", "--metrics-bind-address=:", "--health-probe-bind-address=:"} {
			port := fmt.Sprint(pod.Containers[0].Ports[i].ContainerPort)
			harness.Must(t, harness.Equal("it has "+prefix+port, slices.Contains(pod.Containers[0].Args, prefix+port), true))
			got += " " + port
		}
		harness.Must(t, harness.Equal(flag, got, want))
	}
}

func TestAnnotationsForPlatforms(t *testing.T) {
	objects := render(t, "--set=serviceAccount.annotations.role=arn", "--set=certManager.enabled=true")
	harness.Must(t, harness.Equal("the account's", objects["ServiceAccount/poolbudget"].GetAnnotations()["role"], "arn"))
	for _, kind := range []string{"Mutating", "Validating"} {
		for _, name := range []string{"poolbudget", "poolbudget-claims"} {
			key := kind + "WebhookConfiguration/" + name
			harness.Must(t, harness.Equal(key, objects[key].GetAnnotations()["admissions.enforcer/disabled"], "true"))
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for flag, named := range map[string]string{
		"--set=ports.metrics=9443":            "must all differ",
		"--set=replicaCount=3":                "replicaCount",
		"--set=ports.webhook=443":             "webhook",
		"--set=replicas=0":                    "replicas",
		"--set=podWebhook.failurePolicy=open": "failurePolicy",
		"--set=databaseNamespaces=db":         "databaseNamespaces",
		"--kube-version=1.29.0":               "kubeVersion",
	} {
		// An error's first line repeats the command.
		_, err := template(flag)
		if _, output, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(output, named) {
			t.Errorf("%s: got %v, want an error that names %s", flag, err, named)
		}
	}
}

func TestEveryValueIsInTheManual(t *testing.T) {
	manual := harness.Read(t, "docs/install.md")
	var values map[string]any
	harness.Must(t, yaml.Unmarshal([]byte(harness.Read(t, "charts/poolbudget/values.yaml")), &values))
	for value := range values {
		if !strings.Contains(manual, "`"+value) {
			t.Errorf("docs/install.md lacks %s", value)
		}
	}
}

func template(flags ...string) (string, error) {
	return harness.Output(exec.Command(harness.Tool("helm", "helm"), append([]string{
		"template", "poolbudget", harness.Path("charts/poolbudget"), "--namespace", kube.OperatorNamespace, "--kube-version=1.30.0",
	}, flags...)...))
}

// rendered holds objects by "Kind/name".
type rendered map[string]*unstructured.Unstructured

func render(t *testing.T, flags ...string) rendered {
	t.Helper()
	text, err := template(flags...)
	harness.Must(t, err)
	list, err := kube.Decode(text)
	harness.Must(t, err)
	objects := rendered{}
	for _, object := range list {
		objects[object.GetKind()+"/"+object.GetName()] = object
	}
	return objects
}

func find[T any](t *testing.T, objects rendered, key string) (object T) {
	t.Helper()
	if objects[key] == nil {
		t.Fatalf("%s is not rendered", key)
	}
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[key].Object, &object))
	return object
}

func podWebhook(t *testing.T, objects rendered) admissionv1.MutatingWebhook {
	t.Helper()
	return find[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/poolbudget").Webhooks[0]
}
