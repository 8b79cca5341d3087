/**
 * An HTTP exchange as a recorded call. A body is recorded whole, so that no secret in it is split,
 * and with its head unless it is slow to come. Only an open-ended one is recorded line by line.
 */

import zlib from "node:zlib";

import { real } from "../real.js";
import { addon } from "./addon.js";
import type { Session } from "./session.js";

export interface HttpRequest {
  method: string;
  url: string;
  headers: [string, string][];
  body: Buffer | null;
}

interface HttpResponse {
  status: number;
  statusText: string;
  headers: [string, string][];
  /** Absent if the body follows in calls of its own. */
  body?: Buffer | null;
  url?: string;
  redirected?: boolean;
  type?: string;
  /** `fetch` unpacks a compressed body, and keeps the headers that say it is packed. */
  decoded?: boolean;
}

const BOUNDS = addon.httpBounds();
const UNPACK = new Map([
  ["gzip", zlib.gunzipSync],
  ["deflate", zlib.inflateSync],
  ["br", zlib.brotliDecompressSync],
]);

export async function exchange(
  session: Session,
  args: HttpRequest,
  send: () => Promise<Response>,
  signal?: AbortSignal,
): Promise<Response> {
  let source: BodySource | undefined;
  const call = { kind: "http", name: `${args.method} ${args.url}`, args } as const;
  const head = await orAborted(
    signal,
    session.perform(call, async (): Promise<HttpResponse> => {
      const response = await send();
      source = response.body ? new BodySource(response) : undefined;
      const body = source ? await source.ifPrompt() : null;
      const { status, statusText, url, redirected, type } = response;
      const headers = [...response.headers];
      return {
        status,
        statusText,
        headers,
        ...(body !== undefined && { body }),
        url,
        redirected,
        type,
        decoded: true,
      };
    }),
  );
  const body = head.body === undefined ? following(session, source, signal) : unpacked(head);
  return toResponse(head, args, body);
}

/** The program may compare what it catches with the reason that it gave. */
function orAborted<Result>(signal: AbortSignal | undefined, outcome: Promise<Result>) {
  return signal === undefined ? outcome : outcome.finally(() => signal.throwIfAborted());
}

class BodySource {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #isWhole: boolean;
  readonly #isStream: boolean;
  #held: Uint8Array[] = [];
  #heldBytes = 0;
  #hasEnded = false;
  #reading: Promise<void> | undefined;

  constructor({ body, headers }: Response) {
    const framing = addon.framingOf(
      headers.get("content-type") ?? "",
      headers.has("content-length"),
    );
    this.#reader = (body as ReadableStream<Uint8Array>).getReader();
    this.#isStream = framing === "stream";
    this.#isWhole = framing === "whole";
  }

  /** The whole body, if it comes promptly. Otherwise `next` gives it. */
  async ifPrompt(): Promise<Buffer | undefined> {
    if (this.#isStream) return undefined;
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<false>((resolve) => {
      timer = real.setTimeout(resolve, BOUNDS.responseMs, false);
    });
    // A failure is met again by `next`.
    const more = () =>
      this.#more().then(
        () => true,
        () => false,
      );
    let isPrompt = true;
    while (isPrompt && this.#hasRoom()) isPrompt = await Promise.race([late, more()]);
    real.clearTimeout(timer);
    return this.#hasEnded ? this.#take(this.#heldBytes) : undefined;
  }

  /** The next part, or null at the end. */
  async next(): Promise<Buffer | null> {
    while (this.#hasRoom()) {
      const lines = this.#isWhole ? undefined : this.#takeLines();
      if (lines) return lines;
      await this.#more();
    }
    return this.#heldBytes === 0 ? null : this.#take(this.#heldBytes);
  }

  cancel(reason: unknown): void {
    this.#reader.cancel(reason).catch(() => {});
  }

  #hasRoom(): boolean {
    return !this.#hasEnded && this.#heldBytes < BOUNDS.responseBytes;
  }

  #more(): Promise<void> {
    this.#reading ??= this.#reader.read().then(({ value }) => {
      this.#reading = undefined;
      this.#hasEnded = value === undefined;
      if (value) this.#held.push(value);
      this.#heldBytes += value?.length ?? 0;
    });
    return this.#reading;
  }

  #takeLines(): Buffer | undefined {
    if (!this.#held.some((chunk) => chunk.includes(0x0a))) return undefined;
    return this.#take(Buffer.concat(this.#held).lastIndexOf(0x0a) + 1);
  }

  #take(length: number): Buffer {
    const all = Buffer.concat(this.#held);
    this.#held = [all.subarray(length)];
    this.#heldBytes -= length;
    return all.subarray(0, length);
  }
}

function following(session: Session, source: BodySource | undefined, signal?: AbortSignal) {
  const call = { kind: "http-body", name: "receive", args: null } as const;
  let isCancelled = false;
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const next = () => (source as BodySource).next();
        const part = await orAborted(signal, session.perform(call, next));
        if (isCancelled) return;
        if (part === null) controller.close();
        else controller.enqueue(new Uint8Array(part));
      },
      cancel(reason) {
        isCancelled = true;
        source?.cancel(reason);
      },
    },
    { highWaterMark: 0 },
  );
}

/** Other languages record a body as it was sent. */
function unpacked({ body = null, headers, decoded }: HttpResponse): Buffer | null {
  if (decoded || !body?.length) return body;
  const unpack = UNPACK.get(new Headers(headers).get("content-encoding") ?? "");
  return unpack ? unpack(body, { maxOutputLength: BOUNDS.responseBytes }) : body;
}

function toResponse(
  head: HttpResponse,
  { url }: HttpRequest,
  body: Buffer | ReadableStream | null,
) {
  const { status, statusText, headers, redirected = false, type = "basic" } = head;
  // The constructor refuses some of what a server may send.
  const isOrdinary = status >= 200 && status <= 599 && /^[\t -~]*$/.test(statusText);
  const init = isOrdinary ? { status, statusText, headers } : { headers };
  const response = new Response([204, 205, 304].includes(status) ? null : body, init);
  const odd = isOrdinary ? {} : { status, statusText, ok: status >= 200 && status < 300 };
  return withFields(response, { url: head.url ?? url, redirected, type, ...odd });
}

function withFields(response: Response, fields: object): Response {
  const clone = () => withFields(Response.prototype.clone.call(response), fields);
  for (const [name, value] of Object.entries({ ...fields, clone }))
    Object.defineProperty(response, name, { value, configurable: true });
  return response;
}
