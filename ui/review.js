// Draws the review that Rust built, and adds nothing to it.

import { element, text } from "./dom.js";
import { fieldList } from "./fields.js";

/** @import { Child } from "./dom.js" */
/** @import { Enrolment, Pin, Review, Shown } from "./types.js" */

/**
 * @param {Shown} shown
 * @param {Node} timeLeft
 */
export function reviewPage(shown, timeLeft) {
  const { review } = shown;
  const asker = element(
    "p",
    { class: "asker" },
    text(review.requester, "who"),
    element("span", { class: "tag" }, review.authenticated ? "authenticated" : "name not verified"),
    timeLeft,
  );
  const body = !review.trust
    ? call(shown)
    : review.trust.change === "pin"
      ? pin(review.trust)
      : enrolment(review.trust);
  return element("article", { class: "review" }, asker, body, details(shown));
}

/**
 * @param {Shown} shown
 * @returns {Child[]}
 */
function call({ review, attested }) {
  const { tool, principal } = review;
  const checked = attested && new Date(attested.checked_at).toLocaleTimeString();
  return [
    element(
      "h1",
      {},
      `wants to ${review.action} `,
      text(review.command, "name"),
      " on ",
      text(review.target, "name"),
    ),
    element(
      "p",
      { class: "standing" },
      tool?.destructive
        ? element("span", { class: "tag danger" }, "calls itself destructive")
        : null,
      principal ? ["The target acts as ", text(principal, "name"), "."] : "The target acts as you.",
      checked && ` Its attestation was fresh at ${checked}, and is checked again before sending.`,
    ),
    element("h2", {}, "Exactly what will be sent"),
    review.fields.length ? fieldList(review.fields) : element("p", {}, "No arguments."),
    review.message &&
      element(
        "section",
        { class: "claim" },
        element("h2", {}, "The requester says", element("span", { class: "tag" }, "not checked")),
        element("blockquote", {}, text(review.message)),
      ),
  ];
}

const RULES = /** @type {const} */ ([
  ["pass", "Will run without asking", "The server says that these only read."],
  ["ask", "Will ask you every time", ""],
  ["block", "Will be blocked", ""],
]);

/**
 * @param {Pin} change
 * @returns {Child[]}
 */
function pin({ target, location, tools }) {
  const groups = RULES.map(([rule, heading, why]) => {
    const items = tools
      .filter((tool) => tool.rule === rule)
      .map(({ name, claims }) => {
        const summary = element(
          "summary",
          {},
          text(name, "name"),
          claims.title && text(claims.title, "quiet"),
        );
        const about = element("blockquote", {}, text(claims.description ?? ["No description."]));
        return element("li", {}, element("details", {}, summary, about));
      });
    return (
      items.length > 0 &&
      element(
        "section",
        { "data-rule": rule },
        element("h2", {}, `${heading} (${items.length})`, element("span", { class: "quiet" }, why)),
        element("ul", { class: "tools" }, items),
      )
    );
  });
  return [
    element("h1", {}, "wants to use the tools of ", text(target, "name")),
    element(
      "p",
      { class: "standing" },
      "You sign this list once. A tool that changes later goes back to asking.",
    ),
    element("p", { class: "location" }, text(location, "name")),
    ...groups,
  ];
}

/**
 * @param {Enrolment} change
 * @returns {Child[]}
 */
function enrolment({ kind, code }) {
  return [
    element("h1", {}, "wants to become an approver"),
    element(
      "p",
      { class: "standing" },
      `With their ${kind} key they could approve any call in this vault. ` +
        "Approve only if you expect this, and their screen shows the same code.",
    ),
    element("p", { class: "code" }, text(code)),
  ];
}

/** @param {Shown} shown */
function details({ id, vault, digest, review }) {
  /** @type {[string, Review["folder"] | undefined][]} */
  const rows = [
    ["Target is at", review.trust ? null : review.location],
    ["Runs in", review.folder],
    ["Tool calls itself", review.tool?.title],
    ["Tool says", review.tool?.description],
    ["Request", [id]],
    ["Digest", [digest]],
    ["Vault", [vault]],
  ];
  const items = rows.flatMap(([name, value]) =>
    value ? [element("dt", {}, name), element("dd", {}, text(value))] : [],
  );
  const fold = element(
    "details",
    { class: "more" },
    element("summary", {}, "Details"),
    element("dl", {}, items),
  );
  if (review.trust) {
    fold.addEventListener("toggle", () => fold.append(fieldList(review.fields)), { once: true });
  }
  return fold;
}
