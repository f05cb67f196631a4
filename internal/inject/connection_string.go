package inject

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/driver"
)

// connectionString is as much of one as the template shows: empty if it comes
// from a Secret, and with references where only parts of it do.
type connectionString string

func (e *environment) connectionString(name string) connectionString {
	if i := e.original(name); i >= 0 {
		return connectionString(strings.TrimSpace(e.visible(i)))
	}
	return ""
}

// hasConnectionString is false if the variable is known to be missing or blank.
func (e *environment) hasConnectionString(name string) bool {
	if i := e.original(name); i >= 0 {
		return e.vars[i].ValueFrom != nil || e.connectionString(name) != ""
	}
	return e.envFromMaySupply(name)
}

var (
	urlStart     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.:-]*://`)
	userInfo     = regexp.MustCompile(`^[^/]*://[^/@]*@`)
	keywordStart = regexp.MustCompile(`^\w+\s*=`)
	// databaseLast matches a URL that ends in a reference for the database's name alone.
	databaseLast = regexp.MustCompile(`[^/]/\$\([^)]*\)$`)
	// keywordPair matches key=value, whose value may be quoted, in either kind of list.
	keywordPair = map[driver.Syntax]*regexp.Regexp{
		driver.URLOrKeywords: regexp.MustCompile(`(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|\S*)`),
		driver.Semicolons:    regexp.MustCompile(`([^;=]+)=\s*("[^"]*"|'[^']*'|[^;]*)`),
	}
)

func (c connectionString) isURL() bool { return urlStart.MatchString(string(c)) }

// cutQuery splits a URL at the "?" that starts its query. A password may hold an earlier one.
func (c connectionString) cutQuery() (base, query string, found bool) {
	text := string(c)
	start := len(userInfo.FindString(text))
	base, query, found = strings.Cut(text[start:], "?")
	return text[:start] + base, query, found && !keywordStart.MatchString(text)
}

// separator returns what must come between the string and a further setting,
// or "" if neither the string nor the user says.
func (c connectionString) separator(syntax driver.Syntax, stated string) string {
	text := string(c)
	switch _, _, hasQuery := c.cutQuery(); {
	case syntax == driver.Semicolons:
		return ";"
	case syntax == driver.URLOrKeywords && keywordStart.MatchString(text):
		return " "
	case hasQuery:
		return "&"
	case !c.isURL():
		return stated
	case !strings.HasSuffix(text, ")") || len(references(text)) == 0:
		return "?"
	case databaseLast.MatchString(text):
		return cmp.Or(stated, "?")
	}
	return stated
}

// setting returns the ownSetting of a driver that reads this string.
func (c connectionString) setting(syntax driver.Syntax) ownSetting {
	var pairs [][2]string
	if _, query, found := c.cutQuery(); found && syntax != driver.Semicolons {
		for pair := range strings.SplitSeq(query, "&") {
			key, value, _ := strings.Cut(pair, "=")
			pairs = append(pairs, [2]string{key, value})
		}
	} else if pattern := keywordPair[syntax]; pattern != nil && !c.isURL() {
		for _, match := range pattern.FindAllStringSubmatch(string(c), -1) {
			pairs = append(pairs, [2]string{match[1], strings.Trim(match[2], `"'`)})
		}
	}
	return func(s driver.Setting) (string, bool) {
		for _, pair := range slices.Backward(pairs) {
			if s.Matches(pair[0]) {
				return pair[1], true
			}
		}
		return "", false
	}
}

func (p pool) extendConnectionString(e *environment) []corev1.EnvVar {
	name, syntax := p.variable(), p.driver.Syntax
	before := e.connectionString(name)
	if name == "" || !e.hasConnectionString(name) || before.separator(syntax, p.Pool.Separator) == "" {
		return nil
	}
	settings := p.settings(before.setting(syntax), nil)
	if i := e.original(name); i >= 0 && syntax != driver.Semicolons {
		e.vars[i].Value = connectionString(strings.TrimSpace(e.vars[i].Value)).without(settings)
	}
	after := e.connectionString(name)
	separator := after.separator(syntax, p.Pool.Separator)
	pairs := make([]string, len(settings))
	for i, s := range settings {
		pairs[i] = s.Name + "=" + s.Value
	}
	added := strings.Join(pairs, strings.ReplaceAll(separator, "?", "&"))
	if _, query, found := after.cutQuery(); !found || query != "" {
		added = separator + added
	}
	return []corev1.EnvVar{{Name: name, Value: reference(name) + added}}
}

// without removes the settings from a URL's query, since libraries differ on
// whether the first or the last of a repeated key counts.
func (c connectionString) without(settings []corev1.EnvVar) string {
	base, query, found := c.cutQuery()
	if !found {
		return string(c)
	}
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return pair == "" || slices.ContainsFunc(settings, func(s corev1.EnvVar) bool { return s.Name == key })
	})
	return base + "?" + strings.Join(kept, "&")
}
