package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/internal/cli"
)

const (
	// workloadsInABudget is below the most that one budget holds.
	workloadsInABudget = 2000

	benchmarkBudget = `---
apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata:
  name: server-%d
spec:
  maxConnections: 100000
  namespaceSelector: {}
`

	// benchmarkWorkload is what a chart renders: a Deployment and its autoscaler.
	benchmarkWorkload = `---
# Source: app/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
  labels:
    app.kubernetes.io/name: app-%[1]d
    app.kubernetes.io/version: "1.16.0"
    app.kubernetes.io/managed-by: Helm
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: app-%[1]d
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app-%[1]d
        poolbudget.io/budget: server-%[3]d
      annotations:
        poolbudget.io/pools: |
          - {driver: hikari, min: 2, max: %[4]d, user: app_%[1]d}
    spec:
      serviceAccountName: app-%[1]d
      containers:
        - name: app
          image: "registry.example/app-%[1]d:1.16.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: SPRING_DATASOURCE_URL
              value: jdbc:postgresql://db/app
            - name: SPRING_DATASOURCE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: app-%[1]d
                  key: password
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 512Mi
---
# Source: app/templates/hpa.yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: app-%[1]d
  minReplicas: 2
  maxReplicas: %[5]d
`
)

// BenchmarkPlanCommand runs the whole command, from YAML to JSON.
func BenchmarkPlanCommand(b *testing.B) {
	for _, workloads := range []int{2000, 20_000} {
		b.Run(fmt.Sprint("workloads=", workloads), func(b *testing.B) {
			var input strings.Builder
			for i := range workloads {
				if i%workloadsInABudget == 0 {
					fmt.Fprintf(&input, benchmarkBudget, i/workloadsInABudget)
				}
				fmt.Fprintf(&input, benchmarkWorkload, i, i%50, i/workloadsInABudget, 5+i%20, 2+i%9)
			}
			b.SetBytes(int64(input.Len()))
			for b.Loop() {
				got := run(b, input.String(), "plan", "-f", "-", "-o", "json")
				if planned := strings.Count(got.out, `"peakPods"`); got.code != cli.ExitOK || planned != workloads {
					b.Fatalf("exit code %d with %d workloads: %s", got.code, planned, got.errOut)
				}
			}
		})
	}
}
