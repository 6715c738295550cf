// The arguments, one row for every key and every item.

import { element, text } from "./dom.js";

/** @import { Field } from "./types.js" */

/** @param {Field[]} fields */
export function fieldList(fields) {
  return element("dl", { class: "fields" }, fields.map(row));
}

/** @param {Field} field */
function row({ depth, label, value }) {
  const name =
    label === "whole" ? "all" : "key" in label ? text(label.key, "name") : `#${label.item}`;
  const made = element("div", {}, element("dt", {}, name), element("dd", {}, valueOf(value)));
  made.style.setProperty("--depth", String(depth));
  return made;
}

/** @param {Field["value"]} value */
function valueOf(value) {
  if ("text" in value) {
    return value.text.length ? text(value.text, "string") : note("empty text");
  }
  if ("literal" in value) return element("span", { class: "literal" }, value.literal);
  return "object" in value ? note(`object of ${value.object}`) : note(`list of ${value.list}`);
}

/** @param {string} words */
function note(words) {
  return element("span", { class: "note" }, words);
}
