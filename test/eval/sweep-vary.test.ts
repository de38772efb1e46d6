import { readdirSync } from "node:fs";
import { listCells } from "../../src/commands/sweep/grid.js";
import { parseVary } from "../../src/options/vary.js";
import { SPEC_OPTIONS } from "../../src/runs/run-spec.js";
import { scratchFile, TOY_BENCHMARK, testWithEngine, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { logsIn } from "../helpers/processes";
import { cli, expectRefusal } from "../helpers/runs";
import { countedSweep } from "../helpers/sweeps";

const SWEEP = ["sweep", "-m", toyModel(), "-j", TOY_BENCHMARK.jsonFile, "-i", TOY_BENCHMARK.imagesDir];
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1).join();
const gridOf = async (vary, given = {}) => listCells(await parseVary(vary, given), given);

test.each([
  ["--vary max-pixel=1,2", /knows no flag "max-pixel"\. It takes: .*max-pixels/],
  ["--vary max-pixels", /must be like max-pixels=1000000,4000000, not "max-pixels"/],
  ["--vary max-pixels=", /max-pixels has no values/],
  ["--vary max-pixels=10000,,20000", /has an empty value/],
  ["--vary max-pixels=1000000,1e6", /has the value 1000000 twice/],
  ["--vary zoom=off,none", /has the value off twice/],
  ["--vary max-pixels=1M,4M", /In --vary, --max-pixels must be a whole number, not "1M"/],
  ["--vary min-pixels=off,5000", /To leave the flag out, write default/],
  ["--vary zoom=0,0.5", /--zoom must be above 0, not 0\. For none, write off/],
  ["--vary thinking=yes,no", /--thinking must be true or false, not "yes"/],
  ["--vary prompt-mode=gelato,gta", /--prompt-mode must be one of/],
  ["--vary dtype=float32,bfloat16", /cannot vary dtype: it needs another load/],
  ["--vary tensor-parallel=1,2", /cannot vary tensor-parallel: it needs another load/],
  ["--vary m=a,b", /cannot vary model: give several -m/],
  ["--vary output-dir=a,b", /cannot vary output-dir\. It takes/],
  ["--vary seed=1,2 --vary seed=3", /names seed twice/],
  ["--vary mpx=10000,20000 --max-pixels 30000", /--max-pixels is both given and varied/],
  ["--vary zoom=off,0.5 --method zoom-in", /In the cell zoom=0.5: --method zoom-in is a whole recipe/],
  [
    "--vary temperature=1,0 --vary seed=1,2 --answers 2",
    /In the cell temperature=0 seed=1 and 1 more: At temperature 0/,
  ],
  ["--vary prompt-file=off,absent.txt", /In the cell prompt-file=absent.txt: .*absent.txt/],
  ["--vary language=en,cn", /In the cell language=cn: /],
  [`--vary seed=${upTo(17)} --vary top-k=${upTo(16)}`, /makes 272 cells, and the limit is 256/],
])("%s is refused before any work", async (words, message) => {
  const ended = await cliInProcess([...SWEEP, ...words.split(" ")]);
  expectRefusal(ended, message);
  expect([readdirSync(ended.cwd), ended.stderr.includes("Checkpoint 1")]).toEqual([[], false]);
});

test("every option that decides answers can vary, or says why not", async () => {
  const fixed = [];
  for (const { name } of SPEC_OPTIONS) await parseVary([{ [name]: ["default"] }], {}).catch(() => fixed.push(name));
  expect(fixed.sort()).toEqual(["dtype", "field", "filter", "groupBy", "maxSamples", "modelName"]);
});

test("the flags' words and code make one grid", async () => {
  const typed = await gridOf(["--max_pixels = 1e6, default", "method=None,zoom-in", "round-clicks=on"]);
  const coded = await gridOf([{ maxPixels: [1e6, undefined], method: [null, "zoom-in"], roundClicks: [true] }]);
  expect(typed).toEqual(coded);
  expect(coded.slice(1, 3)).toEqual([
    {
      options: { maxPixels: 1e6, method: "zoom-in", roundClicks: true },
      varied: { "max-pixels": "1000000", method: "zoom-in", "round-clicks": "true" },
    },
    { options: { roundClicks: true }, varied: { "max-pixels": "default", method: "off", "round-clicks": "true" } },
  ]);
});

test("zoom's flags apply where zoom is on, and a prompt mode where no file is", async () => {
  const optionsOf = async (vary, given) => (await gridOf(vary, given)).map(({ options }) => options);
  expect(await optionsOf(["zoom=off,0.5", "zoom-steps=1,2"], { zoomEdge: "clip" })).toEqual([
    {},
    { zoom: 0.5, zoomSteps: 1, zoomEdge: "clip" },
    { zoom: 0.5, zoomSteps: 2, zoomEdge: "clip" },
  ]);
  expect(await optionsOf(["prompt-file=off,a.txt"], { promptMode: "gelato" })).toEqual([
    { promptMode: "gelato" },
    { promptFile: "a.txt" },
  ]);
});

test("a flag that --config gives and --vary varies is traced to the file", async () => {
  const config = scratchFile("flags.json", { "max-pixels": 30_000 });
  const ended = await cliInProcess([...SWEEP, "--config", config, "--vary", "max-pixels=10000,20000"]);
  expectRefusal(ended, /both given and varied.* See "max-pixels" in /);
});

testWithEngine.each([
  [{ maxPixels: [30_000, 10] }, /^In the cell max-pixels=10: --max-pixels must be 4096 or more/],
  [{ maxPixels: [10, 30_000] }, /^In the cell max-pixels=10: --max-pixels must be 4096 or more/],
  [{ thinking: [false, true] }, /^In the cell thinking=true: The chat template .* has no enable_thinking switch/],
])("a cell that the checkpoint cannot run is found before it is loaded: %j", async (vary, cause) => {
  const { failures, loads, logs } = await countedSweep({ vary, promptMode: "gelato" });
  expect([loads, logs]).toEqual([0, []]);
  expect(failures[0].cause).toMatch(cause);
});

testWithEngine("--config takes a grid as an object", async () => {
  const flags = {
    vary: { "max-pixels": [20_000, 30_000], zoom: [null, 0.5] },
    "max-samples": 1,
    threads: 1,
    promptMode: "gelato",
  };
  const { status, stderr, cwd } = await cli([...SWEEP, "--config", scratchFile("grid.json", flags)]);
  expect([status, stderr.match(/^Loading/gm)?.length, logsIn(cwd).length]).toEqual([0, 1, 4]);
  expect(stderr).toContain("Cell 4 of 4: max-pixels=30000 zoom=0.5\n");
});
