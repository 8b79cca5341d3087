/** The `pg` package's pools and clients. */

import { EventEmitter } from "node:events";

import type { Loose } from "../fake/target.js";
import { throwUncaught } from "../real.js";
import type { Callback } from "../timer.js";
import { describe } from "../times.js";
import type { EffectOptions } from "./runs.js";
import { type Call, callSession, outside, type Session } from "./session.js";
import type { DataClass } from "./values.js";

const WRAPPED = Symbol.for("tickline.pg");
const INTERVAL_OID = 1186;

export function wrapPg<Database extends object>(
  database: Database,
  { classes = [] }: EffectOptions = {},
): Database {
  const pg: Loose = database;
  if (typeof pg?.query !== "function" || typeof pg.connect !== "function")
    throw new TypeError(`wrapPg takes a Pool or a Client from pg, not ${describe(database)}`);
  if (pg[WRAPPED]) return database;
  pg[WRAPPED] = true;
  const isPool = "totalCount" in pg;
  const parsed = [...classes, ...intervalClass(isPool ? new pg.Client(pg.options) : pg)];
  wrapQuery(pg, parsed);
  replace(pg, "end", (session, real) => step(session, "end", real));
  replace(pg, "connect", async (session, real) => {
    let client: Loose | undefined;
    await step(session, "connect", async () => {
      client = (await real()) as Loose;
    });
    if (!isPool) return pg;
    // Nothing is connected in a replay, and no query gets as far as this.
    client ??= Object.assign(new EventEmitter(), { query() {}, release() {} });
    if (!client[WRAPPED]) wrapQuery(Object.assign(client, { [WRAPPED]: true }), parsed);
    // Releasing arms the pool's idle timer, and may start another caller's query.
    const { release } = client;
    client.release = (error: unknown) => outside(() => release(error));
    return client;
  });
  return database;
}

/** The one type that pg parses into a class. */
function intervalClass(client: Loose): DataClass[] {
  const interval = client.getTypeParser?.(INTERVAL_OID, "text")("00:00:00");
  return typeof interval === "object" && interval !== null ? [interval.constructor] : [];
}

/** `recorded` is given the promise form of the method, whichever form the program uses. */
function replace(
  pg: Loose,
  name: string,
  recorded: (session: Session, real: Callback, args: unknown[]) => unknown,
): void {
  const method = pg[name];
  pg[name] = (...args: unknown[]) => {
    const session = callSession();
    if (session === undefined) return method.apply(pg, args);
    const callback = typeof args.at(-1) === "function" ? (args.pop() as Callback) : undefined;
    const outcome = recorded(session, () => method.apply(pg, args), args);
    if (callback === undefined) return outcome;
    const onResult = (result: Loose | undefined) => callback(undefined, result, result?.release);
    (outcome as Promise<Loose>).then(onResult, callback).catch(throwUncaught);
    return undefined;
  };
}

function step(session: Session, name: string, real: Callback): Promise<void> {
  return session.perform({ kind: "db-connection", name, args: null }, async () => {
    await real();
  });
}

function wrapQuery(pg: Loose, classes: readonly DataClass[]): void {
  replace(pg, "query", (session, real, args) => {
    const config: Loose = typeof args[0] === "string" ? { text: args[0] } : Object(args[0]);
    if (typeof config.submit === "function") {
      session.refuse("a pg cursor or stream", "read it inside an effect");
      return outside(real);
    }
    const query = { sql: config.text, params: args[1] ?? config.values ?? [] };
    return session.perform(queryCall(query, classes), async () => {
      const result = (await real()) as Loose;
      return Array.isArray(result) ? result.map(plainResult) : plainResult(result);
    });
  });
}

export function queryCall(args: object, classes?: readonly DataClass[]): Call {
  return { kind: "db", name: "query", args, classes };
}

/** `columns` lets redaction find a secret in rows that are arrays. */
function plainResult({ command, rowCount, oid, rows, fields = [] }: Loose): object {
  const columns = fields.map(({ name }: Loose) => name);
  return {
    command,
    rowCount,
    oid,
    columns,
    rows,
    fields: fields.map((field: Loose) => ({ ...field })),
  };
}
