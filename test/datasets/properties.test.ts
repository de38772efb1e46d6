import { readFileSync, truncateSync } from "node:fs";
import fc from "fast-check";
import { contains, listCorners } from "../../src/geometry/shapes.js";
import { readResponse } from "../../src/grounding/answer-formats.js";
import { readAnswer } from "../../src/grounding/answers.js";
import { fittedSize } from "../../src/grounding/image-size.js";
import { Journal } from "../../src/runs/journal.js";
import { readEntries } from "../../src/runs/reading/journal-lines.js";
import { readJson, readLines, scratch } from "../helpers/files";

const SEEDED = { seed: Number(process.env.GELATO_SEED ?? 6), numRuns: 2000 };
const holds = (...parts) => fc.assert(fc.property(...parts), SEEDED);
const side = fc.integer({ min: 50, max: 10_000 });
const sizes = fc.record({ width: side, height: side });
const whole = fc.integer({ min: 0, max: 9999 });
const points = fc.tuple(whole, whole);
// Off every edge that whole corners can make.
const probes = points.map(([x, y]) => [x + Math.SQRT1_2, y + 1 / Math.PI]);

test("a fitted size is whole cells, within the budget, near the screenshot's shape, and fits itself", () => {
  holds(sizes, fc.constantFrom(28, 32), fc.integer({ min: 250_000, max: 2e7 }), (size, factor, maxPixels) => {
    const fitted = fittedSize(size, { factor, maxPixels });
    expect([fitted.width % factor, fitted.height % factor]).toEqual([0, 0]);
    expect(fitted.width * fitted.height).toBeLessThanOrEqual(maxPixels);
    // Some one scale puts both sides within a cell of where they are.
    const scales = (offset) => ["width", "height"].map((name) => (fitted[name] + offset) / size[name]);
    expect(Math.max(...scales(-factor))).toBeLessThanOrEqual(Math.min(...scales(factor)));
    if (Math.max(fitted.width, fitted.height) <= 200 * Math.min(fitted.width, fitted.height))
      expect(fittedSize(fitted, { factor, maxPixels })).toEqual(fitted);
  });
});

test("a box holds its corners, and agrees with the polygon of them", () => {
  holds(points, points, probes, ([x1, y1], [x2, y2], probe) => {
    const box = { kind: "box", box: [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)] };
    expect(listCorners(box).every((corner) => contains(box, corner))).toBe(true);
    expect(contains({ kind: "polygon", corners: listCorners(box) }, probe)).toBe(contains(box, probe));
  });
});

test("a polygon holds a point exactly when an odd number of its fan's triangles do", () => {
  holds(fc.array(points, { minLength: 3, maxLength: 12 }), probes, (corners, [x, y]) => {
    const turn = ([ax, ay], [bx, by]) => Math.sign((bx - ax) * (y - ay) - (by - ay) * (x - ax));
    const inTriangle = (a, b, c) => Math.abs(turn(a, b) + turn(b, c) + turn(c, a)) === 3;
    const count = corners.slice(2).filter((corner, index) => inTriangle(corners[0], corners[index + 1], corner)).length;
    expect(contains({ kind: "polygon", corners }, [x, y])).toBe(count % 2 === 1);
  });
});

test("every model's way of writing a point gives it back, after any words", () => {
  const ways = [
    ([x, y]) => `(${x}, ${y})`,
    ([x, y]) => `Action: click(start_box='(${x},${y})')`,
    ([x, y]) => `<point>${x} ${y}</point>`,
    ([x, y]) => `<tool_call>\n{"name": "computer_use", "arguments": {"coordinate": [${x}, ${y}]}}`,
    ([x, y]) => `[{"point_2d": [${x}, ${y}]}]`,
    ([x, y]) => `Click(${x}, ${y})`,
    ([x, y]) => `[${x - 2},${y - 3},${x + 2},${y + 3}]`,
    ([x, y]) => `not (1,2)</think><answer>{"coordinate":[${x},${y}]}</answer>`,
  ];
  holds(points, fc.constantFrom(...ways), fc.lorem(), (point, write, words) => {
    expect(readResponse(`${words} ${write(point)}`, "auto", false).answer).toEqual(point);
    expect(readResponse(`${words} ${ways[0](point)} (0,0)`, "gelato", false).answer).toEqual(point);
  });
});

test("no thought, whatever it holds, changes what a response says, and an unfinished one says nothing", () => {
  const responses = ["cases", "formats"]
    .flatMap((name) => readLines(`test/fixtures/answers/${name}.jsonl`))
    .map(({ response }) => response);
  const unmarked = responses.filter((response) => !/think|thought|reason|reflection|channel/i.test(response));
  const pieces = fc.oneof(
    points.map(([x, y]) => `(${x}, ${y})`),
    fc.constantFrom(...unmarked),
    fc.constantFrom("refusal", "Final answer: ", "<tool_call>", ..."()[]{}\"'\\\n"),
    fc.string(),
  );
  const thoughts = fc.array(pieces).map((all) => `${all.join(" ")} but`);
  const tags = fc.constantFrom(
    ["<think>", "</think>"],
    ["<grounding_think>", "</grounding_think>"],
    ["<seed:think>", "</seed:think>"],
    ["<reasoning>", "</reasoning>"],
    ["◁think▷", "◁/think▷"],
    ["<|channel>thought\n", "<channel|>"],
  );
  const read = (response) => readResponse(response, "auto", true);
  const tagged = fc.property(thoughts, tags, fc.constantFrom(...responses), (thought, [open, close], response) => {
    const reading = read(response);
    expect(read(open + thought + close + response)).toEqual(reading);
    expect(read(thought + close + response)).toEqual(reading); // as when the chat template has opened it
    expect(read(open + thought)).toEqual({ candidates: 0 });
  });
  const named = fc.property(thoughts, points, (thought, point) => {
    const reading = { answer: point, candidates: 1 };
    expect(read(JSON.stringify({ thought, point }))).toMatchObject(reading);
    expect(read(`Thought: ${thought.replaceAll("\n", " ")}\nAction: click(${point})`)).toMatchObject(reading);
  });
  for (const property of [tagged, named]) fc.assert(property, { ...SEEDED, numRuns: 500 });
});

test("no response makes the parser throw, and a click in pixels is on the screen", () => {
  const pieces = fc.oneof(
    fc.constantFrom(..."()[],-. ", "9".repeat(400), "٣", "<point>"),
    whole.map(String),
    fc.string({ unit: "binary" }),
  );
  const responses = fc.oneof(
    fc.array(pieces).map((all) => all.join("")),
    fc.tuple(pieces, pieces).map((pair) => `(${pair})`),
  );
  holds(responses, fc.constantFrom("auto", "gelato"), sizes, sizes, (response, answerFormat, size, resized) => {
    const { point: [x, y] = [0, 0] } = readAnswer(response, { answerFormat, pixelSpaceOutput: true }, size, resized);
    expect(x >= 0 && x <= size.width && y >= 0 && y <= size.height).toBe(true);
  });
});

test("a journal cut at any byte keeps its whole lines, and takes more", async () => {
  const [stored] = readJson("test/fixtures/format-1/log.json").sample_results;
  const entries = fc.array(
    fc.record({ benchmark: fc.nat(3), result: fc.string({ unit: "binary" }).map((id) => ({ ...stored, id })) }),
    { minLength: 1 },
  );
  const property = fc.asyncProperty(entries, entries, fc.nat(), async (before, after, cut) => {
    const journal = await Journal.create(scratch(), { annotations: [] });
    const ends = [readFileSync(journal.path).length];
    for (const entry of before) {
      journal.append(entry);
      ends.push(readFileSync(journal.path).length);
    }
    await journal.close(false);
    const length = ends[0] + (cut % (ends.at(-1) - ends[0] + 1));
    truncateSync(journal.path, length);
    const resumed = Journal.reopen(journal.path, journal.runId);
    for (const entry of after) resumed.append(entry);
    await resumed.close(false);
    const kept = [];
    await readEntries(journal.path, (entry) => kept.push(entry));
    expect(kept).toEqual([...before.filter((_, index) => ends[index + 1] <= length), ...after]);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 100 });
});
