/** Replays a recorded request with no server. */

import { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { Duplex } from "node:stream";

import { timelineOf } from "./mocks.js";
import { checkFunction, openRecording, type Path, type ReplayOptions } from "./options.js";
import { ReplaySession } from "./replayer.js";
import { checkNotNested } from "./runs.js";
import { feed, onAnswer, type ReplayedResponse } from "./served.js";

export async function replayRequest(
  recording: Path | Uint8Array,
  handler: (request: IncomingMessage, response: ServerResponse) => unknown,
  options: ReplayOptions = {},
): Promise<ReplayedResponse> {
  checkFunction(handler, "replayRequest");
  checkNotNested("replay");
  const opened = openRecording(recording);
  const session = new ReplaySession(opened, options);
  const sent = timelineOf(opened).find(({ operationName }) => operationName === "request body");
  const bodyLength = Object(sent?.value).body?.length;
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const request = new IncomingMessage(socket as Socket);
  let response: ServerResponse;
  const serve = (resolve: (answer: ReplayedResponse) => void, reject: (error: unknown) => void) => {
    session.onInput = async (name, value) => {
      const { method, url, httpVersion, headers, peer, body } = Object(value);
      if (name === "request body") {
        request.complete = true;
        return feed(request, body);
      }
      if (name !== "request") {
        const status = response?.statusCode;
        return resolve({ status, headers: {}, body: Buffer.alloc(0), isComplete: false });
      }
      try {
        const { remoteAddress, remotePort, encrypted } = peer;
        // Redaction may have changed it.
        if (bodyLength && "content-length" in headers)
          headers["content-length"] = String(bodyLength);
        const [httpVersionMajor, httpVersionMinor] = httpVersion.split(".").map(Number);
        const rawHeaders = Object.entries(headers).flat();
        Object.assign(socket, { remoteAddress, remotePort, encrypted, setTimeout() {} });
        Object.assign(request, {
          method,
          url,
          headers,
          rawHeaders,
          httpVersion,
          httpVersionMajor,
          httpVersionMinor,
        });
        response = new ServerResponse(request);
        response.assignSocket(socket as Socket);
        onAnswer(response, Number.POSITIVE_INFINITY, resolve);
        await handler(request, response);
      } catch (error) {
        reject(error);
      }
    };
  };
  return await session.run(() => new Promise(serve));
}
