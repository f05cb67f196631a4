package concurrency

import (
	"maps"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

func ran(from, to int) postgres.Backend {
	return postgres.Backend{Worked: true, Began: at(from), Changed: at(to)}
}

// commits are connections whose last statements took no time, as that of a transaction does.
func commits(seconds ...int) (backends []postgres.Backend) {
	for _, second := range seconds {
		backends = append(backends, ran(second, second))
	}
	return backends
}

// Readings are at 10, 20, 30 and so on.
func TestTheLastReadingsUse(t *testing.T) {
	pinged := postgres.Backend{Began: at(25), Changed: at(25)}
	for name, test := range map[string]struct {
		readings [][]postgres.Backend
		want     use
	}{
		"the first reading has only what is busy":  {[][]postgres.Backend{{ran(1, 5), ran(2, 6), {Busy: true, Began: at(9)}}}, use{1, 1, 1, 3}},
		"the newest are reused":                    {[][]postgres.Backend{commits(1, 2, 3, 4), commits(1, 12, 13, 14)}, use{1, 3, 3, 4}},
		"a burst then takes them all":              {[][]postgres.Backend{commits(1, 2, 3), commits(1, 2, 13), commits(21, 22, 23)}, use{1, 3, 3, 3}},
		"the first of a list are reused":           {[][]postgres.Backend{commits(9, 1, 2, 3), commits(11, 12, 2, 3)}, use{1, 2, 2, 4}},
		"one turn is out of order":                 {[][]postgres.Backend{commits(1, 2, 3), commits(11, 2, 3), commits(11, 2, 23), commits(31, 32, 33)}, use{1, 1, 3, 3}},
		"they take turns":                          {[][]postgres.Backend{commits(1, 2, 3, 4), commits(11, 12, 13, 4)}, use{1, 1, 3, 4}},
		"they take turns, and statements overlap":  {[][]postgres.Backend{commits(1, 2, 3), {ran(11, 14), ran(12, 15), ran(16, 17)}}, use{2, 2, 3, 3}},
		"the pool had to grow":                     {[][]postgres.Backend{commits(1), commits(11), commits(21, 22, 23)}, use{1, 3, 3, 3}},
		"the pool is still filling":                {[][]postgres.Backend{commits(1), commits(11, 12, 13)}, use{1, 1, 3, 3}},
		"checks of idle connections are not a use": {[][]postgres.Backend{commits(1, 2, 3), commits(1, 2, 13), {pinged, pinged, ran(26, 27)}}, use{1, 1, 1, 3}},
	} {
		var state pool
		var got use
		var since time.Time
		for i, backends := range test.readings {
			state, got = state.next(backends, since)
			since = at(10 * (i + 1))
		}
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestSamplesAreOfTheBusiestPodOrElseAveraged(t *testing.T) {
	ref := func(name string) usage.Ref { return usage.Ref{Kind: "Deployment", Namespace: "shop", Name: name} }
	in := usage.Input{
		Workloads: []usage.Workload{
			{Ref: ref("member"), Pods: []usage.Pod{{Name: "a", Addresses: []string{"10.0.0.1"}}, {Name: "b", Addresses: []string{"10.0.0.2"}}, {Name: "c"}}},
			{Ref: ref("behind-nat"), Roles: []string{"nat"}, Pods: make([]usage.Pod, 2)},
		},
		UnknownClients: map[string]usage.Ref{"10.0.0.3": ref("unjoined"), "10.0.0.4": ref("unjoined")},
	}
	var backends []postgres.Backend
	for _, s := range []postgres.Sessions{
		{Address: "::ffff:10.0.0.1", Role: "app", Count: 4}, {Address: "10.0.0.2", Role: "app", Count: 1},
		{Address: "10.0.0.3", Role: "app", Count: 2}, {Address: "10.0.0.4", Role: "app", Count: 3},
		{Address: "192.0.2.1", Role: "nat", Count: 5}, {Address: "192.0.2.1", Role: "ana", Count: 1},
	} {
		in.Sessions = append(in.Sessions, s)
		for range s.Count {
			backends = append(backends, postgres.Backend{Address: s.Address, Role: s.Role, Busy: true})
		}
	}
	want := map[workload.Ref]history.Sample{
		workload.Ref(ref("member")):     {Pods: 3, AtLeast: 4, InUse: 4, AtMost: 4, Open: 4, Total: 5},
		workload.Ref(ref("unjoined")):   {Pods: 2, AtLeast: 3, InUse: 3, AtMost: 3, Open: 3, Total: 5},
		workload.Ref(ref("behind-nat")): {Pods: 2, AtLeast: 3, InUse: 3, AtMost: 3, Open: 3, Total: 5, Averaged: true},
		workload.Ref(usage.Role("ana")): {AtLeast: 1, InUse: 1, AtMost: 1, Open: 1, Total: 1, Averaged: true},
	}
	var meter Meter
	for range lookupReadings {
		if got := meter.Read(in, usage.Attribute(in), backends); len(got) != len(want)-1 {
			t.Errorf("before a pod could have been found, got %+v", got)
		}
	}
	if got := meter.Read(in, usage.Attribute(in), backends); !maps.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
