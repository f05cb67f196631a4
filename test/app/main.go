// Command app stands for a user's application in the demo and the end-to-end
// tests: a real pgxpool that opens all its connections and keeps them.
//
//	DATABASE_URL  the server; its pool_max_conns sizes the pool unless POOL_SIZE does
//	POOL_SIZE     the size of the pool
//	PROCESSES     how many such pools it stands for (default 1)
//	LAZY          if set, it opens connections only as requests need them
//	DRAIN         how long it keeps its connections after SIGTERM (default 0s)
//	RUN_FOR       exit this long after the pool is full, as a Job does (default never)
//	QUERY, EVERY  its work, and how often it does it (default "SELECT 1", 1s)
//
// It listens on :8080 once its pool is full, which is its readiness. A request
// for /hold/SECONDS holds a connection that long, and fails if it gets none
// within a second. Its application_name is its pod's name.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const retryEvery = 500 * time.Millisecond

var lazy = os.Getenv("LAZY") != ""

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	drain, drainErr := duration("DRAIN", "0s")
	runFor, runForErr := duration("RUN_FOR", "0s")
	every, everyErr := duration("EVERY", "1s")
	config, configErr := poolConfig()
	if err := errors.Join(drainErr, runForErr, everyErr, configErr); err != nil {
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return err
	}
	defer pool.Close()
	log.Printf("pool size %d", config.MaxConns)

	if !fill(stopping, pool) {
		return nil
	}
	log.Print("pool full")
	go serve(pool)
	var finished <-chan time.Time
	if runFor > 0 {
		finished = time.After(runFor)
	}
	for work := time.Tick(every); ; {
		select {
		case <-finished:
			return nil
		case <-stopping.Done():
			log.Printf("draining for %s", drain)
			time.Sleep(drain)
			return nil
		case <-work:
			if _, err := pool.Exec(context.Background(), cmp.Or(os.Getenv("QUERY"), "SELECT 1")); err != nil {
				log.Printf("query failed: %v", err)
			}
			fill(stopping, pool)
		}
	}
}

func poolConfig() (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		return nil, err
	}
	if text, set := os.LookupEnv("POOL_SIZE"); set {
		size, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("POOL_SIZE: %w", err)
		}
		processes, err := strconv.ParseInt(cmp.Or(os.Getenv("PROCESSES"), "1"), 10, 16)
		if err != nil {
			return nil, fmt.Errorf("PROCESSES: %w", err)
		}
		config.MaxConns = int32(size * processes)
	}
	if lazy {
		config.MaxConnIdleTime, config.HealthCheckPeriod = 10*time.Second, time.Second
	}
	config.ConnConfig.RuntimeParams["application_name"] = os.Getenv("HOSTNAME")
	return config, nil
}

// fill opens connections until the pool is full, and reports whether it got there.
func fill(ctx context.Context, pool *pgxpool.Pool) bool {
	var held []*pgxpool.Conn
	defer func() {
		for _, connection := range held {
			connection.Release()
		}
	}()
	for !lazy && pool.Stat().TotalConns() < pool.Stat().MaxConns() {
		connection, err := pool.Acquire(ctx)
		if err == nil {
			held = append(held, connection)
			continue
		}
		log.Printf("connection failed: %v", err)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(retryEvery):
		}
	}
	return true
}

func serve(pool *pgxpool.Pool) {
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/hold/{seconds}", func(w http.ResponseWriter, r *http.Request) {
		if err := hold(r.Context(), pool, r.PathValue("seconds")); err != nil {
			http.Error(w, "no connection", http.StatusServiceUnavailable)
		}
	})
	log.Print((&http.Server{Addr: ":8080", Handler: routes, ReadHeaderTimeout: time.Second}).ListenAndServe())
}

func hold(ctx context.Context, pool *pgxpool.Pool, seconds string) error {
	waiting, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	connection, err := pool.Acquire(waiting)
	if err != nil {
		return err
	}
	defer connection.Release()
	_, err = connection.Exec(context.WithoutCancel(ctx), "SELECT pg_sleep($1::float)", pgx.QueryExecModeExec, seconds)
	return err
}

func duration(variable, fallback string) (time.Duration, error) {
	value, err := time.ParseDuration(cmp.Or(os.Getenv(variable), fallback))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", variable, err)
	}
	return value, nil
}
