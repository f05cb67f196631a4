package usage_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

func ref(name string) usage.Ref { return usage.Ref{Kind: "Deployment", Namespace: "shop", Name: name} }

func workload(name, role string, granted int, addresses ...string) usage.Workload {
	w := usage.Workload{Ref: ref(name), Roles: strings.Fields(role)}
	for i, address := range addresses {
		w.Pods = append(w.Pods, usage.Pod{Name: fmt.Sprint(name, "-", i), Addresses: []string{address}, Granted: granted})
	}
	return w
}

func from(address, role string, count int) postgres.Sessions {
	return postgres.Sessions{Address: address, Role: role, State: postgres.Idle, Count: count}
}

func TestAttribute(t *testing.T) {
	type sessions = []postgres.Sessions
	type workloads = []usage.Workload
	const nat = "192.0.2.1"
	for name, test := range map[string]struct {
		in              usage.Input
		holders, excess string
	}{
		"the address beats the role": {
			in: usage.Input{
				Workloads: workloads{workload("api", "api", 5, "10.0.0.1"), workload("jobs", "jobs", 5, "10.0.0.2")},
				Sessions:  sessions{from("::ffff:10.0.0.1", "jobs", 5)},
			},
			holders: "api 5/5",
		},
		"idle siblings do not hide a pod": {
			in: usage.Input{
				Workloads: workloads{workload("api", "", 2, "10.0.0.1", "10.0.0.2", "10.0.0.3")},
				Sessions:  sessions{from("10.0.0.2", "api", 5)},
			},
			holders: "api 5/6", excess: "Pod api-1 of Deployment shop/api holds 5 connections on a grant of 2.",
		},
		"behind NAT the role decides": {
			in: usage.Input{
				Workloads: workloads{workload("api", "api api", 2, "10.0.0.1")},
				Sessions:  sessions{from(nat, "api", 50)},
			},
			holders: "api 50/2", excess: "Deployment shop/api holds 50 connections on grants of 2, from 192.0.2.1.",
		},
		"a shared role has what its workloads leave": {
			in: usage.Input{
				Workloads: workloads{workload("api", "app", 4, "10.0.0.1"), workload("jobs", "app", 4, "10.0.0.2")},
				Sessions:  sessions{from("10.0.0.1", "app", 3), from(nat, "app", 6)},
			},
			holders: "app 6/5, api 3/4", excess: `The role "app", which several workloads declare, holds 6 connections on grants of 5`,
		},
		"an address that two pods claim names neither": {
			in: usage.Input{
				Workloads: workloads{workload("api", "api", 4, "10.0.0.1"), workload("jobs", "jobs", 1, "10.0.0.1")},
				Sessions:  sessions{from("10.0.0.1", "api", 4)},
			},
			holders: "api 4/4",
		},
		"the reserves cover the undeclared": {
			in:      usage.Input{FreeReserve: 3, Sessions: sessions{from("", "dba", 3)}},
			holders: "undeclared dba 3/0",
		},
		"an unknown client is not charged to the workload whose role it uses": {
			in: usage.Input{
				Workloads:      workloads{workload("api", "api", 4, "10.0.0.1")},
				UnknownClients: map[string]usage.Ref{"10.0.0.9": ref("legacy")}, FreeReserve: 3,
				Sessions: sessions{from("10.0.0.1", "api", 1), from("10.0.0.9", "api", 4)},
			},
			holders: "api 1/4, undeclared legacy 4/0",
			excess:  "4 connections belong to no workload, and the named reserves have room for 3: Deployment shop/legacy holds 4 (from 10.0.0.9).",
		},
		"a workload that is seen at its addresses is not charged with a client behind NAT": {
			in: usage.Input{
				Workloads: workloads{workload("pooler", "api", 4, "10.0.0.1")}, FreeReserve: 3,
				Sessions: sessions{from("10.0.0.1", "api", 4), from(nat, "api", 3)},
			},
			holders: "pooler 4/4, undeclared api 3/0",
		},
		"unless one of its pods is not seen": {
			in: usage.Input{
				Workloads: workloads{workload("api", "api", 4, "10.0.0.1", "10.0.0.2")},
				Sessions:  sessions{from("10.0.0.1", "api", 4), from(nat, "api", 3)},
			},
			holders: "api 7/8",
		},
		"behind a proxy the role decides": {
			in: usage.Input{
				Workloads:      workloads{workload("api", "api", 4, "10.0.0.1")},
				UnknownClients: map[string]usage.Ref{"10.0.0.9": ref("proxy")}, Sessions: sessions{from("10.0.0.9", "api", 4)},
			},
			holders: "api 4/4",
		},
		"behind NAT a workload with no role raises no alarm": {
			in:      usage.Input{Workloads: workloads{workload("api", "", 4, "10.0.0.1")}, Sessions: sessions{from(nat, "api", 4)}},
			holders: "undeclared api 4/0",
		},
		"unless the total is over": {
			in:      usage.Input{Workloads: workloads{workload("api", "", 4, "10.0.0.1")}, Sessions: sessions{from(nat, "api", 5)}},
			holders: "undeclared api 5/0", excess: "5 connections belong to no workload, and the named reserves have room for 0, and 4 may be",
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := usage.Attribute(test.in)
			var holders []string
			for i, h := range report.Holders() {
				text := fmt.Sprintf("%s %d/%d", h.Name, h.Connections, h.Granted)
				if i >= len(report.Declared) {
					text = "undeclared " + text
				}
				holders = append(holders, text)
			}
			if got := strings.Join(holders, ", "); got != test.holders {
				t.Errorf("holders are %q, want %q", got, test.holders)
			}
			if len(report.Excesses) != min(len(test.excess), 1) || (test.excess != "" && !strings.HasPrefix(report.Excesses[0].Message, test.excess)) {
				t.Errorf("excesses are %+v, want %q", report.Excesses, test.excess)
			}
		})
	}
}

func TestHonestPodsAreCountedOnceAndNeverBlamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var in usage.Input
		var total int64
		behindNAT := rapid.Bool().Draw(t, "nat")
		for i := range rapid.IntRange(0, 6).Draw(t, "workloads") {
			role := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "role")
			w := workload(fmt.Sprint("w", i), role, rapid.IntRange(1, 9).Draw(t, "grant"), fmt.Sprint("10.0.1.", i), fmt.Sprint("10.0.2.", i))
			in.Workloads = append(in.Workloads, w)
			for _, pod := range w.Pods {
				sessions := from(pod.Addresses[0], role, rapid.IntRange(1, pod.Granted).Draw(t, "open"))
				if behindNAT {
					sessions.Address = "192.0.2.1"
				}
				in.Sessions, total = append(in.Sessions, sessions), total+int64(sessions.Count)
			}
		}
		report := usage.Attribute(in)
		var attributed int64
		for _, holder := range report.Holders() {
			attributed += holder.Connections
		}
		if attributed != total || report.Connections != total || len(report.Excesses) > 0 {
			t.Fatalf("%d connections gave %+v", total, report)
		}
		slices.Reverse(in.Workloads)
		if again := usage.Attribute(in); !reflect.DeepEqual(again, report) {
			t.Fatalf("the order of the workloads changed %+v to %+v", report, again)
		}
	})
}
