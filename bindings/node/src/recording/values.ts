/** JavaScript's values to the data that a recording holds, and back. Only listed types are rebuilt. */

import { types } from "node:util";

import type { Loose } from "../fake/target.js";
import type { Wire } from "./addon.js";
import { describeError, isError, rebuildError } from "./thrown.js";

enum Tag {
  List,
  Map,
  Typed,
}

/** A class whose instances are rebuilt from their own fields, without running its constructor. */
export type DataClass = abstract new (...args: never[]) => object;

const VIEWS = new Set(
  ["Int8", "Uint8", "Uint8Clamped", "Int16", "Uint16", "Int32", "Uint32"]
    .concat("Float32", "Float64", "BigInt64", "BigUint64")
    .map((item) => `${item}Array`)
    .concat("DataView"),
);
const LONE_SURROGATE = /\p{Surrogate}/u;

export const typed = (name: string, data: Wire): Wire => [Tag.Typed, name, data];

/** What a result must come back as: anything that would not is refused. */
export const encodeResult = (value: unknown, classes: readonly DataClass[] = []): Wire =>
  new Encoder("result", classes).encode(value);

/** Arguments are only compared, so an instance counts by its class and its public fields. */
export const encodeArguments = (value: unknown): Wire => new Encoder("argument", []).encode(value);

/** Errors hold sockets and the like, which are left out. */
export const encodeThrown = (value: unknown, classes: readonly DataClass[] = []): Wire =>
  new Encoder("thrown", classes).encode(value);

export function bytesOf(data: ArrayBufferView | ArrayBufferLike): Buffer {
  return ArrayBuffer.isView(data)
    ? Buffer.from(data.buffer, data.byteOffset, data.byteLength)
    : Buffer.from(data);
}

class Encoder {
  readonly #ancestors: object[] = [];
  #isInInstance = false;

  constructor(
    private readonly role: "result" | "argument" | "thrown",
    private readonly classes: readonly DataClass[],
  ) {}

  encode(value: unknown): Wire {
    switch (typeof value) {
      case "string":
        return LONE_SURROGATE.test(value) ? typed("utf16", Buffer.from(value, "utf16le")) : value;
      case "bigint":
        return typed("bigint", String(value));
      case "function":
      case "symbol":
        return this.#opaque(typeof value);
      case "object": {
        if (value === null) return null;
        if (this.#ancestors.includes(value)) return this.#opaque("cycle");
        this.#ancestors.push(value);
        const wire = this.#object(value);
        this.#ancestors.pop();
        return wire;
      }
      default:
        return value as Wire;
    }
  }

  #object(value: Loose): Wire {
    if (Array.isArray(value)) return this.#list(value);
    const prototype = Object.getPrototypeOf(value);
    if (prototype === null || Object.getPrototypeOf(prototype) === null) return this.#fields(value);
    if (Buffer.isBuffer(value)) return Buffer.from(value);
    const tag = value[Symbol.toStringTag];
    if (ArrayBuffer.isView(value)) return typed(tag, Buffer.from(bytesOf(value)));
    if (types.isArrayBuffer(value)) return typed(tag, Buffer.from(bytesOf(value)));
    if (types.isDate(value)) return typed("Date", value.getTime());
    if (types.isMap(value)) return typed("Map", this.#list(value));
    if (types.isSet(value)) return typed("Set", this.#list(value));
    if (types.isRegExp(value)) return typed("RegExp", this.#list([value.source, value.flags]));
    if (tag === "URL" || tag === "URLSearchParams") return typed(tag, String(value));
    if (tag === "Headers") return typed(tag, this.#list(value as Headers));
    if (isError(value))
      return typed("Error", this.#fields(describeError(value, this.role !== "argument")));
    return this.#instance(value, prototype);
  }

  #instance(value: Loose, prototype: object): Wire {
    const name = value.constructor?.name ?? "Object";
    if (this.classes.some((listed) => listed.prototype === prototype))
      return typed("object", this.#fields({ class: name, fields: { ...value } }));
    if (this.role === "result" || this.#isInInstance) return this.#opaque(name);
    this.#isInInstance = true;
    const fields =
      typeof value.toJSON === "function"
        ? value.toJSON()
        : Object.fromEntries(Object.entries(value).filter(([key]) => !key.startsWith("_")));
    const wire = typed("object", this.#fields({ class: name, fields }));
    this.#isInInstance = false;
    return wire;
  }

  #opaque(name: string): Wire {
    if (this.role !== "result") return typed("opaque", name);
    throw new TypeError(`a replay could not rebuild its ${name}`);
  }

  #list(items: Iterable<unknown>): Wire {
    const wire: Wire[] = [Tag.List];
    for (const item of items) wire.push(this.encode(item));
    return wire;
  }

  #fields(object: Loose): Wire {
    const wire: Wire[] = [Tag.Map];
    for (const key of Object.keys(object)) wire.push(key, this.encode(object[key]));
    return wire;
  }
}

// biome-ignore lint/suspicious/noExplicitAny: the caller knows what it recorded.
export function decode(wire: Wire, classes: readonly DataClass[] = []): any {
  if (!Array.isArray(wire)) return wire;
  if (wire[0] === Tag.List) return wire.slice(1).map((item) => decode(item, classes));
  if (wire[0] === Tag.Typed) return rebuild(wire[1] as string, decode(wire[2], classes), classes);
  const entries: [PropertyKey, unknown][] = [];
  for (let at = 1; at < wire.length; at += 2)
    entries.push([String(wire[at]), decode(wire[at + 1], classes)]);
  // Unlike assignment, this takes `__proto__` for an ordinary key.
  return Object.fromEntries(entries);
}

// biome-ignore lint/suspicious/noExplicitAny: each type knows its own data.
function rebuild(name: string, data: any, classes: readonly DataClass[]): unknown {
  if (VIEWS.has(name)) return new (globalThis as Loose)[name](new Uint8Array(data).buffer);
  switch (name) {
    case "ArrayBuffer":
      return new Uint8Array(data).buffer;
    case "utf16":
      return data.toString("utf16le");
    case "bigint":
      return BigInt(data);
    case "Date":
    case "datetime":
      return new Date(data);
    case "Map":
      return new Map(data);
    case "Set":
      return new Set(data);
    case "RegExp":
      return new RegExp(data[0], data[1]);
    case "URL":
      return new URL(data);
    case "URLSearchParams":
      return new URLSearchParams(data);
    case "Headers":
      return new Headers(data);
    case "Error":
      return rebuildError(data, classes);
    case "object": {
      const listed = classes.find((candidate) => candidate.name === data.class);
      return listed ? Object.setPrototypeOf(data.fields, listed.prototype) : data.fields;
    }
    case "opaque":
      return undefined;
    // Another language's type, such as a tuple or a decimal.
    default:
      return data;
  }
}
