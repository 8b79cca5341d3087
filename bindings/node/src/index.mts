// The types of `entries/index.mjs`.

export * from "./index.js";
export { default } from "./index.js";
