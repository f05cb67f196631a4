package raise_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var api = workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}

// namespace has the Deployment api, and siblings with further labels.
func namespace(t *testing.T, pools string, siblings ...string) *inventory.Inventory {
	return annotated(t, fmt.Sprintf("poolbudget.io/pools: %q", pools), siblings...)
}

func annotated(t *testing.T, annotations string, siblings ...string) *inventory.Inventory {
	var files strings.Builder
	for i, further := range append([]string{""}, siblings...) {
		fmt.Fprintf(&files, `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: api%s, namespace: shop}, spec: {selector: {matchLabels: {app: api}}, template: {
  metadata: {labels: {app: api, poolbudget.io/budget: orders, %s}, annotations: {%s}}, spec: {containers: [{name: app}]}}}}
`, strings.Repeat("x", i), further, annotations)
	}
	set, err := manifest.Read(manifest.Options{Paths: []string{manifest.Stdin}, Stdin: strings.NewReader(files.String())})
	leadertest.Equal(t, err, nil)
	state := inventory.New()
	leadertest.Equal(t, state.Apply(set.Objects), nil)
	return state
}

func TestTheClaimSaysWhatTheTemplateDoesButForTheFloor(t *testing.T) {
	const pools = `[{min: %d, max: %d, driver: hikari, processes: 2, overflow: 1, overhead: 1, weight: 3, user: api, load: {requestsPerSecond: 0.5, holdTime: 20ms}}, {size: 2, reserve: batch}]`
	claim, err := raise.Raise(namespace(t, fmt.Sprintf(pools, 2, 5), "role: migrate"), api, nil, raise.Request{Min: 9})
	leadertest.Equal(t, err, nil)
	leadertest.Equal(t, metav1.FormatLabelSelector(&claim.Spec.Selector), "app=api,poolbudget.io/budget=orders,!role")
	read, err := workload.ClaimKind.Read(claim)
	leadertest.Equal(t, err, nil)
	leadertest.Equal(t, read.Declaration.Pools, namespace(t, fmt.Sprintf(pools, 9, 9)).Objects[api].Declaration.Pools)

	back, requests, err := raise.Undo(claim)
	leadertest.Equal(t, []any{back == nil, requests, err}, []any{true, []raise.Request{{Min: 9}}, nil})
	claim.Spec.MaxPods++
	_, _, err = raise.Undo(claim)
	leadertest.Equal(t, err, raise.ErrNotRaised)
}

func TestWhatCannotBeRaised(t *testing.T) {
	const sized = "[{min: 2, max: 9, driver: hikari}]"
	for _, c := range []struct {
		state   *inventory.Inventory
		request raise.Request
		want    error
	}{
		{namespace(t, "[{size: 2}]"), raise.Request{Min: 9}, raise.OnlyCountedError{}},
		{namespace(t, sized), raise.Request{Min: 2}, raise.HasMinError{Min: 2}},
		{namespace(t, sized), raise.Request{Pool: 1, Min: 9}, raise.NoSuchPoolError{Pool: 1, Pools: 1}},
		{namespace(t, "[]"), raise.Request{Min: 9}, raise.NotJoinedError{Workload: api}},
		{namespace(t, sized, ""), raise.Request{Min: 9}, raise.ErrNoSelector},
		{annotated(t, "poolbudget.io/pooler: main"), raise.Request{Min: 9}, raise.PoolerError{Pooler: "main"}},
		{annotated(t, fmt.Sprintf("poolbudget.io/pools: %q, poolbudget.io/guaranteed-replicas: '5'", sized)), raise.Request{GuaranteedReplicas: 4}, raise.HasReplicasError{Replicas: 5}},
	} {
		if _, err := raise.Raise(c.state, api, nil, c.request); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestRestoreTakesBackOneRaiseAndKeepsOtherEdits(t *testing.T) {
	claim := func(floor int32, annotations map[string]string) *v1alpha1.PoolClaim {
		return &v1alpha1.PoolClaim{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: v1alpha1.PoolClaimSpec{Pools: []v1alpha1.Pool{{Min: floor}}}}
	}
	for name, c := range map[string]struct{ before, want *v1alpha1.PoolClaim }{
		"there was no claim": {},
		"it was not raised":  {claim(2, nil), claim(2, map[string]string{"owner": "shop"})},
		"it was raised": {
			claim(5, map[string]string{v1alpha1.RaisedAnnotation: "to 5"}),
			claim(5, map[string]string{v1alpha1.RaisedAnnotation: "to 5", "owner": "shop"}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			stored := claim(9, map[string]string{v1alpha1.RaisedAnnotation: "to 9", "owner": "shop"})
			leadertest.Equal(t, raise.Restore(stored, c.before), c.want)
		})
	}
}
