import { readdirSync } from "node:fs";
import { join } from "node:path";
import { score } from "../../src/index.js";
import { DATA, readJson, readLines, scratch, scratchFile, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations, madeLog, published } from "../helpers/logs";
import { TOY_FLAGS } from "../helpers/runs";

const NATIVE = join(DATA, "native/screenspot-pro");
const MAI_UI = join(DATA, "responses/mai-ui-8b-screenspot-pro.jsonl");
const GELATO = published("screenspot-pro-gelato-30b");

const submit = (...words) => cliInProcess(["table", ...words, "--format", "leaderboard"]);
const scored = async (source, options) => scratchFile("log.json", await score(source, options));

function expectRefused({ status, stdout, stderr }, message) {
  expect([status, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(message);
}

/** From the groups, applications and types in ScreenSpot-Pro's own annotations. */
function expectedResults(isRight) {
  const folder = join(NATIVE, "annotations");
  const rows = readdirSync(folder).flatMap((name) => readJson(join(folder, name)));
  const share = (some) => some.filter(isRight).length / some.length;
  const cell = (some) => ({
    icon: share(some.filter(({ ui_type }) => ui_type === "icon")),
    text: share(some.filter(({ ui_type }) => ui_type === "text")),
    avg: share(some),
  });
  const by = (key) =>
    Object.fromEntries(
      [...new Set(rows.map((row) => row[key]))].map((name) => [name, cell(rows.filter((row) => row[key] === name))]),
    );
  return { group: by("group"), application: by("application"), overall: cell(rows) };
}

testWithData("a run whose responses were not read is no submission", async () => {
  const flags = [MAI_UI, "-j", NATIVE, "--answer-format", "gelato"];
  expectRefused(await submit(...flags), /has no official figure\. Invalid \(other-answer-format\).* 67\.05%/);
  expectRefused(await submit(...flags, "--accept", "other-answer-format"), /has no click in 1580 of its responses/);
});

testWithData("MAI-UI's entry has the figures of its authors' own verdicts, in the notebook's shape", async () => {
  const right = new Set(readLines(MAI_UI).flatMap(({ id, is_correct }) => (is_correct ? id : [])));
  const { status, stdout } = await submit(MAI_UI, "-j", NATIVE, "--answer-format", "auto");
  expect(status).toBe(0);
  const submission = JSON.parse(stdout);
  const results = expectedResults(({ id }) => right.has(id));
  expect(submission).toEqual({ "mai-ui-8b-screenspot-pro": { link: "", description: "", results } });
  const { group } = submission["mai-ui-8b-screenspot-pro"].results;
  expect(Object.keys(group)).toEqual(["Dev", "Creative", "CAD", "Scientific", "Office", "OS"]);
});

testWithData("the Python script's logs, whose samples have no labels, each get an entry", async () => {
  const logs = { "GTA1-7B": published("screenspot-pro-gta1-7b-2507"), "global_step_84 (log 2)": GELATO };
  const submission = JSON.parse((await submit(...Object.values(logs), GELATO, "--json")).stdout);
  expect(Object.keys(submission)).toEqual([...Object.keys(logs), "global_step_84 (log 3)"]);
  const keyOf = ({ img_filename, instruction }) => `${img_filename} ${instruction.trim()}`;
  for (const [name, log] of Object.entries(logs)) {
    const right = new Set(readJson(log).sample_results.flatMap((sample) => (sample.is_correct ? keyOf(sample) : [])));
    expect(submission[name].results).toEqual(expectedResults((row) => right.has(keyOf(row))));
  }
});

testWithData.each(["sspro", "zoomin-sspro"])("KV-Ground's %s file gives the metrics that it records", async (name) => {
  const path = join(DATA, `results/KV-Ground-8B-BaseGuiOwl1.5-0315-${name}-report.json`);
  const { overall, leaderboard_simple_style, leaderboard_detailed_style } = readJson(path).metrics;
  const cell = ({ icon_acc, text_acc, action_acc }) => ({ icon: icon_acc, text: text_acc, avg: action_acc });
  const section = (cells) =>
    Object.fromEntries(Object.entries(cells).map(([key, one]) => [key.split(":")[1], cell(one)]));
  expect(Object.values(JSON.parse((await submit(path)).stdout)).map(({ results }) => results)).toEqual([
    {
      group: section(leaderboard_simple_style),
      application: section(leaderboard_detailed_style),
      overall: cell(overall),
    },
  ]);
});

test("a run of another benchmark is refused", async () => {
  expectRefused(await submit(scratchFile("toy.json", madeLog([1, 0]))), /toy.json has 2 samples, not ScreenSpot-Pro's/);
});

testWithData("so is all that falls short of the whole of ScreenSpot-Pro in English", async () => {
  const options = { jsonFile: NATIVE, answerFormat: "auto" };
  const responses = readLines(MAI_UI).map((row) => JSON.stringify(row));
  const moved = readJson(annotations("screenspot-pro-eval"));
  moved[0].bbox_xyxy[0] -= 50;
  moved[0].bbox_normalized[0] -= 50 / moved[0].image_width;
  const cases = [
    [published("osworld-g-gelato-30b"), /is of OSWorld-G\./],
    [await scored(MAI_UI, { ...options, language: "cn" }), /is of ScreenSpot-Pro \(Chinese\)/],
    [await scored(MAI_UI, { ...options, filter: ["group=CAD"] }), /has 261 samples.*filtered/],
    [await scored(scratchFile("r.jsonl", responses.slice(1).join("\n")), options), /has 1580 samples.*1 failed/],
    [await scored(GELATO, { jsonFile: scratchFile("moved.json", moved) }), /not an official set/],
  ];
  for (const [log, message] of cases) expectRefused(await submit(GELATO, log), message);
});

testWithData("a table by file that the samples contradict is not used", async () => {
  const log = readJson(GELATO);
  log.sample_results[0].is_correct = !log.sample_results[0].is_correct;
  expectRefused(await submit(scratchFile("log.json", log)), /does not tell whether each target is text.*--json-file/);
});

test("a sweep of another benchmark is refused before anything runs", async () => {
  const output = scratch();
  const ended = await cliInProcess(["sweep", ...TOY_FLAGS, "-o", output, "--format", "leaderboard"]);
  expectRefused(ended, /^gelato-eval: The sweep of .*toy-eval.json has \d+ samples, not ScreenSpot-Pro's/);
  expect(readdirSync(output)).toEqual([]);
});

testWithData("a sweep of ScreenSpot-Pro gets as far as its images, unless it is cut short", async () => {
  const words = ["sweep", "-m", scratch(), "-j", NATIVE, "-i", scratch(), "--format", "leaderboard"];
  expectRefused(await cliInProcess([...words, "--max-samples", "100"]), /has 100 samples.*cut short/);
  const { stderr } = await cliInProcess(words);
  expect(stderr).toMatch(/\.png/);
  expect(stderr).not.toMatch(/leaderboard/);
});
