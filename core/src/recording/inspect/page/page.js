// Recorded text goes only into `textContent` and `fillText`, never into markup.

const AXIS = 26;
const LINE = 22;
const MOST_LINES = 8;
const MOST_LISTED = 300;
const MARGIN = 12;
const COLORS = {
  timers: "#3d74d6",
  effects: "#1d8a66",
  faults: "#d1432f",
  inputs: "#8a57cf",
  state: "#b9770e",
  reads: "#76808f",
};
const ROW_OF = {
  arm: "timers",
  fire: "timers",
  cancel: "timers",
  call: "effects",
  complete: "effects",
  fault: "faults",
  input: "inputs",
  checkpoint: "state",
  note: "state",
  read: "reads",
  draw: "reads",
};
const UNITS = [
  ["d", 864e11],
  ["h", 36e11],
  ["m", 6e10],
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
  ["ns", 1],
];
const STEPS = [1, 1e3, 1e6]
  .flatMap((unit) => [1, 2, 5, 10, 20, 50, 100, 200, 500].map((count) => count * unit))
  .concat([1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200].map((s) => s * 1e9))
  .concat([1, 2, 5, 10, 30, 100, 365, 3650, 36500].map((days) => days * 864e11));

const byId = (id) => document.getElementById(id);
const canvas = byId("canvas");
const data = JSON.parse(byId("data").textContent);
const events = data.events.map(([sequence, at, date, host, type, name, of, failed, text]) => ({
  sequence,
  at,
  date,
  host,
  type,
  name,
  of,
  failed,
  text,
}));
const length = Math.max(events.at(-1)?.at ?? 0, 1000);
const rows = layOut(gather());
const view = { from: 0, to: length, chosen: undefined };

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function duration(ns) {
  let [rest, text] = [Math.round(ns), ""];
  for (const [unit, size] of UNITS) {
    if (size <= 1e9 && rest >= size) return `${text}${Number((rest / size).toFixed(9))}${unit}`;
    if (rest >= size) [text, rest] = [`${text}${Math.floor(rest / size)}${unit}`, rest % size];
  }
  return text || "0";
}

/** Joins each timer's and call's events into one item. */
function gather() {
  const items = new Map();
  for (const event of events) {
    event.isMatch = true;
    event.item = items.get(event.of);
    if (event.item) {
      event.item.events.push(event);
      event.item.to = event.at;
      event.name = event.item.events[0].name;
    } else {
      const isSpan = event.type === "arm" || event.type === "call";
      event.item = { events: [event], from: event.at, to: isSpan ? length : event.at, isSpan };
      items.set(event.sequence, event.item);
    }
  }
  return items.values();
}

/** Makes a lane for each host, with a row for each kind of item, and stacks spans that overlap. */
function layOut(items) {
  const lanes = new Map();
  for (const item of items) {
    const { host, type } = item.events[0];
    if (!lanes.has(host)) {
      lanes.set(
        host,
        new Map(Object.keys(COLORS).map((kind) => [kind, { kind, items: [], ends: [] }])),
      );
    }
    const row = lanes.get(host).get(ROW_OF[type]);
    const free = row.ends.findIndex((end) => end <= item.from);
    item.line = free >= 0 ? free : Math.min(row.ends.length, MOST_LINES - 1);
    row.ends[item.line] = Math.max(item.to, row.ends[item.line] ?? 0);
    row.items.push(item);
  }
  const placed = [];
  let top = AXIS;
  for (const host of [...lanes.keys()].sort()) {
    const [lane, names] = [element("div", "", "lane"), element("div", "")];
    lane.append(element("h2", host || (lanes.size > 1 ? "(common)" : "program")), names);
    byId("labels").append(lane);
    const used = [...lanes.get(host).values()].filter((row) => row.items.length > 0);
    top += 1;
    for (const row of used) {
      const height = row.ends.length * LINE + 4;
      names.appendChild(element("p", row.kind)).style.height = `${height}px`;
      placed.push({ ...row, top, height, startsLane: row === used[0] });
      top += height;
    }
  }
  canvas.style.height = `${top}px`;
  return placed;
}

const nsPerPixel = (width) => (view.to - view.from) / (width - 2 * MARGIN);
const timeAt = (x) => view.from + (x - MARGIN) * nsPerPixel(canvas.clientWidth);

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const scale = nsPerPixel(width);
  const x = (at) => Math.max(-9, Math.min(width + 9, MARGIN + (at - view.from) / scale));
  const ink = getComputedStyle(document.body).color;
  const paint = (color, alpha) => Object.assign(pen, { fillStyle: color, globalAlpha: alpha });
  const room = 60 + 7 * duration(view.to).length * Math.min(1, view.from / (view.to - view.from));
  const step = STEPS.find((size) => size / scale >= room) ?? STEPS.at(-1);
  for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
    paint(ink, 0.1).fillRect(x(tick * step), 6, 1, height);
    paint(ink, 0.7).fillText(duration(tick * step), x(tick * step) + 4, 17);
  }
  for (const row of rows) {
    if (row.startsLane) paint(ink, 0.15).fillRect(0, row.top - 1, width, 1);
    // Of many items on one pixel, one is enough.
    const drawn = new Set();
    const labelledTo = [];
    for (const [index, item] of row.items.entries()) {
      if (item.to < view.from || item.from > view.to) continue;
      const [left, right, y] = [x(item.from), x(item.to), row.top + 3 + item.line * LINE];
      const [first, last] = [item.events[0], item.events.at(-1)];
      const strength = item.events.some((event) => event.isMatch) ? 1 : 0.2;
      const key = `${left | 0} ${right | 0} ${y} ${strength} ${last.failed}`;
      if (drawn.has(key) && item !== view.chosen) continue;
      drawn.add(key);
      const color = item === view.chosen ? ink : last.failed ? COLORS.faults : COLORS[row.kind];
      paint(color, strength * (last.type === "cancel" ? 0.12 : 0.28));
      pen.fillRect(left, y, right - left, LINE - 3);
      paint(color, strength);
      for (const event of item.isSpan ? item.events.slice(1) : item.events) {
        pen.fillRect(x(event.at) - 1, y, 2, LINE - 3);
      }
      if (item.isSpan) pen.fillRect(left, y, 1, LINE - 3);
      const end = item.isSpan ? right : x(row.items[index + 1]?.from ?? Infinity);
      // Spans that found no free line overlap on the last.
      if (left < labelledTo[item.line]) continue;
      labelledTo[item.line] = end;
      label(paint(ink, strength), first.name, Math.max(left, 0) + 5, y + 13, end - 4);
    }
  }
}

function label(pen, text, left, y, right) {
  if (right - left < 30) return;
  const fits = Math.floor((text.length * (right - left)) / pen.measureText(text).width);
  pen.fillText(fits >= text.length ? text : `${text.slice(0, Math.max(fits - 2, 1))}…`, left, y);
}

function list() {
  const matches = events.filter((event) => event.isMatch);
  const inView = matches.filter((event) => event.at >= view.from && event.at <= view.to);
  const lines = inView.slice(0, MOST_LISTED).map((event) => {
    const place = `${`#${event.sequence}`.padEnd(8)}${`+${duration(event.at)}`.padEnd(16)}`;
    const text = `${event.host && `[${event.host}] `}${event.text.slice(0, 300)}`;
    const button = element(
      "button",
      `${place} ${text}`,
      event.item === view.chosen ? "chosen" : "",
    );
    button.onclick = () => choose(event.item);
    const line = element("li", "");
    line.append(button);
    return line;
  });
  byId("list").replaceChildren(...lines);
  const more = inView.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
  const noun = byId("search").value ? "matches" : "events";
  byId("count").textContent = `${inView.length} of ${matches.length} ${noun} in view${more}`;
}

function choose(item) {
  view.chosen = item;
  const parts = (item?.events ?? []).slice(0, MOST_LISTED).map((event) => {
    const after = event.at > item.from ? `  (${duration(event.at - item.from)} later)` : "";
    return `#${event.sequence}  ${event.date}${after}\n${event.text}`;
  });
  byId("detail").textContent = parts.join("\n\n") || "Select an event.";
  show(view.from, view.to);
}

function show(from, to) {
  const span = Math.min(Math.max(to - from, 100, length * 1e-12), length);
  view.from = Math.min(Math.max(from, 0), length - span);
  view.to = view.from + span;
  draw();
  list();
}

function zoom(factor, around = view.chosen?.from ?? (view.from + view.to) / 2) {
  show(around - (around - view.from) * factor, around + (view.to - around) * factor);
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  const sequence = /^#\d+$/.test(query) && Number(query.slice(1));
  for (const event of events) {
    event.isMatch = sequence
      ? event.sequence === sequence || event.of === sequence
      : `${event.host} ${event.name} ${event.text}`.toLowerCase().includes(query);
  }
  show(view.from, view.to);
}

function itemAt(x, y) {
  const row = rows.find(({ top, height }) => y >= top && y < top + height);
  const [from, to] = [timeAt(x - 4), timeAt(x + 4)];
  const line = row && Math.min(Math.floor((y - row.top) / LINE), row.ends.length - 1);
  return row?.items.findLast((item) => item.line === line && item.from <= to && item.to >= from);
}

canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(1.002 ** event.deltaY, timeAt(event.offsetX));
};
canvas.onpointerdown = (down) => {
  const [{ from, to }, scale] = [view, nsPerPixel(canvas.clientWidth)];
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = ({ clientX }) => {
    const shift = (down.clientX - clientX) * scale;
    show(from + shift, to + shift);
  };
  canvas.onpointerup = canvas.onpointercancel = (up) => {
    canvas.onpointermove = null;
    if (Math.abs(up.clientX - down.clientX) < 3) choose(itemAt(up.offsetX, up.offsetY));
  };
};
byId("search").oninput = search;
byId("zoom-in").onclick = () => zoom(0.5);
byId("zoom-out").onclick = () => zoom(2);
byId("fit").onclick = () => show(0, length);
window.onresize = draw;

document.title = byId("title").textContent = data.title;
byId("summary").textContent = events.length
  ? `${events.length} events over ${duration(events.at(-1).at)}, from ${events[0].date}${data.isAll ? "" : "; later ones did not fit"}`
  : "no events";
show(0, length);
