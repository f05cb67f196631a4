"""Keeps a psycopg pool busy, sized by the line that the manual gives."""

import os
import threading

from psycopg_pool import ConnectionPool

THREADS = 20

conninfo = os.environ["DATABASE_URL"]
pool = ConnectionPool(conninfo, min_size=1, max_size=int(os.environ["DB_POOL"]))


def work() -> None:
    while True:
        with pool.connection() as connection:
            connection.execute("SELECT pg_sleep(0.2)")
        print("served", flush=True)


for _ in range(THREADS):
    threading.Thread(target=work).start()
