// A whole desktop for one test: an X server, a session bus, a real keyring, and the real window
// under WebKitWebDriver.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Home } from "./home.mjs";
import { atEnd, binary, freePort, python, run, start, until } from "./processes.mjs";
import { Window } from "./window.mjs";

/** What a window manager sends when a window's close button is pressed. The test's X has none. */
const ASK_TO_CLOSE = `import sys
from ctypes import *
x, window = CDLL("libX11.so.6"), int(sys.argv[1])
x.XOpenDisplay.restype = c_void_p
display = c_void_p(x.XOpenDisplay(None))
atom = lambda name: x.XInternAtom(display, name, 0)
CLIENT_MESSAGE, FORMAT = 33, 32
event = (c_long * 24)(CLIENT_MESSAGE, 0, 1, 0, window, atom(b"WM_PROTOCOLS"), FORMAT, atom(b"WM_DELETE_WINDOW"))
x.XSendEvent(display, c_ulong(window), 0, c_long(0), event)
x.XCloseDisplay(display)`;

export class Desktop {
  static async start(home, { keyring = true } = {}) {
    const desktop = Object.assign(new Desktop(), { home, t: home.t });
    const folder = (name) =>
      mkdirSync(home.path("desktop", name), { recursive: true, mode: 0o700 }) &&
      home.path("desktop", name);
    const x = start(home.t, "Xvfb", [
      "-displayfd",
      "1",
      "-screen",
      "0",
      "1280x900x24",
      "-nolisten",
      "tcp",
    ]);
    desktop.env = {
      ...home.env,
      DISPLAY: `:${await x.line()}`,
      WAYLAND_DISPLAY: "",
      HOME: folder("home"),
      XDG_DATA_HOME: folder("data"),
      XDG_CONFIG_HOME: folder("config"),
      XDG_CACHE_HOME: folder("cache"),
      XDG_RUNTIME_DIR: folder("run"),
      // With these, and `spawn`'s folder, “Protect all” finds only the files that a test made.
      CLAUDE_CONFIG_DIR: "",
      CODEX_HOME: "",
      GEMINI_CLI_HOME: "",
      NO_AT_BRIDGE: "1",
      PATH: `${folder("bin")}:${home.env.PATH ?? process.env.PATH}`,
    };
    // Stands in for the desktop's browser, so that a test can open the page in its own.
    writeFileSync(
      home.path("desktop", "bin", "xdg-open"),
      '#!/bin/sh\nprintf %s "$1" > "$SAYSO_HOME/opened"\n',
      { mode: 0o755 },
    );
    // A bus that starts no service by itself, so that there is a keyring only when a test runs one.
    const policy =
      '<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>';
    writeFileSync(
      home.path("desktop", "bus.conf"),
      `<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>${policy}</busconfig>`,
    );
    const bus = desktop.spawn("dbus-daemon", [
      "--config-file",
      home.path("desktop", "bus.conf"),
      "--nofork",
      "--print-address",
    ]);
    desktop.env.DBUS_SESSION_BUS_ADDRESS = await bus.line();
    if (keyring) await desktop.startKeyring();
    return desktop;
  }

  spawn(program, args, more) {
    return start(this.t, program, args, { env: { ...this.env, ...more }, cwd: this.env.HOME });
  }

  async output(program, ...args) {
    const { status, stdout, stderr } = await run(program, args, { env: this.env });
    assert.equal(status, 0, `${program}: ${stderr}`);
    return stdout;
  }

  askBus(method, ...args) {
    const bus = ["--dest", "org.freedesktop.DBus", "--object-path", "/org/freedesktop/DBus"];
    const call = ["--method", `org.freedesktop.DBus.${method}`, ...args];
    return this.output("gdbus", "call", "--session", ...bus, ...call);
  }

  namesOnBus() {
    return this.askBus("ListNames");
  }

  /** The id of the running app's process. */
  async appProcess() {
    const [name] = /[\w.]*sayso[\w.]*/i.exec(await this.namesOnBus());
    return Number(/ (\d+)/.exec(await this.askBus("GetConnectionUnixProcessID", name))[1]);
  }

  /** Saves a file under the person's home folder, and returns its path. */
  save(name, text) {
    const path = join(this.env.HOME, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  }

  /** The ids of Sayso's windows that are on the screen. */
  async windows() {
    const search = ["search", "--onlyvisible", "--name", "^Sayso$"];
    return (await run("xdotool", search, { env: this.env })).stdout.match(/\d+/g) ?? [];
  }

  async closeWindow(id) {
    await this.output(python(), "-c", ASK_TO_CLOSE, id);
  }

  /** Resolves to a function that gives all that has been said to the notification service since. */
  async overhearNotifications() {
    const monitor = this.spawn("dbus-monitor", ["interface=org.freedesktop.Notifications"]);
    let heard = "";
    monitor.child.stdout.on("data", (chunk) => (heard += chunk));
    await until("the monitor", () => heard.includes("NameLost"));
    return () => heard;
  }

  async startKeyring() {
    this.keyring = this.spawn("gnome-keyring-daemon", [
      "--foreground",
      "--unlock",
      "--components=secrets",
    ]);
    this.keyring.child.stdin.end("login password");
    await this.output("gdbus", "wait", "--session", "--timeout", "60", "org.freedesktop.secrets");
  }

  async openApp(more, args = []) {
    // An app that finds an earlier one still on the bus hands over to it and exits.
    await until(
      "the last app to leave the bus",
      async () => !/sayso/i.test(await this.namesOnBus()),
    );
    const port = await freePort();
    const driver = this.spawn("WebKitWebDriver", [`--port=${port}`], {
      TAURI_WEBVIEW_AUTOMATION: "true",
      ...more,
    });
    const window = new Window(`http://127.0.0.1:${port}`, driver, this);
    await until("WebKitWebDriver", () => fetch(`${window.url}/status`).catch(() => false));
    const options = {
      "webkitgtk:browserOptions": { binary: binary("sayso-app-automation"), args },
    };
    const { sessionId } = await window.send("/session", { capabilities: { alwaysMatch: options } });
    window.url += `/session/${sessionId}`;
    atEnd(this.t, () => window.close());
    return window;
  }
}

/** A new home whose app has been through its first run. */
export async function firstRun(t, environment) {
  const home = new Home(t);
  const desktop = await Desktop.start(home);
  const app = await desktop.openApp(environment);
  await app.setUp();
  await app.shows("Nothing needs your say-so");
  return { home, desktop, app };
}
