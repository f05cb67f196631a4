package detect

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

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
	for _, c := range p.passive {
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
