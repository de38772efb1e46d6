import { join } from "node:path";
import sharp from "sharp";
import { ResizeCheck } from "../../src/backends/served-resizing.js";
import { evaluate } from "../../src/index.js";
import { GelatoError } from "../../src/support/errors.js";
import { TOY_ROWS } from "../helpers/drawing";
import { scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";
import { serve } from "../helpers/servers";

const TEXT_TOKENS = 57;

/** The tokens of an image under Qwen-VL's rule, between a server's limits, once it has scaled each side. */
const qwen =
  ({ factor = 32, fewest = 4, most = 16_384, scale = 1 } = {}) =>
  ({ width, height }) => {
    const sides = [width, height].map((side) => (side * scale) / factor);
    const cells = (round, by = 1) => round(sides[0] * by) * round(sides[1] * by);
    const toward = (limit) => Math.sqrt(limit / (sides[0] * sides[1]));
    if (cells(Math.round) > most) return cells(Math.floor, toward(most));
    return cells(Math.round) < fewest ? cells(Math.ceil, toward(fewest)) : cells(Math.round);
  };
const tiled =
  (side, tokens, extra) =>
  ({ width, height }) =>
    Math.min(12, Math.ceil(width / side) * Math.ceil(height / side)) * tokens + extra;

describe("the probes", () => {
  const SIZES = { smallest: { width: 1920, height: 1088 }, largest: { width: 3840, height: 2176 } };
  const { signal } = new AbortController();

  async function probed(tokensOf, model = {}, sizes = SIZES) {
    const [findings, asked] = [[], []];
    const count = async (size) => asked.push(size) && tokensOf(size) + TEXT_TOKENS;
    const served = { factor: 32, isKnown: true, answersInPixels: false, ...model };
    const check = new ResizeCheck(served, count, (one) => findings.push(one));
    await check.start(sizes, signal);
    return { check, findings, asked };
  }

  test.each([
    ["its usual limits", qwen({ fewest: 64 })],
    ["the least that llama.cpp recommends", qwen({ fewest: 1024 })],
    ["exactly the room that is needed", qwen({ fewest: 2040, most: 8160 })],
  ])("pass a server with %s", async (_, tokensOf) => expect((await probed(tokensOf)).findings).toEqual([]));

  test("cost an honest server three requests, one of the largest size", async () => {
    const { asked } = await probed(qwen());
    expect([asked.length, asked[1]]).toEqual([3, SIZES.largest]);
  });

  test.each([
    ["llama.cpp's default limit", qwen({ most: 4096 }), /shrinks.*3840x2176 is 8160 tokens.*--image-max-tokens 8160/],
    ["a limit of one token too few", qwen({ most: 8159 }), /--image-max-tokens 8160/],
    ["a limit below every screenshot", qwen({ most: 256 }), /--image-max-tokens 8160/],
    ["a limit below every usual size", qwen({ most: 51 }), /--image-max-tokens 8160/],
    ["a floor", qwen({ fewest: 2048 }), /enlarges.*1920x1088 is 2040 tokens.*--image-min-tokens 2040/],
    ["a scale", qwen({ scale: 0.8 }), /shrinks.*--image-max-tokens 8160/],
    ["a scale and limits", qwen({ scale: 0.8, fewest: 64, most: 4096 }), /shrinks/],
    ["another family's model", qwen({ factor: 28 }), /cells of 28 pixels, not 32.*--model-type qwen2\.5/],
  ])("catch a server with %s", async (_, tokensOf, text) => {
    const { findings } = await probed(tokensOf);
    expect(findings).toMatchObject([{ code: "server-resizes", severity: "invalid" }]);
    expect(`${findings[0].message} ${findings[0].remedy}`).toMatch(text);
  });

  test("name a budget that the server keeps", async () => {
    const [{ remedy }] = (await probed(qwen({ most: 4096 }))).findings;
    // 85 by 48 cells.
    expect(remedy).toContain(`--max-pixels ${4080 * 32 * 32}`);
  });

  const OTHER_RULES = [
    ["one count for every image", () => 256],
    ["tiles of 448 pixels", tiled(448, 256, 256)],
    ["tiles of 512 pixels", tiled(512, 170, 85)],
    ["tiles of as many tokens as cells", tiled(512, 256, 0)],
    ["small cells and a token for each row", (size) => qwen({ factor: 16 })(size) + size.height / 16],
    ["no count", () => Number.NaN],
  ];
  describe.each([{ isKnown: false }, { isKnown: true, answersInPixels: true }])("with %j", (model) => {
    test.each(OTHER_RULES)("only note a model with %s", async (_, tokensOf) => {
      expect((await probed(tokensOf, model)).findings).toMatchObject([{ code: "server-unprobed", severity: "note" }]);
    });
  });

  test.each([28, 48])(
    "only note cells of %d pixels, if the family is a guess and the unit is a share",
    async (factor) => {
      const { findings } = await probed(qwen({ factor }), { isKnown: false });
      expect(findings).toMatchObject([{ code: "server-unprobed", severity: "note" }]);
    },
  );

  test("catch llama.cpp's default limit, though the family was guessed wrongly", async () => {
    const { findings } = await probed(qwen({ most: 4096 }), { factor: 28, isKnown: false });
    expect(findings).toMatchObject([
      { code: "server-resizes", remedy: expect.stringMatching(/--image-max-tokens 8160.*--model-type qwen3/) },
    ]);
  });

  test("only note that the largest size fails", async () => {
    const { findings } = await probed((size) => {
      if (size === SIZES.largest) throw new GelatoError("REQUEST_FAILED", "The prompt is too long.");
      return qwen()(size);
    });
    expect(findings).toMatchObject([
      { severity: "note", message: expect.stringMatching(/3840x2176 failed.*too long/) },
    ]);
  });

  test("judge the largest size though the smallest fails", async () => {
    const { findings } = await probed((size) => {
      if (size === SIZES.smallest) throw new GelatoError("REQUEST_FAILED", "HTTP 500.");
      return qwen({ most: 4096 })(size);
    });
    expect(findings.map(({ code }) => code)).toEqual(["server-resizes", "server-unprobed"]);
  });

  test("go on for a size beyond those that were planned", async () => {
    const sizes = { smallest: SIZES.smallest, largest: SIZES.smallest };
    const { check, findings, asked } = await probed(qwen({ most: 4096 }), {}, sizes);
    const before = asked.length;
    await check.cover({ width: 1280, height: 736 }, signal);
    expect([findings, asked.length]).toEqual([[], before]);
    await Promise.all([check.cover(SIZES.largest, signal), check.cover(SIZES.largest, signal)]);
    expect([findings.map(({ code }) => code), asked.length]).toEqual([["server-resizes"], before + 1]);
  });
});

describe("a run", () => {
  async function serving(tokensOf) {
    const handle = async ({ body }, response) => {
      const size = await sharp(Buffer.from(/base64,([^"]+)/.exec(body)[1], "base64")).metadata();
      const usage = tokensOf && { prompt_tokens: tokensOf(size) + TEXT_TOKENS };
      response.json({ choices: [{ message: { content: "(5,5)" } }], usage });
    };
    return serve(handle, handle);
  }
  const ask = async (server, options) => {
    const usual = { model: "served", modelType: "qwen3", promptMode: "gelato", endpoint: server.url };
    return (await evaluate({ ...TOY_BENCHMARK, ...usual, maxSamples: 4, ...options }))[0];
  };
  const aboutServer = ({ findings = [] }) => findings.filter(({ code }) => code.startsWith("server-"));

  test("is refused before any sample if the server shrinks each side to 0.8", async () => {
    const server = await serving(qwen({ scale: 0.8 }));
    const flags = ["-j", TOY_BENCHMARK.jsonFile, "-m", "served", "--endpoint", server.url, "--prompt-mode", "gelato"];
    const result = await cliInProcess([...flags, "--pixel-space-output"]);
    expectRefusal(result, /shrinks images/, /--image-max-tokens/, /--accept server-resizes/);
    expect(server.requests).toEqual([]);
  });

  test("goes on with --accept, and its log says so", async () => {
    const log = await ask(await serving(qwen({ scale: 0.8 })), { accept: ["server-resizes"] });
    expect([log.total, aboutServer(log)]).toMatchObject([4, [{ code: "server-resizes", accepted: true }]]);
  });

  test("is refused if only its largest screenshot is shrunk", async () => {
    const blank = sharp({ create: { width: 1280, height: 640, channels: 3, background: "white" } });
    const large = scratchFile("large.png", await blank.png().toBuffer());
    const { instruction, bbox_xyxy, image_path } = TOY_ROWS[0];
    const rows = [join(TOY_BENCHMARK.imagesDir, image_path), large].map((path, id) => ({
      ...{ id, instruction, bbox_xyxy, image_path: path },
    }));
    const server = await serving(qwen({ most: 512 }));
    await expect(ask(server, { jsonFile: scratchFile("two.json", rows), imagesDir: "/" })).rejects.toMatchObject({
      code: "ENDPOINT_UNUSABLE",
      message: expect.stringContaining("--image-max-tokens 800"),
    });
  });

  test.each([
    ["keeps every size", qwen(), {}, []],
    ["keeps every crop", qwen(), { zoom: 0.5 }, []],
    [
      "keeps Qwen2.5-VL's sizes",
      qwen({ factor: 28 }),
      { modelType: "qwen2.5", promptMode: "gta1", pixelSpaceOutput: true },
      [],
    ],
    ["counts no tokens", undefined, {}, ["server-unprobed"]],
    [
      "has a model with tiles",
      tiled(448, 256, 256),
      { modelType: undefined, pixelSpaceOutput: true },
      ["server-unprobed"],
    ],
  ])("is valid on a server that %s", async (_, tokensOf, options, notes) => {
    const log = await ask(await serving(tokensOf), options);
    expect([log.total, aboutServer(log).map(({ code }) => code)]).toEqual([4, notes]);
  });

  test("pays for no probe of a hosted model that has its own rule", async () => {
    const server = await serving(qwen({ most: 16 }));
    const log = await ask(server, { model: "gpt-5" });
    expect([server.probes, aboutServer(log)]).toMatchObject([[], [{ code: "server-unprobed" }]]);
  });
});
