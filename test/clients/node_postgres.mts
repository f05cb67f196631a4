// Keeps a node-postgres pool busy, sized by the line that the manual gives.
import { Pool } from "pg";

const requests = 20;
const pool: Pool = new Pool({ max: Number(process.env.DB_POOL) });

async function work(): Promise<never> {
  for (;;) {
    await pool.query("SELECT pg_sleep(0.2)");
    console.log("served");
  }
}

await Promise.all(Array.from({ length: requests }, work));
