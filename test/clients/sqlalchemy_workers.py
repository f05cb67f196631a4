"""Keeps a SQLAlchemy pool busy in each of several processes, sized by the line that the manual gives."""

import multiprocessing
import os
import threading

from sqlalchemy import Engine, create_engine, text

THREADS = 20


def work(engine: Engine) -> None:
    # Holding on to the connection keeps the overflow open, which a return to the pool would close.
    with engine.connect() as connection:
        while True:
            connection.execute(text("SELECT pg_sleep(0.2)"))
            print("served", flush=True)


def serve(url: str) -> None:
    engine = create_engine(url, pool_size=int(os.environ["DB_POOL"]), max_overflow=int(os.environ["DB_OVERFLOW"]))
    for _ in range(THREADS):
        threading.Thread(target=work, args=(engine,), daemon=True).start()
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()


if __name__ == "__main__":
    for _ in range(int(os.environ["WEB_CONCURRENCY"])):
        multiprocessing.get_context("fork").Process(target=serve, args=(os.environ["DATABASE_URL"],)).start()
