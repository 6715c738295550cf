// What the main area shows when no request is being decided.

import { button, element, text } from "./dom.js";
import { outcomeOf, partiesOf, timeOf, titleOf } from "./lines.js";
import { ask } from "./rust.js";

/** @import { Line, Problem, Sample } from "./types.js" */

/** @param {Sample} sample */
export function emptyPane(sample) {
  const tryIt = button("Try it", "primary", () => ask("try_it", {}));
  tryIt.disabled = sample.name === "running";
  return element(
    "section",
    { class: "message" },
    element("h1", {}, "Nothing needs your say-so"),
    element(
      "p",
      {},
      "When an agent wants to change something, the call waits here until you decide. " +
        "See it for yourself with a sample agent that wants to save a note.",
    ),
    tryIt,
    sample.name === "ended" &&
      element("p", { class: "heard" }, "The sample agent was told: ", text(sample.heard)),
    element("h2", {}, "Protect a real tool"),
    element("p", {}, "In your agent’s MCP settings, put Sayso in front of a server’s command."),
    element("pre", {}, "sayso mcp NAME -- the server’s command"),
    element(
      "p",
      { class: "quiet" },
      "The vault on this computer runs as you. An agent that can write your files, " +
        "or reach a tool directly, can go around it.",
    ),
  );
}

/**
 * @param {Line} line
 * @param {() => void} onClose
 */
export function outcomePane(line, onClose) {
  const [word, sentence] = outcomeOf(line);
  return element(
    "section",
    { class: "message outcome", "data-state": line.state },
    element("p", { class: "quiet" }, partiesOf(line), ` · ${timeOf(line)}`),
    element("h1", {}, titleOf(line)),
    element("p", { role: "status" }, element("strong", {}, word), sentence),
    line.note && element("p", { class: "heard" }, text(line.note)),
    button("Close", "", onClose),
  );
}

/**
 * A request that cannot be shown cannot be approved, but it can still be denied.
 * @param {Line} line
 * @param {Problem} problem
 */
export function problemPane(line, problem) {
  return element(
    "section",
    { class: "message" },
    element("h1", {}, "This request cannot be shown"),
    element("p", { class: "cause" }, text(problem.cause)),
    button("Deny", "", () => ask("deny", { vault: line.vault, id: line.id, reason: "" })),
  );
}
