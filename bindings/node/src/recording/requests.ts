/** Records a server's requests, each into a file of its own. */

import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { types } from "node:util";

import type { Loose } from "../fake/target.js";
import { real } from "../real.js";
import { describe } from "../times.js";
import { addon } from "./addon.js";
import { holdHooks } from "./hooks/index.js";
import { checkPath, own, type Path, type RecordOptions, rulesOf } from "./options.js";
import { RecordSession } from "./recorder.js";
import { feed, onAnswer } from "./served.js";
import { callSession, sessions } from "./session.js";

export interface RequestOptions extends RecordOptions {
  /** Which recordings to keep. `"failing"` is a status from 500 up, a throw, or no answer. */
  only?: "failing" | ((request: IncomingMessage, response: ServerResponse) => boolean);
  /** Told the path of each recording, once it is whole. */
  onRecorded?: (path: string, request: IncomingMessage) => void;
}

export type Middleware = (
  request: IncomingMessage,
  response: ServerResponse,
  next: () => unknown,
) => unknown;

const BOUNDS = addon.httpBounds();

export function recordRequests(folder: Path, options: RequestOptions = {}): Middleware {
  const { only, onError, onRecorded } = options;
  const [directory, rules] = [checkPath(folder), rulesOf(options.redact)];
  if (only !== undefined && only !== "failing" && typeof only !== "function")
    throw new TypeError(`only must be "failing" or a function, not ${describe(only)}`);
  // For good: putting the hooks in and out for each request would be slow.
  holdHooks();
  const newPath = ({ method }: IncomingMessage) => {
    // tickline: allow, since it only names a file
    const stamp = new Date().toISOString().replace(/[-:]/g, "");
    return join(directory, `${stamp}-${method}-${randomBytes(4).toString("hex")}.mcap`);
  };
  const makeFolder = () => {
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
    } catch {
      // Opening the file fails next, and that is reported.
    }
  };

  return (request, response, next) => {
    if (callSession() !== undefined) return next();
    const path = newPath(request);
    let hasThrown = false;
    const isWanted = () =>
      typeof only === "function"
        ? only(request, response)
        : hasThrown || !response.writableEnded || response.statusCode >= 500;
    const keep = (failure: Error | undefined, bytes?: Buffer) => {
      if (failure) return onError?.(failure);
      if (only !== undefined) {
        if (!isWanted()) return;
        makeFolder();
        try {
          own(() => addon.saveRecording(bytes as Buffer, path));
        } catch (error) {
          real.process.stderr.write(`tickline: ${(error as Error).message}\n`);
          return onError?.(error as Error);
        }
      }
      onRecorded?.(path, request);
    };
    if (only === undefined) makeFolder();
    const session = new RecordSession(only === undefined ? path : undefined, rules, keep);
    recordExchange(session, request, response);
    // The process may be about to die of this.
    const rethrow = (error: unknown) => {
      hasThrown = true;
      session.note("error", error);
      session.end();
      throw error;
    };
    try {
      const result = sessions.run(session, next);
      return types.isPromise(result) ? result.catch(rethrow) : result;
    } catch (error) {
      return rethrow(error);
    }
  };
}

function recordExchange(
  session: RecordSession,
  request: IncomingMessage,
  response: ServerResponse,
) {
  const { method, httpVersion, headers, socket } = request;
  const url = (request as Loose).originalUrl ?? request.url;
  const { remoteAddress, remotePort, encrypted } = socket as Loose;
  const peer = { remoteAddress, remotePort, encrypted };
  const hasBody = "transfer-encoding" in headers || Number(headers["content-length"]) > 0;
  session.input("request", { method, url, httpVersion, headers, peer });
  if (hasBody || !request.complete) holdBody(session, request);
  else session.deliver(() => session.input("request body", null));
  onAnswer(response, BOUNDS.requestBytes, (answer) => {
    session.note("response", answer);
    session.endSoon();
  });
  response.once("close", () => {
    if (response.writableEnded) return;
    session.input("request closed", null);
    session.end();
  });
}

/** The program gets the body, and even the end of an empty one, in a recorded turn. */
function holdBody(session: RecordSession, request: IncomingMessage): void {
  if (request.readableLength > 0 || request.readableDidRead || request.complete) {
    session.refuse("a body that came before recording began", "put recordRequests first");
    return;
  }
  const { push } = request;
  const chunks: Buffer[] = [];
  let length = 0;
  const release = () => {
    real.clearTimeout(timer);
    request.push = push;
    for (const chunk of chunks) request.push(chunk);
  };
  const giveUp = () => {
    session.refuse(
      "a request whose body is large or open-ended",
      "keep this route from recordRequests",
    );
    release();
  };
  const isSized = "content-length" in request.headers;
  const timer = isSized ? undefined : real.setTimeout(giveUp, BOUNDS.requestMs).unref();
  request.push = (chunk: Buffer | null) => {
    if (chunk !== null) {
      chunks.push(chunk);
      length += chunk.length;
      if (length > BOUNDS.requestBytes) giveUp();
      return true;
    }
    real.clearTimeout(timer);
    request.push = push;
    session.deliver(() => {
      const body = Buffer.concat(chunks);
      const headers = { "content-encoding": request.headers["content-encoding"] };
      session.input("request body", { headers, body });
      feed(request, body);
    });
    return false;
  };
}
