// Draws a change of trust in its plain form. A pin's rules can be changed before it is signed.

import { element, text } from "./dom.js";
import { diffList } from "./fields.js";
import { boundsList, endOf } from "./standing.js";

/** @import { Child } from "./dom.js" */
/** @import { Enrolment, Pin, Rule, Trust } from "./types.js" */

/**
 * @param {Trust} change
 * @param {Child} warnings
 * @returns {Child[]}
 */
export function trustPage(change, warnings) {
  switch (change.change) {
    case "pin":
      return pin(change, warnings);
    case "enrol":
      return enrolment(change, warnings);
    case "stand":
      return [
        element(
          "h1",
          {},
          "wants to let ",
          text(change.requester),
          " use ",
          text(change.target, "name"),
          " without asking",
        ),
        element(
          "p",
          { class: "standing" },
          `At most ${change.uses} times, until ${endOf(change)}.`,
        ),
        element("p", { class: "location" }, text(change.location, "name")),
        warnings,
        boundsList(change),
      ];
    case "thaw":
      return [
        element("h1", {}, "wants to lift the freeze"),
        element(
          "p",
          { class: "standing" },
          "Calls will ask again, and standing approvals will apply again.",
        ),
        warnings,
      ];
  }
}

/**
 * The rule that is chosen for each tool of the pin drawn in `page`.
 * @param {Element} page
 */
export function chosenRules(page) {
  const chosen = /** @type {NodeListOf<HTMLInputElement>} */ (
    page.querySelectorAll(".rule :checked")
  );
  return [...chosen].map((input) => /** @type {Rule} */ (input.value));
}

const RULES = /** @type {const} */ ([
  ["pass", "Pass"],
  ["ask", "Ask"],
  ["block", "Block"],
]);

/**
 * @param {Pin} change
 * @param {Child} warnings
 * @returns {Child[]}
 */
function pin({ target, location, was_at, tools }, warnings) {
  const isKnown = was_at !== null || tools.some((tool) => tool.changes !== null);
  const hasChanged =
    was_at !== null || (isKnown && tools.some((tool) => tool.changes?.length !== 0));
  const items = tools.map(({ name, rule, claims, changes }, at) => {
    const news =
      isKnown &&
      changes?.length !== 0 &&
      element("span", { class: "tag" }, changes ? "changed" : "new");
    const summary = element(
      "summary",
      { id: `tool-${at}` },
      text(name, "name"),
      news,
      claims.reads_only && element("span", { class: "tag" }, "says it only reads"),
      claims.destructive && element("span", { class: "tag danger" }, "calls itself destructive"),
    );
    const about = element("blockquote", {}, text(claims.description ?? ["No description."]));
    const choices = RULES.map(([value, label]) => {
      const radio = element("input", { type: "radio", name: `rule-${at}`, value });
      radio.checked = value === rule;
      return element("label", {}, radio, label);
    });
    return element(
      "li",
      {},
      element("details", {}, summary, about),
      element(
        "span",
        { class: "rule", role: "radiogroup", "aria-labelledby": `tool-${at}` },
        choices,
      ),
      changes?.length ? diffList(changes) : null,
    );
  });
  const title = hasChanged
    ? ["wants to use ", text(target, "name"), ", which has changed"]
    : ["wants to use the tools of ", text(target, "name")];
  return [
    element("h1", {}, title),
    element(
      "p",
      { class: "standing" },
      "A tool that passes runs without asking. You sign this list once, and a tool that changes later asks until you accept the change.",
    ),
    was_at
      ? diffList([
          { sign: "-", text: was_at },
          { sign: "+", text: location },
        ])
      : element("p", { class: "location" }, text(location, "name")),
    warnings,
    element("ul", { class: "tools" }, items),
  ];
}

/**
 * @param {Enrolment} change
 * @param {Child} warnings
 * @returns {Child[]}
 */
function enrolment({ name, kind, code, known_person, admin }, warnings) {
  return [
    element(
      "h1",
      {},
      known_person
        ? ["wants to add a key for ", text(name, "name")]
        : "wants to become an approver",
    ),
    element(
      "p",
      { class: "standing" },
      admin && element("span", { class: "tag danger" }, "as an admin"),
      known_person
        ? `Whoever holds this ${kind} key will count as that person. `
        : `They will approve calls with a ${kind} key. `,
      "Approve only if you expect this, and their screen shows the same code.",
    ),
    warnings,
    element("p", { class: "code" }, text(code)),
  ];
}
