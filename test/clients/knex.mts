// Keeps a Knex pool busy, sized by the line that the manual gives.
import knex from "knex";

const requests = 20;
const db = knex({ client: "pg", connection: process.env.DATABASE_URL, pool: { min: 0, max: Number(process.env.DB_POOL) } });

async function work(): Promise<never> {
  for (;;) {
    await db.transaction((transaction) => transaction.raw("SELECT pg_sleep(0.2)"));
    console.log("served");
  }
}

await Promise.all(Array.from({ length: requests }, work));
