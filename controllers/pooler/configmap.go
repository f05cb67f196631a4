package pooler

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

// The ConfigMap has no owner reference: PgBouncer cannot start without the file,
// so it must outlive the budget and the operator.
const (
	fileKey = "users.ini"
	// ownerAnnotation holds BUDGET/POOLER.
	ownerAnnotation = "poolbudget.io/written-for"
	// fileAnnotation holds the pgbouncer.File that the text was rendered from.
	fileAnnotation = "poolbudget.io/file"
	// replacesAnnotation holds the resourceVersion before, so that every write makes a new one.
	replacesAnnotation = "poolbudget.io/replaces"
)

func (p *pooler) owner() string { return p.budget + "/" + p.name }

// readConfigMap returns the pooler's ConfigMap, which has no resourceVersion if it does not exist.
func (p *pooler) readConfigMap(ctx context.Context, spec *v1alpha1.Pooler) (*corev1.ConfigMap, error) {
	if problem := p.checkNamespace(spec); problem != nil {
		return nil, problem
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: spec.Namespace, Name: spec.ConfigMap}}
	key := client.ObjectKeyFromObject(configMap)
	err := p.API.Get(ctx, key, configMap)
	switch owner := configMap.Annotations[ownerAnnotation]; {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	case owner == "":
		return nil, pgbouncer.Problemf(v1alpha1.ReasonConfigMapNotOwned,
			"ConfigMap %s was not created by the operator, which leaves it alone. Name another in configMap, or delete it", key)
	case owner != p.owner():
		return nil, pgbouncer.Problemf(v1alpha1.ReasonConfigMapNotOwned,
			"ConfigMap %s was written for %.130q. Name another in configMap, or hand it over by setting its annotation %s to %q",
			key, owner, ownerAnnotation, p.owner())
	}
	return configMap, nil
}

func (p *pooler) checkNamespace(spec *v1alpha1.Pooler) *pgbouncer.Problem {
	if slices.Contains(p.Namespaces, spec.Namespace) {
		return nil
	}
	return pgbouncer.Problemf(v1alpha1.ReasonNamespaceNotAllowed,
		"the operator may not read Secrets or write ConfigMaps in namespace %q. Add it to the chart's databaseNamespaces", spec.Namespace)
}

// fileIn returns the file that was last written, and whether the text is still that file's.
func fileIn(configMap *corev1.ConfigMap) (file pgbouncer.File, intact bool) {
	if json.Unmarshal([]byte(configMap.Annotations[fileAnnotation]), &file) != nil {
		return pgbouncer.File{}, false
	}
	return file, file.Revision > 0 && configMap.Data[fileKey] == file.Render()
}

// writeConfigMap fails if the ConfigMap has changed, or been created, since it was read.
func (p *pooler) writeConfigMap(ctx context.Context, configMap *corev1.ConfigMap, file pgbouncer.File) error {
	source, _ := json.Marshal(file) // Strings and numbers always encode.
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, "app.kubernetes.io/managed-by", "poolbudget")
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, ownerAnnotation, p.owner())
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, fileAnnotation, string(source))
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, replacesAnnotation, configMap.ResourceVersion)
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data[fileKey] = file.Render()

	err := p.write(ctx, func(ctx context.Context) error {
		if configMap.ResourceVersion == "" {
			return p.API.Create(ctx, configMap)
		}
		return p.API.Update(ctx, configMap)
	})
	p.file.fenced = err == nil
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s/%s: %w", p.identity.namespace, p.identity.configMap, err)
	}
	return nil
}
