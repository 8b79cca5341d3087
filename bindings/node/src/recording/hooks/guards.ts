/** Fails a replay whose program goes to change the world, or to ask it, by a way that has no hook. */

import childProcess from "node:child_process";
import dgram from "node:dgram";
import dns from "node:dns";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { Duplex } from "node:stream";
import threads from "node:worker_threads";

import type { Loose } from "../../fake/target.js";
import { real as node } from "../../real.js";
import type { Callback } from "../../timer.js";
import { sessions } from "../session.js";
import type { Hook } from "./layer.js";

const HELP = "only fetch, wrapPg and effect are recorded: wrap this in effect";

/** What changes a file or a folder. A replay may read them, as Node does to load modules. */
const FILE_CHANGES =
  /^(rename|ftruncate|rmdir|rmSync|mkdir|mkdtemp|link|symlink|unlink|copyFile|cpSync(Override|Copy).*|[fl]?(chmod|chown|utimes))$/;
const { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC } = fs.constants;

type IsAllowed = (receiver: Loose, args: never[]) => boolean;

const refusing = (what: string, isAllowed?: IsAllowed) => (real: Callback) =>
  function (this: Loose, ...args: never[]) {
    const session = sessions.getStore();
    if (session?.isReplay && !isAllowed?.(this, args)) session.refuse(what, HELP);
    return new.target ? Reflect.construct(real, args, new.target) : real.apply(this, args);
  };

export function guardOutside(hook: Hook): void {
  guardNetwork(hook);
  guardProcesses(hook);
  guardFiles(hook);
}

/** Node's modules end in these, so a guard here also stops a function that was taken earlier. */
function binding(name: string): Loose | undefined {
  try {
    return Reflect.get(node.process, "binding")(name);
  } catch {
    // The permission model forbids it, and has guards of its own.
    return undefined;
  }
}

function guardNetwork(hook: Hook): void {
  const isOwnOutput = (socket: Loose) =>
    socket === node.process.stdout || socket === node.process.stderr;
  hook(net.Socket.prototype, "connect", refusing("a connection"));
  for (const name of ["write", "end"])
    hook(net.Socket.prototype, name, refusing("a write to a socket", isOwnOutput));
  hook(net.Server.prototype, "listen", refusing("a listening socket"));
  for (const name of ["send", "bind"]) hook(dgram.Socket.prototype, name, refusing("a datagram"));
  const resolvers = [dns.Resolver.prototype, dns.promises.Resolver.prototype];
  for (const holder of [dns, dns.promises, ...resolvers, binding("cares_wrap") ?? {}]) {
    const isLookUp = (name: string) => /^(lookup|resolve|reverse|get(addr|name)info)/.test(name);
    for (const name of Object.keys(holder).filter(isLookUp))
      hook(holder, name, refusing("a name look-up"));
  }
  // A request on a connection that is open already is written later, from that one's context.
  const request = refusing("an HTTP request that is not a fetch");
  hook(http.Agent.prototype, "addRequest", request);
  hook(http2SessionPrototype(), "request", request);
}

let http2Prototype: Loose | undefined;

/** Node does not export the class, so a session is made that leads nowhere. */
function http2SessionPrototype(): Loose {
  if (http2Prototype !== undefined) return http2Prototype;
  const nowhere = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const session = http2.connect("http://127.0.0.1", { createConnection: () => nowhere });
  session.on("error", () => {}).destroy();
  http2Prototype = Object.getPrototypeOf(session) as Loose;
  return http2Prototype;
}

function guardProcesses(hook: Hook): void {
  const spawning = refusing("a child process");
  hook(childProcess.ChildProcess.prototype, "spawn", spawning);
  hook(binding("spawn_sync"), "spawn", spawning);
  hook(childProcess.ChildProcess.prototype, "kill", refusing("a signal"));
  hook(node.process, "_kill", refusing("a signal"));
  // A worker's own code is outside the replay, and could reach anything.
  hook(threads, "Worker", (Worker) =>
    Object.assign(refusing("a worker thread")(Worker), { prototype: Worker.prototype }),
  );
  hook(threads.Worker.prototype, "postMessage", refusing("a message to a worker thread"));
}

function guardFiles(hook: Hook): void {
  const changing = (isAllowed?: IsAllowed) =>
    refusing("a change to a file", (...call) => Boolean(isAllowed?.(...call)) || isJestsCache());
  const files = binding("fs") ?? {};
  const onlyReads: IsAllowed = (_, [, flags]) => !(flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC));
  const isOwnOutput: IsAllowed = (_, [file]) => file === 1 || file === 2;
  for (const name of Object.keys(files)) {
    if (FILE_CHANGES.test(name)) hook(files, name, changing());
    else if (name.startsWith("open")) hook(files, name, changing(onlyReads));
    else if (name.startsWith("write")) hook(files, name, changing(isOwnOutput));
  }
  for (const job of [files.WriteFileJob, files.CpDirJob]) hook(job?.prototype, "run", changing());
}

/** Jest keeps what it has compiled, when the program first requires a module. */
function isJestsCache(): boolean {
  return /@jest[\\/]transform[\\/]/.test(String(new Error().stack));
}
