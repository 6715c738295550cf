// A window under WebDriver, and what a person does in the app's.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { PASSPHRASE } from "./home.mjs";
import { run, until } from "./processes.mjs";

const ELEMENT = "element-6066-11e4-a52e-4f735466cecf";

export class Window {
  /** The app's has a `desktop`, since WebKit's driver takes no picture without a graphics driver. */
  constructor(url, driver, desktop) {
    Object.assign(this, { url, driver, desktop });
  }

  async send(path, body, method = body ? "POST" : "GET") {
    const response = await fetch(this.url + path, { method, body: body && JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${path}: ${value.error}: ${value.message}`);
    return value;
  }

  /** Runs a function in the page. */
  evaluate(script, ...args) {
    return this.send("/execute/sync", { script: `return (${script})(...arguments)`, args });
  }

  /** Calls a Rust command as the page would, and resolves to its answer or its refusal. */
  invoke(command, args) {
    return this.evaluate(
      (name, given) => window.__TAURI__.core.invoke(name, given).catch((thrown) => thrown),
      command,
      args,
    );
  }

  text(selector = "body") {
    return this.evaluate((wanted) => document.querySelector(wanted)?.innerText ?? "", selector);
  }

  async shows(words, selector) {
    try {
      await until(`“${words}”`, async () => (await this.text(selector)).includes(words));
    } catch (error) {
      throw new Error(`${error.message}. The window shows:\n${await this.text()}`, {
        cause: error,
      });
    }
  }

  /** The first visible, enabled element for a selector, with that text if one is given. */
  async find(selector, label) {
    const look = (wanted, words) =>
      [...document.querySelectorAll(wanted)].find(
        (it) => !it.disabled && it.offsetParent && (!words || it.innerText.includes(words)),
      );
    return (await until(`${selector} ${label ?? ""}`, () => this.evaluate(look, selector, label)))[
      ELEMENT
    ];
  }

  async click(label, selector = "main button") {
    await this.send(`/element/${await this.find(selector, label)}/click`, {});
  }

  async type(name, text) {
    const field = await this.find(`input[name=${name}]`);
    await this.send(`/element/${field}/clear`, {});
    await this.send(`/element/${field}/value`, { text });
  }

  /** Chooses an option, by its words, in the list with that label. */
  async choose(label, words) {
    await this.find(`select[aria-label="${label}"]`);
    const pick = (name, wanted) => {
      const list = document.querySelector(`select[aria-label="${name}"]`);
      list.value = [...list.options].find((option) => option.text === wanted).value;
      list.dispatchEvent(new Event("change"));
    };
    await this.evaluate(pick, label, words);
  }

  /** The rule that is chosen for each tool of the pin on the screen. */
  async rules() {
    const read = () =>
      [...document.querySelectorAll(".tools > li")].map((tool) => [
        tool.querySelector(".name").innerText,
        tool.querySelector(":checked").value,
      ]);
    return Object.fromEntries(await this.evaluate(read));
  }

  async setRule(tool, rule) {
    const at = Object.keys(await this.rules()).indexOf(tool);
    await this.click(undefined, `input[name=rule-${at}][value=${rule}]`);
  }

  /** Opens one of the screens that are listed at the side. */
  async go(screen) {
    await this.click(screen, "nav .links button");
    await this.shows(screen, "main h1");
  }

  /** Opens “Vaults and keys”, and one of its folds. */
  async settings(fold) {
    await this.go("Vaults and keys");
    if (fold) await this.click(fold, ".settings summary");
  }

  async setUp({ name = "Me", recovery = false } = {}) {
    await this.type("name", name);
    if (!recovery) await this.click(undefined, "input[name=recovery]");
    await this.type("passphrase", PASSPHRASE);
    await this.type("again", PASSPHRASE);
    await this.click("Create my key");
  }

  /** Reads the review to its end, and approves. */
  async approve(passphrase) {
    if (passphrase) await this.type("passphrase", passphrase);
    await this.find(".review");
    await this.readToEnd();
    await this.click("Approve", ".controls button");
  }

  /** Scrolls down until Approve is on. */
  readToEnd() {
    const scroll = () => {
      document.querySelector(".end").scrollIntoView();
      if (document.querySelector(".offer[open]"))
        document.querySelector(".offer-end").scrollIntoView({ block: "nearest" });
      return !document.querySelector(".approve").disabled;
    };
    return until("Approve", () => this.evaluate(scroll));
  }

  /** Presses and releases keys, wherever the focus is. */
  press(...keys) {
    const actions = keys.flatMap((value) => [
      { type: "keyDown", value },
      { type: "keyUp", value },
    ]);
    return this.send("/actions", { actions: [{ type: "key", id: "keys", actions }] });
  }

  /** What axe-core finds serious or critical on this screen. */
  async accessibilityFaults() {
    await this.send("/execute/sync", { script: `${axe.source};`, args: [] });
    const { violations, passes } = await this.evaluate(() => window.axe.run());
    assert.ok(
      passes.some((rule) => rule.id === "color-contrast"),
      "axe-core looked at the page",
    );
    const serious = violations.filter((fault) => ["serious", "critical"].includes(fault.impact));
    return serious.map(
      (fault) => `${fault.id}: ${fault.nodes[0].html} ${fault.nodes[0].failureSummary}`,
    );
  }

  /** Saves a picture of the window if `SAYSO_TEST_SCREENSHOTS` names a folder. */
  async screenshot(name) {
    const folder = process.env.SAYSO_TEST_SCREENSHOTS;
    if (!folder) return;
    mkdirSync(folder, { recursive: true });
    // The picture is of the last frame that was painted, which on a busy machine is an old one.
    await this.evaluate(async () => {
      for (let frame = 0; frame < 10; frame++) await new Promise(requestAnimationFrame);
    });
    const [file, { desktop }] = [join(folder, `${name}.png`), this];
    if (desktop) await desktop.output("import", "-window", (await desktop.windows())[0], file);
    else writeFileSync(file, await this.send("/screenshot"), "base64");
  }

  async close() {
    if (this.isClosed) return;
    this.isClosed = true;
    const started = await run("pgrep", ["-P", this.driver.child.pid]);
    await this.send("", undefined, "DELETE");
    await this.driver.stop();
    // The driver does not wait for the program that it started, and may leave it running.
    for (const pid of started.stdout.match(/\d+/g) ?? []) await run("sh", ["-c", `kill ${pid}`]);
  }
}
