image: pgbouncer:1.24
budget: orders
databases:
  postgres: host=POSTGRES_HOST
users: {shop: demo, reports: demo}
