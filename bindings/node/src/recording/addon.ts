/** The addon's recording classes. They mirror `native/src/recording`. */

import type { Opaque } from "../native.js";

/** A value as the addon takes and gives it: see `values.ts`. */
export type Wire = undefined | null | boolean | number | bigint | string | Uint8Array | Wire[];

export type Turn =
  | ["fire", timer: number]
  | ["complete", call: number, isOk: boolean, value: Wire]
  | ["input", name: string, value: Wire]
  | ["wait", ms: number];

export interface Recorder {
  read(source: string, value: Wire): void;
  draw(source: string, value: Wire): void;
  arm(name: string, delayMs: number, repeats: boolean): number;
  fire(timer: number): void;
  cancel(id: number): void;
  call(kind: string, name: string, args: Wire, parameters: readonly string[]): number;
  complete(call: number, isOk: boolean, value: Wire): void;
  input(name: string, value: Wire): void;
  note(name: string, value: Wire): void;
  fail(why: string): void;
  finish(): Buffer;
}

export interface Replayer {
  read(source: string): Wire;
  draw(source: string): Wire;
  drawBytes(source: string, length: number): Buffer;
  arm(name: string, delayMs: number, repeats: boolean): number;
  cancel(id: number): void;
  call(kind: string, name: string, args: Wire): number;
  nextArguments(kind: string): Wire;
  endsNextAs(call: number, marker: string): boolean;
  turn(): Turn;
  diverge(actual: string): never;
  divergence(): [sequence: number, expected: string, actual: string] | null;
  finish(): Wire;
}

export interface Recording {
  timeline(): Wire;
  stateAt(sequence: number): Wire;
  diff(from: number, to: number): Wire;
}

export type Rules = Opaque<"rules">;

interface Addon {
  Rules: new (isOn: boolean, rules: [option: string, text: string][]) => Rules;
  Recorder: new (path: string | undefined, rules: Rules, about: Wire) => Recorder;
  Recording: new (session: string | Uint8Array) => Recording;
  Replayer: new (recording: Recording, stallLimitMs?: number) => Replayer;
  httpBounds(): Record<"responseBytes" | "responseMs" | "requestBytes" | "requestMs", number>;
  framingOf(contentType: string, hasLength: boolean): "stream" | "whole" | "unknown";
  saveRecording(bytes: Uint8Array, path: string): void;
  firstDifference(left: Wire[], right: Wire[]): [index: number, detail: string | null] | null;
}

export const addon: Addon = require(`${__dirname}/tickline.node`);
