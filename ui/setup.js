// The screens before the inbox: first run, pairing, and what to do when the app cannot start.

import { alertBox, button, element, labelled, text } from "./dom.js";
import { ask, problemOf } from "./rust.js";

/** @import { Child } from "./dom.js" */
/** @import { Phase } from "./types.js" */

/** @param {Exclude<Phase, { name: "ready" }>} phase */
export function setupScreen(phase) {
  switch (phase.name) {
    case "starting":
      return card("Starting Sayso…");
    case "problem":
      return card(
        "Sayso cannot start yet",
        element("p", { class: "cause" }, text(phase.problem.cause)),
        element("p", {}, text(phase.problem.next)),
        // A keychain that failed to start is not asked again while the app runs.
        phase.problem.code !== "key_unavailable" &&
          button("Try again", "primary", () => ask("start", {})),
      );
    case "welcome":
      return welcome(phase.suggested_name);
    case "pair":
      return pair(phase.vault_changed);
    case "awaiting_admin":
      return card(
        "Waiting for an approver",
        element(
          "p",
          {},
          "This computer’s vault already has an approver. They have been asked to let you in, " +
            "and will want to check this code.",
        ),
        element("p", { class: "code" }, phase.code),
        element("p", { class: "quiet" }, "If that approver is you, run sayso-signer list."),
      );
  }
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function card(title, ...children) {
  const icon = element("img", { src: "icon.svg", alt: "", width: "56", height: "56" });
  const content = element("div", {}, icon, element("h1", {}, title), children);
  return element("main", { class: "card" }, content);
}

/** @param {string} suggestedName */
function welcome(suggestedName) {
  const name = element("input", { name: "name", value: suggestedName, maxlength: "64" });
  const passphrase = element("input", { name: "passphrase", type: "password" });
  const again = element("input", { name: "again", type: "password" });
  const fields = [
    labelled("Your name", name),
    labelled("Choose a passphrase", passphrase),
    labelled("Type it again", again),
  ];
  return card(
    "Your agents act on your say-so",
    element(
      "p",
      {},
      "Sayso shows you what an agent is about to do, and lets it run only when you sign. " +
        "Your key stays in this computer’s keychain, sealed with a passphrase.",
    ),
    form(fields, "Create my key", async () => {
      if (passphrase.value !== again.value) throw "The two passphrases differ.";
      await ask("set_up", { name: name.value, passphrase: passphrase.value });
    }),
    element("p", { class: "quiet" }, "Use 8 characters or more. Sayso cannot recover it for you."),
  );
}

/** @param {boolean} vaultChanged */
function pair(vaultChanged) {
  const passphrase = element("input", { name: "passphrase", type: "password" });
  return card(
    vaultChanged ? "This is not the vault you paired with" : "Pair with this computer’s vault",
    vaultChanged &&
      element(
        "p",
        { class: "cause" },
        "The vault on this computer has a new key and none of your history. " +
          "Go on only if you reset it yourself.",
      ),
    form([labelled("Your passphrase", passphrase)], "Pair", () =>
      ask("set_up", { name: "", passphrase: passphrase.value }),
    ),
  );
}

/**
 * @param {Child[]} fields
 * @param {string} label
 * @param {() => Promise<void>} submit
 */
function form(fields, label, submit) {
  const alert = alertBox();
  const go = element("button", { class: "primary" }, label);
  const made = element("form", {}, fields, alert, go);
  made.addEventListener("submit", async (event) => {
    event.preventDefault();
    go.disabled = true;
    alert.show(null);
    await submit().catch((thrown) => alert.show(problemOf(thrown)));
    go.disabled = false;
  });
  return made;
}
