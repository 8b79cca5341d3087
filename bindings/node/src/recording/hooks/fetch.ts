/** `fetch`: turns its arguments into a recorded request. */

import type { Callback } from "../../timer.js";
import { exchange, type HttpRequest } from "../responses.js";
import { callSession, outside, type Session } from "../session.js";
import { bytesOf } from "../values.js";
import type { Hook } from "./layer.js";

/** A form's own boundary is random. */
const BOUNDARY = "tickline-form-boundary";

export function hookFetch(hook: Hook): void {
  hook(globalThis, "fetch", (real) => (...args: Parameters<typeof fetch>) => {
    const session = callSession();
    return session === undefined ? real(...args) : fetchIn(session, real, ...args);
  });
}

async function fetchIn(
  session: Session,
  real: Callback,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  if (
    init == null &&
    typeof input === "string" &&
    /^https?:\/\/[^@]*$/.test(input) &&
    URL.canParse(input)
  ) {
    const args = { method: "GET", url: new URL(input).href, headers: [], body: null };
    return exchange(session, args, () => real(input) as Promise<Response>);
  }
  const request = outside(() => new Request(input, init));
  const { method, url, signal } = request;
  const args: HttpRequest = { method, url, headers: [...request.headers], body: null };
  if (request.body !== null)
    args.body = bodyAtHand(init?.body) ?? (await readBody(session, request));
  if (/^multipart\/form-data/.test(request.headers.get("content-type") ?? "")) nameBoundary(args);
  const send = () =>
    real(request, init && "dispatcher" in init ? { dispatcher: init.dispatcher } : undefined);
  return exchange(session, args, send as () => Promise<Response>, signal);
}

function bodyAtHand(body: RequestInit["body"]): Buffer | undefined {
  if (typeof body === "string" || body instanceof URLSearchParams) return Buffer.from(String(body));
  if (ArrayBuffer.isView(body)) return Buffer.from(bytesOf(body));
  return undefined;
}

/** How long reading takes varies, so its end is an event. A replay reads the body too, to compare it. */
async function readBody(session: Session, request: Request): Promise<Buffer> {
  const reading = request.clone().arrayBuffer();
  const settled = reading.then(
    () => null,
    () => null,
  );
  await session.perform({ kind: "http-body", name: "send", args: null }, () => settled);
  return Buffer.from(await reading);
}

function nameBoundary(args: HttpRequest): void {
  const type = args.headers.find(([name]) => name === "content-type") as [string, string];
  const boundary = /boundary=(-+formdata-undici-\d+)$/.exec(type[1])?.[1];
  if (boundary === undefined || args.body === null) return;
  type[1] = type[1].replace(boundary, BOUNDARY);
  args.body = Buffer.from(args.body.toString("latin1").replaceAll(boundary, BOUNDARY), "latin1");
}
