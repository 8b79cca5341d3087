import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

export const PACKAGE = JSON.stringify(createRequire(import.meta.url).resolve("tickline"));

/** Runs the body of an async function in a process of its own, and gives what it prints. */
export function run(body, ...flags) {
  const source = `const tickline = require(${PACKAGE}); (async () => { ${body} })();`;
  const options = { encoding: "utf8", timeout: 300_000 };
  return execFileSync(process.execPath, ["--expose-gc", ...flags, "-e", source], options).trim();
}
