package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/company"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// A spike on one service would keep 60 connections busy.
const (
	spikeLength = time.Minute
	spikeRate   = 120
	holdSeconds = "0.5"
)

// served counts the requests of one spike.
type served struct{ ok, failed atomic.Int64 }

// BenchmarkCompany runs on the real node, under the real HPA controller.
func BenchmarkCompany(b *testing.B) {
	cluster, err := node.Connect()
	harness.Must(b, err)
	harness.Must(b, cluster.InstallChart())
	results := newTable(b, "Sizing", "One spike: served", "Failed", "Replicas × pool", "All at once: served", "Failed", "Refused connections", "Of a neighbour's")
	alone, byHand := map[string]float64{}, map[string]int{}
	arm := func(sizing string, options company.Options) {
		b.Run(sizing, func(b *testing.B) {
			options.Lazy = true
			c := company.Start(b, cluster, options)
			if options.Autoscaling == v1alpha1.AutoscalingReserved {
				for _, w := range c.GetBudget().Status.Workloads {
					byHand[w.Name] = int(w.Pools[0].Size)
				}
			}
			neighbour := connectAsNeighbour(b, c.DB)
			storefront := company.Services[0]
			one := spike(c, storefront)
			size := fmt.Sprintf("%d × %s", c.Replicas(storefront), poolOf(c, storefront))
			c.Calm()
			all := spike(c, company.Autoscaled()...)
			alone[sizing] = float64(one.ok.Load())
			results.row(sizing, fmt.Sprint(one.ok.Load()), fmt.Sprint(one.failed.Load()), size, fmt.Sprint(all.ok.Load()), fmt.Sprint(all.failed.Load()), fmt.Sprint(c.DB.Refusals()), neighbour())
			c.Kubectl("delete", "hpa,deployments", "--all")
			c.Kubectl("delete", "pods", "--all", "--grace-period=1")
		})
	}
	arm("No operator", company.Options{})
	arm("Reserved", company.Options{Autoscaling: v1alpha1.AutoscalingReserved, CutFloors: true})
	// The plan in Reserved is the largest at which (maxReplicas + surge) × pool fits.
	arm("By hand", company.Options{Sizes: byHand})
	arm("Shared", company.Options{Autoscaling: v1alpha1.AutoscalingShared})
	results.row("Shared, to by hand (target ≥ 2×)", ratio(alone["Shared"], alone["By hand"]), "", "", "", "", "", "")
}

func poolOf(c *company.Company, service company.Service) (size string) {
	_, _ = fmt.Sscanf(c.Log(c.Pods(service.Name)[0].Name)[len("2006/01/02 15:04:05 "):], "pool size %s", &size) // else the cell shows none
	return size
}

// spike sends requests at a steady rate to the services' ready pods in turn, whether or not the earlier ones have been answered.
func spike(c *company.Company, services ...company.Service) *served {
	c.Spike(services...)
	ctx, cancel := context.WithTimeout(c.T.Context(), spikeLength)
	defer cancel()
	web := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: spikeRate}}
	defer web.CloseIdleConnections()
	var count served
	var requests sync.WaitGroup
	for _, service := range services {
		var addresses atomic.Pointer[[]string]
		addresses.Store(readyAddresses(ctx, c, service))
		requests.Go(func() {
			for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
				if ready := readyAddresses(ctx, c, service); len(*ready) > 0 {
					addresses.Store(ready)
				}
			}
		})
		requests.Go(func() {
			began := time.Now()
			for sent := range int(spikeLength.Seconds()) * spikeRate {
				time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / spikeRate)))
				ready := *addresses.Load()
				requests.Go(func() { count.request(web, ready[sent%len(ready)]) })
			}
		})
	}
	requests.Wait()
	return &count
}

func (s *served) request(web *http.Client, address string) {
	response, err := web.Get("http://" + address + ":8080/hold/" + holdSeconds)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
	}
	if err == nil && response.StatusCode == http.StatusOK {
		s.ok.Add(1)
	} else {
		s.failed.Add(1)
	}
}

func readyAddresses(ctx context.Context, c *company.Company, service company.Service) *[]string {
	var pods corev1.PodList
	var addresses []string
	_ = c.Client.List(ctx, &pods, client.MatchingLabels{"app": service.Name}) // the last ones then stay in use
	for _, pod := range pods.Items {
		if statuses := pod.Status.ContainerStatuses; pod.DeletionTimestamp == nil && len(statuses) > 0 && statuses[0].Ready {
			addresses = append(addresses, pod.Status.PodIP)
		}
	}
	return &addresses
}

// connectAsNeighbour stands for a person or a migration, twice a second. The result says how often the server refused it.
func connectAsNeighbour(b *testing.B, db *pgtest.Postgres) (result func() string) {
	ctx, stop := context.WithCancel(b.Context())
	var refused, tried int
	var connecting sync.WaitGroup
	connecting.Go(func() {
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			connection, err := pgx.Connect(context.WithoutCancel(ctx), db.URL(pgtest.App))
			if tried++; err != nil {
				refused++
			} else {
				_ = connection.Close(ctx) // nothing was sent
			}
		}
	})
	return func() string {
		stop()
		connecting.Wait()
		return fmt.Sprintf("%d of %d", refused, tried)
	}
}
