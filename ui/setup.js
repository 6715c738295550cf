// The screens that take the whole window: first run, pairing, and what to do when the app cannot start.

import { button, element, text } from "./dom.js";
import { checkbox, form, input, secret } from "./forms.js";
import { ask } from "./rust.js";

/** @import { Child } from "./dom.js" */
/** @import { Phase } from "./types.js" */

/** @param {Exclude<Phase, { name: "ready" }>} phase */
export function setupScreen(phase) {
  switch (phase.name) {
    case "starting":
      return card("Starting Sayso…");
    case "problem":
      return card(
        phase.title,
        element("p", { class: "cause" }, text(phase.problem.cause)),
        element("p", {}, text(phase.problem.next)),
        // A keychain that failed to start is not asked again while the app runs.
        phase.problem.code !== "key_unavailable" &&
          button("Continue", "primary", () => ask("start", {})),
      );
    case "welcome":
      return welcome(phase.suggested_name);
    case "pair":
      return pairLocally(phase.vault_changed);
    case "recovery":
      return card(
        "Write down your recovery key",
        "If you forget your passphrase or lose this computer, this lets a new key in. Keep it away from this computer: it is not shown again.",
        element("p", { class: "code recovery" }, phase.key),
        button("I have saved it", "primary", () => ask("start", {})),
      );
    case "offer":
      return offer(phase);
    case "compare":
      return card(
        "Is this the same code?",
        "The terminal that printed the link shows a code too. If the two differ, someone has tampered with the link.",
        element("p", { class: "code" }, phase.code),
        form([], "It is the same", () => ask("confirm_code", {})),
        cancel("It is different"),
      );
    case "waiting":
      return waiting(phase);
  }
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function card(title, ...children) {
  const icon = element("img", { src: "icon.svg", alt: "", width: "56", height: "56" });
  const blocks = children.map((child) =>
    typeof child === "string" ? element("p", {}, child) : child,
  );
  return element(
    "main",
    { class: "card" },
    element("div", {}, icon, element("h1", {}, title), blocks),
  );
}

/** @param {string} label */
function cancel(label) {
  return button(label, "", () => ask("cancel_pairing", {}));
}

/** @param {string} suggestedName */
function welcome(suggestedName) {
  const name = input("Your name", "name", { value: suggestedName, maxlength: "64" });
  const passphrase = secret("Choose a passphrase, of 8 characters or more", "passphrase");
  const again = secret("Type it again", "again");
  const recovery = checkbox("Make a recovery key, in case I forget it", "recovery", true);
  return card(
    "Your agents act on your say-so",
    "Sayso shows you what an agent is about to do, and lets it run only when you sign. Your key stays in this computer’s keychain, sealed with a passphrase.",
    form([name, passphrase, again, recovery], "Create my key", async () => {
      if (passphrase.value() !== again.value()) throw "The two passphrases differ.";
      await ask("set_up", {
        name: name.value(),
        passphrase: passphrase.value(),
        recovery: recovery.box.checked,
      });
    }),
  );
}

/** @param {boolean} vaultChanged */
function pairLocally(vaultChanged) {
  const passphrase = secret("Your passphrase", "passphrase");
  const changed =
    "The vault on this computer has a new key and none of your history. Go on only if you reset it yourself.";
  return card(
    vaultChanged ? "This is not the vault you paired with" : "Pair with this computer’s vault",
    vaultChanged && element("p", { class: "cause" }, changed),
    form([passphrase], "Pair", () =>
      ask("set_up", { name: "", passphrase: passphrase.value(), recovery: false }),
    ),
    button("I forgot my passphrase", "", () => ask("start_over", {})),
  );
}

/** @param {{ address: string, vault: string }} link */
function offer({ address, vault }) {
  const name = input("What to call it", "name", { value: address, maxlength: "64" });
  const passphrase = secret("Your passphrase", "passphrase");
  return card(
    "Pair with another vault?",
    element(
      "p",
      {},
      "A link asks to send you requests from ",
      text([address], "name"),
      ". Go on only if you asked for this link.",
    ),
    form([name, passphrase], "Pair", () =>
      ask("accept_offer", { vault, name: name.value(), passphrase: passphrase.value() }),
    ),
    cancel("Cancel"),
  );
}

/** @param {{ code: string, needs_admin: boolean }} pairing */
function waiting({ code, needs_admin }) {
  const key = input("Or let yourself in with your recovery key", "recovery");
  return card(
    needs_admin ? "Waiting for an approver" : "Waiting for the other end",
    needs_admin &&
      "This vault already has an admin. They are asked to let you in, and will want to check this code.",
    element("p", { class: "code" }, code),
    needs_admin &&
      form([key], "Use my recovery key", () => ask("use_recovery_key", { key: key.value() })),
    cancel("Cancel"),
  );
}
