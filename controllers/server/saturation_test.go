package server

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// addRunning adds a Deployment whose one pod was given a pool of this size.
func (r *rig) addRunning(name, address string, size int) {
	ref, pool := r.addWorkload(name, address, size), poolspec.Pool{Min: size, Max: size, Processes: 1, Injected: true}
	r.running = append(r.running, advice.Running{
		Workload: ref, Planned: map[int]advice.PlannedPool{0: {Pool: pool, Floor: size, LargestFloor: 50}},
		Pods: []advice.RunningPod{{Name: name + "-1", Addresses: []string{address}, Pools: []advice.RunningPool{{Pool: pool, Size: size}}}},
	})
	r.objects = map[usage.Ref]eventObjects{ref: {pods: []snapshot.PodUsage{{Pod: &workload.Pod{Namespace: "shop", Name: name + "-1"}}}}}
}

// requests has callers share a real pool, until stop is called.
func (r *rig) requests(address string, size int32, callers int, request func(*pgxpool.Conn)) (stop func()) {
	config, err := pgxpool.ParseConfig(r.db.URL(pgtest.App))
	harness.Must(r, err)
	config.MaxConns, config.ConnConfig.DialFunc = size, (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}).DialContext
	pool, err := pgxpool.NewWithConfig(r.Context(), config)
	harness.Must(r, err)
	done, cancel := context.WithTimeout(context.Background(), harness.Timeout)
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for pool.AcquireFunc(done, func(conn *pgxpool.Conn) error { request(conn); return done.Err() }) == nil {
				continue
			}
		})
	}
	stop = func() { cancel(); running.Wait(); pool.Close() }
	r.Cleanup(stop)
	return stop
}

func statement(sql string) func(*pgxpool.Conn) {
	return func(conn *pgxpool.Conn) { _, _ = conn.Exec(context.Background(), sql) }
}

// waitSaturated waits for advice with this text, whatever other advice there is.
func (r *rig) waitSaturated(text string) v1alpha1.Advice {
	r.Helper()
	var got []v1alpha1.Advice
	harness.Within(r, 30*time.Second, func() error {
		if got = r.read().Advice; len(got) == 0 || got[0].Code != advice.PoolSaturated || !strings.Contains(fmt.Sprint(got[0]), text) {
			return fmt.Errorf("the advice is %+v, want %q", got, text)
		}
		return nil
	})
	return got[0]
}

func (r *rig) sentEvents() (events []string) {
	for len(r.events.Events) > 0 {
		events = append(events, <-r.events.Events)
	}
	return events
}

func TestASaturatedPoolIsNamedWithItsCause(t *testing.T) {
	t.Parallel()
	const address, command = "127.0.0.2", "kubectl poolbudget raise deployment/api -n shop --min 8"
	r := newRig(t, 18)
	r.addRunning("api", address, 4)
	r.budget.Spec.Server = &v1alpha1.Server{Cores: 8}

	stop := r.requests(address, 4, 3, statement("SELECT pg_sleep(0.05)"))
	r.waitNoAdvice()
	stop()
	harness.Must(t, harness.Equal("events of a pool with room", len(r.sentEvents()), 0))

	stop = r.requests(address, 4, 20, statement("SELECT pg_sleep(0.05)"))
	harness.Must(t, harness.Equal("subject", r.waitSaturated(command).Subject, "Deployment shop/api"))
	harness.Eventually(t, func() error {
		r.read()
		return harness.Equal("the history's sample is saturated", r.monitor.samples[workload.Ref(r.running[0].Workload)].Saturated, true)
	})
	r.failOver()
	harness.Must(t, harness.Equal("advice after a new leader's first reading", len(r.read().Advice), 1))
	r.budget.Spec.Server.Cores = 1
	r.waitSaturated("The server is busy")
	r.budget.Spec.Server.Cores = 8
	stop()
	r.waitNoAdvice()
	events := r.sentEvents()
	if !slices.ContainsFunc(events, func(e string) bool {
		return strings.HasPrefix(e, "Warning PoolSaturated") && strings.Contains(e, command)
	}) ||
		!strings.HasPrefix(events[len(events)-1], "Normal PoolRecovered") {
		t.Errorf("the events are %q", events)
	}

	for cause, request := range map[string]func(*pgxpool.Conn){
		"take over a second": statement("SELECT pg_sleep(2)"),
		"wait for a lock":    statement("SELECT pg_advisory_xact_lock(1), pg_sleep(0.05)"),
		"wait for the application": func(conn *pgxpool.Conn) {
			statement("BEGIN")(conn)
			time.Sleep(200 * time.Millisecond) // a call to another service
			statement("COMMIT")(conn)
		},
	} {
		stop = r.requests(address, 4, 20, request)
		if fix := r.waitSaturated(cause).Fix; strings.Contains(fix, "kubectl") {
			t.Errorf("%q has the fix %q", cause, fix)
		}
		stop()
	}
}

func TestABriefExcessLeavesOneEvent(t *testing.T) {
	t.Parallel()
	r := newRig(t, 18)
	r.addRunning("api", "127.0.0.2", 2)
	r.connect(r.db.URL(pgtest.App), "127.0.0.2", 3)
	r.read()
	harness.Must(t, harness.Equal("events after one reading of one too many", len(r.sentEvents()), 0))
	for _, want := range []string{"holds 3 connections on a grant of 2.", "holds 6 connections"} {
		r.read()
		r.read()
		if events := r.sentEvents(); len(events) != 1 || !strings.HasPrefix(events[0], "Warning GrantExceeded Pod api-1 of Deployment shop/api "+want) {
			t.Errorf("the events are %q, want %q", events, want)
		}
		r.connect(r.db.URL(pgtest.App), "127.0.0.2", 3)
	}
}

func TestSuperusersAndProvidersHaveTheirOwnReserves(t *testing.T) {
	onEachVersion(t, func(r *rig) {
		r.db.Exec("CREATE ROLE dba LOGIN SUPERUSER; CREATE ROLE rdsadmin LOGIN SUPERUSER; CREATE ROLE agent LOGIN")
		r.budget.Spec.Reserves.Reserved = 3
		r.connect(r.db.URL("rdsadmin"), "127.0.0.2", 2)
		agent := "rdsadmin"
		if r.read().Server.Version >= 16 {
			r.db.Exec("GRANT pg_use_reserved_connections TO agent")
			agent = "agent"
		}
		r.connect(r.db.URL(agent), "127.0.0.2", 1)
		r.connect(r.db.URL("dba"), "127.0.0.3", 3)
		harness.Eventually(r, func() error {
			r.read()
			seen := r.monitor.reading.Usage
			return harness.Equal("connections, undeclared and excesses", fmt.Sprint(seen.Connections, seen.UndeclaredConnections, len(seen.Excesses)), "6 0 0")
		})
		r.connect(r.db.URL("dba"), "127.0.0.3", 1)
		r.waitCondition(within, v1alpha1.ReasonUndeclaredConnections, `room for 0: role "dba" holds 1 (from 127.0.0.3).`)
	})
}
