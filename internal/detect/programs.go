package detect

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// program is a server or a job runner that multiplies a pool, or shares one among threads.
type program struct {
	name string
	// commands run it too.
	commands []string
	// flags say what its short or odd flags stand for.
	flags map[string]string
	// forks is set if its workers are processes, and forksUnasked if a file or the node's cores may set their number.
	forks, forksUnasked bool
	// threaded is set if each of its threads holds a connection while it works.
	threaded bool
	web      bool
	// supervises is set if it starts processes of several kinds, so that no one number counts them.
	supervises bool
	// listens is set if each process holds a connection for LISTEN outside the pool.
	listens bool
}

var (
	workersFlag  = map[string]string{"-w": "WORKERS"}
	sidekiqFlags = map[string]string{"-c": "THREADS", "-C": "CONFIG"}
)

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
	{name: "pm2", commands: []string{"pm2-runtime"}, flags: map[string]string{"-i": "WORKERS", "--instances": "WORKERS"}, forks: true, forksUnasked: true, web: true},
	{name: "apache2", commands: []string{"apache2-foreground", "apache2ctl", "apachectl"}, forks: true, forksUnasked: true, web: true},
	{name: "frankenphp", forks: true, forksUnasked: true, web: true},
	{name: "roadrunner", commands: []string{"rr"}, forks: true, forksUnasked: true, web: true},
	{name: "falcon", forks: true, forksUnasked: true, web: true},
	{name: "the shell", commands: []string{"&"}, supervises: true},
	{name: "qcluster", supervises: true},
	{name: "huey", commands: []string{"huey_consumer", "huey_consumer.py", "run_huey"}, supervises: true},
	{name: "delayed_job", flags: map[string]string{"-n": "WORKERS"}, forks: true},
	{name: "shoryuken", flags: map[string]string{"-c": "THREADS"}, threaded: true},
	{name: "karafka", threaded: true},
	{name: "supervisord", supervises: true},
	{name: "foreman", supervises: true},
	{name: "honcho", supervises: true},
	solidQueue,
	{name: "celery", flags: map[string]string{"-c": "CONCURRENCY", "-P": "POOL_KIND", "--pool": "POOL_KIND"}, forks: true, forksUnasked: true},
	{name: "dramatiq", flags: map[string]string{"-p": "PROCESSES", "-t": "THREADS"}, forks: true, forksUnasked: true, threaded: true},
	{name: "sidekiq", flags: sidekiqFlags, threaded: true},
	{name: "sidekiqswarm", flags: sidekiqFlags, forksUnasked: true, threaded: true},
	{name: "good_job", threaded: true, listens: true},
	{name: "que", flags: map[string]string{"-w": "THREADS"}, threaded: true, listens: true},
	{name: "procrastinate", flags: map[string]string{"-c": "THREADS"}, listens: true},
	{name: "graphile-worker", flags: map[string]string{"-j": "THREADS", "--jobs": "THREADS", "-m": "DB_POOL_SIZE"}, listens: true},
	{name: "psql", flags: map[string]string{"-h": "HOST", "-U": "USER"}},
	{name: "pg_dump", flags: map[string]string{"-h": "HOST", "-U": "USER"}},
	{name: "pg_isready", flags: map[string]string{"-h": "HOST", "-U": "USER"}},
}

func (p *program) key() string { return keyOf(p.name) }

// opensPools reports whether it is known to run the application's code. rails may run just a migration.
func (p *program) opensPools() bool { return p.forks || !p.web && (p.threaded || p.listens) }

var programsByCommand = func() map[string]*program {
	all := map[string]*program{}
	for _, p := range programs {
		for _, command := range append([]string{p.name}, p.commands...) {
			all[command] = p
		}
	}
	return all
}()

// programNamed finds the program that a word of a command line runs, even with a version after its name.
func programNamed(word string) *program {
	folder, name := path.Split(strings.Trim(word, `"';`))
	return cmp.Or(programsByCommand[name], programsByCommand[path.Base(folder)+"/"+name], programsByCommand[strings.TrimRight(name, "0123456789.")])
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
