// A service that asks a quote server and PostgreSQL at once.
//   serve FOLDER   prints its port, and records each request
//   replay FILE    prints the body of the response

const express = require("express");
const pg = require("pg");
const { recordRequests, replayRequest, wrapPg } = require("tickline");

const [mode, path] = process.argv.slice(2);
const pool = wrapPg(new pg.Pool({ connectionString: process.env.DATABASE_URL }));
const app = express();
if (mode === "serve") app.use(recordRequests(path, { onRecorded: (file) => console.log(file) }));

async function saveOrder(id, item) {
  const client = await pool.connect();
  try {
    await client.query("begin");
    const { rowCount } = await client.query("insert into orders values ($1, $2)", [id, item]);
    await client.query("commit");
    return rowCount;
  } finally {
    client.release();
  }
}

app.post("/orders", express.json(), async ({ body: { item } }, response) => {
  const [id, started, arrivals] = [crypto.randomUUID(), performance.now(), []];
  const quote = async (n) => (await fetch(`${process.env.QUOTES_URL}/quote?${n}`)).json();
  const sql =
    "select price, added, lasts, picture, random(), pg_sleep(random() / 50) from items where name = $1";
  const work = [
    ...[1, 2, 3].map(quote),
    pool.query(sql, [item]).then(({ rows: [row] }) => ({ ...row, lasts: row.lasts.toISO() })),
    saveOrder(id, item),
    pool
      .query("select * from nowhere")
      .catch((error) => error instanceof pg.DatabaseError && error.code),
    new Promise((resolve) =>
      pool.query({ text: "select 1, 2", rowMode: "array" }, (_, { rows }) => resolve(rows)),
    ),
    new Promise((resolve) => setTimeout(resolve, Math.random() * 20, "timer")),
  ];
  await Promise.all(work.map(async (one) => arrivals.push(await one)));
  response.json({ id, at: new Date(), tookMs: performance.now() - started, arrivals });
});

if (mode === "serve") {
  const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
} else {
  replayRequest(path, app).then(({ body }) => process.stdout.write(body));
}
