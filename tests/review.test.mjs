// The review in the real window, and in a real terminal.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { call, stdioClient } from "./support/clients.mjs";
import { firstRun } from "./support/desktop.mjs";
import { Home, PASSPHRASE } from "./support/home.mjs";
import { Bridge } from "./support/outsider.mjs";
import { atEnd, binary, listen, run, until } from "./support/processes.mjs";
import { SAMPLES } from "./support/samples.mjs";

const [ENTER, TAB, SPACE, END] = ["\ue007", "\ue004", " ", "\ue010"];
const approvals = async (home) =>
  (await home.events()).filter((event) => event.type === "approved").length;

for (const [theme, GTK_THEME] of [
  ["light", "Adwaita"],
  ["dark", "Adwaita:dark"],
]) {
  test(`each kind of request reads well, and is accessible, in the ${theme} theme`, async (t) => {
    const { home, app } = await firstRun(t, { GTK_THEME });
    assert.equal(
      await app.evaluate(() => matchMedia("(prefers-color-scheme: dark)").matches),
      theme === "dark",
    );
    assert.deepEqual(await app.accessibilityFaults(), []);
    const expected = {
      write: [/calls itself destructive/, /- Book the 新幹線CR/],
      edit: [
        /What changes\s+-\s+const total = price \* count;\s+\+\s+const total = price \* count \+ shipping;/,
      ],
      shell: [/piped into\s+grep -E 'passed\|failed'\s+if that works\s+git push/],
      payment: [
        /authenticated/,
        /That is 125 000/,
        /Leads to pay\.example/,
        /The message names 1,250\.00, which is not/,
      ],
      hostile: [
        /echo ok200 line breaks/,
        /U\+202E/,
        /notify\s+undeclared/,
        /This leads to other\.example/,
        /runs code that is not on the screen/,
      ],
    };
    for (const [name, sample] of Object.entries(SAMPLES)) {
      await new Bridge(home).submit(sample);
      await app.shows(sample.binding_message);
      const shown = await app.text(".review");
      for (const pattern of expected[name]) assert.match(shown, pattern);
      assert.equal(
        Boolean(await app.text(".beware")),
        ["payment", "hostile"].includes(name),
        shown,
      );
      await app.readToEnd();
      await app.evaluate(() => document.querySelector(".page").scrollTo(0, 0));
      await app.screenshot(`${name}-${theme}`);
      assert.deepEqual(await app.accessibilityFaults(), [], name);
      await app.click("Deny");
      await app.shows("Denied", ".outcome");
    }
  });
}

test("HTML, script and Markdown stay text in every field, and nothing is fetched", async (t) => {
  const { home, app } = await firstRun(t);
  let fetches = 0;
  const url = `http://127.0.0.1:${await listen(
    t,
    createServer((_, response) => response.end(String(++fetches))),
  )}/`;
  const markup = `<img src="${url}" onerror="top.ran=1"><script>top.ran=1</script>![a](${url}) **b**`;
  const args = {
    [markup]: markup,
    command: `a | ${markup}`,
    body: JSON.stringify({ [markup]: markup }),
    old: "a",
    new: markup,
  };
  const target = { name: markup, principal: markup, location: markup, folder: markup };
  const tool = { title: markup, description: markup };
  await new Bridge(home).submit({
    ...Bridge.call(args, target),
    command: markup,
    binding_message: markup,
    tool,
    requester: { name: markup, authenticated: false },
  });
  await app.click("Details", ".review summary");
  await app.readToEnd();
  assert.ok((await app.text()).split(markup).length > 14);
  const planted = () => [
    window.ran,
    document.querySelectorAll("body :is(script, a, b, iframe, img:not([src='icon.svg']))").length,
  ];
  assert.deepEqual(await app.evaluate(planted), [null, 0]);
  assert.equal(
    await app.evaluate(
      (to) =>
        fetch(to).then(
          () => "fetched",
          () => "blocked",
        ),
      url,
    ),
    "blocked",
  );
  await app.type("reason", markup);
  await app.click("Deny");
  await app.shows(markup, ".outcome .heard");
  assert.deepEqual([await app.evaluate(planted), fetches], [[null, 0], 0]);
});

test("an early click and a stray Enter sign nothing, an arrival moves nothing, and the keyboard can approve", async (t) => {
  const { home, app } = await firstRun(t);
  // Clicks Approve in the instant that it appears, and then again with the page's own guard removed.
  await app.evaluate(() => {
    new MutationObserver((_, observer) => {
      const approve = document.querySelector(".approve");
      if (!approve) return;
      observer.disconnect();
      window.wasOff = approve.disabled;
      approve.disabled = false;
      approve.click();
    }).observe(document.body, { childList: true, subtree: true });
  });
  const bridge = new Bridge(home);
  await bridge.submit(SAMPLES.shell);
  await app.shows("The screen changed less than a second ago");
  assert.deepEqual(await app.evaluate(() => [window.wasOff, document.activeElement.tagName]), [
    true,
    "BODY",
  ]);
  await app.readToEnd();
  await app.press(ENTER, SPACE, ENTER);
  await app.type("reason", ENTER);

  const layout = () =>
    [...document.querySelectorAll("main button, nav li:first-child")].map((it) => [
      it.innerText,
      it.getBoundingClientRect().toJSON(),
    ]);
  const before = await app.evaluate(layout);
  await bridge.submit(SAMPLES.payment);
  await app.shows("create_transfer", ".waiting");
  assert.deepEqual(await app.evaluate(layout), before);
  assert.equal(await approvals(home), 0);

  await app.press(TAB, TAB, ENTER);
  await app.shows("Pay €1,250.00");
  await app.readToEnd();
  await app.press(ENTER, ENTER);
  assert.equal(await app.evaluate(() => document.activeElement.matches("button")), false);
  assert.equal(await approvals(home), 1);
});

test("a 16 MiB argument is drawn a little at a time, and must be read to its end", async (t) => {
  const { home, app } = await firstRun(t);
  const content = `${"An ordinary line of a very long file, which goes on and on and on.\n".repeat(245_000)}The\u200b last line`;
  await new Bridge(home).submit(Bridge.call({ content }));
  await app.shows("Invisible characters in content");
  await app.shows("Scroll to the end to approve");
  const [{ id, vault }] = (await app.invoke("next_state", { known: null })).vaults[0].waiting;
  const { digest } = await app.invoke("open", { id, vault });
  await until("the delay to pass", async () =>
    /has not been on the screen/.test((await app.invoke("approve", { digest })).cause),
  );

  await app.click("Exactly what", ".page h2");
  await until("the end, by the End key", async () => {
    await app.press(END);
    return (await app.text(".fields")).includes("TheU+200B last line");
  });
  assert.ok((await app.text()).length < 200_000);
  await app.screenshot("large");
  await app.approve();
  await until("the approval", () => approvals(home));
});

test("a call that is identical to one which ran, or may have, comes with a warning", async (t) => {
  const { home, app } = await firstRun(t);
  home.configure({ targets: '[targets.recorder]\nask = ["*"]' });
  for (const [tool, warning] of [
    ["write", "An identical call ran a moment ago"],
    ["crash", "its outcome is unknown. It may have run"],
  ]) {
    const first = call(await stdioClient(home, "recorder", home.recorder()), tool);
    await app.shows(`the tool ${tool}`);
    assert.equal(await app.text(".beware"), "");
    await app.approve();
    await home.outcome((await first)._meta["sayso/receipt"].id);
    const second = call(await stdioClient(home, "recorder", home.recorder()), tool);
    await app.shows(warning, ".beware");
    await app.click("Deny");
    await second;
  }
});

test("the terminal inbox ignores what was typed ahead, and approves and denies", async (t) => {
  const home = await Home.paired(t);
  const tmux = async (...args) =>
    (await run("tmux", ["-u", "-S", home.path("tmux"), ...args], { env: home.env })).stdout;
  atEnd(t, () => tmux("kill-server"));
  await tmux("new-session", "-d", "-x", "80", "-y", "200", binary("sayso-signer"));
  const screen = () => tmux("capture-pane", "-p", "-e");
  const shows = (words) => until(words, async () => (await screen()).includes(words));
  const type = (line) => tmux("send-keys", line, "Enter");
  const insist = (word, prompt) =>
    until(prompt, async () => {
      const last = (await screen()).trimEnd().split("\n").at(-1);
      if (last.endsWith("or quit:")) await type(word);
      return last.startsWith(prompt);
    });

  await shows("Waiting for a request");
  await type("deny");
  const bridge = new Bridge(home);
  const { id } = await bridge.submit(Bridge.call({ note: "\u001b[2J\u001b[31mred\u001b[H" }));
  await shows("That came too soon");
  assert.match(await screen(), /Waiting for a request[^]*U\+001B⟧\[31mred[^]*control in note/);
  assert.ok(!(await screen()).includes("\u001b"), "nothing is coloured");
  await insist("approve", "Passphrase");
  await type(PASSPHRASE);
  await shows("Approved.");
  assert.equal((await bridge.ask(`requests/${id}/decision`)).state, "approved");

  const second = await bridge.submit(SAMPLES.hostile);
  await insist("deny", "Reason");
  await type("Not that");
  assert.deepEqual(await bridge.ask(`requests/${second.id}/decision`), {
    state: "denied",
    note: "Not that",
  });
});
