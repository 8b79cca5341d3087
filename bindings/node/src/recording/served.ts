/** The two ends of a served request that recording and replaying share: its body, and its answer. */

import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";

import type { Loose } from "../fake/target.js";
import { outside } from "./session.js";

export interface ReplayedResponse {
  status: number;
  /** Those that the program set. Node adds `Date` and its kin later. */
  headers: OutgoingHttpHeaders;
  body: Buffer;
  /** False if the client went away first. */
  isComplete: boolean;
}

export function feed(request: IncomingMessage, body: Buffer | undefined): void {
  if (body?.length) request.push(body);
  request.push(null);
}

/** Calls back when the program ends `response`, with the first `mostBytes` of its body. */
export function onAnswer(
  response: ServerResponse,
  mostBytes: number,
  done: (answer: ReplayedResponse) => void,
) {
  const { write, end, emit, writeHead } = response as Loose;
  const chunks: Buffer[] = [];
  let length = 0;
  let given: OutgoingHttpHeaders = {};
  const keep = (chunk: unknown, encoding: unknown) => {
    const isData = typeof chunk === "string" || ArrayBuffer.isView(chunk);
    if (!isData || length >= mostBytes) return;
    const text = typeof encoding === "string" ? (encoding as BufferEncoding) : undefined;
    chunks.push(Buffer.from(chunk as string, text));
    length += chunks[chunks.length - 1].length;
  };
  Object.assign(response, {
    writeHead(...args: unknown[]) {
      const headers = args.at(-1);
      if (typeof headers === "object" && headers !== null && !Array.isArray(headers))
        given = Object.fromEntries(
          Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
        );
      return writeHead.apply(response, args);
    },
    write(...args: unknown[]) {
      const result = write.apply(response, args);
      keep(args[0], args[1]);
      return result;
    },
    end(...args: unknown[]) {
      const hadEnded = response.writableEnded;
      const result = end.apply(response, args);
      if (hadEnded) return result;
      keep(args[0], args[1]);
      const headers = { ...response.getHeaders(), ...given };
      done({ status: response.statusCode, headers, body: Buffer.concat(chunks), isComplete: true });
      return result;
    },
    // When these come is up to the client, and the answer no longer depends on them.
    emit: (...args: unknown[]) =>
      args[0] === "finish" || args[0] === "close"
        ? outside(() => emit.apply(response, args))
        : emit.apply(response, args),
  });
}
