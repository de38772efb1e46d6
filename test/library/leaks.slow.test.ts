import { readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT, scratch, scratchFile } from "../helpers/files";
import { family } from "../helpers/processes";
import { start } from "../helpers/runs";

test("5,000 calls, and 20 rounds of load and close, leave memory, descriptors and processes flat", async () => {
  const toUrl = (path) => pathToFileURL(join(ROOT, path)).href;
  const folder = scratch();
  const flags = ["-shared", "-fPIC", join(ROOT, "test/programs/malloc-addon.cpp"), "-o", join(folder, "malloc.node")];
  expect(await start(process.env.CXX ?? "c++", flags).ended).toMatchObject({ status: 0 });
  const script = `
    import { loadModel } from "${toUrl("dist/index.js")}";
    import { measureLeaks } from "${toUrl("test/programs/leaks.js")}";
    import { inUseMb } from "${toUrl("test/programs/memory-in-use.js")}";
    console.log(JSON.stringify(await measureLeaks(loadModel, inUseMb)));`;
  const processes = family();
  const NODE_OPTIONS = `--import ${toUrl("test/programs/memory-in-use.js")}`;
  const env = { ...processes.env, GELATO_TEST_MEMORY: folder, NODE_OPTIONS };
  const host = start(process.execPath, ["--expose-gc", scratchFile("host.mjs", script)], { env });
  const { status, stdout, stderr, cwd } = await host.ended;
  expect({ status, stderr, files: readdirSync(cwd) }).toEqual({ status: 0, stderr: "", files: [] });
  await processes.gone();
  const { calls, rounds } = JSON.parse(stdout);
  for (const [before, after] of [calls, rounds]) {
    expect([after.descriptors, after.processes]).toEqual([before.descriptors, before.processes]);
    expect(after.heapMb - before.heapMb).toBeLessThan(2);
    expect(after.hostMb - before.hostMb).toBeLessThan(5);
    expect(after.ranksMb - before.ranksMb).toBeLessThan(5);
  }
  expect([calls[1].processes, rounds[1].processes]).toEqual([1, 0]);
});
