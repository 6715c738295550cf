// Making elements. A string only ever becomes a text node: nothing in the app parses markup.

/** @import { Problem, Text } from "./types.js" */
/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

/**
 * Other people's text, with its direction isolated so that it cannot reorder what is around it.
 * @param {Text} spans
 * @param {string} [className]
 */
export function text(spans, className = "") {
  const parts = spans.map((span) => (typeof span === "string" ? span : mark(span)));
  return element("bdi", { class: className }, parts);
}

/** @param {Exclude<Text[number], string>} span */
function mark({ mark: name, danger }) {
  return element("span", { class: danger ? "mark danger" : "mark", dir: "ltr" }, name);
}

/**
 * Like `text`, with each line's end drawn, so that it cannot be taken for a wrap. It is laid out
 * left to right whatever it starts with, and each run of right-to-left letters keeps its place.
 * @param {Text} spans
 */
export function exactText(spans) {
  const parts = spans.flatMap((span) =>
    typeof span === "string" ? span.split(PIECES).map(piece) : [mark(span)],
  );
  return element("bdi", { class: "string", dir: "ltr" }, parts);
}

const RTL = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
/** A line's end, or right-to-left words with only spaces and commas between them. */
const PIECES = new RegExp(String.raw`(\n|${RTL}(?:[ ,\u200c\u200d]*${RTL})*)`, "u");

/**
 * @param {string} part
 * @param {number} index Odd for what `PIECES` matched.
 */
function piece(part, index) {
  if (index % 2 === 0) return part;
  return part === "\n" ? element("span", { class: "line-end" }, part) : element("bdi", {}, part);
}

/**
 * No button submits anything, so Enter in a field never presses one.
 * @param {string} label
 * @param {string} className
 * @param {() => unknown} onClick
 */
export function button(label, className, onClick) {
  const made = element("button", { type: "button", class: className }, label);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * @param {string} label
 * @param {HTMLElement} input
 */
export function labelled(label, input) {
  return element("label", { class: "labelled" }, element("span", {}, label), input);
}

/** A place for an error, which a screen reader announces. */
export function alertBox() {
  const box = element("p", { class: "alert", role: "alert" });
  return Object.assign(box, {
    /** @param {Problem | string | null} problem */
    show(problem) {
      if (problem === null || typeof problem === "string") box.replaceChildren(problem ?? "");
      else box.replaceChildren(text(problem.cause), " ", text(problem.next));
    },
  });
}
