package metrics

import (
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	authn "k8s.io/api/authentication/v1"
	authz "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Filter serves only those whose token RBAC allows to get /metrics. The one in controller-runtime costs 16 MiB resident.
func Filter(config *rest.Config, httpClient *http.Client) (server.Filter, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 20, 20 // Strangers must not use up the operator's share of the API server.
	api, err := kubernetes.NewForConfigAndClient(config, httpClient)
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refusal, err := review(api, r); err != nil {
				log.Error(err, "A scrape cannot be checked")
				http.Error(w, "The token cannot be checked: see the operator's log", http.StatusInternalServerError)
			} else if refusal != 0 {
				http.Error(w, "This needs a bearer token with the ClusterRole poolbudget-metrics-reader", refusal)
			} else {
				next.ServeHTTP(w, r)
			}
		}), nil
	}, err
}

func review(api kubernetes.Interface, r *http.Request) (refusal int, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return http.StatusUnauthorized, nil
	}
	who, err := api.AuthenticationV1().TokenReviews().Create(r.Context(), &authn.TokenReview{Spec: authn.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil || !who.Status.Authenticated {
		return http.StatusUnauthorized, err
	}
	user := who.Status.User
	ask := authz.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authz.ExtraValue{},
		NonResourceAttributes: &authz.NonResourceAttributes{Verb: "get", Path: r.URL.Path}}
	for key, value := range user.Extra {
		ask.Extra[key] = authz.ExtraValue(value)
	}
	may, err := api.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), &authz.SubjectAccessReview{Spec: ask}, metav1.CreateOptions{})
	if err != nil || !may.Status.Allowed {
		return http.StatusForbidden, err
	}
	return 0, nil
}
