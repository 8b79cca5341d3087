/** V8's debugger, on this thread, where it answers at once and a pause does not block. */

import type { Debugger as Protocol, Session } from "node:inspector";
import { isDeepStrictEqual } from "node:util";

import type { Loose } from "../../fake/target.js";

export type Script = Protocol.ScriptParsedEventDataType;
export type Frame = Protocol.CallFrame;
type Location = Protocol.BreakLocation;

/** A statement that starts further back than this, in characters or in places, is not found. */
const LONGEST_STATEMENT = 1000;
const MOST_PLACES = 16;
/** The global through which an expression in a paused frame hands us its values. */
const DOOR = "__ticklineDoor";

export class Debugger {
  /** Those that it has found and nobody has taken yet, the ones loaded earlier included. */
  readonly scripts: Script[] = [];
  readonly #session: Session;

  /** Throws in a Node that has no inspector, or forbids it. */
  constructor(onPause: (breakpoints: string[], frame: Frame) => void) {
    this.#session = new (require("node:inspector").Session)();
    this.#session.connect();
    this.#session.on("Debugger.scriptParsed", ({ params }) => {
      if (params.url !== "" && !params.url.startsWith("node:")) this.scripts.push(params);
    });
    this.#session.on("Debugger.paused", ({ params }) =>
      onPause(params.hitBreakpoints ?? [], params.callFrames[0]),
    );
    this.#ask("enable", { maxScriptsCacheSize: 0 });
  }

  close(): void {
    this.#session.disconnect();
  }

  sourceOf({ scriptId }: Script): string {
    return this.#ask("getScriptSource", { scriptId })?.scriptSource ?? "";
  }

  /**
   * Places from which the use at `offset` is still ahead, since a pause at a call comes too late to
   * change what is called. There are several, because V8 may list a statement under its first call.
   */
  placesBefore(script: Script, source: string, offset: number): Location[] {
    const at = (place: number) => locate(script, source, Math.max(place, 0));
    const restOfFunction = (start: Location) =>
      this.#locations({ start, restrictToFunction: true });
    const rest = restOfFunction(at(offset));
    const isOwn = (place: Location) => isDeepStrictEqual(restOfFunction(place).at(-1), rest.at(-1));
    const places = rest.slice(0, 1);
    const earlier = this.#locations({ start: at(offset - LONGEST_STATEMENT), end: at(offset) });
    for (const place of earlier.reverse().slice(0, MOST_PLACES)) {
      if (!isOwn(place)) continue;
      places.push(place);
      if (place.type === undefined) break;
    }
    return places;
  }

  breakAt(location: Location): string | undefined {
    return this.#ask("setBreakpoint", { location })?.breakpointId;
  }

  removeBreakpoint(breakpointId: string): void {
    this.#ask("removeBreakpoint", { breakpointId });
  }

  /** Gives `visit` the value of `expression`, and makes what it returns, if anything, that variable's. */
  visit(frame: Frame, expression: string, visit: (value: never) => unknown): void {
    const { callFrameId, scopeChain } = frame;
    Object.defineProperty(globalThis, DOOR, { value: visit, configurable: true });
    const call = { callFrameId, expression: `${DOOR}(${expression})`, silent: true };
    const { result, exceptionDetails } = this.#ask("evaluateOnCallFrame", call) ?? {};
    Reflect.deleteProperty(globalThis, DOOR);
    if (exceptionDetails !== undefined || result?.objectId === undefined) return;
    const change = {
      callFrameId,
      variableName: expression,
      newValue: { objectId: result.objectId },
    };
    scopeChain.some((_, scopeNumber) => this.#ask("setVariableValue", { ...change, scopeNumber }));
  }

  #locations(range: object): Location[] {
    return this.#ask("getPossibleBreakpoints", range)?.locations ?? [];
  }

  /** Gives nothing if V8 refuses. */
  #ask(method: string, parameters: object): Loose | undefined {
    let answer: Loose | undefined;
    this.#session.post(`Debugger.${method}`, parameters, (error, given) => {
      if (!error) answer = given;
    });
    return answer;
  }
}

function locate({ scriptId, startLine, startColumn }: Script, source: string, offset: number) {
  let [lineNumber, lineStart] = [startLine, -startColumn];
  for (let at = source.indexOf("\n"); at >= 0 && at < offset; at = source.indexOf("\n", at + 1))
    [lineNumber, lineStart] = [lineNumber + 1, at + 1];
  return { scriptId, lineNumber, columnNumber: offset - lineStart };
}
