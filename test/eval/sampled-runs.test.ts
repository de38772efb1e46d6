import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { compare, evaluate, hitsOf, report, score, table } from "../../src/index.js";
import { summaryText } from "../../src/report/summary.js";
import { samplingFigures } from "../../src/runs/totals.js";
import { drawing, hitOn, MISS, responsesIn, sampled, seedsIn, TOY_ROWS } from "../helpers/drawing";
import { readJson, scratch, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";

const EIGHT = { answers: 8, temperature: 1 };

describe("the options", () => {
  test.each([
    [{ answers: 8 }, /8 copies of one answer.*--temperature 1/],
    [{ answers: 8, temperature: 0 }, /8 copies/],
    [{ ...EIGHT, topK: 1 }, /With --top-k 1/],
    [{ topP: 0.9 }, /--top-p does nothing.*Add --temperature/],
    [{ topK: 20 }, /--top-k does nothing/],
    [{ ...EIGHT, answers: 257 }, /--answers must be 256 or less/],
    [{ temperature: -1 }, /--temperature must be 0 or more/],
    [{ temperature: 1, topP: 95 }, /--top-p must be 1 or less/],
    [{ method: "vote", answers: 1 }, /two answers or more/],
    [{ method: "vote", temperature: 0 }, /64 copies/],
    [{ method: "vote", zoom: 0.5 }, /Leave out --zoom/],
  ])("%j is refused", async (options, message) => {
    await expect(evaluate({ ...TOY_BENCHMARK, model: toyModel(), ...options })).rejects.toThrow(message);
  });

  test("a top-k of -1 or 0 is none", async () => {
    for (const topK of [-1, 0]) expect((await sampled({ ...EIGHT, topK })).metadata.top_k).toBeNull();
  });

  test("a greedy run's log has no answers, hits or sampling", async () => {
    const log = await sampled();
    expect(log).not.toHaveProperty("sampling");
    for (const sample of log.sample_results) {
      expect(Object.keys(sample).filter((key) => /^(hits|answers)$/.test(key))).toEqual([]);
      expect(hitsOf(sample)).toBe(Number(sample.is_correct));
    }
  });
});

describe("a function as the model", () => {
  test("a seed follows from --seed, the sample and the index alone", async () => {
    const eight = seedsIn(await sampled(EIGHT));
    expect(new Set(eight.flat()).size).toBe(48);
    expect(Math.max(...eight.flat())).toBeLessThan(2 ** 31);
    const four = seedsIn(await sampled({ answers: 4, maxSamples: 3, concurrency: 1 }));
    expect(four).toEqual(eight.slice(0, 3).map((seeds) => seeds.slice(0, 4)));
    expect((await sampled()).sample_results[0].response).toContain(`seed ${eight[0][0]}`);
    expect(new Set([...eight, ...seedsIn(await sampled({ ...EIGHT, seed: 1 }))].flat()).size).toBe(96);
  });

  test("it is called for each answer, within the concurrency, and the sample describes the first", async () => {
    let [now, most] = [0, 0];
    const model = async (_image, _instruction, { index, temperature, topP, topK }) => {
      most = Math.max(most, ++now);
      await sleep(8 - index);
      now -= 1;
      return `${index} ${temperature} ${topP} ${topK}`;
    };
    const log = await sampled({ model, answers: 5, temperature: 0.5, topP: 0.9, topK: 7, concurrency: 3 });
    expect(most).toBe(3);
    expect(responsesIn(log)[5]).toEqual([0, 1, 2, 3, 4].map((index) => `${index} 0.5 0.9 7`));
    expect(log.sample_results[5]).toMatchObject(log.sample_results[5].answers[0]);
    expect(log.responses.empty).toBe(0);
  });

  test("one failed answer fails its sample, and no other", async () => {
    const model = (image, instruction, context) => {
      if (instruction === TOY_ROWS[0].instruction && context.index === 2) throw new Error("no third");
      return drawing(image, instruction, context);
    };
    const log = await sampled({ ...EIGHT, model, maxSamples: 2 });
    expect([log.failed.map(({ cause }) => cause), log.total]).toEqual([[expect.stringContaining("no third")], 1]);
  });

  test("under a zoom, each answer has a crop around its own first click", async () => {
    const model = (image, _, { index, seed }) => `(${typeof image === "string" ? 100 + 20 * index : 5},90) ${seed}`;
    const log = await sampled({ model, answers: 3, zoom: 0.5, maxSamples: 1 });
    const [{ answers, passes }] = log.sample_results;
    expect(answers.map(({ predicted_click: [x] }) => x)).toEqual([25, 45, 65]);
    expect(passes).toEqual(answers[0].passes);
    expect(new Set(answers.flatMap((answer) => answer.passes.map(({ response }) => response.split(" ")[1]))).size).toBe(
      6,
    );
    expect((await score(log)).sample_results).toEqual(log.sample_results);
    const two = await sampled({ model, answers: 2, zoom: 0.5, maxSamples: 1 });
    const said = (answer) => answer.passes.map(({ response }) => response);
    expect(two.sample_results[0].answers.map(said)).toEqual(answers.slice(0, 2).map(said));
  });

  test("a resumed run keeps every answer, and refuses another seed", async () => {
    const outputDir = scratch();
    const failing = (image, instruction, context) =>
      instruction === TOY_ROWS[1].instruction ? null : drawing(image, instruction, context);
    await sampled({ ...EIGHT, outputDir, model: failing });
    const journal = join(
      outputDir,
      readdirSync(outputDir).find((name) => name.endsWith(".jsonl")),
    );
    expect((await table([journal])).rows[0].name).toContain("first of 8 answers");
    await expect(sampled({ ...EIGHT, outputDir, resume: true, seed: 1 })).rejects.toThrow("--seed was 0 and is now 1");
    const [resumed, whole] = [await sampled({ ...EIGHT, outputDir, resume: true }), await sampled(EIGHT)];
    expect([responsesIn(resumed), resumed.sampling]).toEqual([responsesIn(whole), whole.sampling]);
  });

  test("answers that are all copies are pointed out", async () => {
    const notices = [];
    await sampled({ ...EIGHT, model: () => MISS, maxSamples: 12, onEvent: ({ message }) => notices.push(message) });
    expect(notices.join("\n")).toContain("No sample's answers differ");
  });
});

describe("the figures", () => {
  test("pass@k is the share of all sets of k answers that have a hit", () => {
    const [count, hits] = [7, [0, 0, 1, 2, 3, 3, 5, 6, 7]];
    const figures = samplingFigures([2, 1, 1, 2, 0, 1, 1, 1]);
    for (let k = 1; k <= count; k += 1) {
      const sets = [...Array(2 ** count).keys()].filter((set) => set.toString(2).replaceAll("0", "").length === k);
      const passing = hits.flatMap((one) => sets.filter((set) => set & (2 ** one - 1)));
      expect(figures.pass_at_k[k]).toBeCloseTo(passing.length / sets.length / hits.length, 12);
    }
    expect(figures).toMatchObject({ mean_accuracy: 27 / 63, hits_histogram: [2, 1, 1, 2, 0, 1, 1, 1] });
    expect(samplingFigures([0, 1, ...Array(255).fill(0)]).pass_at_k[64]).toBeCloseTo(0.25, 12);
  });

  test("the log, the summary, the table, a comparison and the report all say what they show", async () => {
    const [log, greedy] = [await sampled(EIGHT), await sampled()];
    const hits = seedsIn(log).map((seeds) => seeds.filter((seed) => seed % 3).length);
    expect(log.sample_results.map(hitsOf)).toEqual(hits);
    expect(log.sampling.mean_accuracy).toBe(hits.reduce((a, b) => a + b) / 48);
    expect(await summaryText([log])).toMatch(
      /0 of 8 hit[\s\S]*first of 8 answers[\s\S]*mean accuracy[\s\S]*pass@8 +100.00%/,
    );
    const { rows, notes } = await table([log, greedy]);
    expect(rows.map(({ name }) => name)).toEqual(["drawing (first of 8 answers, temperature 1)", "drawing"]);
    expect(notes).toEqual([expect.stringContaining("pass@8 is 100.00%")]);
    expect((await compare(greedy, log)).notes).toEqual([expect.stringMatching(/^B: .*first of 8 answers/)]);
    const output = join(scratch(), "report.html");
    await report([log], { output });
    expect(readFileSync(output, "utf8")).toMatch(/pass@8[\s\S]*8 of 8 hit/);
  });
});

describe("score", () => {
  const rows = TOY_ROWS.slice(0, 3);
  const options = {
    jsonFile: scratchFile("three.json", rows),
    imagesDir: TOY_BENCHMARK.imagesDir,
    coordinates: "original",
  };
  const lists = rows.map((row, hits) => [0, 1, 2].map((index) => (2 - index < hits ? hitOn(row) : MISS)));
  const ids = rows.map(({ id }) => id);
  const jsonl = (some) => scratchFile("r.jsonl", some.map((row) => JSON.stringify(row)).join("\n"));
  const repeated = [0, 1, 2].flatMap((index) => ids.map((id, row) => ({ id, response: lists[row][index] })));
  const listed = (key) => ids.map((id, row) => ({ id, [key]: lists[row] }));

  test.each([
    ["repeated rows", () => jsonl(repeated)],
    ["lists", () => jsonl(listed("response"))],
    ["lists called responses", () => jsonl(listed("responses"))],
    [
      "a CSV",
      () =>
        scratchFile(
          "r.csv",
          `\ufeffid,response\r\n${repeated.map(({ id, response }) => `${id},"${response}"\r\n`).join("")}`,
        ),
    ],
  ])("--answers takes %s", async (_, file) => {
    const log = await score(file(), { ...options, answers: 3 });
    expect(responsesIn(log)).toEqual(lists);
    expect(log).toMatchObject({ correct: 0, sampling: { hits_histogram: [1, 1, 1, 0] }, unmatched: { repeated: [] } });
  });

  test("rows that hold their own targets are joined too, and their verdicts compared one by one", async () => {
    const own = rows.flatMap((row, at) =>
      lists[at].map((response) => ({ ...row, response, is_correct: response !== MISS })),
    );
    const log = await score(jsonl(own), { ...options, jsonFile: [], answers: 3, method: "vote" });
    expect(log).toMatchObject({
      total: 3,
      source: { verdicts: { compared: 9, differ: 0 } },
      metadata: { method: "vote", round_clicks: false },
    });
    expect(log.sample_results[2]).toMatchObject({ is_correct: true, response: MISS, hits: 2 });
  });

  test("a wrong count is refused, with the row and the remedy", async () => {
    const scored = (some, answers) => score(jsonl(some), { ...options, answers });
    await expect(scored(repeated, 4)).rejects.toThrow(/row 1: .* has 3 responses, not 4.*pass --answers 3/);
    await expect(scored(repeated.slice(0, -1), 3)).rejects.toThrow(/row 3: .* has 2 responses, not 3.*1 of 3 has/);
    await expect(scored(listed("response"))).rejects.toThrow(/row 1 lists 3 responses.*--answers 3/);
    await expect(scored([{ id: ids[0], response: "['(1,2)', '(3,4)']" }], 2)).rejects.toThrow("A list within text");
    await expect(score(jsonl(repeated), { ...options, method: "vote" })).rejects.toThrow("two answers or more");
  });

  test("the command prints pass@k, and without the flag it names it", async () => {
    const words = [
      "score",
      jsonl(repeated),
      "-j",
      options.jsonFile,
      "-i",
      options.imagesDir,
      "--coordinates",
      "original",
    ];
    expect(await cliInProcess(words)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/Repeated ids.*--answers N/),
    });
    const { status, stdout } = await cliInProcess([...words, "--answers", "3"]);
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/mean accuracy of 3 answers +33.33%[\s\S]*pass@3 +66.67%/),
    ]);
  });

  test("a sampled log keeps its answers, gives its first few, and can be voted over", async () => {
    const outputDir = scratch();
    const log = await sampled({ ...EIGHT, outputDir });
    const path = join(outputDir, readdirSync(outputDir)[0]);
    const { sample_results, sampling } = readJson(path);
    expect(await score(path)).toMatchObject({ sample_results, sampling });
    expect((await score(path, { answers: 4 })).sampling).toEqual((await sampled({ answers: 4 })).sampling);
    await expect(score(path, { answers: 9 })).rejects.toThrow("has 8 answers for each sample");
    const clicks = (one) => one.sample_results.map(({ predicted_click }) => predicted_click);
    const voted = await sampled({ ...EIGHT, method: "vote" });
    expect([voted.correct, voted.sampling]).toEqual([6, log.sampling]);
    expect(clicks(await score(path, { method: "vote" }))).toEqual(clicks(voted));
    expect(clicks(await score(voted))).toEqual(clicks(voted));
    log.sample_results[1].answers.pop();
    await expect(score(log)).rejects.toThrow("different numbers of answers: 8, 7");
  });
});
