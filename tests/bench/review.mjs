// Times the review in the real window. `scripts/bench` runs this.

import { firstRun } from "../support/desktop.mjs";
import { Bridge } from "../support/outsider.mjs";

const ROUNDS = 5;
const LINE = '\tlet naïve = "a line of a file, 一行"; // with its own comment\n';
const text = (bytes) => ({ content: LINE.repeat(bytes / (JSON.stringify(LINE).length + 3)) });
const rows = (count) => ({
  rows: Array.from({ length: count }, (_, id) => ({ id, name: `Row ${id}` })),
});
const CASES = [
  ["1 KiB of text", text(1 << 10)],
  ["1 MiB of text", text(1 << 20)],
  ["1 MiB of small objects", rows(35_000)],
  ["16 MiB of text", text((16 << 20) - 4096)],
];

/** Runs in the page: opens a request, scrolls through it, and jumps to its end. */
async function measure(id) {
  const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  const timeUntil = async (act, isDone) => {
    const start = performance.now();
    act();
    do {
      await frame();
      if (performance.now() - start > 20_000) throw new Error(`${isDone} never held`);
    } while (!isDone());
    return performance.now() - start;
  };
  const choose = () => document.querySelector(`[data-id="${id}"]`).click();
  const open = await timeUntil(choose, () => document.querySelector(".field"));
  const page = document.querySelector(".page");
  let longest = 0;
  for (let step = 0; step < 60; step++) {
    longest = Math.max(
      longest,
      await timeUntil(
        () => page.scrollBy(0, 600),
        () => true,
      ),
    );
  }
  const isEndDrawn = () => document.querySelector(".fields > :last-child").hasChildNodes();
  return [open, longest, await timeUntil(() => page.scrollTo(0, page.scrollHeight), isEndDrawn)];
}

function summary(figures) {
  const sorted = figures.map(Math.round).sort((a, b) => a - b);
  return `${sorted[sorted.length >> 1]} (${sorted[0]}–${sorted.at(-1)})`;
}

const endings = [];
try {
  const { home, app } = await firstRun({ after: (end) => endings.push(end) });
  console.log(
    "\n| Argument | Click to painted review, ms | Longest frame while scrolling, ms | Jump to the end, ms |\n|---|---|---|---|",
  );
  for (const [label, args] of CASES) {
    const { id } = await new Bridge(home).submit(Bridge.call(args));
    await app.find(".field");
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) rounds.push(await app.evaluate(measure, id));
    console.log(
      `| ${label} | ${[0, 1, 2].map((at) => summary(rounds.map((round) => round[at]))).join(" | ")} |`,
    );
    await app.click("Deny");
    await app.shows("Denied", ".outcome");
  }
} finally {
  for (const end of endings) await end();
}
