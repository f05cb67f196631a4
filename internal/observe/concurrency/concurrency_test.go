package concurrency

import (
	"cmp"
	"maps"
	"slices"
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

// seenAt takes a connection's place in the list for its PID.
func seenAt(second int, backends []postgres.Backend) []postgres.Backend {
	for i := range backends {
		backends[i].PID, backends[i].Read = i, at(second)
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
		"turns that end out of order overlapped":   {[][]postgres.Backend{commits(1, 2, 3, 4, 5), commits(11, 2, 3, 4, 5), commits(11, 24, 23, 22, 5)}, use{3, 3, 3, 5}},
		"turns that end in order need not have":    {[][]postgres.Backend{commits(1, 2, 3, 4, 5), commits(11, 2, 3, 4, 5), commits(11, 22, 23, 24, 5)}, use{1, 1, 3, 5}},
		"nor those that were returned together":    {[][]postgres.Backend{commits(1, 2, 2, 2, 5), commits(11, 2, 2, 2, 5), commits(11, 24, 23, 22, 5)}, use{1, 1, 3, 5}},
		"one began while the server was looking":   {[][]postgres.Backend{{{Busy: true, Began: at(9)}, {Busy: true, Began: at(11)}}}, use{1, 1, 2, 2}},
		"a turn that came round has no order":      {[][]postgres.Backend{commits(1, 2, 3), commits(11, 2, 3), commits(23, 24, 22)}, use{1, 1, 3, 3}},
		"nor has one that skipped a connection":    {[][]postgres.Backend{commits(1, 2, 3, 4, 5), commits(11, 2, 3, 4, 5), commits(11, 24, 23, 4, 22)}, use{1, 1, 3, 5}},
		"with no poll, a swap is a burst":          {[][]postgres.Backend{commits(1, 2, 3, 4, 5), commits(1, 2, 3, 4, 15), commits(1, 2, 3, 24, 25), commits(35, 36, 3, 31, 32)}, use{1, 4, 4, 5}},
		"the pool had to grow":                     {[][]postgres.Backend{commits(1), commits(11), commits(21, 22, 23)}, use{1, 3, 3, 3}},
		"the pool is still filling":                {[][]postgres.Backend{commits(1), commits(11, 12, 13)}, use{1, 1, 3, 3}},
		"checks of idle connections are not a use": {[][]postgres.Backend{commits(1, 2, 3), commits(1, 2, 13), {pinged, pinged, ran(26, 27)}}, use{1, 1, 1, 3}},
	} {
		var state pool
		var got use
		for i, backends := range test.readings {
			got = state.read(seenAt(10*(i+1), backends))
		}
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestOnlyAPoolInUseThatOneReadingCanMisjudgeIsPolled(t *testing.T) {
	in := usage.Input{
		Workloads: []usage.Workload{{Ref: usage.Ref{Kind: "Deployment", Name: "api"}, Roles: []string{""}}},
		Sessions:  []postgres.Sessions{{Count: 3}},
	}
	for name, test := range map[string]struct {
		second []postgres.Backend
		others int
		want   time.Duration
	}{
		"turns":              {commits(11, 2, 3), 0, 250 * time.Millisecond},
		"on a large server":  {commits(11, 2, 3), 3997, 2 * time.Second},
		"on a huge one":      {commits(11, 2, 3), 9997, 0},
		"reuse, with spares": {commits(1, 2, 13), 0, 250 * time.Millisecond},
		"unused":             {commits(1, 2, 3), 0, 0},
		"full":               {slices.Repeat([]postgres.Backend{{Busy: true}}, 3), 0, 0},
	} {
		var meter Meter
		meter.Read(in, usage.Attribute(in), seenAt(10, commits(1, 2, 3)))
		meter.Read(in, usage.Attribute(in), seenAt(20, append(test.second, slices.Repeat([]postgres.Backend{{Role: "other"}}, test.others)...)))
		if got := cmp.Or(meter.NextPoll(at(20), at(25)), at(20)).Sub(at(20)); got != test.want {
			t.Errorf("%s: the pause is %s, want %s", name, got, test.want)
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
		UnknownClients:   map[string]usage.Ref{"10.0.0.3": ref("unjoined"), "10.0.0.4": ref("unjoined")},
		SuperuserReserve: 3,
	}
	var backends []postgres.Backend
	for _, s := range []postgres.Sessions{
		{Address: "::ffff:10.0.0.1", Role: "app", Count: 4}, {Address: "10.0.0.2", Role: "app", Count: 1},
		{Address: "10.0.0.3", Role: "app", Count: 2}, {Address: "10.0.0.4", Role: "app", Count: 3},
		{Address: "192.0.2.1", Role: "nat", Count: 5}, {Address: "192.0.2.1", Role: "ana", Count: 1, Reserve: postgres.SuperuserReserve},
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
		workload.Ref(usage.Role("ana")): {AtLeast: 1, InUse: 1, AtMost: 1, Open: 1, Total: 1, Reserved: 1, Averaged: true},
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

func TestAPoolThatHasNeededAllThatItReusesIsNotPolled(t *testing.T) {
	var state pool
	for i, backends := range [][]postgres.Backend{commits(1, 2, 3), commits(1, 2, 13), commits(21, 22, 23), commits(21, 22, 33)} {
		state.read(seenAt(10*(i+1), backends))
	}
	if state.polled {
		t.Error("it is polled")
	}
}
