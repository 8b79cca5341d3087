/** A virtual clock that other processes have been let into. */

import type { ChildProcess, SpawnOptions as NodeSpawnOptions } from "node:child_process";
import { drive, Style } from "./advance.js";
import { BaseClock } from "./clock.js";
import type { Engine } from "./engine.js";
import { native, type Opaque } from "./native.js";
import { Goal } from "./protocol.js";
import { Rank, submit } from "./pump.js";
import { real } from "./real.js";
import { skipInBackground } from "./skip.js";
import { type Duration, durationNs } from "./times.js";

export interface ShareOptions {
  /** By default the installed clock or, if there is none, a new one at the real date. */
  clock?: BaseClock;
  /** Moves to the next timer whenever everything waits. */
  skip?: boolean;
  /** How long, in real time, something may keep time from moving. By default 10 seconds. */
  stallLimit?: Duration;
  /** Makes a new clock that follows real time, so that only wall faults apply. */
  live?: boolean;
  /** By default, one that is made up. */
  name?: string;
  /** A file for one trace of every process's timers and faults, which `tickline trace` reads. */
  trace?: string | URL;
}

export interface SpawnOptions extends NodeSpawnOptions {
  /** The host whose wall the program reads. */
  host?: string;
  /** Whether its libc calls are put on the timeline. A program that calls `attach` works either way. */
  preload?: boolean;
}

export interface Status {
  nowNs: bigint;
  /** The earliest deadline in any process. */
  nextDeadlineNs?: bigint;
  /** What would keep an advance from moving time at this moment. */
  heldBy?: string;
  /** Whether time has had to run at real speed, after which a run may not repeat exactly. */
  ranAtRealSpeed: boolean;
  advancerPid?: number;
  /** The other processes, in the order in which their ties fire. */
  participants: {
    pid: number;
    program: string;
    host: string;
    rank: number;
    hasJoined: boolean;
    nextDeadlineNs?: bigint;
  }[];
}

/** They have one listener between them, since Node takes more than ten for a leak. */
const open = new Set<Timeline>();

function abandonAll(): void {
  for (const timeline of open) timeline.abandon();
}

export class Timeline extends BaseClock implements AsyncDisposable {
  readonly name: string;
  readonly #engine: Engine;
  readonly #onClose: () => void;
  readonly #children = new Set<ChildProcess>();
  readonly #stopSkipping: (() => void) | undefined;
  #closing: Promise<void> | undefined;
  #isOpen = true;

  /** @internal */
  constructor(engine: Engine, options: ShareOptions, onClose: () => void) {
    super(engine);
    this.#engine = engine;
    this.#onClose = onClose;
    if (options.stallLimit !== undefined) engine.setStallLimit(durationNs(options.stallLimit));
    native.setPreloadPath(`${__dirname}/libtickline_preload.so`);
    const { name, trace } = options;
    this.name = native.share(engine.id, name, typeof trace === "object" ? pathOf(trace) : trace);
    engine.shared = true;
    engine.follow();
    if (open.size === 0) real.process.on("exit", abandonAll);
    open.add(this);
    if (options.skip) this.#stopSkipping = skipInBackground(engine, Style.Skip);
  }

  /** As `child_process.spawn`. The program holds time while it starts, so no wait for it is needed. */
  spawn(command: string, options?: SpawnOptions): ChildProcess;
  spawn(command: string, args?: readonly string[], options?: SpawnOptions): ChildProcess;
  spawn(
    command: string,
    second?: readonly string[] | SpawnOptions,
    third?: SpawnOptions,
  ): ChildProcess {
    const args = Array.isArray(second) ? second : [];
    const {
      host,
      preload,
      env = process.env,
      ...options
    } = (Array.isArray(second) ? third : ((second as SpawnOptions) ?? third)) ?? {};
    const launch = this.#prepare(host, preload, env);
    if (preload !== false && !options.shell) {
      const { cwd } = options;
      native.checkProgram(command, env.PATH, typeof cwd === "object" ? pathOf(cwd) : cwd);
    }
    // Most suites never spawn, and should not pay to load this.
    const { spawn }: typeof import("node:child_process") = require("node:child_process");
    const child = spawn(command, args, { ...options, env: { ...env, ...variablesOf(launch) } });
    // Without a pid it could not be started, which it is about to report as an `error` event.
    if (child.pid !== undefined) this.#adopt(child, child.pid, launch, command);
    return child;
  }

  /** The variables that put a program on this timeline, for some other launcher. */
  env(host?: string, options?: { preload?: boolean }): Record<string, string> {
    return variablesOf(this.#prepare(host, options?.preload, process.env));
  }

  /** Who is on the timeline, and what holds time. */
  status(): Status {
    const status = native.status(this.#engine.id);
    // The addon's objects belong to another realm under Jest.
    return {
      ...status,
      participants: Array.from(status.participants, (participant) => ({ ...participant })),
    };
  }

  /**
   * Asks what it spawned to end, skips time so that they can, kills what is left and removes its
   * files. The clock goes on as a private one.
   */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal Kills what it spawned and removes its files, at once. */
  abandon(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#stopSkipping?.();
    open.delete(this);
    if (open.size === 0) real.process.off("exit", abandonAll);
    native.close(this.#engine.id);
    this.#engine.shared = false;
    this.#onClose();
  }

  async #close(): Promise<void> {
    const engine = this.#engine;
    try {
      const isOver = () => !this.#isOpen;
      await submit(
        engine,
        drive(engine, { goal: Goal.Close, ms: 0, ns: 0, style: Style.Skip, isOver }, true),
        Rank.Closing,
      );
    } catch (error) {
      // Whatever has kept them from ending, they are killed next. A callback's error is the user's.
      if (!String((error as { code?: string })?.code).startsWith("TICKLINE_")) throw error;
    } finally {
      this.abandon();
    }
    await Promise.all([...this.#children].map((child) => exitOf(child)));
  }

  #prepare(
    host: string | undefined,
    preload: boolean | undefined,
    env: NodeJS.ProcessEnv,
  ): Opaque<"launch"> {
    if (!this.#isOpen) throw new Error(`timeline ${JSON.stringify(this.name)} has been closed`);
    return native.prepare(this.#engine.id, host ?? "", preload ?? true, env.LD_PRELOAD ?? "");
  }

  #adopt(child: ChildProcess, pid: number, launch: Opaque<"launch">, command: string): void {
    try {
      native.spawned(this.#engine.id, launch, pid, command);
    } catch (error) {
      child.kill("SIGKILL");
      throw error;
    }
    this.#children.add(child);
    // Node reaps a child at once, after which the kernel cannot tell the core how it ended.
    child.prependOnceListener("exit", (code, signal) => {
      this.#children.delete(child);
      if (this.#isOpen)
        native.exited(
          this.#engine.id,
          pid,
          code,
          signal ? require("node:os").constants.signals[signal] : 0,
        );
    });
  }
}

function pathOf(url: URL): string {
  return require("node:url").fileURLToPath(url);
}

function exitOf(child: ChildProcess): Promise<unknown> {
  child.ref();
  return new Promise((resolve) => child.once("exit", resolve));
}

function variablesOf(launch: Opaque<"launch">): Record<string, string> {
  return Object.fromEntries(native.launchVariables(launch));
}
