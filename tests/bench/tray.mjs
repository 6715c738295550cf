// The shipped app in the tray, beside a bare Tauri window. Only one of them runs at a time, since
// PSS divides shared pages. `scripts/bench tray` runs this.

import assert from "node:assert/strict";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { firstRun } from "../support/desktop.mjs";
import { Bridge } from "../support/outsider.mjs";
import { hasRenewed } from "../support/proc.mjs";
import { binary, python, until } from "../support/processes.mjs";
import { trayMenu } from "../support/menu.mjs";
import { benchmark, columns, spread, table } from "./report.mjs";
import { usage } from "./usage.mjs";

const ROUNDS = Number(process.argv[2] ?? 3);
const [SETTLE_MS, IDLE_SECONDS] = [1000, 5];
const BARE_COLOUR = "123456";

/** Runs in the page: where on the screen the first argument is, once that has been painted. */
async function placeOfField() {
  for (let frame = 0; frame < 30; frame++) await new Promise(requestAnimationFrame);
  const { x, y, height } = document.querySelector(".field").getBoundingClientRect();
  // Its name alone: long text and round corners are smoothed differently from one paint to the next.
  return [window.screenX + x + 10, window.screenY + y + 4, 100, height - 8].map(Math.floor);
}

/** Follows what a part of the screen shows, as `{ at, checksum, colour }`, until it is stopped. */
async function watch(desktop, place) {
  const watcher = desktop.spawn(python(), [join(import.meta.dirname, "screen.py"), ...place]);
  const seen = [];
  createInterface({ input: watcher.child.stdout }).on("line", (line) => {
    const [at, checksum, colour] = line.split(" ");
    seen.push({ at: Number(at), checksum, colour });
  });
  await until("the screen", () => seen.length > 0);
  return { seen, stop: watcher.stop };
}

async function idle({ child }) {
  await sleep(SETTLE_MS);
  const used = await usage(child.pid, IDLE_SECONDS);
  assert.equal(child.exitCode ?? child.signalCode, null);
  return used;
}

await benchmark(async (t) => {
  const { home, desktop, app } = await firstRun(t);
  const hasLeft = () =>
    until("the app to end", async () => !/sayso/i.test(await desktop.namesOnBus()));

  // The shipped app cannot be driven, so its review is known by the pixels of this one.
  await new Bridge(home).submit(Bridge.call({ memo: "Office chairs, second instalment" }));
  await app.shows("Office chairs", ".field");
  const place = await app.evaluate(placeOfField);
  const model = await watch(desktop, place);
  await model.stop();
  await app.close();
  await hasLeft();

  /** `act` resolves to the time at which it acted. */
  async function timeToPaint(act, isPainted) {
    const { seen, stop } = await watch(desktop, place);
    assert.ok(!seen.some(isPainted), "the screen is clear");
    const began = await act();
    const { at } = await until("the window to be painted", () => seen.find(isPainted));
    await stop();
    return at - began;
  }

  async function bare() {
    let running;
    const launch = () => {
      const began = Date.now();
      running = desktop.spawn(binary("examples/bare"), []);
      return began;
    };
    const start = await timeToPaint(launch, ({ colour }) => colour === BARE_COLOUR);
    const used = await idle(running);
    await running.stop();
    return [start, used];
  }

  async function sayso() {
    const running = desktop.spawn(binary("sayso-app"), ["--hidden"]);
    const menu = await trayMenu(desktop);
    const item = await menu.item("Open Sayso (1 waiting)");
    const hidden = await idle(running);
    const press = async () => {
      const began = Date.now();
      await menu.click(item);
      return began;
    };
    const open = await timeToPaint(press, ({ checksum }) => checksum === model.seen[0].checksum);
    await desktop.closeWindow((await desktop.windows())[0]);
    await until("the window to go", async () => (await desktop.windows()).length === 0);
    await until("the app to start again", () => hasRenewed(running.child.pid));
    await menu.item("Open Sayso (1 waiting)");
    const closed = await idle(running);
    await running.stop();
    await hasLeft();
    return [open, hidden, closed];
  }

  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push([...(await bare()), ...(await sayso())]);
  const [start, window, open, hidden, closed] = columns(rounds);
  const ratio = (ours, theirs) =>
    spread(
      ours.map((it, at) => it / theirs[at]),
      2,
    );
  table(
    ["From the tray to a painted review, ms", "A bare window's start, ms", "Ratio"],
    [[spread(open), spread(start), ratio(open, start)]],
  );

  const memory = (uses) => uses.map((it) => it.memory);
  const row = (label, uses) => [
    label,
    spread(memory(uses)),
    ratio(memory(uses), memory(window)),
    spread(
      uses.map((it) => it.cpu),
      1,
    ),
    spread(uses.map((it) => it.wakeUps)),
  ];
  table(
    [`Idle for ${IDLE_SECONDS} s`, "PSS of the process tree, MiB", "Ratio", "CPU, ms", "Wake-ups"],
    [
      row("A bare window", window),
      row("In the tray, after `--hidden`", hidden),
      row("In the tray, after closing the window", closed),
    ],
  );
});
