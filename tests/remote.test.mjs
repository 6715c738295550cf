// Runs `remote/scenario.mjs` in a network of its own, where it can make and cut links.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TESTS, run } from "./support/processes.mjs";

test("with app, vault and bridge on separate hosts, a link pairs and a call survives a cut", async () => {
  const namespaces = ["--net", "--mount", ...(process.getuid() === 0 ? [] : ["--map-root-user"])];
  // X servers in other networks would not see each other's displays, and would share their sockets.
  const script =
    'ip link set lo up && mkdir -p /tmp/.X11-unix && mount -t tmpfs none /tmp/.X11-unix && exec "$0" remote/scenario.mjs';
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  const { status, stdout, stderr } = await run(
    "unshare",
    [...namespaces, "sh", "-c", script, process.execPath],
    { cwd: TESTS, env },
  );
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /pass 1\n/);
});
