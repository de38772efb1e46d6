import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { jest } from "@jest/globals";
import { ensureBuilt, imageBuild } from "../../src/engine/setup/build.js";
import { UNWATCHED } from "../../src/support/watcher.js";
import { scratch } from "../helpers/files";

afterEach(() => jest.restoreAllMocks());

function buildIn(cache) {
  jest.replaceProperty(process, "env", { ...process.env, GELATO_CACHE: cache });
  return imageBuild();
}

test("a cache that was moved compiles new sources where it now lies", async () => {
  const [before, after] = [join(scratch(), "cache"), join(scratch(), "cache")];
  await ensureBuilt(buildIn(before), UNWATCHED);
  renameSync(before, after);
  const build = buildIn(after);
  // An upgrade finds no addon for its sources, and the last one still in CMake's folder.
  rmSync(build.path);
  writeFileSync(build.artifact, "the last release");
  expect(readFileSync(await ensureBuilt(build, UNWATCHED), "latin1").slice(1, 4)).toBe("ELF");
  expect(existsSync(before)).toBe(false);
});
