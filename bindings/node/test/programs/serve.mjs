import { once } from "node:events";
import { createServer } from "node:http";

/** Serves on a free loopback port until the test ends, and gives the URL. */
export async function serve(context, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  context.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}
