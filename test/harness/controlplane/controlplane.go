// Package controlplane runs the operator against a real API server and a real
// controller manager, under the chart's own RBAC and webhooks. It needs no root.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// Options describes a ControlPlane. The zero value has one replica of the operator.
type Options struct {
	// Replicas of the operator. With several, admission requests go to each in turn.
	Replicas int
	// OwnCertificate has the operator issue its certificate, and sends every admission request to the
	// first replica. Otherwise it is given one, as by cert-manager.
	OwnCertificate bool
	// SecureMetrics sets the chart's metrics.secure.
	SecureMetrics bool
	// NoOperator leaves it to the caller to serve webhooks, with Certificates.
	NoOperator bool
	// NoControllers leaves out the controller manager, and with it Scope, which waits for a ServiceAccount.
	NoControllers bool
	// NoKubelet leaves ungated pods pending.
	NoKubelet bool
	// Logs names the folder under .run/ that keeps the logs. It is "integration" when empty.
	Logs string
}

// ControlPlane is a cluster with no real node.
type ControlPlane struct {
	*kube.Cluster
	// Managers are the operator's replicas.
	Managers []*Manager
	// Certificates holds the webhooks' CA and the folder of their tls.crt and tls.key, for 127.0.0.1 and the chart's Service.
	Certificates envtest.WebhookInstallOptions

	options      Options
	folder, logs string
	webhooks     []*unstructured.Unstructured
	servicePort  int
	cleanups     []func()
}

var controllers = []string{
	"deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "horizontalpodautoscaling",
	"disruption", "garbagecollector", "namespace", "serviceaccount", "clusterrole-aggregation",
}

// Start returns once the operator answers admission requests.
func Start(options Options) (_ *ControlPlane, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &ControlPlane{options: options, logs: harness.Path(".run", cmp.Or(options.Logs, "integration"))}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	steps := []func(context.Context) error{c.makeFolders, c.makeCertificate, c.startAPIServer, c.installChart}
	if !options.NoControllers {
		steps = append(steps, c.startControllers)
	}
	if !options.NoKubelet {
		steps = append(steps, func(ctx context.Context) error { return startKubelet(ctx, c.Cluster) })
	}
	if !options.NoOperator {
		steps = append(steps, func(ctx context.Context) error { return c.startOperator(ctx, max(options.Replicas, 1)) })
	}
	defer func() { c.cleanups = append(c.cleanups, cancel) }()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every process, and keeps only the logs.
func (c *ControlPlane) Stop() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}

func (c *ControlPlane) makeFolders(context.Context) (err error) {
	if c.folder, err = os.MkdirTemp("", "poolbudget-"); err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() { _ = os.RemoveAll(c.folder) })
	return errors.Join(os.RemoveAll(c.logs), os.MkdirAll(c.logs, 0o755))
}

func (c *ControlPlane) makeCertificate(context.Context) error {
	chain, key, err := cert.GenerateSelfSignedCertKey(kube.WebhookHost, []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	c.Certificates = envtest.WebhookInstallOptions{LocalServingCertDir: c.folder, LocalServingCAData: chain}
	return errors.Join(err, os.WriteFile(filepath.Join(c.folder, "tls.crt"), chain, 0o600), os.WriteFile(filepath.Join(c.folder, "tls.key"), key, 0o600))
}

func (c *ControlPlane) startAPIServer(context.Context) error {
	apiserver, apiserverErr := c.launcher("kubernetes", "kube-apiserver")
	etcd, etcdErr := c.launcher("etcd", "etcd")
	if err := errors.Join(apiserverErr, etcdErr); err != nil {
		return err
	}
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: harness.Timeout,
		ControlPlane: envtest.ControlPlane{
			APIServer:   &envtest.APIServer{Path: apiserver},
			Etcd:        &envtest.Etcd{Path: etcd},
			KubectlPath: harness.Tool("kubernetes", "kubectl"),
		},
	}
	// Its default address is the machine's own, which a machine with no network lacks.
	env.ControlPlane.APIServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	if _, err := env.Start(); err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() { _ = env.Stop() })
	kubeconfig := filepath.Join(c.folder, "kubeconfig")
	err := os.WriteFile(kubeconfig, env.KubeConfig, 0o600)
	if err == nil {
		c.Cluster, err = kube.Connect(kubeconfig)
	}
	return err
}

// launcher writes a script that runs a program as harness.Command would, since
// envtest leaves its servers running when a test binary panics or is killed.
func (c *ControlPlane) launcher(group, program string) (string, error) {
	path := filepath.Join(c.folder, program)
	script := fmt.Sprintf("#!/bin/sh\nGOGC=300 exec setpriv --pdeathsig=KILL %q \"$@\"\n", harness.Tool(group, program))
	return path, os.WriteFile(path, []byte(script), 0o700)
}

// installChart applies all of the chart but its pods, and keeps its webhooks for ApplyWebhooks.
func (c *ControlPlane) installChart(ctx context.Context) error {
	namespaces, err := c.CreateNamespaces(ctx)
	if err != nil {
		return err
	}
	rendered, err := c.Helm("template", "poolbudget", harness.Path("charts/poolbudget"),
		"--namespace", kube.OperatorNamespace, "--kube-version=1.30.0", "--no-hooks", namespaces, fmt.Sprint("--set=metrics.secure=", c.options.SecureMetrics))
	if err != nil {
		return err
	}
	objects, err := kube.Decode(rendered)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "Service" {
			object.Object["spec"] = map[string]any{"type": "ExternalName", "externalName": "127.0.0.1"}
		}
		if strings.HasSuffix(object.GetKind(), "WebhookConfiguration") {
			c.webhooks = append(c.webhooks, object)
		} else if object.GetKind() != "Deployment" {
			if err := c.Apply(ctx, object); err != nil {
				return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
	}
	return harness.Poll(ctx, harness.Timeout, func() error {
		return errors.Join(c.Client.List(ctx, &v1alpha1.DatabaseBudgetList{}), c.Client.List(ctx, &v1alpha1.PoolClaimList{}))
	})
}

// ApplyWebhooks applies the chart's webhook configurations, with the port on loopback that stands for the Service's.
func (c *ControlPlane) ApplyWebhooks(ctx context.Context) error {
	for _, configuration := range c.webhooks {
		configuration = configuration.DeepCopy()
		webhooks, _ := configuration.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			target := webhook.(map[string]any)["clientConfig"].(map[string]any)
			target["service"].(map[string]any)["port"] = int64(c.servicePort)
			if !c.options.OwnCertificate {
				target["caBundle"] = c.Certificates.LocalServingCAData
			}
		}
		if err := c.Apply(ctx, configuration); err != nil {
			return err
		}
	}
	return nil
}

func (c *ControlPlane) startControllers(context.Context) error {
	process, err := harness.Start(harness.Command(harness.Tool("kubernetes", "kube-controller-manager"),
		"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000", "--controllers", strings.Join(controllers, ","),
	), filepath.Join(c.logs, "kube-controller-manager.log"))
	if err == nil {
		c.cleanups = append(c.cleanups, func() { process.Stop(syscall.SIGKILL) })
	}
	return err
}
