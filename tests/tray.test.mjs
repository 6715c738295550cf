// The app with its window closed: the tray's menu, notifications, and starting at login.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { firstRun } from "./support/desktop.mjs";
import { trayMenu } from "./support/menu.mjs";
import { Bridge } from "./support/outsider.mjs";
import { descendants, hasRenewed, list, read } from "./support/proc.mjs";
import { binary, until } from "./support/processes.mjs";
import { SAMPLES } from "./support/samples.mjs";

/** The shipped app, in a home that has been through its first run. */
async function relaunched(t, ...args) {
  const { home, desktop, app } = await firstRun(t);
  await app.close();
  await until("the first app to end", async () => !/sayso/i.test(await desktop.namesOnBus()));
  const running = desktop.spawn(binary("sayso-app"), args);
  return { home, desktop, running, menu: await trayMenu(desktop) };
}

const windowOf = (desktop) => until("a window", async () => (await desktop.windows())[0]);

async function close(desktop) {
  const window = await windowOf(desktop);
  // Tauri shows a window before it listens to it, and misses a close that comes in between.
  await sleep(1500);
  await desktop.closeWindow(window);
  await until("the window to go", async () => (await desktop.windows()).length === 0);
}

test("closing the window leaves the app in the tray, from where it opens again and quits", async (t) => {
  const { home, desktop, running, menu } = await relaunched(t);
  await close(desktop);
  await new Bridge(home).submit(SAMPLES.shell);
  await menu.press("Open Sayso (1 waiting)");
  await close(desktop);
  await desktop.output(binary("sayso-app"));
  await windowOf(desktop);
  assert.equal(running.child.exitCode, null);

  // It may be gone before it has answered.
  await menu.press("Quit").catch(() => {});
  await until("the app to end", () => running.child.exitCode === 0);
});

test("after its window is closed the app starts itself again, without WebKit, and announces only what is new", async (t) => {
  const { home, desktop, running, menu } = await relaunched(t);
  const [{ pid }, bridge] = [running.child, new Bridge(home)];
  await close(desktop);
  const heard = await desktop.overhearNotifications();
  await bridge.submit(SAMPLES.payment);
  await until("a notification", () => heard().includes("create_transfer"));
  // The daemon is running, so a slip in its file is no reason to stop following it.
  home.configure({ vault: "slip" });
  await until("the app to start again", () => hasRenewed(pid));
  await until("WebKit's processes to be gone", () => descendants(pid).length === 0);

  await menu.item("Open Sayso (1 waiting)");
  await bridge.submit(SAMPLES.shell);
  await until("the next notification", () => heard().includes(SAMPLES.shell.command));
  assert.equal(heard().match(/member=Notify/g).length, 2);

  const files = list(`${pid}/fd`).length;
  await menu.press("Open Sayso (2 waiting)");
  await close(desktop);
  await until("WebKit's processes to be gone", () => descendants(pid).length === 0);
  await menu.item("Open Sayso (2 waiting)");
  await until("no more files to be open than before", () => list(`${pid}/fd`).length <= files);

  // It says so if it cannot go on.
  await menu.press("Open Sayso (2 waiting)");
  writeFileSync(home.path("app", "settings.json"), "slip");
  await close(desktop);
  await windowOf(desktop);
});

test("the app does not start itself again while its key is unlocked or its daemon is stopped", async (t) => {
  const { home, desktop } = await firstRun(t);
  const pid = await desktop.appProcess();
  await close(desktop);
  await sleep(6000);
  assert.equal(hasRenewed(pid), false);

  await (await trayMenu(desktop)).press("Quit").catch(() => {});
  await until("the first app to end", async () => !/sayso/i.test(await desktop.namesOnBus()));
  const { child } = desktop.spawn(binary("sayso-app"), []);
  await new Bridge(home).submit(SAMPLES.shell);
  await (await trayMenu(desktop)).item("Open Sayso (1 waiting)");
  await home.output("sayso", "stop");
  await close(desktop);
  await sleep(6000);
  assert.equal(hasRenewed(child.pid), false);
});

test("the daemon gets none of the variables that the app has set for itself", async (t) => {
  const { home } = await firstRun(t);
  const isDaemon = (pid) =>
    ["\0serve\0", home.root].every((it) => read(`${pid}/cmdline`).includes(it));
  const variables = read(`${list("").filter(Number).find(isDaemon)}/environ`);
  assert.match(variables, /SAYSO_HOME=/);
  assert.doesNotMatch(variables, /GDK_GL|WEBKIT_DISABLE_COMPOSITING_MODE/);
});

test("with no window, a request is counted and announced without its arguments, and the tray freezes", async (t) => {
  const { home, desktop, menu } = await relaunched(t, "--hidden");
  await menu.item("Open Sayso (nothing waiting)");
  const heard = await desktop.overhearNotifications();

  const bridge = new Bridge(home);
  const requester = { name: "<b>Agent</b>", authenticated: false };
  await bridge.submit({ ...SAMPLES.payment, requester });
  await menu.item("Open Sayso (1 waiting)");
  await until("a notification", () => /member=Notify[^]*int32/.test(heard()));
  assert.match(heard(), /Agent.* wants create_transfer on bank\./);
  assert.doesNotMatch(heard(), /<b>|125000|Example Supplies|DE89|pay\.example|invoice/);
  await bridge.submit(SAMPLES.shell);
  await menu.item("Open Sayso (2 waiting)");

  await menu.press("Freeze");
  await menu.item("Frozen");
  assert.equal((await bridge.submit(SAMPLES.edit)).code, "frozen");
  assert.deepEqual(await desktop.windows(), []);
});

test("starting at login writes an autostart entry, is remembered, and can be undone", async (t) => {
  const { desktop, app: first } = await firstRun(t);
  const entry = join(desktop.env.HOME, ".config", "autostart", "Sayso.desktop");
  await first.settings();
  assert.equal(existsSync(entry), false);
  await first.click("when I log in", "main label");
  await until(
    "the entry",
    () => existsSync(entry) && /^Exec=.*sayso-app.* --hidden$/m.test(readFileSync(entry, "utf8")),
  );
  await first.screenshot("settings");
  assert.deepEqual(await first.accessibilityFaults(), []);
  await first.close();

  const app = await desktop.openApp();
  await app.settings();
  await app.click(undefined, "input[name=login]:checked");
  await until("the entry to go", () => !existsSync(entry));
});
