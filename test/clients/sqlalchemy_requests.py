"""Serves each line of its input from a SQLAlchemy pool, in a transaction. requests_test.go describes the lines."""

import os
import sys
import threading
import time

from sqlalchemy import create_engine, text

size = int(os.environ["DB_POOL"])
url = os.environ["DATABASE_URL"].replace("postgres://", "postgresql+psycopg2://")
engine = create_engine(url, pool_size=size, max_overflow=0)


def serve(number: str, pause: str, statement: str) -> None:
    with engine.begin() as connection:
        connection.execute(text(statement))
        time.sleep(int(pause) / 1000)
    os.write(sys.stdout.fileno(), f"{number}\n".encode())


if os.environ["EAGER"] == "true":
    for opened in [engine.connect() for _ in range(size)]:
        opened.close()
for line in sys.stdin:
    threading.Thread(target=serve, args=line.split(" ", 2)).start()
