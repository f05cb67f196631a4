package usage_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

func TestDisplay(t *testing.T) {
	for name, test := range map[string]struct{ read, shown []int }{
		"jitter never shows":          {[]int{10, 11, 10, 9, 11, 10, 12, 10}, []int{10, 10, 10, 10, 10, 10, 10, 10}},
		"nor does one spike":          {[]int{10, 50, 10}, []int{10, 10, 10}},
		"a large change shows soon":   {[]int{10, 50, 51, 50}, []int{10, 10, 51, 51}},
		"a small one once it settles": {[]int{10, 11, 11, 11, 11}, []int{10, 10, 10, 10, 11}},
	} {
		t.Run(name, func(t *testing.T) {
			display := usage.Display{LargeAfter: time.Second, AnyAfter: 3 * time.Second}
			var shown []int
			for i, count := range test.read {
				report := usage.Attribute(usage.Input{Sessions: []postgres.Sessions{from("10.0.0.1", "api", count)}})
				display.Offer(time.Unix(int64(i), 0), report.Status())
				shown = append(shown, int(display.Shown.Connections))
			}
			if !slices.Equal(shown, test.shown) {
				t.Errorf("%v showed %v, want %v", test.read, shown, test.shown)
			}
		})
	}
}

func TestAWorkloadThatJoinsIsSoonNoLongerShownAsUndeclared(t *testing.T) {
	api := []v1alpha1.Holder{{Kind: "Deployment", Namespace: "shop", Name: "api", ConnectionCounts: v1alpha1.ConnectionCounts{Connections: 6}}}
	display := usage.Display{Shown: &v1alpha1.Usage{UndeclaredHolders: api}, LargeAfter: time.Second, AnyAfter: time.Minute}
	for second := range int64(2) {
		display.Offer(time.Unix(second, 0), &v1alpha1.Usage{Holders: api})
	}
	if len(display.Shown.UndeclaredHolders) > 0 {
		t.Errorf("got %+v", display.Shown)
	}
}

func TestStatusKeepsTheLargestHoldersAndTheWholeTotal(t *testing.T) {
	var in usage.Input
	for i := 1; i <= 100; i++ {
		in.Sessions = append(in.Sessions, from("10.0.0.1", fmt.Sprint("role", i), i))
	}
	status := usage.Attribute(in).Status()
	if len(status.UndeclaredHolders) != v1alpha1.MaxHolders || status.UndeclaredHolders[0].Name != "role100" || status.Undeclared != 5050 {
		t.Errorf("got %+v", status)
	}
}
