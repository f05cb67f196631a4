package detect

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// program is a server or a job runner that multiplies a pool, or shares one among threads.
type program struct {
	name string
	// flags say what its short or odd flags stand for.
	flags map[string]string
	// forks is set if its workers are processes, and forksUnasked if a file or the node's cores may set their number.
	forks, forksUnasked bool
	// threaded is set if each of its threads holds a connection while it works.
	threaded bool
	web      bool
	// listens is set if each process holds a connection for LISTEN outside the pool.
	listens bool
}

var workersFlag = map[string]string{"-w": "WORKERS"}

var programs = []*program{
	{name: "gunicorn", flags: workersFlag, forks: true, forksUnasked: true, web: true},
	{name: "uvicorn", forks: true, web: true},
	{name: "hypercorn", flags: workersFlag, forks: true, web: true},
	{name: "fastapi", flags: workersFlag, forks: true, web: true},
	{name: "sanic", flags: workersFlag, forks: true, forksUnasked: true, web: true},
	{name: "octane:start", forks: true, forksUnasked: true, web: true},
	{name: "worker-pool", flags: map[string]string{"-n": "WORKERS"}, forks: true},
	{name: "granian", forks: true, web: true},
	{name: "uwsgi", flags: map[string]string{"-p": "WORKERS"}, forks: true, forksUnasked: true, web: true},
	{name: "puma", flags: map[string]string{"-w": "WORKERS", "-t": "THREADS"}, forks: true, forksUnasked: true, threaded: true, web: true},
	{name: "rails", threaded: true, web: true},
	{name: "unicorn", forks: true, forksUnasked: true, web: true},
	{name: "pitchfork", forks: true, forksUnasked: true, web: true},
	{name: "passenger", flags: map[string]string{"--max-pool-size": "WORKERS"}, forks: true, forksUnasked: true, web: true},
	{name: "php-fpm", forks: true, forksUnasked: true, web: true},
	{name: "pm2", flags: map[string]string{"-i": "WORKERS", "--instances": "WORKERS"}, forks: true, forksUnasked: true, web: true},
	{name: "supervisord", forks: true, forksUnasked: true},
	{name: "celery", flags: map[string]string{"-c": "CONCURRENCY", "-P": "POOL_KIND", "--pool": "POOL_KIND"}, forks: true, forksUnasked: true},
	{name: "dramatiq", flags: map[string]string{"-p": "PROCESSES", "-t": "THREADS"}, forks: true, forksUnasked: true, threaded: true},
	{name: "sidekiq", flags: map[string]string{"-c": "THREADS"}, threaded: true},
	{name: "sidekiqswarm", flags: map[string]string{"-c": "THREADS"}, forksUnasked: true, threaded: true},
	{name: "good_job", threaded: true, listens: true},
	{name: "que", flags: map[string]string{"-w": "THREADS"}, threaded: true, listens: true},
	{name: "procrastinate", flags: map[string]string{"-c": "THREADS"}, listens: true},
	{name: "graphile-worker", flags: map[string]string{"-j": "THREADS", "--jobs": "THREADS", "-m": "DB_POOL_SIZE"}, listens: true},
	{name: "psql", flags: map[string]string{"-h": "HOST", "-U": "USER"}},
	{name: "pg_dump", flags: map[string]string{"-h": "HOST", "-U": "USER"}},
	{name: "pg_isready", flags: map[string]string{"-h": "HOST", "-U": "USER"}},
}

func (p *program) key() string { return keyOf(p.name) }

// versioned programs are installed with their version after the name.
var versioned = regexp.MustCompile(`^php-fpm`)

// programNamed finds the program that a word of a command line runs.
func programNamed(word string) *program {
	name := strings.TrimSuffix(path.Base(strings.Trim(word, `"';`)), "-runtime")
	name = cmp.Or(versioned.FindString(name), name)
	if i := slices.IndexFunc(programs, func(p *program) bool { return p.name == name }); i >= 0 {
		return programs[i]
	}
	return nil
}

var programKeys = func() (keys []string) {
	for _, p := range programs {
		keys = append(keys, "_"+p.key()+"_")
	}
	return keys
}()

// programIn finds the program that a key is meant for.
func programIn(key string) *program {
	key = strings.Replace("_"+key+"_", "CELERYD", "CELERY", 1)
	if i := slices.IndexFunc(programKeys, func(word string) bool { return strings.Contains(key, word) }); i >= 0 {
		return programs[i]
	}
	return nil
}
