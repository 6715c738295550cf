// What /proc says of a process.

import { readFileSync, readdirSync } from "node:fs";

/** Nothing, for a process or a thread that has ended. */
function unlessEnded(look, nothing) {
  try {
    return look();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes(error.code)) return nothing;
    throw error;
  }
}

export const read = (path) => unlessEnded(() => readFileSync(`/proc/${path}`, "utf8"), "");
export const list = (path) => unlessEnded(() => readdirSync(`/proc/${path}`), []);

/** Those that have ended and not been waited for, too. */
export function descendants(root) {
  const pids = list("").map(Number).filter(Boolean);
  const children = Map.groupBy(pids, (pid) =>
    Number(/PPid:\s+(\d+)/.exec(read(`${pid}/status`))?.[1]),
  );
  const from = (pid) => (children.get(pid) ?? []).flatMap((child) => [child, ...from(child)]);
  return from(root);
}

/** Whether the app has started itself again. */
export const hasRenewed = (pid) => read(`${pid}/environ`).includes("SAYSO_APP_ANNOUNCED=");
