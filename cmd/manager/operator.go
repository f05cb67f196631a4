package main

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/controllers/certificate"
	"github.com/poolbudget/poolbudget/controllers/claim"
	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/controllers/exporter"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/pooler"
	"github.com/poolbudget/poolbudget/controllers/routing"
	"github.com/poolbudget/poolbudget/controllers/server"
	"github.com/poolbudget/poolbudget/controllers/webhooks"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/release"
)

const (
	// shutdownDelay lets the webhooks close their connections between requests.
	shutdownDelay = time.Second
	// eventsRemembered is how many recent events a repeat is counted into. Every grant takes a place, and never repeats.
	eventsRemembered = 1024
)

// operate wires the controllers together and runs them until ctx ends.
func operate(ctx context.Context, restConfig *rest.Config, o options) error {
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	lease, err := apiserver.NewLease(restConfig, o.namespace, o.podName)
	if err != nil {
		return err
	}
	mgr, err := newManager(restConfig, o, lease)
	if err != nil {
		return err
	}
	watcher, err := client.NewWithWatch(restConfig, client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}

	cache := cluster.New(watcher)
	exempt := []string{o.namespace, metav1.NamespaceSystem}
	router, err := routing.Setup(mgr, cache, clock.RealClock{}, exempt)
	if err != nil {
		return err
	}
	leader, err := gate.Setup(mgr, cache, lease)
	if err != nil {
		return err
	}
	namespaces := append([]string{o.namespace}, o.databaseNamespaces...)
	poolers, err := pooler.Setup(mgr, leader, clock.RealClock{}, namespaces)
	if err != nil {
		return err
	}
	servers, err := server.Setup(mgr, leader, server.Options{
		Reader: mgr.GetAPIReader(), Writer: mgr.GetClient(), Webhooks: mgr.GetCache(), Connect: server.Connect, Namespace: o.namespace,
		Clock: clock.RealClock{}, Namespaces: namespaces, Consoles: poolers.Snapshots, Timing: server.TimingFor(o.observeInterval),
	})
	if err != nil {
		return err
	}
	poolers.Servers = servers
	if err := errors.Join(
		webhooks.Setup(ctx, mgr, cache, router, exempt),
		claim.Setup(mgr, leader, router),
		mgr.Add(cache),
		ctrlmetrics.Registry.Register(exporter.Collector{Gate: leader, Servers: servers, Consoles: poolers.Snapshots}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", cache.Ready),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
	); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownDelay, stop) })
	return mgr.Start(running)
}

func newManager(restConfig *rest.Config, o options, lease *apiserver.Lease) (manager.Manager, error) {
	keeper := &certificate.Keeper{Namespace: o.namespace, Clock: clock.RealClock{}}
	serving := webhook.Options{Port: o.webhookPort, CertDir: o.certDir}
	if o.manageCertificates {
		serving.TLSOpts = []func(*tls.Config){keeper.ConfigureTLS}
	}
	scraping := metricsserver.Options{BindAddress: o.metricsAddress, CertDir: o.certDir, TLSOpts: serving.TLSOpts}
	if o.secureMetrics {
		scraping.SecureServing, scraping.FilterProvider = true, metrics.Filter
	}
	mgr, err := manager.New(restConfig, manager.Options{
		// It holds the metadata of webhook configurations and of the certificate's Secret, and nothing else.
		Cache: ctrlcache.Options{
			DefaultNamespaces: map[string]ctrlcache.Config{o.namespace: {}},
			DefaultTransform:  ctrlcache.TransformStripManagedFields(),
			ByObject: map[client.Object]ctrlcache.ByObject{
				&corev1.Secret{}: {Field: fields.OneTermEqualSelector("metadata.name", certificate.SecretName)},
			},
		},
		// The manager's client reads from the API server: the cluster package is the only cache of users' objects.
		NewClient: func(config *rest.Config, options client.Options) (client.Client, error) {
			options.Cache, options.FieldOwner = nil, release.FieldManager
			return client.New(config, options)
		},
		WebhookServer:          webhook.NewServer(serving),
		Metrics:                scraping,
		HealthProbeBindAddress: o.probeAddress,
		PprofBindAddress:       o.pprofAddress,
		//nolint:staticcheck // It lives as long as the process.
		EventBroadcaster: record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{LRUCacheSize: eventsRemembered})),

		LeaderElection:                      true,
		LeaderElectionID:                    "poolbudget",
		LeaderElectionResourceLockInterface: lease,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       new(apiserver.LeaseDuration),
		RenewDeadline:                       new(apiserver.RenewDeadline),
		RetryPeriod:                         new(apiserver.RetryPeriod),
	})
	if err != nil || !o.manageCertificates {
		return mgr, err
	}
	return mgr, keeper.Setup(mgr)
}
