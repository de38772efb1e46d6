// @quick
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { evaluate, score } from "../../src/index.js";
import {
  asShares,
  asSize,
  BOX_ROWS,
  expectBoxes,
  folderWith,
  messagesOf,
  readAll,
  readOne,
} from "../helpers/benchmarks";
import { ROOT, scratch, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";

const caseAt = (path) => join(ROOT, "test/fixtures/cases", path);
const { imagesDir } = TOY_BENCHMARK;
const [{ image_path: IMAGE, bbox_xyxy: BOX, image_size: SIZE }] = BOX_ROWS;
const linesOf = (rows) => scratchFile("rows.jsonl", rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
const read = (rows, options = {}) => readOne(linesOf(rows), { imagesDir, ...options });
const problemsOf = async (rows, options = {}) => (await readAll(linesOf(rows), { imagesDir, ...options }))[0].problems;
const text = (words) => ({ type: "text", text: words });
const image = { type: "image" };
const human = (value) => ({ from: "human", value });
const LABEL = { from: "gpt", value: "(199,127)" };
const sharegpt = (...conversations) => ({ image: IMAGE, bbox_xyxy: BOX, conversations });
const valuesOf = ({ samples }) =>
  samples.map(({ id, instruction, prompt, target }) => ({ id, instruction, prompt, box: target.box }));

describe("the training files of", () => {
  test("GTA1 ask the human turn, in the run's prompt", async () => {
    const path = caseAt("sharegpt/b.json");
    const benchmark = await readOne(path, { boxFormat: "xyxy" });
    expect(benchmark).toMatchObject({ format: "ShareGPT's format", promptColumn: undefined, findings: [] });
    expect(valuesOf(benchmark)).toEqual(
      ["0", "1"].map((id) => ({ id, instruction: `Open item ${id}`, prompt: undefined, box: [900, 500, 1000, 600] })),
    );
    await expect(readOne(path)).rejects.toThrow(/pixels or thousandths.*GTA1's training rows are xyxy-1000/);
    expect((await readOne(path, { boxFormat: "xyxy-1000" })).samples[0].bbox).toEqual([1728, 540, 1920, 648]);
  });

  test("GUI-G2 have corners in pixels, or in fractions", async () => {
    expect(valuesOf(await readOne(caseAt("abs-box/b.json")))).toEqual([
      { id: "row-1", instruction: "Open item", prompt: undefined, box: [900, 500, 1000, 600] },
    ]);
    const shares = BOX_ROWS.map((row) => ({
      ...{ image_path: row.image_path, instruction: row.instruction },
      rela_box: asShares(row.bbox_xyxy, row.image_size),
    }));
    expectBoxes(await read(shares));
    expectBoxes(await read(shares.map(({ rela_box, ...row }) => ({ ...row, gt_bbox: rela_box }))));
  });

  test("Gelato have fractions and whole prompts", async () => {
    const benchmark = await readOne(caseAt("easyr1/b.parquet"));
    expect(benchmark).toMatchObject({ format: "EasyR1's format", promptColumn: "easyr1_prompt", boxFormat: "xyxy-1" });
    const rows = BOX_ROWS.slice(0, 12);
    expectBoxes(
      benchmark,
      rows.map((row) => ({ ...row, instruction: row.instruction.trim() })),
    );
    expect(benchmark.samples.map(({ prompt }) => prompt)).toEqual(
      rows.map(({ instruction }) => [
        { role: "user", content: [text("You are an expert UI element locator.\n"), image, text(`\n${instruction}`)] },
      ]),
    );
  });

  test("verl have messages, and the box in reward_model", async () => {
    const benchmark = await readOne(caseAt("verl/b.parquet"), { field: ["id=extra_info.index"] });
    const instruction = "Click the purple button.";
    expect(benchmark).toMatchObject({ format: "verl's format", promptColumn: "prompt" });
    expect(valuesOf(benchmark)).toEqual([
      {
        id: "0",
        instruction,
        prompt: [{ role: "user", content: [image, text(instruction)] }],
        box: [168, 111, 231, 143],
      },
    ]);
  });

  test("ms-swift name the target in objects", async () => {
    const messages = [
      { role: "user", content: "<image>Find <ref-object>" },
      { role: "assistant", content: "<bbox>" },
    ];
    const row = { messages, images: [IMAGE], objects: { ref: ["the $& button"], bbox: [BOX] } };
    expect(valuesOf(await read([row]))).toMatchObject([{ instruction: "Find the $& button", box: BOX }]);
    expect(await problemsOf([{ ...row, objects: { ref: ["a"], bbox: [BOX, BOX] } }])).toEqual([
      expect.stringContaining('"objects.bbox" must hold four numbers, not 8'),
    ]);
  });
});

describe("a chat", () => {
  const whole = [
    { role: "system", content: "Be exact." },
    { role: "user", content: [image, text("Save")] },
  ];
  const parts = [{ type: "image", text: null }, text("Save")];
  test.each([
    ["a system turn", { conversations: [{ from: "system", value: "Be exact." }, human("<image>Save"), LABEL] }],
    ["a system column", { system: "Be exact.", conversations: [human("<image>Save"), LABEL] }],
    ["pairs of turns", { system: "Be exact.", conversation: [{ human: "<image>Save", assistant: LABEL.value }] }],
    [
      "an object of lists",
      { conversations: { from: ["system", "human", "gpt"], value: ["Be exact.", "<image>Save", "1"] } },
    ],
    ["parts", { prompt: [whole[0], { role: "user", content: parts }, { role: "assistant", content: LABEL.value }] }],
    ["no mark for the image", { messages: [whole[0], { role: "user", content: "Save" }] }],
    ["JSON as text", { prompt: JSON.stringify([whole[0], { role: "user", content: "<image>Save" }, LABEL]) }],
  ])("with %s is a whole prompt, without its label", async (_, columns) => {
    const rows = [{ images: [IMAGE], bbox_xyxy: BOX, ...columns }];
    expect(valuesOf(await read(rows))).toEqual([{ id: "row-1", instruction: "Save", prompt: whole, box: BOX }]);
    expect(valuesOf(await read(rows, { instructionOnly: true }))).toMatchObject([
      { instruction: "Save", prompt: undefined },
    ]);
  });

  test.each(["<image>\nSave", "Save\n<image>", "Save"])(
    "whose human turn is %j has only an instruction",
    async (turn) => {
      expect(valuesOf(await read([sharegpt(human(turn), LABEL)]))).toMatchObject([
        { instruction: "Save", prompt: undefined },
      ]);
    },
  );

  test.each([
    [sharegpt(human("<image>a"), LABEL, human("b"), LABEL), "has 2 human turns"],
    [sharegpt(human("<image><image>a"), LABEL), '"conversations" has 2 images'],
    [{ ...sharegpt(human("<image>a")), image: [IMAGE, IMAGE] }, "it has 2 images"],
    [{ ...sharegpt(human("<image>a")), images: [IMAGE, IMAGE] }, "it has 2 images"],
    [sharegpt(LABEL, human("<image>a")), 'has a turn of "gpt" before'],
    [sharegpt(LABEL), "has no message whose"],
    [sharegpt(human(7)), "neither text nor"],
    [{ ...sharegpt(), conversations: "[{'from': 'human', 'value': '<image>a'}]" }, "not valid JSON"],
    [{ image: IMAGE, bbox_xyxy: BOX }, '"conversations": is missing'],
  ])("that is ambiguous is refused: %j", async (row, cause) => {
    const sound = sharegpt(human("<image>Save"), LABEL);
    const problems = await problemsOf([sound, row, sound]);
    expect(problems).toEqual([expect.stringContaining(cause)]);
    expect(problems[0]).toContain("row 2");
  });

  test("that loses its system message, or hides among plain instructions, is named", async () => {
    const bare = sharegpt(human("<image>Save"));
    const benchmark = await read([bare, bare, { ...bare, system: "Be exact." }]);
    expect(messagesOf(benchmark)).toEqual([expect.stringContaining("row 3: its system message is left out")]);
    const plain = { image: IMAGE, bbox_xyxy: BOX, prompt: "Save" };
    expect(await problemsOf([plain, plain, { ...plain, prompt: JSON.stringify([human("a"), LABEL]) }])).toEqual([
      expect.stringContaining('row 3: "prompt" holds messages'),
    ]);
  });
});

describe("a column of whole prompts", () => {
  const rowOf = (easyr1_prompt, more = {}) => ({ images: [IMAGE], bbox_xyxy: BOX, easyr1_prompt, ...more });

  test("gives as the instruction the side of the image that varies", async () => {
    const { samples } = await read(["Save", "Open"].map((word) => rowOf(`${word} <image> Answer as (x,y).`)));
    expect(samples.map(({ instruction }) => instruction)).toEqual(["Save", "Open"]);
  });

  test("comes before a plain one, unless --field names that", async () => {
    const rows = [rowOf("Find <image> it: Save", { instruction: "Save" })];
    expect(valuesOf(await read(rows))).toMatchObject([{ instruction: "Save", prompt: [{ role: "user" }] }]);
    const plain = await read(rows, { field: ["instruction=instruction"] });
    expect(valuesOf(plain)).toMatchObject([{ instruction: "Save", prompt: undefined }]);
  });

  test("must mark the image in every row, and counts whole against the limit", async () => {
    const sound = rowOf("<image>Save");
    expect(await problemsOf([sound, sound, rowOf("Save"), rowOf(`${"é".repeat(4100)}<image>Save`)])).toEqual([
      expect.stringMatching(/row 3: "easyr1_prompt" has no <image>.*--instruction-only/),
      expect.stringMatching(/row 4: .*over the limit of 8192 bytes/),
    ]);
  });

  test("is not made of an instruction that mentions <image>, or of messages beside an instruction", async () => {
    const beside = { image: IMAGE, bbox_xyxy: BOX, abs_box: [1, 2, 3, 4], answer: "B", prompt: [human("x")] };
    const instructions = ["Save", "Open", "the <image> tag"];
    const benchmark = await read(instructions.map((instruction) => ({ ...beside, instruction })));
    expect(valuesOf(benchmark)).toMatchObject(
      instructions.map((instruction) => ({ instruction, prompt: undefined, box: BOX })),
    );
    expect(messagesOf(benchmark)).toEqual([
      expect.stringContaining('row 3: <image> in "instruction" is asked as text'),
    ]);
  });

  test("may be in a table that pandas wrote", async () => {
    const path = scratchFile("b.csv", `,images,easyr1_prompt,abs_box\n0,['${IMAGE}'],"Find\n<image>Save","[${BOX}]"\n`);
    expect((await readOne(path, { imagesDir })).samples).toMatchObject([
      { imagePath: IMAGE, bbox: BOX, prompt: [{ content: [text("Find\n"), image, text("Save")] }] },
    ]);
  });

  test("is shown by check", async () => {
    const { stdout } = await cliInProcess(["check", caseAt("verl/b.parquet"), "--group-by", "data_source"]);
    expect(stdout).toContain('Each prompt is whole, from "prompt"');
    expect(stdout).toContain('row-1, user: "<image>Click the purple button."');
    expect(stdout).toContain("By data_source: gui (1)");
  });
});

describe("a training row's box", () => {
  const verl = (ground_truth) => ({
    prompt: [{ role: "user", content: "<image>Save" }],
    images: [{ image: `file://${join(imagesDir, IMAGE)}` }],
    reward_model: { style: "rule", ground_truth },
  });
  const [x1, y1, x2, y2] = BOX;
  test.each([
    [BOX],
    [{ bbox: BOX, width: 320, height: 192 }],
    [JSON.stringify({ action: "click", gt_bbox: BOX })],
    [{ x1, y1, x2, y2 }],
    [`<|box_start|>(${x1},${y1}),(${x2},${y2})<|box_end|>`],
  ])("may be %j", async (truth) => {
    expect((await read([verl(truth)])).samples).toMatchObject([{ image: join(imagesDir, IMAGE), bbox: BOX }]);
  });

  test("is not a point or a word", async () => {
    expect(await problemsOf([verl(BOX), verl([1, 2]), verl({ action: "scroll" })])).toEqual([
      expect.stringContaining('row 2: "reward_model.ground_truth" must hold four numbers, not 2'),
      expect.stringContaining('row 3: "reward_model.ground_truth" holds no box'),
    ]);
  });

  test("that is called normalized is never taken for pixels", async () => {
    const rows = [{ images: [IMAGE], easyr1_prompt: "<image>Save", normalized_bbox: [50, 50, 75, 75] }];
    await expect(read(rows)).rejects.toThrow(/"normalized_bbox", such as \[50, 50, 75, 75\], is not in fractions/);
    expect((await read(rows, { boxFormat: "xyxy-100" })).samples[0].bbox).toEqual([160, 96, 240, 144]);
  });

  test("is Gelato's normalized_bbox, where a bbox beside it could be read in two ways", async () => {
    const row = { images: [IMAGE], easyr1_prompt: "<image>Save", bbox: [20, 24, 40, 48] };
    const { samples } = await read([{ ...row, normalized_bbox: asShares(row.bbox, SIZE) }]);
    expect(samples[0].bbox).toEqual(row.bbox);
  });
});

describe("--field", () => {
  const field = ["instruction=task.steps.0", "image=shot", "box=gold.area", "id=Key No"];
  const rows = BOX_ROWS.map(({ image_path, instruction, bbox_xyxy }, index) => ({
    ...{
      task: { steps: [instruction] },
      shot: image_path,
      gold: JSON.stringify({ area: bbox_xyxy }),
      key_no: `k${index}`,
    },
    ...{ id: "other", instruction: "other", image: "other.png", bbox_xyxy: [1, 2, 3, 4] },
  }));

  test.each([false, true])(
    "leads into objects, lists and JSON, past the usual names (streamed: %s)",
    async (stream) => {
      const benchmark = await read(rows, { field, stream });
      expectBoxes(benchmark);
      expect(benchmark.samples.map(({ id, imagePath }) => [id, imagePath])).toEqual(
        rows.map((row) => [row.key_no, row.shot]),
      );
      expect(messagesOf(benchmark)).toEqual([]);
    },
  );

  test.each([false, true])("finds a table's header, and a box in four columns (streamed: %s)", async (stream) => {
    const path = scratchFile("b.csv", `Mine\r\nBild;Aufgabe;l;t;r;b\r\n${IMAGE};Save;${BOX.join(";")}\r\n`);
    await expect(readOne(path, { stream })).rejects.toThrow(/Bild, Aufgabe.*--field image=COLUMN/);
    const named = ["image=bild", "instruction=Aufgabe", "box=l,t,r,b"];
    expect(valuesOf(await readOne(path, { imagesDir, stream, field: named }))).toMatchObject([
      { instruction: "Save", box: BOX },
    ]);
  });

  test("finds the rows of pandas' JSON, and keeps what a box's name says", async () => {
    const columns = {
      shot: { 0: IMAGE },
      task: { 0: "Save" },
      bbox_xyxy: { 0: [1, 2, 3, 4] },
      bbox_xywh: { 0: asSize(BOX) },
    };
    const path = scratchFile("b.json", JSON.stringify(columns));
    const benchmark = await readOne(path, { imagesDir, field: ["image=shot", "instruction=task", "box=bbox_xywh"] });
    expect(valuesOf(benchmark)).toMatchObject([{ instruction: "Save", box: BOX }]);
  });

  test("takes embedded images from the column that it names, whatever an earlier run unpacked", async () => {
    const [before, after] = ["screen-00.png", "screen-01.png"].map((name) => readFileSync(join(imagesDir, name)));
    const columns = { instruction: `Save ${scratch()}`, bbox_xyxy: BOX.join(), before, after };
    const columnData = Object.entries(columns).map(([name, cell]) => ({ name, data: [cell] }));
    const base64 = [
      columns.instruction,
      ...[before, after].map((bytes) => bytes.toString("base64")),
      columns.bbox_xyxy,
    ];
    const folder = folderWith({
      "b.parquet": new Uint8Array(parquetWriteBuffer({ columnData })),
      "b.tsv": `instruction\tbefore\tafter\tbbox_xyxy\n${base64.join("\t")}\n`,
    });
    await expect(readOne(join(folder, "b.parquet"))).rejects.toThrow(
      "before, after. Name its column with --field image=",
    );
    for (const name of ["b.parquet", "b.tsv"]) {
      for (const [column, bytes] of Object.entries({ before, after })) {
        const [{ image: held }] = (await readOne(join(folder, name), { field: [`image=${column}`] })).samples;
        expect(bytes.equals(typeof held === "string" ? readFileSync(held) : held)).toBe(true);
      }
    }
  });

  test.each(["instruction", "image", "box", "id"])("%s=nope lists the columns", async (role) => {
    await expect(read(rows, { field: [`${role}=nope`] })).rejects.toThrow(
      `"nope" that --field names. Its fields are: task.steps, shot, gold, key_no`,
    );
  });

  test("is checked as an option, and may be an object", async () => {
    const check = (...flags) => cliInProcess(["check", linesOf(rows), "-i", imagesDir, "--draw", "1", ...flags]);
    expectRefusal(await check("--field", "bbox=gold"), "--field must be instruction=COLUMN");
    expectRefusal(await check("--field", "id=a", "--field", "id=b"), "--field must give each field one column");
    const mapping = Object.fromEntries(field.map((one) => one.split("=")));
    const config = scratchFile("config.json", JSON.stringify({ field: mapping }));
    expect((await check("--config", config)).stdout).toContain(`k0: ${BOX_ROWS[0].instruction}`);
    const [log] = await evaluate({ samples: rows, imagesDir, field: mapping, model: () => "(0,0)", maxSamples: 1 });
    expect(log.sample_results).toMatchObject([{ id: "k0", bbox: BOX }]);
  });

  test("and --group-by reach score from the log", async () => {
    const options = { jsonFile: linesOf(rows), imagesDir };
    const [log] = await evaluate({ ...options, field, groupBy: "shot", model: () => "(600,600)" });
    const kept = ({ sample_results }) => sample_results.map(({ id, bbox, groups }) => ({ id, bbox, groups }));
    expect(kept(log)[0]).toEqual({ id: "k0", bbox: BOX, groups: { shot: IMAGE } });
    expect(kept(await score(log, options))).toEqual(kept(log));
    expect(kept(await score(log))).toEqual(kept(log));
    expect(kept(await score(log, { ...options, groupBy: "key_no" }))[0].groups).toEqual({ key_no: "k0" });
    await expect(score(log, { groupBy: "key_no" })).rejects.toThrow("--group-by key_no needs the annotations");
    await expect(score(log, { field })).rejects.toThrow("--field needs the annotations");
  });
});

describe("--group-by", () => {
  const row = { image: IMAGE, instruction: "Save", bbox_xyxy: BOX };

  test("gives each value as text, under the column as it was typed", async () => {
    const cells = [" web ", 0, 1.5, false, ["a", "b"], [], null, undefined, "", { a: 1 }];
    const rows = cells.map((kind) => ({ ...row, extra_info: { deep: { kind } }, metadata: { os: "linux" } }));
    const { samples } = await read(rows, { groupBy: ["Extra Info.deep.kind", "os"] });
    expect(samples.map(({ groups }) => groups)).toEqual(
      ["web", "0", "1.5", "false", "a, b", ...Array(4).fill("(empty)"), "a: 1"].map((kind) => ({
        "Extra Info.deep.kind": kind,
        os: "linux",
      })),
    );
    expect((await read(rows)).samples[0].groups).toBeUndefined();
  });

  test.each(["nope", "constructor", "__proto__"])("%s lists the columns", async (column) => {
    await expect(read([{ ...row, extra_info: { split: "train" } }], { groupBy: [column] })).rejects.toThrow(
      `no row has the "${column}" that --group-by names. Its fields are: image, instruction, bbox_xyxy, extra_info.split`,
    );
  });
});
