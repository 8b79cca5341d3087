/** A set of hooks that is in for as long as anything holds it. */

import nodeModule from "node:module";

import type { Loose } from "../../fake/target.js";
import type { Callback } from "../../timer.js";
import { noteHook } from "../kept/index.js";

/** Puts what `make` gives in the place of `holder[name]`, if that is a function. */
export type Hook = (
  holder: Loose | undefined,
  name: string,
  make: (real: Callback) => Callback,
) => void;

export class Layer {
  readonly #list: (hook: Hook) => void;
  readonly #ours = new WeakSet<object>();
  readonly #undo: (() => void)[] = [];
  #holds = 0;

  constructor(list: (hook: Hook) => void) {
    this.#list = list;
  }

  get isHeld(): boolean {
    return this.#holds > 0;
  }

  /** Also covers what has been replaced since the last hold, such as by fake timers. */
  hold(): () => void {
    const before = this.#undo.length;
    this.#list((holder, name, make) => this.#hook(holder, name, make));
    if (this.#undo.length > before) nodeModule.syncBuiltinESMExports();
    this.#holds++;
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      if (--this.#holds > 0) return;
      for (const undo of this.#undo.splice(0).reverse()) undo();
      nodeModule.syncBuiltinESMExports();
    };
  }

  #hook(holder: Loose | undefined, name: string, make: (real: Callback) => Callback): void {
    const real = holder?.[name];
    if (holder === undefined || typeof real !== "function" || this.#ours.has(real)) return;
    const before = Object.getOwnPropertyDescriptor(holder, name);
    const value: Loose = make(real);
    // Such as `promisify.custom`, `hrtime.bigint`, and the marks of a mock or of fake timers.
    for (const key of Reflect.ownKeys(real)) {
      const property = Object.getOwnPropertyDescriptor(real, key) as PropertyDescriptor;
      if (key === "name" || !Object.hasOwn(value, key)) Object.defineProperty(value, key, property);
      else if (typeof property.value === "function") noteHook(property.value, value[key]);
    }
    const hooked = { value, configurable: true, writable: true, enumerable: before?.enumerable };
    if (!Reflect.defineProperty(holder, name, hooked)) return;
    this.#ours.add(value);
    noteHook(real, value as Callback);
    this.#undo.push(() => {
      // Whoever has replaced it since may put ours back, which then passes every call on.
      if (holder[name] !== value) return;
      if (before) Object.defineProperty(holder, name, before);
      else delete holder[name];
    });
  }
}
