// Serves each line of its input from a node-postgres pool, with no transaction. requests_test.go describes the lines.
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { Pool } from "pg";

const max = Number(process.env.DB_POOL);
const eager = process.env.EAGER === "true";
const pool: Pool = new Pool({ connectionString: process.env.DATABASE_URL, max, min: eager ? max : 0 });

if (eager) {
  for (const client of await Promise.all(Array.from({ length: max }, () => pool.connect()))) {
    client.release();
  }
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const [id, pause, ...words] = line.split(" ");
  const client = await pool.connect();
  await client.query(words.join(" "));
  await setTimeout(Number(pause));
  client.release();
  console.log(id);
});
