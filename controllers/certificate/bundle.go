package certificate

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/poolbudget/poolbudget/controllers/configurations"
)

// mendBundles has every webhook trust the stored CA and the served one. Until
// the stored one has settled, others stay too: another replica may still serve them.
func (k *Keeper) mendBundles(ctx context.Context, settled bool) (failures error) {
	needed := []*x509.Certificate{k.stored.authority.Cert}
	if served := k.served.Load(); served != nil {
		needed = append(needed, served.authority.Cert)
	}
	for _, kind := range []configurations.Kind{configurations.Mutating, configurations.Validating} {
		changed, err := configurations.Edit(ctx, k.client, kind, func(targets []map[string]any) {
			for _, target := range targets {
				present, _ := target["caBundle"].(string)
				target["caBundle"] = bundle(present, needed, settled)
			}
		})
		if changed {
			k.report(ctx, corev1.EventTypeNormal, ReasonBundleWritten, fmt.Sprintf("The caBundle of %s %q was brought up to date.", kind, configurations.Key.Name))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// bundle keeps the present order, so that replicas that need the same CAs write the same text.
func bundle(present string, needed []*x509.Certificate, only bool) string {
	// What cannot be read holds no CA.
	text, _ := base64.StdEncoding.DecodeString(present)
	authorities, _ := cert.ParseCertsPEM(text)
	authorities = slices.DeleteFunc(authorities, func(ca *x509.Certificate) bool { return only && !slices.ContainsFunc(needed, ca.Equal) })
	for _, ca := range needed {
		if !slices.ContainsFunc(authorities, ca.Equal) {
			authorities = append(authorities, ca)
		}
	}
	text, _ = cert.EncodeCertificates(authorities...) // It writes to memory.
	return base64.StdEncoding.EncodeToString(text)
}
