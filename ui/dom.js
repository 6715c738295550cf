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
  const parts = spans.map((span) =>
    typeof span === "string" ? span : element("span", { class: "mark", dir: "ltr" }, span.mark),
  );
  return element("bdi", { class: className }, parts);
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
 * @param {HTMLInputElement} input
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
