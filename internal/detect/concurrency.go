package detect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// concurrency is how many processes a container runs, and how many threads share a pool in each.
type concurrency struct {
	processes, threads Number
	Findings
}

var celeryPoolKey = regexp.MustCompile(`CELERYD?_(WORKER_)?POOL(_KIND)?$`)

// startsWorkers is false for Celery's other commands, such as beat.
func (c *container) startsWorkers(p *program) bool {
	_, works := c.find(func(s setting) bool { return s.origin == inArgument && s.value == "worker" })
	return works || p.name != "celery"
}

// isMeant is false for a setting of another program than the one that the container runs.
func (c *container) isMeant(s setting) bool {
	if !c.runs(func(p *program) bool { return p.forks || p.threaded }) || c.runs(func(p *program) bool { return p.name == "supervisord" }) {
		return true
	}
	if s.key == "RAILS_MAX_THREADS" {
		return c.runs(func(p *program) bool { return p.web }) // a job runner's own file beats it
	}
	if owner := programIn(s.key); owner != nil {
		return slices.Contains(c.programs, owner) && c.startsWorkers(owner) || owner.web && c.runs(func(p *program) bool { return p.web })
	}
	return !webKey.MatchString(s.key) || c.runs(func(p *program) bool { return p.web })
}

func (c *container) concurrency(library driver.Driver) concurrency {
	kind, _ := c.named(celeryPoolKey)
	celeryForks := kind.value == "" || kind.value == "prefork"
	singleProcess := library.SingleProcess || c.has(singleProcessKey)
	var processes, threads, either []setting
	for _, s := range c.settings {
		if clusterKey.MatchString(s.key) && s.value == "true" {
			either = append(either, s)
		}
		isThreads := threadsKey.MatchString(s.key)
		if !isThreads && !workersKey.MatchString(s.key) || s.isSwitch() || notThreadsKey.MatchString(s.key) || !c.isMeant(s) {
			continue
		}
		owner := programIn(s.key)
		switch {
		case owner == nil && otherKey.MatchString(s.key):
			// The application may run inside a web server's workers.
			if !isThreads && webServerKey.MatchString(s.key) && !singleProcess {
				either = append(either, s)
			}
		case isThreads, owner != nil && (!owner.forks || owner.name == "celery" && !celeryForks):
			threads = append(threads, s)
		case owner != nil, processesKey.MatchString(s.key), plainWorkersKey.MatchString(s.key) && !singleProcess:
			processes = append(processes, s)
		case singleProcess, c.runs(func(p *program) bool { return p.threaded && !p.forks && !p.web }):
			threads = append(threads, s)
		default:
			either = append(either, s)
		}
	}
	var found concurrency
	found.countProcesses(c, library, processes, either, celeryForks)
	found.countThreads(c, library, threads)
	return found
}

// decisive picks the largest of the settings of the origin that wins. One that is no number beats them all.
func decisive(all []setting) (chosen setting, n int, ok bool) {
	if slices.ContainsFunc(all, func(s setting) bool { return s.origin == inArgument }) {
		all = slices.DeleteFunc(slices.Clone(all), func(s setting) bool { return s.origin != inArgument })
	}
	for _, s := range all {
		// A range is written as 2:16, 16,2 or "2, 16".
		for part := range strings.SplitSeq(strings.ReplaceAll(s.value, ":", ","), ",") {
			each, isCount := setting{value: part}.count()
			if !isCount || strings.HasSuffix(s.key, "PER_CORE") || strings.HasSuffix(s.key, "PER_CPU") {
				return s, 0, false
			}
			if each > n || !ok {
				chosen, n, ok = s, each, true
			}
		}
	}
	return chosen, n, ok
}

func (f *concurrency) countProcesses(c *container, library driver.Driver, stated, either []setting, celeryForks bool) {
	f.processes = Number{Value: 1, Basis: Read}
	isPuma := library.Name == "rails" || c.runs(func(p *program) bool { return p.name == "puma" })
	forking := slices.DeleteFunc(slices.Clone(c.programs), func(p *program) bool { return !p.forks || !c.startsWorkers(p) })
	if len(forking) > 1 {
		f.processes.Basis = Unknown
		f.Note(Unknown, "the number of workers of %s and %s together", forking[0].name, forking[1].name)
		return
	}
	if s, n, ok := decisive(stated); ok && (n > 0 || isPuma) {
		f.processes = numberIn(s, max(1, n))
		f.Note(Read, "workers %d from %s, each with its own pool", f.processes.Value, s)
		return
	} else if len(stated) > 0 {
		f.processes = Number{Value: 1, Basis: Unknown, source: s}
		f.Note(Unknown, "the number of workers in %s is not a plain number", s)
		return
	}
	for _, p := range c.programs {
		if p.forksUnasked && c.startsWorkers(p) && (p.name != "celery" || celeryForks) {
			f.processes.Basis = Unknown
			f.Note(Unknown, "the number of %s's workers, which a file or the node's cores may set", p.name)
			return
		}
	}
	if s, n, ok := decisive(either); len(either) > 0 && (!ok || n != 1) {
		f.processes.Basis = Unknown
		f.Note(Unknown, "whether %s counts processes, each with its own pool, or threads", s)
	}
}

func (f *concurrency) countThreads(c *container, library driver.Driver, stated []setting) {
	if s, n, ok := decisive(stated); ok {
		f.threads = numberIn(s, n)
		f.Note(Read, "threads %d from %s, which share a pool", n, s)
	} else if len(stated) > 0 || library.Name == "rails" || c.runs(func(p *program) bool { return p.threaded }) {
		f.threads.Basis = Unknown
	}
}
