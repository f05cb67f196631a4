apiVersion: v2
name: poolbudget
description: Divides a PostgreSQL server's connections among workloads, and keeps them inside it
type: application
version: 0.2.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [postgresql, pgbouncer, connection-pool, operator]
