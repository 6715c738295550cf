// Small forms, which show their own errors.

import { alertBox, element, labelled } from "./dom.js";
import { problemOf } from "./rust.js";

/** @import { Child } from "./dom.js" */

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} [attributes]
 */
export function input(label, name, attributes = {}) {
  const field = element("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });
  return Object.assign(labelled(label, field), { value: () => field.value });
}

/**
 * @param {string} label
 * @param {string} name
 */
export function secret(label, name) {
  return input(label, name, { type: "password" });
}

/**
 * @param {Child[]} fields
 * @param {string} label
 * @param {() => Promise<string | void>} submit Resolves to what to say when it has worked.
 */
export function form(fields, label, submit) {
  const alert = alertBox();
  const said = element("p", { role: "status" });
  const go = element("button", { class: "primary" }, label);
  const made = element("form", {}, fields, alert, said, go);
  made.addEventListener("submit", async (event) => {
    event.preventDefault();
    go.disabled = true;
    alert.show(null);
    said.textContent = "";
    try {
      said.textContent = (await submit()) ?? "";
      made.reset();
    } catch (thrown) {
      alert.show(problemOf(thrown));
    }
    go.disabled = false;
  });
  return made;
}
