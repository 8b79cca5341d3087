import type { Tickline } from "./api.js";
import type { Realm } from "./realm.js";

/** Where a global object keeps its tickline. Runners load modules afresh, and all copies must agree. */
export const OWN_API = Symbol.for("tickline.api@0.1.0");

export type OwnApi = Tickline & { readonly realm: Realm };
