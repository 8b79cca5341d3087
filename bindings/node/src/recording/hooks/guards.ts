/** Fails a replay whose program goes for the network or another process by a way that has no hook. */

import childProcess from "node:child_process";
import dgram from "node:dgram";
import dns from "node:dns";
import http from "node:http";
import net from "node:net";

import type { Loose } from "../../fake/target.js";
import { real as node } from "../../real.js";
import type { Callback } from "../../timer.js";
import { sessions } from "../session.js";
import type { Hook } from "./layer.js";

const HELP = "only fetch, wrapPg and effect are recorded: wrap this in effect";

const refusing = (what: string, isAllowed?: (receiver: Loose) => boolean) => (real: Callback) =>
  function (this: Loose, ...args: unknown[]) {
    const session = sessions.getStore();
    if (session?.isReplay && !isAllowed?.(this)) session.refuse(what, HELP);
    return real.apply(this, args);
  };

const isOwnOutput = (socket: Loose) =>
  socket === node.process.stdout || socket === node.process.stderr;

export function guardOutside(hook: Hook): void {
  hook(net.Socket.prototype, "connect", refusing("a connection"));
  for (const name of ["write", "end"])
    hook(net.Socket.prototype, name, refusing("a write to a socket", isOwnOutput));
  hook(dgram.Socket.prototype, "send", refusing("a datagram"));
  const spawning = refusing("a child process");
  hook(childProcess.ChildProcess.prototype, "spawn", spawning);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) hook(childProcess, name, spawning);
  for (const holder of [
    dns,
    dns.promises,
    dns.Resolver.prototype,
    dns.promises.Resolver.prototype,
  ]) {
    const names = Object.keys(holder).filter((name) => /^(lookup|resolve|reverse)/.test(name));
    for (const name of names) hook(holder, name, refusing("a name look-up"));
  }
  // A request on a kept-alive socket is written later, from that socket's context.
  hook(http.Agent.prototype, "addRequest", refusing("an HTTP request that is not a fetch"));
}
