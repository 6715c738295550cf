// The official MCP conformance suite passes through Sayso whatever it passes directly against the
// same server, but for the deliberate refusals listed here.

import assert from "node:assert/strict";
import { test } from "node:test";
import { approveAll } from "./support/approver.mjs";
import { runSuite, withToken } from "./support/conformance.mjs";
import { Home } from "./support/home.mjs";
import { peer, start } from "./support/processes.mjs";

/** The fewest checks that must pass directly, so that the comparison cannot become empty. */
const FLOORS = { "2025-11-25": 84, "2026-07-28": 196 };

const NOT_RUN = "NOT RUN";

const PLAIN_JSON =
  "Sayso declines to open an event stream for a reply that nothing precedes. The specification " +
  "allows plain JSON there, and the suite then leaves out its checks of streams.";

/** What Sayso does not pass on purpose, as `[SCENARIO/CHECK, the status it gets, the reason]`. */
const REFUSALS = {
  "2025-11-25": [
    ["server-sse-multiple-streams/server-sse-streams-functional", NOT_RUN, PLAIN_JSON],
    ["server-sse-polling/server-sse-priming-event", NOT_RUN, PLAIN_JSON],
    ["server-sse-polling/server-sse-retry-field", NOT_RUN, PLAIN_JSON],
    ["server-sse-polling/server-sse-disconnect-resume", NOT_RUN, PLAIN_JSON],
  ],
  "2026-07-28": [],
};

const HELD_AS_TASK =
  "Sayso declines to run a call that awaits approval. A client that declares tasks gets a task for " +
  "it, where the suite expects this tool's own reply.";

/** The same, only where the tools ask. */
const REFUSALS_WHILE_ASKING = {
  "2025-11-25": [],
  "2026-07-28": [
    "tasks-dispatch-and-envelope/sep-2663-legacy-task-param-ignored",
    "tasks-dispatch-and-envelope/tasks-result-type-complete-on-non-task-responses",
    "tasks-lifecycle/tasks-sync-tool-call",
    "tasks-mrtr-composition/sep-2663-mrtr-synchronous-before-task-creation",
    "tasks-request-headers/tasks-headers-tolerate-mcp-method-on-tools-call",
  ].map((id) => [id, "FAILURE", HELD_AS_TASK]),
};

const ROUTES = [
  { transport: "HTTP", rule: "pass" },
  { transport: "stdio", rule: "pass" },
  { transport: "HTTP", rule: "ask" },
  { transport: "stdio", rule: "ask" },
];

const passed = (checks) => checks.filter(({ status }) => status === "SUCCESS");
const faulted = (checks) => checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status));

/** What went worse in `relayed` than in `direct`, by id. Several checks may have the same id. */
function losses(direct, relayed) {
  const passes = (checks, id) => passed(checks).filter((check) => check.id === id).length;
  const lost = passed(direct).filter(({ id }) => passes(relayed, id) < passes(direct, id));
  return Object.fromEntries([
    ...lost.map(({ id }) => [id, NOT_RUN]),
    ...faulted(relayed).map(({ id, status, problem }) => [id, `${status}: ${problem}`]),
  ]);
}

const httpServer = (t) => start(t, process.execPath, [peer("conformance/http.mjs")]).line();

async function throughSayso(t, { transport, rule }) {
  const place =
    transport === "HTTP"
      ? `mcp = "${await httpServer(t)}"\nprincipal = "self"`
      : `command = ${JSON.stringify([process.execPath, peer("conformance/stdio.mjs")])}`;
  const home = await Home.served(t, { targets: `[targets.suite]\n${place}\n${rule} = ["*"]` });
  // Whatever the rule, unknown methods ask, and so do some answers to a target's questions.
  const { approved, ready } = approveAll(home);
  await ready;
  const front = new URL("/mcp/suite", (await home.status()).bridge);
  return { approved, url: await withToken(t, front, await home.output("sayso", "token", "suite")) };
}

for (const [revision, floor] of Object.entries(FLOORS)) {
  test(`the conformance suite for ${revision}`, async (suite) => {
    const direct = await runSuite(suite, await httpServer(suite), revision);
    suite.diagnostic(`${passed(direct).length} checks pass directly`);
    assert.deepEqual(faulted(direct), []);
    assert.ok(passed(direct).length >= floor, `Fewer than ${floor} checks pass directly`);

    for (const route of ROUTES) {
      await suite.test(
        `to a server on ${route.transport}, with every tool marked ${route.rule}`,
        async (t) => {
          const { url, approved } = await throughSayso(t, route);
          const relayed = await runSuite(t, url, revision);
          t.diagnostic(`${passed(relayed).length} checks pass, with ${approved.length} approvals`);

          const lost = losses(direct, relayed);
          const whileAsking = route.rule === "ask" ? REFUSALS_WHILE_ASKING[revision] : [];
          for (const [id, status] of [...REFUSALS[revision], ...whileAsking]) {
            assert.ok(
              lost[id]?.startsWith(status),
              `${id} is listed as ${status}, but got ${lost[id] ?? "SUCCESS"}`,
            );
            delete lost[id];
          }
          assert.deepEqual(lost, {});
          const gated = approved.some(({ command }) => command === "test_simple_text");
          assert.equal(gated, route.rule === "ask");
        },
      );
    }
  });
}
