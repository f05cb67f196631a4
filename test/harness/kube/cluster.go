// Package kube gives each test a namespace and a budget of its own, and the
// means to work in them, on a bare control plane and on the real node alike.
package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// OperatorNamespace is where the chart is installed.
const OperatorNamespace = "poolbudget-system"

const databaseNamespaces = 48

// Cluster is an administrator's access to a cluster.
type Cluster struct {
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	Clientset  kubernetes.Interface

	// OperatorLog is shown, as far as it concerns a test, when that test fails.
	OperatorLog func() string
	// DeleteScopes is for a real node, where pods that are left behind cost time.
	DeleteScopes bool

	databaseScopes atomic.Int32
}

// Connect opens the cluster of a kubeconfig file, with no rate limit.
func Connect(kubeconfig string) (*Cluster, error) {
	ctrllog.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.WarningHandlerWithContext = warningCollector{}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c := &Cluster{Kubeconfig: kubeconfig, Config: config}
	if c.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	c.Clientset, err = kubernetes.NewForConfig(config)
	return c, err
}

// DatabaseNamespaces are the chart's databaseNamespaces in tests. DatabaseScope hands them out.
func DatabaseNamespaces() (names []string) {
	for i := range databaseNamespaces {
		names = append(names, fmt.Sprintf("db-%02d", i))
	}
	return names
}

// CreateNamespaces creates the namespaces that the chart expects, the operator's
// under the restricted Pod Security profile. It returns the chart's value that lists them.
func (c *Cluster) CreateNamespaces(ctx context.Context) (helmFlag string, err error) {
	for _, name := range append(DatabaseNamespaces(), OperatorNamespace) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if name == OperatorNamespace {
			namespace.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
		}
		if err := c.Client.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
			return "", err
		}
	}
	return "--set=databaseNamespaces={" + strings.Join(DatabaseNamespaces(), ",") + "}", nil
}

// Command runs a program against this cluster.
func (c *Cluster) Command(program string, args ...string) *exec.Cmd {
	command := harness.Command(program, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.Kubeconfig+".cache")
	return command
}

// Kubectl runs kubectl and returns its standard output.
func (c *Cluster) Kubectl(args ...string) (string, error) {
	return harness.Output(c.Command(harness.Tool("kubernetes", "kubectl"), args...))
}

// Helm runs Helm and returns its standard output.
func (c *Cluster) Helm(args ...string) (string, error) {
	return harness.Output(c.Command(harness.Tool("helm", "helm"), args...))
}

// Decode reads the objects of a YAML text.
func Decode(text string) (objects []*unstructured.Unstructured, err error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		var object *unstructured.Unstructured
		if err := yaml.UnmarshalStrict(document, &object); err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply applies one object on the server, taking over any field.
func (c *Cluster) Apply(ctx context.Context, object *unstructured.Unstructured, options ...client.ApplyOption) error {
	options = append([]client.ApplyOption{client.FieldOwner("test"), client.ForceOwnership}, options...)
	return c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), options...)
}

// WithWarnings returns a context that collects the API server's warnings on the requests made with it.
func WithWarnings(ctx context.Context) (context.Context, *[]string) {
	warnings := new([]string)
	return context.WithValue(ctx, warningCollector{}, warnings), warnings
}

type warningCollector struct{}

func (key warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, wanted := ctx.Value(key).(*[]string); wanted {
		*warnings = append(*warnings, text)
	}
}
