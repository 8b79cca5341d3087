// The same program as portable.py: `record FILE URL`, `replay FILE URL` or `show FILE`.

const tickline = require("tickline");

const [mode, path, url] = process.argv.slice(2);
const lookUp = tickline.effect("look up", async (id, options) => {
  if (id < 0) throw new RangeError("no such id");
  return {
    id,
    options,
    luck: Math.random(),
    picture: Buffer.from([0, 255]),
    at: new Date(1e12),
    big: 2n ** 130n,
  };
});

async function program() {
  const { luck, picture, at, big } = await lookUp(7, { deep: [true, null, 0.5] });
  const failure = await lookUp(-1, null).catch(({ message }) => message);
  const { rate } = await (await fetch(`${url}/quote`)).json();
  return [luck, picture.toString("hex"), at.getTime(), String(big), failure, rate];
}

if (mode === "show") {
  const timeline = new tickline.ReplayEngine(path).getTimeline();
  console.log(JSON.stringify(timeline.map(({ type, operationName }) => [type, operationName])));
} else {
  tickline[mode](path, program).then((result) => console.log(JSON.stringify(result)));
}
