// Answers each request after the milliseconds in its argument, on whatever clock it finds.

import { createServer } from "node:http";
import { attach } from "tickline";

const clock = attach();
const server = createServer(async (_, response) => {
  await clock.sleep(Number(process.argv[2]));
  response.end("answer");
});
server.listen(0, "127.0.0.1", () => process.send(`http://127.0.0.1:${server.address().port}/`));
