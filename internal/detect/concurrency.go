package detect

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// concurrency is how many processes a container runs, and how many threads share a pool in each.
type concurrency struct {
	processes, threads Number
	Findings
}

// startsWorkers is false for Celery's other commands, such as beat.
func (c *container) startsWorkers(p *program) bool {
	_, works := c.find(func(s setting) bool { return s.origin == inArgument && s.value == "worker" })
	return works || p.name != "celery"
}

// startsProcesses reports whether its workers are processes. Celery's depend on its kind of pool.
func (p *program) startsProcesses(celeryPool string) bool {
	if p.name != "celery" {
		return p.forks || p.supervises
	}
	return celeryPool == "" || celeryPool == "prefork"
}

// isMeant is false for a setting of another program than the one that the container runs.
func (c *container) isMeant(s setting) bool {
	if !c.runs(func(p *program) bool { return p.forks || p.threaded }) || c.runs(func(p *program) bool { return p.supervises }) {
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
		case isThreads, owner != nil && !owner.startsProcesses(kind.value):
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
	found.countProcesses(c, library, processes, either, kind.value)
	if library.Copies > 1 {
		found.processes.Value *= library.Copies
		found.Note(Default, "%s opens %d pools of that size", library.Title, library.Copies)
	}
	found.countThreads(c, library, threads)
	return found
}

// applications are the programs on the command line that each open pools of their own.
func (c *container) applications() []*program {
	return slices.DeleteFunc(slices.Clone(c.programs), func(p *program) bool { return !p.opensPools() || !c.startsWorkers(p) })
}

// subject says whose workers or threads a setting counts. only is the container's one application, or nil.
func (s setting) subject(only *program) string {
	switch owner := cmp.Or(programIn(s.key), only); {
	case owner == nil && !webKey.MatchString(s.key):
		return s.key
	case owner == nil || owner.web:
		return "web"
	default:
		return owner.name
	}
}

// largest reads a count, or the top of a range such as 2:16, 16,2 or "2, 16".
func (s setting) largest() (n int, ok bool) {
	for part := range strings.SplitSeq(strings.ReplaceAll(s.value, ":", ","), ",") {
		each, isCount := setting{value: part}.count()
		if !isCount || strings.HasSuffix(s.key, "PER_CORE") || strings.HasSuffix(s.key, "PER_CPU") {
			return 0, false
		}
		n = max(n, each)
	}
	return n, true
}

// combine gives the largest number of one or more settings. It is Unknown if one is no number, or if
// another, which is returned, may add to it or override it. An argument beats the other settings of its subject.
func combine(all []setting, only *program) (n Number, other *setting) {
	subjects, variables := sets.New[string](), sets.New[string]()
	for _, s := range all {
		if s.origin == inArgument {
			subjects.Insert(s.subject(only))
			variables.Insert(s.variable)
		}
	}
	all = slices.DeleteFunc(slices.Clone(all), func(s setting) bool {
		return s.origin != inArgument && (subjects.Has(s.subject(only)) || s.variable != "" && variables.Has(s.variable))
	})
	chosen := 0
	for i, s := range all {
		if each, ok := s.largest(); !ok {
			return Number{Basis: Unknown, source: s}, nil
		} else if i == 0 || each > n.Value {
			n, chosen = numberIn(s, each), i
		}
	}
	for i, s := range all {
		each, _ := s.largest()
		repeated := each == n.Value && s.subject(only) == n.source.subject(only) && (s.origin != inArgument || s.holder != n.source.holder)
		if i != chosen && !repeated && (s.variable == "" || s.variable != n.source.variable) {
			n.Basis = Unknown
			return n, &s
		}
	}
	return n, nil
}

// onlyApplication is nil unless the command line runs just one.
func (c *container) onlyApplication() *program {
	if all := c.applications(); len(all) == 1 {
		return all[0]
	}
	return nil
}

// countProcesses takes the settings that count processes, and those that count either processes or threads.
func (f *concurrency) countProcesses(c *container, library driver.Driver, stated, either []setting, celeryPool string) {
	only := c.onlyApplication()
	f.processes = Number{Value: 1, Basis: Read}
	var other *setting
	if len(stated) > 0 {
		f.processes, other = combine(stated, only)
	}
	// Puma with no workers serves from its one process. To other programs, 0 may mean one for each core.
	isPuma := library.Name == "rails" || c.runs(func(p *program) bool { return p.name == "puma" })
	noNumber := f.processes.Value == 0 && (f.processes.Guessed() || !isPuma)
	unasked := slices.IndexFunc(c.programs, func(p *program) bool {
		return p.supervises || len(stated) == 0 && p.forksUnasked && c.startsWorkers(p) && (!p.forks || p.startsProcesses(celeryPool))
	})
	unclear := slices.IndexFunc(either, func(s setting) bool { n, ok := s.largest(); return !ok || n != 1 })
	switch applications, source := c.applications(), f.processes.source; {
	case noNumber:
		f.Note(Unknown, "the number of workers in %s is not a plain number", source)
	case len(applications) > 1:
		f.Note(Unknown, "the number of workers of %s and %s together", applications[0].name, applications[1].name)
	case other != nil:
		f.Note(Unknown, "whether the workers in %s and in %s add up, or which of them counts", source, *other)
	case unasked >= 0 && c.programs[unasked].supervises:
		f.Note(Unknown, "the number of processes that %s starts, each with its own pool", c.programs[unasked].name)
	case unasked >= 0:
		f.Note(Unknown, "the number of %s's workers, which a file or the node's cores may set", c.programs[unasked].name)
	case unclear >= 0 && (len(stated) == 0 || only == nil):
		f.Note(Unknown, "whether %s counts processes, each with its own pool, or threads", either[unclear])
	case len(stated) > 0:
		f.Note(Read, "workers %d from %s, each with its own pool", max(1, f.processes.Value), source)
	}
	f.processes.Value = max(1, f.processes.Value)
	if f.Guessed() {
		f.processes.Basis = Unknown
	}
	f.processes.unreadable = noNumber
}

func (f *concurrency) countThreads(c *container, library driver.Driver, stated []setting) {
	switch {
	case len(stated) > 0:
		if f.threads, _ = combine(stated, c.onlyApplication()); f.threads.Basis == Read {
			f.Note(Read, "threads %d from %s, which share a pool", f.threads.Value, f.threads.source)
		}
	case library.Name == "rails" || c.runs(func(p *program) bool { return p.threaded }):
		f.threads.Basis = Unknown
		// Sidekiq's file may be in the image.
		f.threads.source, f.threads.unreadable = c.named(sidekiqFileKey)
	}
}
