package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// MemoryLimit is what a replica is told of its container: the chart's default.
const MemoryLimit = 512 << 20

// Manager is one replica of the operator: the real binary, with the rights of the chart's ServiceAccount.
type Manager struct {
	*harness.Process
	// Name is its POD_NAME.
	Name string

	webhookPort, metricsPort, healthPort int
	plane                                *ControlPlane
	// started is Process, for the balancer, which runs beside the tests.
	started atomic.Pointer[harness.Process]
}

func managerBinary() string { return harness.Path("bin/manager") }

func (c *ControlPlane) managerKubeconfig() string {
	return filepath.Join(c.folder, "manager.kubeconfig")
}

// Start starts the replica, also after a Stop, and waits until it is ready.
func (m *Manager) Start() (err error) {
	command := harness.Command(managerBinary(),
		"--kubeconfig="+m.plane.managerKubeconfig(),
		"--namespace="+kube.OperatorNamespace,
		"--database-namespaces="+strings.Join(kube.DatabaseNamespaces(), ","),
		"--observe-interval=1s",
		fmt.Sprint("--manage-certificates=", m.plane.options.OwnCertificate), "--cert-dir="+m.plane.Certificates.LocalServingCertDir,
		fmt.Sprint("--webhook-port=", m.webhookPort),
		"--metrics-bind-address="+m.MetricsAddress(), fmt.Sprint("--metrics-secure=", m.plane.options.SecureMetrics),
		"--health-probe-bind-address="+loopback(m.healthPort))
	command.Env = append(os.Environ(), "POD_NAME="+m.Name, fmt.Sprint("CONTAINER_MEMORY_LIMIT=", MemoryLimit))
	if m.Process, err = harness.Start(command, filepath.Join(m.plane.logs, m.Name+".log")); err != nil {
		return err
	}
	m.started.Store(m.Process)
	return m.WaitUntil(func() error {
		_, err := get(m.healthPort, "/readyz")
		return err
	})
}

// WebhookAddress is the host and port of the replica's webhooks.
func (m *Manager) WebhookAddress() string { return loopback(m.webhookPort) }

// MetricsAddress is the host and port of the replica's /metrics.
func (m *Manager) MetricsAddress() string { return loopback(m.metricsPort) }

// Metrics is the text of the replica's /metrics.
func (m *Manager) Metrics() (string, error) { return get(m.metricsPort, "/metrics") }

func (c *ControlPlane) startOperator(ctx context.Context, replicas int) error {
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", managerBinary(), harness.Path("cmd/manager"))
	if _, err := harness.Output(build); err != nil {
		return err
	}
	if err := c.writeManagerKubeconfig(ctx); err != nil {
		return err
	}
	for i := range replicas {
		c.Managers = append(c.Managers, &Manager{
			Name: fmt.Sprint("manager-", i), plane: c,
			webhookPort: harness.FreePort(), metricsPort: harness.FreePort(), healthPort: harness.FreePort(),
		})
	}
	c.servicePort = c.Managers[0].webhookPort
	if replicas > 1 && !c.options.OwnCertificate {
		var err error
		if c.servicePort, err = c.startBalancer(); err != nil {
			return err
		}
	}
	if err := c.ApplyWebhooks(ctx); err != nil {
		return err
	}
	for _, m := range c.Managers {
		err := m.Start()
		if m.Process != nil {
			c.cleanups = append(c.cleanups, func() { m.Stop(syscall.SIGKILL) })
		}
		if err != nil {
			return err
		}
	}
	c.OperatorLog = func() (log string) {
		for _, m := range c.Managers {
			log += m.Log()
		}
		return log
	}
	return c.WaitForWebhooks(ctx)
}

func (c *ControlPlane) writeManagerKubeconfig(ctx context.Context) error {
	token, err := c.Clientset.CoreV1().ServiceAccounts(kube.OperatorNamespace).CreateToken(ctx, "poolbudget",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}},
		metav1.CreateOptions{})
	if err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return err
	}
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	}
	return clientcmd.WriteToFile(*config, c.managerKubeconfig())
}

// startBalancer stands for the Service. It sends each request to the next replica that runs.
func (c *ControlPlane) startBalancer() (port int, err error) {
	folder := c.Certificates.LocalServingCertDir
	certificate, err := tls.LoadX509KeyPair(filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key"))
	if err != nil {
		return 0, err
	}
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: c.Certificates.LocalServingCAData}})
	if err != nil {
		return 0, err
	}
	var turn atomic.Int64
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		first := int(turn.Add(1))
		for i := range c.Managers {
			m := c.Managers[(first+i)%len(c.Managers)]
			r.Out.URL.Scheme, r.Out.URL.Host = "https", loopback(m.webhookPort)
			if process := m.started.Load(); process != nil && process.Signal(syscall.Signal(0)) == nil {
				return
			}
		}
	}})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	c.cleanups = append(c.cleanups, server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port, nil
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func get(port int, path string) (string, error) {
	response, err := http.Get("http://" + loopback(port) + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), errors.Join(err, harness.Equal("GET "+path, response.StatusCode, http.StatusOK))
}
