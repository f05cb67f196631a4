apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata:
  name: orders
spec:
  maxConnections: 100    # the server's max_connections; 3 are kept for superusers
  namespaceSelector: {}  # every namespace may draw on it
