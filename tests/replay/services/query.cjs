// Records a query on a pg Client, and prints what ReplayEngine makes of the recording.

const pg = require("pg");
const { ReplayEngine, record, wrapPg } = require("tickline");

const [path, connectionString] = process.argv.slice(2);
const sql = "select name, api_key from items where name = $1";

async function main() {
  const client = wrapPg(new pg.Client({ connectionString }));
  await client.connect();
  const recorded = await record(path, () => client.query(sql, ["anvil"]));
  await client.end();

  const engine = new ReplayEngine(path);
  const mocked = await engine.replay((mocks) => mocks.mockDbQuery(sql));
  const other = await engine
    .replay((mocks) => mocks.mockDbQuery("select 1"))
    .catch(({ code }) => code);
  const [query] = engine.getStateAt(2).dbQueries;
  console.log(JSON.stringify([recorded.rows, mocked.rows, other, query.arguments.params]));
}

main();
