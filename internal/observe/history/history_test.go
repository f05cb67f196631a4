package history

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
)

var (
	start = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)
	api   = workload.Ref{Kind: "Deployment", Namespace: "shop", Name: "api"}
)

func using(inUse int) map[workload.Ref]Sample {
	return map[workload.Ref]Sample{api: {Pods: 2, AtLeast: 1, InUse: inUse, AtMost: inUse, Open: 10, Total: 2 * inUse}}
}

func TestAPercentileIsWithinABucketOfTheTrueOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, percent := rapid.SliceOfN(rapid.IntRange(0, 1<<18), 1, 200).Draw(t, "values"), rapid.IntRange(1, 100).Draw(t, "percent")
		var h Histogram
		for _, value := range values {
			h.add(value, 1000)
		}
		slices.Sort(values)
		got, want := h.Percentile(float64(percent)), values[(len(values)*percent+99)/100-1]
		if slack := want / 16 * min(1, want/32); got < want-slack || got > want+slack || percent == 100 && got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestAPeakIsKeptForTenDaysAndGoneInFifteen(t *testing.T) {
	const day = 24
	for spike := range 6 * day {
		var h History
		for hour := range spike + 15*day + 1 {
			inUse := 2
			if hour == spike {
				inUse = 9
			}
			h.Record(start.Add(time.Duration(hour)*time.Hour), time.Hour, using(inUse))
			if hour == spike+10*day {
				use := h.Of(api)
				harness.Must(t, errors.Join(harness.Equal("usual", use.InUse.Usual(), 2), harness.Equal("time above it", use.InUse.Above(2), time.Hour)))
			}
		}
		harness.Must(t, harness.Equal("the peak", h.Of(api).InUse.Peak, 2))
		h.Record(h.Updated.Add(Retention), time.Hour, nil)
		harness.Must(t, harness.Equal("workloads", len(h.Workloads()), 0))
	}
}

func TestAFloodOfJobsDisplacesNoService(t *testing.T) {
	var h History
	h.Record(start, 2*time.Hour, using(3))
	var last workload.Ref
	for wave := range 3 {
		jobs := map[workload.Ref]Sample{}
		for i := range 2 * MaxWorkloads {
			jobs[workload.Ref{Kind: "Job", Namespace: "ci", Name: fmt.Sprint(wave, "-", i)}] = Sample{Pods: 1}
		}
		h.Record(start, 3*time.Minute, jobs)
		last = workload.Ref{Kind: "Job", Namespace: "ci", Name: fmt.Sprint(wave, "-0")}
	}
	harness.Must(t, errors.Join(
		harness.Equal("workloads", len(h.Workloads()), MaxWorkloads), harness.Equal("the service's peak", h.Of(api).InUse.Peak, 3),
		harness.Equal("a newcomer was seen", h.Of(last).Seen(), 3*time.Minute), harness.Equal("overflowed", h.Overflowed, start)))
}

func TestACheckpointKeepsToItsSize(t *testing.T) {
	var h History
	random := rand.New(rand.NewPCG(1, 1))
	for reading := range 150 {
		samples := map[workload.Ref]Sample{}
		for i := range MaxWorkloads - min(reading, 1) {
			count := func() int { return random.IntN(1 << random.IntN(18)) }
			samples[workload.Ref{Kind: "Job", Namespace: "ci", Name: fmt.Sprint(i)}] = Sample{Pods: count(), InUse: count(), Total: count()}
		}
		h.Record(start.Add(time.Duration(reading)*2*time.Hour), time.Duration(random.Int64N(int64(time.Hour))), samples)
	}
	packed, err := h.Encode()
	harness.Must(t, err)
	read, err := Decode(packed)
	harness.Must(t, err)
	kept := read.Workloads()
	if len(packed) > MaxBytes || len(kept) < MaxWorkloads/2 || read.Overflowed.IsZero() || slices.Contains(kept, h.briefestFirst()[0]) {
		t.Fatalf("%d bytes hold %d workloads, overflowed at %s", len(packed), len(kept), read.Overflowed)
	}
	if !reflect.DeepEqual(read.Of(kept[0]), h.Of(kept[0])) {
		t.Errorf("got %+v, want %+v", read.Of(kept[0]), h.Of(kept[0]))
	}
}

func pack(text string) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(text))
	_ = packer.Close()
	return packed.Bytes()
}

func TestFormatOneOpens(t *testing.T) {
	h, err := Decode(pack(`{"version": 1, "updated": "2026-03-02T00:00:00Z", "workloads": [{"kind": "Deployment", "namespace": "shop", "name": "api", "periods": [
		{"first": "2026-03-02T00:00:00Z", "last": "2026-03-02T00:00:00Z", "atLeast": 1, "atMost": 3, "open": 10,
		 "pods": {"peak": 2, "ms": {"2": 5000}}, "inUse": {"peak": 3, "ms": {"3": 5000}}, "total": {"peak": 6, "ms": {"6": 5000}}}]}]}`))
	harness.Must(t, err)
	var want History
	if want.Record(start, 5*time.Second, using(3)); !reflect.DeepEqual(*h, want) {
		t.Errorf("got %+v, want %+v", h, want)
	}
}

func TestABadCheckpointIsToldFromANewerOne(t *testing.T) {
	for name, test := range map[string]struct {
		packed []byte
		newer  bool
	}{
		"empty":      {},
		"cut short":  {packed: pack(`{"version": 1, "workloads": []}`)[:25]},
		"no version": {packed: pack(`{}`)},
		"too long":   {packed: pack(string(bytes.Repeat([]byte(" "), maxText)) + `{"version": 1}`)},
		"newer":      {pack(`{"workloads": {}, "version": 2}`), true},
	} {
		if _, err := Decode(test.packed); err == nil || errors.Is(err, ErrNewer) != test.newer {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
