"""Keeps an asyncpg pool busy, sized by the line that the manual gives."""

import asyncio
import os

import asyncpg  # type: ignore[import-untyped]

TASKS = 20


async def work(pool: asyncpg.Pool) -> None:
    while True:
        await pool.execute("SELECT pg_sleep(0.2)")
        print("served", flush=True)


async def main(dsn: str) -> None:
    pool = await asyncpg.create_pool(dsn, min_size=1, max_size=int(os.environ["DB_POOL"]))
    await asyncio.gather(*(work(pool) for _ in range(TASKS)))


asyncio.run(main(os.environ["DATABASE_URL"]))
