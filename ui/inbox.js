// The main screen: the lists at the side, and one request or one message beside them.

import { createBanner } from "./banner.js";
import { createDecision } from "./decision.js";
import { button, element } from "./dom.js";
import { createList } from "./lines.js";
import { emptyPane, outcomePane, problemPane } from "./panes.js";
import { ask, problemOf } from "./rust.js";
import { createSettings } from "./settings.js";

/** @import { Line, State } from "./types.js" */

/** @type {Promise<unknown>} */
let lastTurn = Promise.resolve();

/**
 * Rust runs commands side by side, so a `close` could otherwise undo the `open` that follows it.
 * @template T
 * @param {() => Promise<T>} command
 */
function inTurn(command) {
  const turn = lastTurn.then(command);
  lastTurn = turn.catch(() => {});
  return turn;
}

/** The last opening of a request link that was acted on. It outlasts any one inbox. */
let followedLink = -1;

/** @param {string} approver */
export function createInbox(approver) {
  const waitingList = createList("Waiting", choose);
  const historyList = createList("Recent", choose);
  const count = element("span", { class: "count", "aria-hidden": "true" });
  const announcer = element("span", { class: "spoken", role: "status" });
  const none = element("p", { class: "quiet" }, "Nothing is waiting.");
  const recent = element(
    "section",
    { class: "recent" },
    element("h2", {}, "Recent"),
    historyList.root,
  );
  const keyState = element("span", { class: "quiet" });
  const lock = button("Lock", "small", () => ask("lock", {}));
  const banner = createBanner();
  const pane = element("div", { class: "pane" });

  const home = element(
    "button",
    { type: "button", class: "home" },
    element("img", { src: "icon.svg", alt: "", width: "24", height: "24" }),
    "Sayso",
  );
  home.addEventListener("click", () => choose(null));
  pane.addEventListener("pointerout", () =>
    setTimeout(() => chosen?.state === "pending" || update(state)),
  );
  recent.addEventListener("pointerleave", () => setTimeout(() => update(state)));
  const side = element(
    "nav",
    { "aria-label": "Requests" },
    home,
    announcer,
    element(
      "section",
      { class: "waiting" },
      element("h2", {}, "Waiting", count),
      waitingList.root,
      none,
    ),
    recent,
    button("Vaults and keys", "small manage", openSettings),
    element("footer", {}, element("div", {}, element("strong", {}, approver), keyState), lock),
  );
  const root = element("div", { class: "inbox" }, side, element("main", {}, pane, banner.root));

  /** @type {State} */
  let state;
  /** @type {Line | null} The line that the pane is about. */
  let chosen = null;
  /** The person picked it, so no arrival may take its place. */
  let isKept = false;
  /** @type {ReturnType<typeof createDecision> | null} */
  let decision = null;
  /** @type {ReturnType<typeof createSettings> | null} While it is open, no request takes the pane. */
  let settings = null;
  /** What the pane was last drawn from. */
  let drawn = "";
  /** @type {Line[]} The history as it is drawn. */
  let listed = [];

  /** @param {Line | null} line */
  function choose(line) {
    pane.replaceChildren();
    leave();
    settings = null;
    chosen = line;
    isKept = line !== null;
    update(state);
  }

  function openSettings() {
    leave();
    settings = createSettings(state);
    pane.replaceChildren(settings.root);
    update(state);
  }

  /** @param {State} next */
  function update(next) {
    state = next;
    const waiting = state.vaults.flatMap((vault) => vault.waiting);
    const history = state.vaults.flatMap((vault) => vault.history);
    waiting.sort((a, b) => a.created_at - b.created_at);
    history.sort((a, b) => b.created_at - a.created_at);

    const linked =
      state.wanted?.at !== followedLink &&
      [...waiting, ...history].find((line) => line.id === state.wanted?.id);
    if (linked) {
      followedLink = state.wanted?.at ?? -1;
      choose(linked);
      return;
    }
    if (settings && settings.vaultIds !== state.vaults.map((vault) => vault.id).join()) {
      openSettings();
      return;
    }

    const now = [...history, ...waiting].find((line) => line.id === chosen?.id) ?? null;
    if (now?.state !== "pending" && (!now || chosen?.state === "pending")) isKept = false;
    // The next request follows a decision. A new arrival takes the place of nothing that can be pressed.
    const isFree =
      chosen?.state === "pending" || !pane.querySelector("button:hover:enabled, summary:hover");
    chosen = now?.state === "pending" || isKept || !isFree ? now : (waiting[0] ?? now);

    if (settings) chosen = null;
    /** @param {Line} line */
    const vaultName = (line) =>
      state.vaults.length > 1
        ? state.vaults.find((vault) => vault.id === line.vault)?.name
        : undefined;
    waitingList.update(waiting, chosen?.id, vaultName);
    // New lines go on top, so they wait while the pointer is over the list.
    if (!recent.matches(":hover")) listed = history;
    historyList.update(listed, chosen?.id, vaultName);
    count.textContent = waiting.length ? String(waiting.length) : "";
    none.hidden = waiting.length > 0;
    recent.hidden = history.length === 0;
    if (announcer.textContent !== `${waiting.length} waiting`)
      announcer.textContent = `${waiting.length} waiting`;
    keyState.textContent = state.unlocked ? "Key unlocked" : "Key locked";
    lock.hidden = !state.unlocked;
    banner.update(state);
    if (settings) settings.update(state);
    else drawPane();
    decision?.setUnlocked(state.unlocked);
  }

  async function drawPane() {
    const line = chosen;
    const key = JSON.stringify(line?.state === "pending" ? line.id : (line ?? state.sample));
    if (key === drawn) return;
    leave();
    drawn = key;
    if (line?.state !== "pending") {
      pane.replaceChildren(line ? outcomePane(line, () => choose(null)) : emptyPane(state.sample));
      return;
    }
    pane.replaceChildren();
    try {
      const shown = await inTurn(() => ask("open", { vault: line.vault, id: line.id }));
      if (drawn !== key) return;
      decision = createDecision(shown, state.vaults.length > 1);
      decision.setUnlocked(state.unlocked);
      pane.replaceChildren(decision.root);
    } catch (thrown) {
      if (drawn === key) pane.replaceChildren(problemPane(line, problemOf(thrown)));
    }
  }

  function leave() {
    if (decision) void inTurn(() => ask("close", {}));
    decision?.leave();
    decision = null;
    drawn = "";
  }

  return { root, update, leave };
}
