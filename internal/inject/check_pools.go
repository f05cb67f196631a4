package inject

import (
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
func CheckPools(pools []poolspec.Pool) error {
	for i, pool := range pools {
		for _, check := range []func(poolspec.Pool) error{checkDriver, checkConnectionFields, checkEnv, checkSized} {
			if err := check(pool); err != nil {
				return fmt.Errorf("pools[%d].%w", i, err)
			}
		}
	}
	return checkSharedVariables(pools)
}

func checkDriver(pool poolspec.Pool) error {
	if pool.Driver == "" {
		return nil
	}
	d, known := driver.Lookup(pool.Driver)
	switch smallest := driver.SmallestSize(pool.Driver); {
	case !known:
		return fmt.Errorf("driver: %.40q is unknown; %s", pool.Driver, driverHint(pool.Driver))
	case d.Manual != nil:
		return fmt.Errorf("driver: %s takes its pool size from no variable; replace driver with env: %s, and read it in the program: %s",
			d.Title, d.Manual.Env, d.Manual.Code)
	case pool.Max < smallest:
		field := "max"
		if pool.Fixed {
			field = "size"
		}
		return fmt.Errorf("%s: %d is below %d, the smallest pool that %s starts with; raise %s", field, pool.Max, smallest, d.Title, field)
	}
	size := driverVariable(pool)
	if _, set := pool.Env[size]; set {
		return fmt.Errorf("env.%s: driver %s sets this variable too; remove one of them", size, d.Name)
	}
	return nil
}

func driverHint(name string) string {
	meant, found := driver.Lookup(driver.Closest(name))
	switch {
	case found && meant.Manual == nil:
		return fmt.Sprintf("did you mean %q?", meant.Name)
	case found:
		return fmt.Sprintf("for %s, replace driver with env: %s, and read it in the program: %s", meant.Title, meant.Manual.Env, meant.Manual.Code)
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

// driverVariable is the variable through which the pool's driver gets its size, or "".
func driverVariable(pool poolspec.Pool) string {
	d, _ := driver.Lookup(pool.Driver)
	if d.Syntax != driver.Variables {
		return connectionVariable(pool, d)
	}
	size, _ := d.Setting(driver.Size)
	return size.Key
}

var separators = map[driver.Syntax][]string{
	driver.URL:           {"?", "&"},
	driver.URLOrKeywords: {"?", "&", " "},
	driver.Semicolons:    {";"},
}

func checkConnectionFields(pool poolspec.Pool) error {
	d, _ := driver.Lookup(pool.Driver)
	if d.Syntax == driver.Variables {
		field := "variable"
		if pool.Variable == "" {
			field = "separator"
		}
		if pool.Variable+pool.Separator == "" {
			return nil
		}
		return fmt.Errorf("%s: applies only to the drivers that are sized through a connection string (%s); "+
			"remove it, or set a variable of your own with env: {NAME: $(SIZE)}",
			field, driverNames(func(d driver.Driver) bool { return d.Syntax != driver.Variables }))
	}
	switch name := connectionVariable(pool, d); {
	case name == "":
		return fmt.Errorf("variable: is missing; name the variable that holds %s's connection string, such as ConnectionStrings__Default", d.Title)
	case strings.HasPrefix(name, reservedPrefix):
		return fmt.Errorf("variable: names that start with %s are the operator's; name the program's own variable", reservedPrefix)
	case pool.Separator != "" && !slices.Contains(separators[d.Syntax], pool.Separator):
		return fmt.Errorf("separator: %q does not join settings for %s; use one of %q", pool.Separator, d.Title, separators[d.Syntax])
	}
	return nil
}

// shellSize matches the size as a shell or a template would write it.
var shellSize = regexp.MustCompile(`(?i)\$\{?SIZE\b\}?|\$\(SIZE$`)

func checkEnv(pool poolspec.Pool) error {
	for _, name := range envNames(pool) {
		value := pool.Env[name]
		if strings.HasPrefix(name, reservedPrefix) {
			return fmt.Errorf("env.%s: names that start with %s are the operator's; choose another", name, reservedPrefix)
		}
		if slip := shellSize.FindString(value); slip != "" && !refersTo(value, sizePlaceholder) {
			return fmt.Errorf("env.%s: %s is not replaced; write $(SIZE), with round brackets", name, slip)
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

// Sizes reports whether the pool's program is told its size.
func Sizes(pool poolspec.Pool) bool { return pool.Driver != "" || len(sizedVariables(pool)) > 0 }

func checkSized(pool poolspec.Pool) error {
	switch {
	case pool.Min == pool.Max || Sizes(pool):
		return nil
	case len(pool.Env) > 0:
		return errors.New("env: no value uses $(SIZE), so the pool would never learn its size; add it, as in {DB_POOL: $(SIZE)}, " +
			"or replace min and max with the size that the program really uses")
	}
	return errors.New("driver: is missing, so the pool would never learn its size; add driver, or env: {DB_POOL: $(SIZE)}, " +
		"or replace min and max with the size that the program really uses")
}

// sizedVariables lists the variables of a pool's env that carry the size.
func sizedVariables(pool poolspec.Pool) []string {
	return slices.DeleteFunc(envNames(pool), func(name string) bool { return !refersTo(pool.Env[name], sizePlaceholder) })
}

// variablesSet lists every variable that the pool may set.
func variablesSet(pool poolspec.Pool) []string {
	d, _ := driver.Lookup(pool.Driver)
	if d.Syntax != driver.Variables {
		return append([]string{driverVariable(pool)}, envNames(pool)...)
	}
	var names []string
	for _, s := range d.Settings {
		names = append(names, s.Key)
	}
	return append(names, envNames(pool)...)
}

// checkSharedVariables makes sure that the order of injection cannot matter.
func checkSharedVariables(pools []poolspec.Pool) error {
	setters := map[string][]int{}
	for i, pool := range pools {
		for _, name := range variablesSet(pool) {
			setters[name] = append(setters[name], i)
		}
	}
	for i, pool := range pools {
		setterOf := func(name string, among func(j int) bool) (int, bool) {
			for _, j := range setters[name] {
				if other := pools[j].Container; among(j) && (other == "" || pool.Container == "" || other == pool.Container) {
					return j, true
				}
			}
			return 0, false
		}
		for _, name := range variablesSet(pool) {
			if j, found := setterOf(name, func(j int) bool { return j < i }); found {
				return fmt.Errorf("pools[%d]: sets %s, as pools[%d] does; give each its own container or variable, "+
					"or count equal pools in one entry with processes", i, name, j)
			}
		}
		for _, name := range envNames(pool) {
			for _, read := range variablesRead(pool.Env[name]) {
				if j, found := setterOf(read, func(int) bool { return read != name }); found {
					return fmt.Errorf("pools[%d].env.%s: refers to $(%s), which pools[%d] sets; write its value out instead", i, name, read, j)
				}
			}
		}
	}
	return nil
}
