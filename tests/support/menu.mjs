// The tray's menu, read and pressed over the desktop's bus as a panel does it.

import { until } from "./processes.mjs";

export async function trayMenu(desktop) {
  const gdbus = (verb, name, path, ...rest) =>
    desktop.output("gdbus", verb, "--session", "--dest", name, "--object-path", path, ...rest);
  const find = () =>
    until("the tray's menu", async () => {
      const menus = (await desktop.namesOnBus()).match(/:[\d.]+/g).map(async (it) => {
        const tree = await gdbus("introspect", it, "/org/ayatana/NotificationItem", "--recurse");
        return [it, /node (\S+\/Menu) /.exec(tree)[1]];
      });
      return Promise.any(menus).catch(() => null);
    });
  let place = await find();
  const ask = (method, ...args) =>
    gdbus("call", ...place, "--method", `com.canonical.dbusmenu.${method}`, ...args);
  /** An app that has started itself again has another name on the bus. */
  const layout = () =>
    ask("GetLayout", "0", "1", "['label']").catch(async () => {
      place = await find();
      return "";
    });
  const item = (label) =>
    until(`“${label}” in the tray`, async () => {
      const items = (await layout()).matchAll(/\((\d+), \{'label': <'(.*?)'>/g);
      return [...items].find((it) => it[2] === label)?.[1];
    });
  const click = (id) => ask("Event", id, "clicked", "<0>", "0");
  return { item, click, press: async (label) => click(await item(label)) };
}
