// Keeps Prisma's pool busy, sized by the line that the manual gives.
import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "@prisma/client";

const requests = 20;
const connectionString = process.env.DATABASE_URL;
const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString, max: Number(process.env.DB_POOL) }) });

async function work(): Promise<never> {
  for (;;) {
    await prisma.$executeRaw`SELECT pg_sleep(0.2)`;
    console.log("served");
  }
}

await Promise.all(Array.from({ length: requests }, work));
