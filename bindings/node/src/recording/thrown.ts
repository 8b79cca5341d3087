/** Errors as data, and rebuilt so that a `catch` takes the branch that it took when recorded. */

import { types } from "node:util";

import type { Loose } from "../fake/target.js";
import type { DataClass } from "./values.js";

const STANDARD = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];

interface ErrorData {
  /** The names of its classes, most derived first. */
  classes: string[];
  name: string;
  message: string;
  stack?: string;
  fields: Loose;
  cause?: unknown;
  errors?: unknown[];
}

export function isError(value: object): value is Error {
  return types.isNativeError(value) || value instanceof Error || value instanceof DOMException;
}

export function describeError(error: Error & Loose, withStack: boolean): ErrorData {
  const classes: string[] = [];
  for (let link = Object.getPrototypeOf(error); link !== null; link = Object.getPrototypeOf(link))
    classes.push(link.constructor?.name);
  return {
    classes: classes.slice(0, -1),
    name: error.name,
    message: error.message,
    ...(withStack && { stack: error.stack }),
    fields: { ...error },
    ...("cause" in error && { cause: error.cause }),
    ...(classes.includes("AggregateError") && { errors: error.errors }),
  };
}

export function rebuildError(data: ErrorData, listed: readonly DataClass[]): Error {
  const { classes, name, message, fields } = data;
  const error = standardError(data);
  const own = listed.find((candidate) => candidate.name === classes[0]);
  if (own) Object.setPrototypeOf(error, own.prototype);
  else if (classes[0] !== error.constructor.name) awaitClass(error, classes);
  const hidden = {
    ...(error.name !== name && { name }),
    stack: data.stack ?? `${name}: ${message}`,
  };
  for (const [key, value] of Object.entries(
    "cause" in data ? { ...hidden, cause: data.cause } : hidden,
  ))
    Object.defineProperty(error, key, { value, configurable: true, writable: true });
  return Object.defineProperties(error, Object.getOwnPropertyDescriptors(fields));
}

function standardError({ classes, name, message, errors = [] }: ErrorData): Error {
  if (classes.includes("DOMException")) return new DOMException(message, name);
  if (classes.includes("AggregateError")) return new AggregateError(errors, message);
  return new (STANDARD.find((standard) => classes.includes(standard.name)) ?? Error)(message);
}

const RECORDED_CLASSES = Symbol.for("tickline.errorClasses");

/**
 * A class cannot be found by its name, but `instanceof` brings it to us: every error class inherits
 * `Error`'s test, which then gives a rebuilt error the prototype that it was recorded with.
 */
function awaitClass(error: Error, classes: string[]): void {
  Object.defineProperty(error, RECORDED_CLASSES, { value: classes });
  if (Object.hasOwn(Error, Symbol.hasInstance)) return;
  const ordinary = Function.prototype[Symbol.hasInstance];
  function hasInstance(this: DataClass, value: Loose | undefined): boolean {
    if (ordinary.call(this, value)) return true;
    if (!types.isNativeError(value) || !(value as Loose)[RECORDED_CLASSES]?.includes(this.name))
      return false;
    return Reflect.setPrototypeOf(value, this.prototype);
  }
  Object.defineProperty(Error, Symbol.hasInstance, { value: hasInstance, configurable: true });
}
