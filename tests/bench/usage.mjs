// What a process and its descendants use, from /proc.

import { setTimeout as sleep } from "node:timers/promises";
import { descendants, list, read } from "../support/proc.mjs";

const sum = (values) => values.reduce((a, b) => a + b, 0);
const tree = (root) => [root, ...descendants(root)];

/** For each thread, its nanoseconds on a CPU, those spent waiting, and how often it was run. */
function schedules(root) {
  const threads = tree(root).flatMap((pid) => list(`${pid}/task`).map((id) => `${pid}/task/${id}`));
  return new Map(threads.map((it) => [it, read(`${it}/schedstat`).split(" ").map(Number)]));
}

/** CPU time in milliseconds and wake-ups over that many seconds, and then PSS in MiB. */
export async function usage(root, seconds) {
  const before = schedules(root);
  await sleep(seconds * 1000);
  const after = [...schedules(root)].filter(([, figures]) => figures.length > 1);
  const grown = (at) =>
    sum(after.map(([thread, now]) => now[at] - (before.get(thread)?.[at] ?? 0)));
  const pss = (pid) => Number(/^Pss:\s+(\d+)/m.exec(read(`${pid}/smaps_rollup`))?.[1] ?? 0);
  return { cpu: grown(0) / 1e6, wakeUps: grown(2), memory: sum(tree(root).map(pss)) / 1024 };
}
