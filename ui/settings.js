// Vaults and keys.

import { alertBox, button, element, labelled, text } from "./dom.js";
import { checkbox, fold, form, input, secret, select } from "./forms.js";
import { ask, problemOf } from "./rust.js";

/** @import { State, Vault } from "./types.js" */

const IDLE_TIMES = /** @type {const} */ ([
  [60, "1 minute"],
  [300, "5 minutes"],
  [900, "15 minutes"],
  [3600, "1 hour"],
  [28_800, "8 hours"],
]);

/**
 * Forms keep what is typed in them: only the lines that describe each vault are drawn again.
 * @param {State} first
 */
export function createSettings(first) {
  const vaults = first.vaults.map(vaultSection);
  const link = input("Paste the link that “sayso pair” printed", "link");
  const root = element(
    "section",
    { class: "settings" },
    element("h1", {}, "Vaults and keys"),
    vaults.map((vault) => vault.root),
    fold(
      "Pair with another vault",
      form([link], "Continue", () => ask("receive_link", { link: link.value() })),
    ),
    element("h2", {}, "This app"),
    loginChoice(first),
    element("h2", {}, "Your key on this computer"),
    idleChoice(first),
    passphraseFold(),
    fold(
      "I forgot my passphrase",
      element(
        "p",
        {},
        "This sets your key and its pairings aside, and makes a new key. Each vault then needs your recovery key or an admin to let it in.",
      ),
      button("Start over with a new key", "", () => ask("start_over", {})),
    ),
  );
  /** @param {State} state */
  const update = (state) => state.vaults.forEach((vault, index) => vaults[index]?.describe(vault));
  update(first);
  return { root, update };
}

/** @param {State} state */
function loginChoice(state) {
  const choice = checkbox("Start Sayso in the tray when I log in", "login", state.starts_at_login);
  const alert = alertBox();
  choice.box.addEventListener("change", () =>
    ask("start_at_login", { on: choice.box.checked }).catch((thrown) => {
      choice.box.checked = !choice.box.checked;
      alert.show(problemOf(thrown));
    }),
  );
  return [choice, alert];
}

/** @param {Vault} first */
function vaultSection({ id: vault, name, url, is_local }) {
  const about = element("div");
  const forPasskey = secret("Your passphrase", "passkey-passphrase");
  const forRecovery = secret("Your passphrase", "recovery-passphrase");
  const recovery = fold(
    "Make a recovery key",
    form([forRecovery], "Make a recovery key", () =>
      ask("add_recovery_key", { vault, passphrase: forRecovery.value() }),
    ),
  );
  const root = element(
    "section",
    { class: "vault" },
    element("h2", {}, text(name), element("span", { class: "quiet" }, ` ${url}`)),
    about,
    fold(
      "Add a passkey",
      element(
        "p",
        {},
        "Touch ID, Windows Hello, a security key or a phone. Its private key never reaches Sayso. Your browser opens to make it.",
      ),
      form([forPasskey], "Add a passkey", async () => {
        const code = await ask("add_passkey", { vault, passphrase: forPasskey.value() });
        return code
          ? `An admin has been asked, and will want this code: ${code}`
          : "Your passkey is enrolled.";
      }),
    ),
    recovery,
    !is_local &&
      fold(
        "Unpair",
        element(
          "p",
          {},
          "Its requests stop coming here. Your keys stay enrolled there until they are revoked.",
        ),
        button("Unpair", "", () => ask("unpair", { vault })),
      ),
  );

  /** @param {Vault} now */
  function describe({ is_connected, problem, keys }) {
    const isAdmin = keys.some((key) => key.admin);
    const role = isAdmin ? "an admin" : "an approver";
    recovery.hidden = !isAdmin;
    const standing = is_connected ? `Connected. You are ${role}.` : "Connecting…";
    about.replaceChildren(
      problem ? element("p", { class: "alert" }, text(problem.cause)) : element("p", {}, standing),
      element(
        "ul",
        { class: "quiet" },
        keys.map((key) => element("li", {}, `${key.kind} `, text([key.id], "name"))),
      ),
    );
  }
  return { root, describe };
}

/** @param {State} state */
function idleChoice({ settings }) {
  const label = "Lock it when it has not been used for";
  const choice = select(label, IDLE_TIMES, settings.lock_after_seconds);
  choice.addEventListener("change", () =>
    ask("save_settings", { settings: { lock_after_seconds: Number(choice.value) } }),
  );
  return labelled(label, choice);
}

function passphraseFold() {
  const [old, next, again] = [
    secret("Current passphrase", "old"),
    secret("New passphrase", "new"),
    secret("Type it again", "again"),
  ];
  return fold(
    "Change the passphrase",
    form([old, next, again], "Change it", async () => {
      if (next.value() !== again.value()) throw "The two passphrases differ.";
      await ask("change_passphrase", { old: old.value(), new: next.value() });
      return "Your passphrase is changed.";
    }),
  );
}
