package inject

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// CheckPools reports why parsed pools could not be injected into any pod.
func CheckPools(declared []poolspec.Pool) error {
	pools := make([]pool, len(declared))
	for i := range pools {
		pools[i] = poolOf(Target{Index: i, Pool: declared[i]})
		p := pools[i]
		if err := cmp.Or(p.checkDriver(), p.checkConnectionFields(), p.checkEnv(), p.checkSized()); err != nil {
			return fmt.Errorf("pools[%d].%w", i, err)
		}
	}
	return checkSharedVariables(pools)
}

func (p pool) checkDriver() error {
	d, field := p.driver, "max"
	if p.Pool.Fixed {
		field = "size"
	}
	switch _, set := p.Pool.Env[p.variable()]; {
	case d.Name != p.Pool.Driver:
		return fmt.Errorf("driver: %.40q is unknown; %s", p.Pool.Driver, driverHint(p.Pool.Driver))
	case d.Manual != nil:
		return fmt.Errorf("driver: %s takes its pool size from no variable; %s", d.Title, useEnv(d.Manual))
	case p.Pool.Max < d.Smallest:
		return fmt.Errorf("%s: %d is below %d, the smallest pool that %s starts with; raise %s", field, p.Pool.Max, d.Smallest, d.Title, field)
	case set:
		return fmt.Errorf("env.%s: driver %s sets this variable too; remove one of them", p.variable(), d.Name)
	}
	return nil
}

func useEnv(m *driver.Manual) string {
	return fmt.Sprintf("replace driver with env: %s, and read it in the program: %s", m.Env, m.Code)
}

func driverHint(name string) string {
	meant, found := driver.Lookup(driver.Closest(name))
	switch {
	case found && meant.Manual == nil:
		return fmt.Sprintf("did you mean %q?", meant.Name)
	case found:
		return fmt.Sprintf("for %s, %s", meant.Title, useEnv(meant.Manual))
	}
	return fmt.Sprintf("use one of %s, or name the variable yourself with env: {DB_POOL: $(SIZE)}",
		driverNames(func(d driver.Driver) bool { return d.Manual == nil }))
}

func driverNames(keep func(driver.Driver) bool) string {
	var names []string
	for _, d := range driver.All() {
		if keep(d) {
			names = append(names, d.Name)
		}
	}
	return strings.Join(names, ", ")
}

var separators = map[driver.Syntax][]string{
	driver.URL:           {"?", "&"},
	driver.URLOrKeywords: {"?", "&", " "},
	driver.Semicolons:    {";"},
}

func (p pool) checkConnectionFields() error {
	misplaced := func(field string) error {
		return fmt.Errorf("%s: applies only to the drivers that are sized through a connection string (%s); "+
			"remove it, or set a variable of your own with env: {NAME: $(SIZE)}",
			field, driverNames(func(d driver.Driver) bool { return d.Syntax != driver.Variables }))
	}
	switch d, name := p.driver, p.variable(); {
	case !p.inString() && p.Pool.Variable != "":
		return misplaced("variable")
	case !p.inString() && p.Pool.Separator != "":
		return misplaced("separator")
	case !p.inString():
	case name == "":
		return fmt.Errorf("variable: is missing; name the variable that holds %s's connection string, such as ConnectionStrings__Default", d.Title)
	case strings.HasPrefix(name, reservedPrefix):
		return fmt.Errorf("variable: names that start with %s are the operator's; name the program's own variable", reservedPrefix)
	case p.Pool.Separator != "" && !slices.Contains(separators[d.Syntax], p.Pool.Separator):
		return fmt.Errorf("separator: %q does not join settings for %s; use one of %q", p.Pool.Separator, d.Title, separators[d.Syntax])
	}
	return nil
}

// shellSize matches the size as a shell or a template would write it.
var shellSize = regexp.MustCompile(`(?i)\$\{?SIZE\b\}?|\$\(SIZE$`)

func (p pool) checkEnv() error {
	for _, name := range envNames(p.Pool) {
		value := p.Pool.Env[name]
		if strings.HasPrefix(name, reservedPrefix) {
			return fmt.Errorf("env.%s: names that start with %s are the operator's; choose another", name, reservedPrefix)
		}
		if typo := shellSize.FindString(value); typo != "" && !refersTo(value, sizePlaceholder) {
			return fmt.Errorf("env.%s: %s is not replaced; write $(SIZE), with round brackets", name, typo)
		}
		for _, read := range variablesRead(value) {
			// Next to the placeholder itself, a name like it is a variable of the container's.
			if meant := placeholderMeant(read); meant != "" && read != name && !refersTo(value, meant) {
				return fmt.Errorf("env.%s: %q is not a placeholder; did you mean $(%s)?", name, reference(read), meant)
			}
		}
	}
	return nil
}

func placeholderMeant(name string) string {
	for _, suffix := range []string{"_MS", "_SECONDS"} {
		if _, ok := timePlaceholders[strings.ToUpper(name)+suffix]; ok {
			return strings.ToUpper(name) + suffix
		}
	}
	return spelling.Closest(name, placeholders)
}

func (p pool) checkSized() error {
	const otherwise = "or replace min and max with the size that the program really uses"
	switch {
	case p.Pool.Min == p.Pool.Max || Sizes(p.Pool):
		return nil
	case len(p.Pool.Env) > 0:
		return errors.New("env: no value uses $(SIZE), so the pool would never learn its size; add it, as in {DB_POOL: $(SIZE)}, " + otherwise)
	}
	return errors.New("driver: is missing, so the pool would never learn its size; add driver, or env: {DB_POOL: $(SIZE)}, " + otherwise)
}

// variablesSet lists every variable that the pool may set.
func (p pool) variablesSet() (names []string) {
	if p.inString() {
		return append([]string{p.variable()}, envNames(p.Pool)...)
	}
	for _, s := range p.driver.Settings {
		names = append(names, s.Key)
	}
	return append(names, envNames(p.Pool)...)
}

// checkSharedVariables makes sure that the order of injection cannot matter.
func checkSharedVariables(pools []pool) error {
	setters := map[string][]int{}
	for i, p := range pools {
		for _, name := range p.variablesSet() {
			setters[name] = append(setters[name], i)
		}
	}
	for i, p := range pools {
		// setterOf is the first pool that sets a variable in one of this pool's containers, or -1.
		setterOf := func(name string) int {
			for _, j := range setters[name] {
				if other := pools[j].Pool.Container; other == "" || p.Pool.Container == "" || other == p.Pool.Container {
					return j
				}
			}
			return -1
		}
		for _, name := range p.variablesSet() {
			if j := setterOf(name); j < i {
				return fmt.Errorf("pools[%d]: sets %s, as pools[%d] does; give each its own container or variable, "+
					"or count equal pools in one entry with processes", i, name, j)
			}
		}
		for _, name := range envNames(p.Pool) {
			for _, read := range variablesRead(p.Pool.Env[name]) {
				if j := setterOf(read); j >= 0 && read != name {
					return fmt.Errorf("pools[%d].env.%s: refers to $(%s), which pools[%d] sets; write its value out instead", i, name, read, j)
				}
			}
		}
	}
	return nil
}
