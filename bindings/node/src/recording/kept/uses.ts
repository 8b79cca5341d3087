/**
 * Finds where a script may use a function that it took before the hooks were in, as in
 * `const { randomUUID } = require("node:crypto")`. It errs towards too many: each is checked later.
 */

/** A use of `name`, which is a variable or else a property of `holder`. */
export interface Use {
  offset: number;
  name: string;
  holder?: string;
}

const DRAWS = "random(?:UUID|Bytes|Int|Fill|FillSync)|getRandomValues";
const OTHERS = "(?:set|clear)(?:Timeout|Interval|Immediate)|fetch|hrtime|uptime|Date";
const NAME = "[\\w$]+";

/** One of the functions, where an expression ends with it and does not call it. */
const MENTION = new RegExp(
  `\\b(?:${DRAWS}|${OTHERS}|Date\\.now|Math\\.random|hrtime\\.bigint)(?=\\)? *(?:[;,\\r\\n}]|\\|\\||$))`,
  "g",
);
/** What comes before it, if it is being kept. Group 1 is there for a property. */
const KEEPER = new RegExp(`(?:(\\.)?(${NAME}) *=|(${NAME}) *:)(?![=>])[^=;,{}]*$`);
const PATTERN = /\{([\w$\s,:]+)\}\s*=[^=;\n]{0,60}?(?:crypto|timers|date|math|process|global)/gi;
const PATTERN_MEMBER = new RegExp(
  `(?:^|,)\\s*(${DRAWS}|${OTHERS}|now|random|bigint)\\s*(?::\\s*(${NAME})\\s*)?(?=,|$)`,
  "g",
);
/** A module may hand these to another inside an object, as `uuid` does. */
const DRAW_CALL = new RegExp(`\\.(${DRAWS})\\b`, "g");
const HOLDER = /[\w$]+(?:\.[\w$]+)*$/;
/** These have the hook itself. */
const HOOKED_HOLDER = /crypto|^(?:Date|Math|globalThis|performance|process|timers)$/i;

const LOOK_BACK = 120;
/** A name that is used more often than this is a minifier's, and stands for many things. */
const MOST_USES = 100;

export function usesOfKept(source: string): Use[] {
  const before = (offset: number) => source.slice(Math.max(offset - LOOK_BACK, 0), offset);
  const variables = new Set<string>();
  const properties = new Set(Array.from(source.matchAll(DRAW_CALL), ([, name]) => name));
  for (const { index } of source.matchAll(MENTION)) {
    const [, dot, assigned, key] = KEEPER.exec(before(index)) ?? [];
    if (assigned ?? key) (dot || key ? properties : variables).add(assigned ?? key);
  }
  for (const [, members] of source.matchAll(PATTERN))
    for (const [, key, name = key] of members.matchAll(PATTERN_MEMBER)) variables.add(name);

  const find = (lead: string, name: string) => {
    const use = new RegExp(`${lead}${name.replaceAll("$", "\\$")}(?![\\w$]| *=[^=])`, "g");
    const offsets = Array.from(source.matchAll(use), ({ index }) => index);
    return offsets.length > MOST_USES ? [] : offsets;
  };
  const uses: Use[] = [];
  for (const name of variables)
    for (const offset of find("(?<![.\\w$])", name)) uses.push({ offset, name });
  for (const name of properties) {
    for (const offset of find("\\.", name)) {
      const holder = HOLDER.exec(before(offset))?.[0];
      if (holder !== undefined && !HOOKED_HOLDER.test(holder)) uses.push({ offset, name, holder });
    }
  }
  // Not those in comments, as far as a line's start shows.
  return uses.filter(({ offset }) => !/\n\s*(?:\*|\/\/)[^\n]*$/.test(before(offset)));
}
