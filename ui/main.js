// Follows the state that Rust keeps, and shows the screen for its phase.

import { createInbox } from "./inbox.js";
import { ask } from "./rust.js";
import { setupScreen } from "./setup.js";

/** @type {ReturnType<typeof createInbox> | null} */
let inbox = null;
/** @type {number | null} */
let known = null;
let drawn = "";

for (;;) {
  /** @type {import("./types.js").State} */
  const state = await ask("next_state", { known });
  known = state.version;
  const { phase } = state;
  if (JSON.stringify(phase) !== drawn) {
    drawn = JSON.stringify(phase);
    inbox?.leave();
    inbox = null;
    const screen =
      phase.name === "ready" ? (inbox = createInbox(phase.approver)).root : setupScreen(phase);
    document.body.replaceChildren(screen);
    // Any program can open a link, so its offer must not catch what is being typed.
    if (phase.name !== "offer") screen.querySelector("input")?.focus();
  }
  inbox?.update(state);
}
