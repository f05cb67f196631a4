package kube

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
)

// LongestDelay puts one pod after another through the webhook and the gate while
// disrupt runs, and returns the longest that one took from the first attempt to
// create it. The scope's budget must have room to spare. The pods never run.
func (s *Scope) LongestDelay(disrupt func()) time.Duration {
	s.T.Helper()
	disrupting, stop := context.WithCancel(s.T.Context())
	defer stop()
	var longest time.Duration
	result := make(chan error, 1)
	go func() {
		var err error
		for err == nil && disrupting.Err() == nil {
			start := time.Now()
			err = s.passCanary(s.T.Context())
			longest = max(longest, time.Since(start))
			time.Sleep(100 * time.Millisecond)
		}
		result <- err
	}()
	disrupt()
	stop()
	harness.Must(s.T, <-result)
	return longest.Round(10 * time.Millisecond)
}

func (s *Scope) passCanary(ctx context.Context) error {
	pod := s.Pod(App{Name: "canary", Pools: Pool(1, 1)})
	pod.Name, pod.GenerateName, pod.Spec.SchedulerName = "", "canary-", "none"
	if err := harness.Poll(ctx, harness.Timeout, func() error { return s.Client.Create(ctx, pod) }); err != nil {
		return err
	}
	return errors.Join(
		harness.Poll(ctx, harness.Timeout, func() error {
			return errors.Join(s.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod), harness.Equal("grant of "+pod.Name, Granted(pod, s.Name), 1))
		}),
		harness.Poll(ctx, harness.Timeout, func() error { return client.IgnoreNotFound(s.Client.Delete(ctx, pod)) }))
}
