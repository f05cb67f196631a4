package detect

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// aboutDatabase reports whether a setting's key, or a section that it is in, says that it is the database's.
func (c *container) aboutDatabase(s setting) bool {
	if c.sections == nil {
		c.sections = map[string]bool{}
		for _, other := range c.settings {
			if section := other.holder + "/" + other.section; other.section != "" && other.origin != inArgument && other.pointsAtPostgres() {
				c.sections[section] = true
			} else if other.section != "" && engineKey.MatchString(other.key) && otherEngine.MatchString(other.value) && !c.sections[section] {
				c.sections[section] = false
			}
		}
	}
	if s.isOthers() {
		// A cache may be kept in PostgreSQL too.
		return c.sections[s.holder+"/"+s.section] && !otherKey.MatchString(keyOf(s.name)) && !testKey.MatchString(s.key)
	}
	for section := s.section; section != ""; section = section[:max(0, strings.LastIndex(section, "_"))] {
		if postgres, stated := c.sections[s.holder+"/"+section]; stated {
			return postgres
		}
	}
	return databaseKey.MatchString(s.key)
}

// isOthers reports whether the key is about something else than PostgreSQL, or about tests.
func (s setting) isOthers() bool {
	return otherKey.MatchString(s.key) && !postgresKey.MatchString(s.key) && s.key != "CACHE_DATABASE_URL" || strings.Contains(s.key, "_TEST_")
}

func (s setting) pointsAtPostgres() bool {
	if value := strings.TrimSpace(s.value); value == "5432" || value == "6432" {
		return s.key == "" || portKey.MatchString(s.key) || s.name == "-p"
	}
	// Few values hold any of these, and the pattern is slow on long ones.
	mayPoint := strings.Contains(s.value, "://") || strings.Contains(s.value, "432") || strings.Contains(s.value, "dbc:") || strings.Contains(s.value, ".backends.")
	return mayPoint && postgresValue.MatchString(s.value) || s.key == "" && clientCommand.MatchString(s.value) ||
		postgresWord.MatchString(s.value) && (engineKey.MatchString(s.key) || databaseKey.MatchString(s.key)) ||
		postgresKey.MatchString(s.key) && (s.value != "" || s.hidden) && (hostKey.MatchString(s.key) || connectionKey.MatchString(s.key) || s.key == "PGPASSWORD" || s.key == "PGUSER") ||
		hostKey.MatchString(s.key) && strings.Contains(s.value, "postgres")
}

// evidence says why the container looks like a PostgreSQL client; "" if it does not.
// own is set unless all of that comes with stores that other containers may share.
func (c *container) evidence() (text string, own bool) {
	first := func(test func(setting) bool) (s setting, found bool) {
		if s, own = c.find(func(s setting) bool { return !s.shared && test(s) }); own {
			return s, true
		}
		return c.find(test)
	}
	if s, found := first(setting.pointsAtPostgres); found {
		return s.place() + " points at PostgreSQL", own
	}
	if c.usesOtherEngine() {
		return "", false
	}
	const unsure = " suggests a database, which may not be PostgreSQL"
	if s, found := first(func(s setting) bool {
		return (s.value != "" || s.hidden) && (connectionKey.MatchString(s.key) || hostKey.MatchString(s.key) || s.isSize(true) ||
			postgresKey.MatchString(s.key) && (secretKey.MatchString(s.key) || userKey.MatchString(s.key))) && c.aboutDatabase(s)
	}); found {
		return s.place() + unsure, own
	}
	for _, store := range c.unseen {
		if namesDatabase(store.Name) {
			return store.String() + unsure, false
		}
	}
	return "", false
}

// usesOtherStore reports whether it is told of a cache, a queue or a second engine.
func (c *container) usesOtherStore() bool {
	_, found := c.find(func(s setting) bool {
		return !s.isOff() && (otherStore.MatchString(s.key) || otherStore.MatchString(s.value))
	})
	return found
}

// usesOtherEngine reports whether its database is not PostgreSQL.
func (c *container) usesOtherEngine() bool {
	_, found := c.find(func(s setting) bool {
		return (engineKey.MatchString(s.key) || connectionKey.MatchString(s.key) || hostKey.MatchString(s.key) || portKey.MatchString(s.key)) &&
			databaseKey.MatchString(s.key) && !otherKey.MatchString(s.key) && otherEngine.MatchString(s.value)
	})
	return found
}

// hints lists the signs of a database that are too faint to propose a pool on, and too plain for an all-clear.
func (p *Pod) hints(annotations map[string]string) (found []string) {
	if len(p.containers) == 0 || slices.ContainsFunc(p.containers, (*container).usesOtherEngine) {
		return nil
	}
	for _, c := range p.containers {
		if s, hinted := c.find(setting.hintsAtDatabase); hinted {
			found = append(found, s.place())
		}
	}
	for _, c := range p.poolless {
		if _, own := c.evidence(); own || databaseRelayImage.MatchString(c.repository()) {
			found = append(found, "container "+c.Name)
		}
	}
	if slices.ContainsFunc(p.containers[0].reader.spec.Volumes, func(v corev1.Volume) bool {
		return v.Secret != nil && namesDatabase(v.Secret.SecretName) || v.CSI != nil && namesDatabase(v.CSI.VolumeAttributes["secretProviderClass"])
	}) {
		found = append(found, "a mounted secret")
	}
	for key, value := range annotations {
		if strings.Contains(key, "inject") && namesDatabase(key+" "+value) {
			return append(found, "an injected secret")
		}
	}
	return found
}

func namesDatabase(name string) bool {
	s := setting{key: keyOf(name)}
	return databaseKey.MatchString(s.key) && !s.isOthers()
}

func (s setting) hintsAtDatabase() bool {
	login := secretKey.MatchString(s.key) || userKey.MatchString(s.key) || nameKey.MatchString(s.key) && postgresKey.MatchString(s.key)
	return (s.value != "" || s.hidden) && !s.isOthers() &&
		(login && databaseKey.MatchString(s.key) || s.key == "PGSERVICE" || connectionKey.MatchString(s.key) && s.hidden && namesDatabase(s.from.Name))
}

// family is what the images of one application share: shop/api-worker is of shop/api's.
func (c *container) family() string {
	folder, name := path.Split(c.repository())
	name, _, _ = strings.Cut(name, "-")
	return folder + name
}

// Families name the application that its main image is a part of: by the image's name, and by its owner and version.
// One part may learn of the database from another, and show nothing of it.
func (p Pod) Families() []string {
	if len(p.containers) == 0 {
		return nil
	}
	c := p.containers[0]
	image, _, _ := strings.Cut(c.Image, "@")
	if _, tag, _ := strings.Cut(path.Base(image), ":"); strings.Contains(tag, ".") && strings.Contains(c.repository(), "/") {
		return []string{c.family(), path.Dir(c.repository()) + ":" + tag}
	}
	return []string{c.family()}
}
