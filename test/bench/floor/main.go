// Command floor is the benchmarks' baseline: a controller-runtime manager whose one webhook allows everything.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func main() {
	serving := webhook.Options{Host: "127.0.0.1"}
	flag.IntVar(&serving.Port, "port", 0, "")
	flag.StringVar(&serving.CertDir, "cert-dir", "", "")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{WebhookServer: webhook.NewServer(serving), Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}
	allow := func(context.Context, admission.Request) admission.Response { return admission.Allowed("") }
	mgr.GetWebhookServer().Register("/", &admission.Webhook{Handler: admission.HandlerFunc(allow)})
	log.Fatal(mgr.Start(ctrl.SetupSignalHandler()))
}
