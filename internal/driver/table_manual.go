package driver

import "time"

const sizeEnv = "{DB_POOL: $(SIZE)}"

// manual are the libraries that read no variable, so that the program must pass the size on.
var manual = []Driver{
	{
		Name: "node-postgres", Title: "node-postgres", Synonyms: []string{"pg", "node", "node-pg", "pg-pool"},
		Manual:      &Manual{sizeEnv, "new Pool({ max: Number(process.env.DB_POOL) })"},
		DefaultSize: 10,
		Tested:      "pg 8",
	},
	{
		Name: "prisma7", Title: "Prisma 7",
		Manual:      &Manual{sizeEnv, "new PrismaPg({ connectionString, max: Number(process.env.DB_POOL) })"},
		DefaultSize: 10,
		Tested:      "Prisma 7.10 with adapter-pg",
	},
	{
		Name: "knex", Title: "Knex",
		Manual:      &Manual{sizeEnv, "pool: { min: 0, max: Number(process.env.DB_POOL) }"},
		DefaultSize: 10, DefaultAcquire: time.Minute,
		Tested: "Knex 3",
	},
	{
		Name: "sequelize", Title: "Sequelize",
		Manual:      &Manual{sizeEnv, "pool: { max: Number(process.env.DB_POOL) }"},
		DefaultSize: 5, DefaultAcquire: time.Minute,
	},
	{
		Name: "typeorm", Title: "TypeORM",
		Manual:      &Manual{sizeEnv, "poolSize: Number(process.env.DB_POOL)"},
		DefaultSize: 10,
	},
	{
		Name: "sqlalchemy", Title: "SQLAlchemy",
		Manual: &Manual{
			"{DB_POOL: $(SIZE), DB_OVERFLOW: $(OVERFLOW)}",
			`create_engine(url, pool_size=int(os.environ["DB_POOL"]), max_overflow=int(os.environ["DB_OVERFLOW"]))`,
		},
		DefaultSize: 5, DefaultOverflow: 10, DefaultAcquire: 30 * time.Second,
		DisablePrepared: "prepared_statement_cache_size=0 in the URL, on asyncpg",
		Tested:          "SQLAlchemy 2 on psycopg2, in several processes",
	},
	{
		Name: "asyncpg", Title: "asyncpg",
		Manual:      &Manual{sizeEnv, `asyncpg.create_pool(dsn, min_size=1, max_size=int(os.environ["DB_POOL"]))`},
		DefaultSize: 10,
		Prepares:    true, DisablePrepared: "statement_cache_size=0",
		Tested: "asyncpg 0.31",
	},
	{
		Name: "psycopg", Title: "psycopg_pool", Synonyms: []string{"psycopg3", "psycopg-pool"},
		Manual:      &Manual{sizeEnv, `ConnectionPool(conninfo, min_size=1, max_size=int(os.environ["DB_POOL"]))`},
		DefaultSize: 4, DefaultAcquire: 30 * time.Second, DefaultLifetime: time.Hour,
		Prepares: true, DisablePrepared: "prepare_threshold=None",
		Tested: "psycopg_pool 3",
	},
	{
		Name: "django", Title: "Django 5.1 and later",
		Manual:      &Manual{sizeEnv, `"OPTIONS": {"pool": {"min_size": 1, "max_size": int(os.environ["DB_POOL"])}}`},
		DefaultSize: 4, DefaultAcquire: 30 * time.Second, DefaultLifetime: time.Hour,
		Tested: "Django 6 on its threaded server",
	},
	{
		Name: "database/sql", Title: "Go's database/sql", Synonyms: []string{"go", "golang", "gorm", "sqlx", "lib/pq"},
		Manual: &Manual{sizeEnv, `size, err := strconv.Atoi(os.Getenv("DB_POOL")); db.SetMaxOpenConns(size)`},
	},
}
