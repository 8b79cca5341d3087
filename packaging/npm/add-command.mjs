// Builds the `tickline` command into the package's lib/bin/, from where it finds the preload in lib/.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const flags = [
  "--path=bindings/cli",
  "--root=bindings/node/lib",
  "--locked",
  "--force",
  "--no-track",
];
execFileSync("cargo", ["install", "--quiet", ...flags], {
  cwd: fileURLToPath(new URL("../..", import.meta.url)),
  stdio: "inherit",
});
