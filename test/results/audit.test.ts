import { join } from "node:path";
import { audit } from "../../src/commands/results.js";
import { DATA, readJson, readLines, scratchFile, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { madeLog, published } from "../helpers/logs";

// The screenshot's diagonal is 5,000 pixels: clicks agree within 100, and no near miss is 50 away.
const BOX = { bbox: [1000, 1000, 1200, 1040], original_resolution: [4000, 3000] };
const TRIANGLE = { box_type: "polygon", bbox: [0, 0, 400, 0, 0, 300] };
const ABSENT = { box_type: "refusal", bbox: [0, 0, 0, 0] };
const [HIT, REFUSED, UNREADABLE] = ["hit", "refused", "unreadable"];

/** A log with these answers, each a wrong click or one of the words above. */
function logOf(model, answers, { fields = [], dataset = "made" } = {}) {
  const sample = (index) => ({
    ...BOX,
    predicted_click: answers[index] === HIT ? [1100, 1020] : Array.isArray(answers[index]) ? answers[index] : null,
    error_msg: answers[index] === UNREADABLE ? "No valid click action found in response" : null,
    ...fields[index],
  });
  return madeLog(
    answers.map((answer) => answer === HIT),
    { model, dataset, sample },
  );
}

/** From a row of three answers for each sample. */
const threeLogs = (rows, options) =>
  ["a", "b", "c"].map((model, index) =>
    logOf(
      model,
      rows.map((row) => row[index]),
      options,
    ),
  );
const one = async (logs) => (await audit(logs)).benchmarks[0];
const far = (count, x = 3000) => Array.from({ length: count }, (_, index) => [x, 2000 + index]);

test("each miss is sorted by where it lies", async () => {
  const large = { bbox: [1000, 1000, 2000, 2000] };
  const cases = [
    [[1100, 1059], {}, "near_miss", 19],
    [[1100, 1060], {}, "wrong_element", 20],
    [[1209, 1052], {}, "near_miss", 15],
    [[951, 1500], large, "near_miss", 49],
    [[950, 1500], large, "wrong_element", 50],
    [[206, 158], TRIANGLE, "near_miss", 10],
    [[400, 300], TRIANGLE, "wrong_element", 240],
    [[1, 1], ABSENT, "absent_target", null],
    [REFUSED, {}, "refused", null],
    [UNREADABLE, ABSENT, "unreadable", null],
  ];
  const log = logOf("a", [...cases.map(([answer]) => answer), HIT], { fields: cases.map(([, fields]) => fields) });
  const [{ misses, counts, samples }] = (await one([log])).runs;
  expect(cases.map((_, index) => misses.find(({ id }) => id === `s${index}`))).toMatchObject(
    cases.map(([, , kind, distance]) => ({ kind, distance })),
  );
  expect(counts).toEqual({ near_miss: 4, wrong_element: 3, absent_target: 1, refused: 1, unreadable: 1 });
  expect([samples, misses.slice(0, 4).map(({ distance }) => distance)]).toEqual([11, [10, 15, 19, 49]]);
});

test("the samples that all miss are listed, first those where they agree", async () => {
  const along = (y, ...xs) => xs.map((x) => [x, y]);
  const rows = [
    along(2000, 3000, 3050, 3101),
    [REFUSED, REFUSED, REFUSED],
    along(1045, 1100, 1103, 1106),
    along(2000, 3000, 3020, 3100),
    [HIT, ...far(2)],
    [UNREADABLE, ...far(2)],
    along(500, 499, 500, 501),
    [[1100, 990], ...along(1045, 1090, 1110)],
    [UNREADABLE, UNREADABLE, UNREADABLE],
  ];
  const { missed_by_all, shared, notes } = await one(threeLogs(rows, { fields: { 6: ABSENT } }));
  expect([shared, notes]).toEqual([9, []]);
  expect(missed_by_all.map(({ id, agreement, likely_label_error }) => [id, agreement, likely_label_error])).toEqual([
    ["s6", { on: "another_spot", spot: [500, 500], spread: 2 }, true],
    ["s3", { on: "another_spot", spot: [3040, 2000], spread: 100 }, true],
    ["s2", { on: "beside_target", spot: [1103, 1045], spread: 6 }, true],
    ["s1", { on: "refusal", spot: null, spread: null }, true],
    ...["s0", "s5", "s7", "s8"].map((id) => [id, null, false]),
  ]);
  expect(missed_by_all[1]).toMatchObject({
    image: "3.png",
    instruction: "made 3",
    target: { kind: "box", box: BOX.bbox },
    answers: rows[3].map((click) => ({ kind: "wrong_element", click })),
  });
});

test.each([
  ["KV-8B-sspro-report", "KV-8B-zoomin-sspro-report", 1],
  ["run/global_step_3/actor", "run/global_step_6", 1],
  ["first/global_step_3", "second/global_step_3", 2],
  ["Holo-7B", "Holo-72B", 2],
])("%s and %s count as %i", async (a, b, count) => {
  const { witnesses, notes, missed_by_all } = await one([logOf(a, far(1)), logOf(b, far(1, 3010))]);
  expect(witnesses).toHaveLength(count);
  expect(notes.join().includes("not independent witnesses")).toBe(count === 1);
  expect(missed_by_all).toMatchObject([{ agreement: { on: "another_spot" }, likely_label_error: count === 2 }]);
});

test("one model under two names is known by its weights, or by its clicks", async () => {
  const [a, b, c] = [logOf("a", far(20)), logOf("b", far(20, 3010)), logOf("c", far(20))];
  expect((await one([a, b, c])).witnesses).toEqual([["b"], ["a", "c"]]);
  for (const { metadata } of [a, b]) Object.assign(metadata, { checkpoint_fingerprint: "same", devices: ["CPU"] });
  expect((await one([a, b])).witnesses).toEqual([["a", "b"]]);
});

test("a single log has its misses sorted, and no label is doubted", async () => {
  const { missed_by_all, notes } = await one([logOf("a", [...far(1), REFUSED, HIT])]);
  expect(missed_by_all).toMatchObject(Array(2).fill({ agreement: null, likely_label_error: false }));
  expect(notes).toEqual([expect.stringMatching(/Add other models' logs/)]);
});

test("each benchmark is audited apart, on the samples that all its runs have with one target", async () => {
  const moved = { fields: [{ bbox: [500, 500, 600, 600] }] };
  const logs = [logOf("a", far(3), moved), logOf("a", far(2), { dataset: "other" }), logOf("b", far(5))];
  const [made, other] = (await audit(logs)).benchmarks;
  expect(made.missed_by_all.map(({ id }) => id)).toEqual(["s1", "s2"]);
  expect(made.runs.map(({ misses }) => misses.length)).toEqual([3, 5]);
  expect(made.notes).toEqual([expect.stringMatching(/^a lacks 2 of the 5/), expect.stringMatching(/of 1 sample,/)]);
  expect(other).toMatchObject({ benchmark: "other", shared: 2, witnesses: [["a"]] });
});

test("a log without ids or a polygon's corners borrows another's", async () => {
  const bare = logOf("a", [[400, 300]], { fields: [{ id: undefined, bbox: [0, 0, 400, 300] }] });
  const { missed_by_all, runs } = await one([bare, logOf("b", [[390, 300]], { fields: [TRIANGLE] })]);
  expect(missed_by_all).toMatchObject([{ id: "s0", target: { kind: "polygon" }, agreement: { on: "another_spot" } }]);
  expect(runs[0].misses[0].id).toBe("s0");
});

test("a screenshot's size is taken from any log that has it, and its lack is told", async () => {
  const [a, b] = ["a", "b"].map((model) => logOf(model, far(1), { fields: [{ original_resolution: [0, 0] }] }));
  expect((await one([a, logOf("c", far(1))])).missed_by_all).toMatchObject([{ likely_label_error: true }]);
  expect(await one([a, b])).toMatchObject({
    missed_by_all: [{ agreement: null }],
    notes: [expect.stringMatching(/sizes/)],
  });
});

testWithData("on ScreenSpot-Pro, it lists the samples that five published files all call wrong", async () => {
  const jsonFile = join(DATA, "native/screenspot-pro");
  const logs = ["gelato-30b", "gta1-7b-2507"].map((name) => published(`screenspot-pro-${name}`));
  const mai = join(DATA, "responses/mai-ui-8b-screenspot-pro.jsonl");
  const kv = ["", "zoomin-"].map((name) =>
    join(DATA, `results/KV-Ground-8B-BaseGuiOwl1.5-0315-${name}sspro-report.json`),
  );
  const keyOf = ({ img_filename, instruction }) => `${img_filename} ${instruction.trim()}`;
  const details = kv.flatMap((path) => readJson(path).details);
  const right = new Set([
    ...logs.flatMap((log) =>
      readJson(log)
        .sample_results.filter(({ is_correct }) => is_correct)
        .map(keyOf),
    ),
    ...readLines(mai).flatMap(({ id, is_correct }) => (is_correct ? id : [])),
    ...details.flatMap(({ id, correctness }) => (correctness === "correct" ? id : [])),
  ]);
  const wrong = new Set(details.filter((row) => !right.has(row.id) && !right.has(keyOf(row))).map(({ id }) => id));
  const { benchmarks } = await audit([...logs, mai, ...kv], { jsonFile, answerFormat: "auto" });
  expect(benchmarks).toMatchObject([{ benchmark: "ScreenSpot-Pro", shared: 1581 }]);
  expect(benchmarks[0].witnesses.map((names) => names.length)).toEqual([1, 1, 1, 2]);
  expect(new Set(benchmarks[0].missed_by_all.map(({ id }) => id))).toEqual(wrong);
});

test("the command prints the findings, with users' text on one line, or all as JSON", async () => {
  const logs = threeLogs([far(3), [REFUSED, ...far(2)], [HIT, HIT, [1100, 1041]]], {
    fields: [{ instruction: "Save\n\u001b[2J" }],
  }).map((log) => scratchFile("log.json", log));
  expect(await cliInProcess(["audit", ...logs])).toMatchObject({
    status: 0,
    stdout: String.raw`made: 3 runs of 3 models
Missed by all: 2 of 3 samples. Likely label errors: 1

Run   Samples   Missed   Near miss   Wrong element   Refused
a           3        2           0               1         1
b           3        2           0               2         0
c           3        3           1               2         0

Likely label errors: the models agree on another spot (1)
  s0  0.png  "Save\x0a\x1b[2J"
      target [1000, 1000, 1200, 1040], spot (3000, 2001), clicks up to 2 px apart

Missed by all, without agreement (1)
  s1  1.png  "made 1"
`,
  });
  expect(JSON.parse((await cliInProcess(["audit", ...logs, "--json"])).stdout)).toEqual(await audit(logs));
});

testWithData("Gelato's two runs of OSWorld-G are one witness, though their names differ", async () => {
  const names = ["gelato-30b", "gelato-30b-refusal_included", "gta1-7b-2507", "uitars-7b-gelato-baseline"];
  const { benchmarks } = await audit([...names, "refined-gelato-30b"].map((name) => published(`osworld-g-${name}`)));
  expect(benchmarks).toMatchObject([
    {
      benchmark: "OSWorld-G",
      shared: 510,
      witnesses: [["global_step_84", "Gelato-30B-A3B"], ["GTA1-7B"], [expect.stringMatching(/^uitars/)]],
    },
    { benchmark: "OSWorld-G (Refined)", shared: 510 },
  ]);
});
