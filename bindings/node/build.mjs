// Builds the package into lib/: the addon, the preload where there is one, and the JavaScript.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = dirname(fileURLToPath(import.meta.url));
const root = join(here, "../..");
const lib = join(here, "lib");

/** Builds a dynamic library with cargo, and puts it in lib/ under `name`. */
function buildLibrary(manifest, name, ...flags) {
  const args = [
    "build",
    "--release",
    "--message-format=json-render-diagnostics",
    "--manifest-path",
    manifest,
    ...flags,
  ];
  const options = {
    cwd: root,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
    stdio: ["ignore", "pipe", "inherit"],
  };
  const messages = execFileSync("cargo", args, options)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const built = messages.findLast(({ target }) => target?.kind.includes("cdylib"));
  // Writing over a library that a process has loaded would crash that process.
  const staged = join(lib, `${name}.new`);
  copyFileSync(
    built.filenames.find((file) => /\.(so|dylib|dll)$/.test(file)),
    staged,
  );
  renameSync(staged, join(lib, name));
}

/** Each entry is one file: it loads faster, and a runner that resets modules cannot split it in two. */
function bundle(entry, name, options = {}) {
  return build({
    entryPoints: [join(here, "src", entry)],
    outfile: join(lib, name),
    absWorkingDir: join(here, "src"),
    bundle: true,
    format: "cjs",
    platform: "node",
    target: "node20",
    packages: "external",
    // A plain object, so that a default import gets all of it, whoever compiles that import.
    footer: { js: "module.exports = { ...module.exports };" },
    ...options,
  });
}

mkdirSync(lib, { recursive: true });
buildLibrary(join(here, "native/Cargo.toml"), "tickline.node");
if (process.platform === "linux") {
  const flags = ["--target-dir", join(root, "target/preload")];
  buildLibrary(join(root, "bindings/preload/Cargo.toml"), "libtickline_preload.so", ...flags);
}
await Promise.all([
  bundle("index.ts", "index.js", {
    // Parsing is a third of loading. Names stay, and lines stay short, for the sake of stacks.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
  }),
  bundle("recording/bundle.ts", "recording.js"),
  bundle("warp/index.ts", "warp.js"),
  bundle("runners/jest.ts", "jest.js"),
  bundle("runners/vitest.ts", "vitest.js"),
]);
const typescript = dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
execFileSync(process.execPath, [join(typescript, "bin/tsc"), "--project", root], {
  stdio: "inherit",
});
