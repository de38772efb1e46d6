// @quick
// Loading modules is most of a short command's time.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT, readJson, scratch, TOY_BENCHMARK } from "../helpers/files";
import { cli } from "../helpers/runs";

const LOG = join(ROOT, "test/fixtures/format-1/log.json");

/** Gives the packages that a command loads, and our own files as paths below dist. V8's coverage lists every script. */
async function listLoaded(words) {
  const folder = scratch();
  expect(await cli(words, { env: { NODE_V8_COVERAGE: folder } })).toMatchObject({ status: 0 });
  const urls = readdirSync(folder).flatMap((name) => readJson(join(folder, name)).result.map(({ url }) => url));
  const packages = urls.flatMap((url) => /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(url)?.[1] ?? []);
  const files = urls.flatMap((url) => (url.includes("node_modules") ? [] : (/\/dist\/(.+)/.exec(url)?.[1] ?? [])));
  expect(files).toContain("cli/main.js");
  return { packages: [...new Set(packages)].sort(), files };
}

test.each(["--version", "--help"])("%s loads only the options' declarations", async (flag) => {
  const { packages, files } = await listLoaded([flag]);
  expect(packages).toEqual(["@exodus/bytes", "leven", "zod"]);
  const HIGHER =
    /^(cli\/commands|library|commands|eval|report|analysis|backends|runs|engine|datasets|formats|images)\//;
  expect(files.filter((file) => HIGHER.test(file))).toEqual([]);
});

const HEAVY_PACKAGES =
  /^(sharp|undici|koffi|linkedom|yauzl|read-excel-file|@observablehq|@huggingface|@uwdata|hyparquet)/;
const HEAVY_FILES = /^(engine|backends|report\/(charts|page)|formats\/(parquet|arrow|write))\//;

test.each([
  ["table", [LOG], []],
  ["score", [LOG], []],
  ["compare", [LOG, LOG], []],
  ["check", [TOY_BENCHMARK.jsonFile, "--draw", "0"], ["sharp"]],
])("%s loads no engine, charts, HTTP client or reader that it does not use", async (command, words, used) => {
  const { packages, files } = await listLoaded([command, ...words]);
  expect(packages.filter((name) => HEAVY_PACKAGES.test(name))).toEqual(used);
  expect(files.filter((file) => HEAVY_FILES.test(file))).toEqual([]);
});
