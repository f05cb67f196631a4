apiVersion: v2
name: pgbouncer
description: A PgBouncer whose users' pools poolbudget sizes
type: application
version: 0.2.0
kubeVersion: ">=1.30.0-0"
