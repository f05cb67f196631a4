package detect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

func (s setting) isSize(ofDatabase bool) bool {
	if !sizeKey.MatchString(s.key) {
		// Such a key may also name a kind of pool, or list connections.
		_, err := strconv.Atoi(strings.TrimSpace(s.value))
		if !ofDatabase || err != nil && !s.hidden && !strings.HasSuffix(s.key, "DB_POOL") || !databaseSizeKey.MatchString(s.key) {
			return false
		}
	}
	return !s.isSwitch() && !notSizeKey.MatchString(s.key)
}

// library tells the container's client library. configured is set where the template sets up its pool.
func (c *container) library() (library driver.Driver, sign setting, configured bool) {
	for _, mark := range marks {
		if s, found := c.named(mark.key); found {
			library, _ = driver.Lookup(mark.driver)
			return library, s, mark.configures
		}
	}
	if s, found := c.find(func(s setting) bool { return strings.HasPrefix(s.value, "postgresql+") }); found {
		library, _ = driver.Lookup("sqlalchemy")
		return library, s, false
	}
	return driver.Driver{}, setting{}, false
}

func sizesDriver(library driver.Driver, name string) bool {
	size, ok := library.Setting(driver.Size)
	return ok && size.Matches(name)
}

// sizes lists the settings that size a pool, each once.
func (c *container) sizes(library driver.Driver) (sizes []setting) {
	sizes = c.few(func(s setting) bool {
		return s.isSize(true) && (c.aboutDatabase(s) || (s.origin != inFile || s.section == "" && plainSizeKey.MatchString(s.key)) && !otherKey.MatchString(s.key) && s.isSize(false))
	})
	// RAILS_MAX_THREADS sizes the pool of an application that has no other setting for it.
	if threads, found := c.find(func(s setting) bool { return s.name == "RAILS_MAX_THREADS" }); found && library.Name == "rails" && !slices.ContainsFunc(sizes, c.aboutDatabase) {
		sizes = append([]setting{threads}, sizes...)
	}
	own, _ := library.Setting(driver.Size)
	precedence := func(s setting) origin {
		if _, inVariable := c.variables[s.holder]; inVariable && s.origin == inFile {
			return inArgument // as SPRING_APPLICATION_JSON beats single variables
		}
		return s.origin
	}
	slices.SortStableFunc(sizes, func(a, b setting) int {
		return cmp.Or(cmp.Compare(precedence(a), precedence(b)), cmp.Compare(rank(a.name != own.Key), rank(b.name != own.Key)))
	})
	var distinct []setting
	for _, s := range sizes {
		i := slices.IndexFunc(distinct, func(earlier setting) bool {
			a, b := spelling.Fold(s.key), spelling.Fold(earlier.key)
			return a == b || s.variable != "" && s.variable == earlier.variable || s.origin != earlier.origin && (strings.HasSuffix(a, b) || strings.HasSuffix(b, a))
		})
		if i < 0 {
			distinct = append(distinct, s)
		} else if earlier := distinct[i]; s.origin == inFile && earlier.origin == inFile && precedence(s) == precedence(earlier) {
			// Which of two profiles or files wins cannot be seen, so the larger counts.
			kept, _ := earlier.count()
			if n, _ := s.count(); n > kept && !earlier.hidden {
				distinct[i] = s
			}
		}
	}
	return distinct
}

func (c *container) sizedPool(s setting, library driver.Driver) Pool {
	pool := Pool{Library: library, Size: Number{Basis: Unknown, source: s}}
	switch size, ok := s.count(); {
	case s.hidden:
		pool.Findings.Note(Unknown, "the size is %s, which cannot be seen", s)
	case !ok || size == 0:
		pool.Findings.Note(Unknown, "%s is no size from 1 to 9999; it may mean unlimited", s)
	default:
		pool.Size = numberIn(s, size)
		pool.Findings.Note(Read, "size %d from %s", size, s)
	}
	switch {
	case library.Name == "rails" && sizesDriver(library, s.name) && c.runs(func(p *program) bool { return p.threaded && !p.web }):
		pool.Size.Basis, pool.Findings = Unknown, nil
		pool.Findings.Note(Unknown, "whether %s sizes a job runner's pool too; database.yml may follow the runner's own threads", s)
	case s.origin == inVariable && library.Syntax == driver.Variables && sizesDriver(library, s.name):
		pool.Driver = library.Name
	case !c.aboutDatabase(s) && (!plainSizeKey.MatchString(s.key) || bareSizeKey.MatchString(s.key) && c.usesOtherStore()):
		pool.Doubtful = true
		pool.Findings.Note(Unknown, "whether %s is for PostgreSQL: its name does not say", s)
	case s.variable != "":
		pool.SizeVariable = s.variable
	case s.origin == inString:
		c.sizeThroughString(&pool, s)
	}
	return pool
}

// sizeThroughString finds the driver whose key the size is, if it is in a whole connection string.
func (c *container) sizeThroughString(pool *Pool, s setting) {
	whole, isVariable := c.variables[s.holder]
	isURL := connectionURL.MatchString(strings.TrimSpace(whole.value))
	for _, library := range driver.All() {
		separator := ""
		switch {
		case !isVariable || s.entry != whole.entry || !sizesDriver(library, s.name):
		case library.Syntax == driver.Semicolons && strings.Contains(whole.value, ";") && !scheme.MatchString(whole.value):
			separator = ";"
		case isURL && (library.Syntax == driver.URL || library.Syntax == driver.URLOrKeywords):
			separator = "&"
		case library.Syntax == driver.URLOrKeywords && strings.Contains(whole.value, "host="):
			separator = " "
		}
		if separator == "" {
			continue
		}
		pool.Library, pool.Driver, pool.ConnectionVariable = library, library.Name, s.holder
		if whole.from != (Store{}) && separator != ";" {
			pool.Separator = separator
		}
	}
}

func defaultPool(library driver.Driver, sign setting, configured bool) Pool {
	pool := Pool{Size: Number{Basis: Unknown}, Library: library}
	if configured {
		pool.Driver = library.Name
	}
	switch {
	case library.Name == "":
		pool.Findings.Note(Unknown, "no size is stated, and nothing shows the library")
	case library.DefaultSize == 0:
		pool.Findings.Note(Unknown, "no size is stated, and %s (guessed from %s) has no limit by default", library.Title, sign)
	default:
		pool.Size = Number{Value: library.DefaultSize, Basis: Default}
		pool.Findings.Note(Default, "size %d is the default of %s (guessed from %s); code or a file may set another", library.DefaultSize, library.Title, sign)
	}
	return pool
}
