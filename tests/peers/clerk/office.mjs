// A home whose target `clerk` is one of the clerks, with a scripted person who decides on request.

import assert from "node:assert/strict";
import { Home } from "../../support/home.mjs";
import { Approver } from "../../support/outsider.mjs";
import { peer, start, until } from "../../support/processes.mjs";

const clerk = (home, era, ...args) => [
  process.execPath,
  peer(`clerk/${era}.mjs`),
  home.path("received"),
  ...args,
];

/** The lines of a target's table that say where it is. */
export const ROUTES = {
  handshake: (home) => `command = ${JSON.stringify(clerk(home, "handshake"))}`,
  stdio: (home) => `command = ${JSON.stringify(clerk(home, "stateless", "stdio"))}`,
  async http(home) {
    const [program, ...args] = clerk(home, "stateless", "http");
    const port = await start(home.t, program, args).line();
    return `mcp = "http://127.0.0.1:${port}/mcp"\nprincipal = "self"`;
  },
};

export class Office extends Home {
  /** `rules` holds more lines for the target's table. */
  static async open(t, route, { rules = 'ask = ["*"]', bridge } = {}) {
    const office = new Office(t);
    office.configure({ bridge, targets: `[targets.clerk]\n${await route(office)}\n${rules}` });
    await office.serve();
    office.person = await new Approver().enrol(office);
    return office;
  }

  /** A new caller's way in. */
  async door(name = "agent") {
    const url = new URL("/mcp/clerk", (await this.status()).bridge);
    return { url, token: await this.output("sayso", "token", name) };
  }

  /** The undecided requests other than changes of trust. */
  async waiting() {
    const inbox = await this.person.ask("inbox");
    const all = await Promise.all(inbox.map(({ id }) => this.person.ask(`requests/${id}`)));
    return all.filter(({ call }) => call && call.target.name !== "vault");
  }

  next() {
    return until("a request", async () => (await this.waiting())[0]);
  }

  emptied() {
    return until("an empty inbox", async () => (await this.waiting()).length === 0);
  }

  /** The vault's answer to an approval of a request that was read earlier. */
  approveAsRead(request) {
    return this.person.ask(`requests/${request.id}/approve`, this.person.approval(request));
  }

  /** Approves the next request, and returns it. */
  async sign() {
    const request = await this.next();
    assert.equal((await this.approveAsRead(request))?.code, undefined);
    return request;
  }

  async refuse() {
    const { id } = await this.next();
    assert.equal((await this.person.ask(`requests/${id}/deny`, { reason: "No" }))?.code, undefined);
  }

  /** What the clerk has recorded: all of it, or the messages with one method. */
  records(method) {
    const all = this.receivedLines().map((line) => JSON.parse(line));
    return all.filter((entry) => !method || entry.method === method);
  }

  /** The calls that have reached the clerk: all of them, or those of one tool. */
  ran(tool) {
    return this.records("tools/call").filter(({ params }) => !tool || params.name === tool);
  }
}
