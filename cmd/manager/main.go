// Command manager is the poolbudget operator. "manager release" is its uninstall hook.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA file, and hosted databases use public CAs.
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/poolbudget/poolbudget/controllers/server"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/internal/version"
)

type options struct {
	namespace, podName                string
	webhookPort                       int
	certDir                           string
	manageCertificates, secureMetrics bool
	metricsAddress, probeAddress      string
	pprofAddress                      string
	observeInterval                   time.Duration
	databaseNamespaces                []string
}

func main() {
	o := options{podName: os.Getenv("POD_NAME")}
	var level slog.Level
	flag.StringVar(&o.namespace, "namespace", os.Getenv("POD_NAMESPACE"), "The operator's own namespace.")
	flag.IntVar(&o.webhookPort, "webhook-port", 9443, "The port of the admission webhooks.")
	flag.StringVar(&o.certDir, "cert-dir", "", "The folder with tls.crt and tls.key, for --manage-certificates=false.")
	flag.BoolVar(&o.manageCertificates, "manage-certificates", true, "Issue and renew the webhooks' certificate.")
	flag.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "The address of /metrics; 0 turns it off.")
	flag.BoolVar(&o.secureMetrics, "metrics-secure", false, "Serve /metrics over HTTPS, with the webhooks' certificate, and only to those whom RBAC allows.")
	flag.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "The address of /healthz and /readyz.")
	flag.StringVar(&o.pprofAddress, "pprof-bind-address", "", "The address of /debug/pprof; off by default.")
	flag.Func("database-namespaces", "Further namespaces, separated by commas, where Secrets may be read and ConfigMaps written.", func(list string) error {
		o.databaseNamespaces = strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		return nil
	})
	flag.DurationVar(&o.observeInterval, "observe-interval", server.DefaultInterval, "The time between readings of a server. An excess must last four times as long.")
	flag.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error.")
	showVersion := flag.Bool("version", false, "Print the version.")
	flag.Parse()
	if *showVersion {
		fmt.Println(version.Version)
		return
	}

	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	if err := run(signals.SetupSignalHandler(), o, flag.Args()); err != nil {
		logger.Error(err, "Stopping")
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, arguments []string) error {
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	// The API server's priority and fairness limits the operator; a limit here would only delay pods.
	restConfig.QPS = -1
	restConfig.UserAgent = "poolbudget/" + version.Version

	switch command := strings.Join(arguments, " "); {
	case command == "release":
		clientset, err := kubernetes.NewForConfig(restConfig)
		if err != nil {
			return err
		}
		return release.Run(ctx, clientset, os.Stdout)
	case command != "":
		return fmt.Errorf("unknown command %q: give flags alone, or release", command)
	case o.observeInterval < server.ShortestInterval:
		return fmt.Errorf("--observe-interval must be at least %s", server.ShortestInterval)
	case o.namespace == "":
		return errors.New("the operator's namespace is unknown: give --namespace, or set POD_NAMESPACE")
	}
	if o.pprofAddress == "" {
		runtime.MemProfileRate = 0 // nobody could read the samples
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(65) // most of the heap is the cache, which Go would let garbage double
	}
	if err := limitMemory(); err != nil {
		return err
	}
	log.Log.Info("Starting poolbudget", "version", version.Version)
	return operate(ctx, restConfig, o)
}

// limitMemory has Go collect garbage before the kernel would kill the container.
// The fifth that it leaves is for the program's code, and for bursts between collections.
func limitMemory() error {
	text := os.Getenv("CONTAINER_MEMORY_LIMIT")
	if text == "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return fmt.Errorf("CONTAINER_MEMORY_LIMIT must be a number of bytes: %w", err)
	}
	if limit > 0 {
		debug.SetMemoryLimit(limit / 5 * 4)
	}
	return nil
}
