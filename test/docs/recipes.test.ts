import { join } from "node:path";
import { askPasses, decide, planPasses, readPasses } from "../../src/methods/passes.js";
import { judge } from "../../src/scoring/verdict.js";
import { DATA, readJson, testWithData } from "../helpers/files";

const RULES = { answerFormat: "auto", includeRefusal: true };
const boxOf = (crop) => crop && [crop.left, crop.top, crop.left + crop.width, crop.top + crop.height];

/** Gives the method these responses in turn. */
async function replay(settings, [width, height], responses) {
  const waiting = [...responses];
  const backend = { hold: () => () => {}, answer: async () => [{ text: waiting.shift() }] };
  const screenshot = planPasses({ resize: (size) => size }, { width, height }, settings, "s.png");
  const asked = await askPasses(backend, screenshot, { instruction: "it" }, { ...RULES, ...settings });
  const read = readPasses(asked, { ...RULES, ...settings });
  const { prediction } = decide(asked, read);
  return { prediction, click: prediction.point, read, boxes: read.map(({ crop }) => boxOf(crop)), unasked: waiting };
}

describe("zoom-in", () => {
  const ZOOM_IN = { method: "zoom-in" };

  testWithData.each([
    ["--method zoom-in", ZOOM_IN],
    ["zoom's flags", { zoom: 0.5, zoomEdge: "clip", zoomEnlarge: true, roundClicks: true }],
  ])("with %s, KV-Ground's responses give its 1,580 crops, clicks and verdicts", async (_, settings) => {
    const [plain, zoomed] = ["", "-zoomin"].map(
      (kind) => readJson(join(DATA, `results/KV-Ground-8B-BaseGuiOwl1.5-0315${kind}-sspro-report.json`)).details,
    );
    const firsts = new Map(plain.map((row) => [row.id, row.generated_texts[0]]));
    const cropped = zoomed.filter((row) => row.crop_bbox);
    let hits = 0;
    for (const { id, img_size, generated_texts, bbox, step1_pred, crop_bbox, pred, correctness } of cropped) {
      const { prediction, click, read, boxes } = await replay(settings, img_size, [firsts.get(id), ...generated_texts]);
      const { is_correct } = judge(prediction, { kind: "box", box: bbox });
      const ours = [id, read[0].prediction.point, boxes[1], click, is_correct];
      expect(ours).toEqual([id, step1_pred, crop_bbox, pred, correctness === "correct"]);
      hits += is_correct;
    }
    expect([cropped.length, hits]).toEqual([1580, 1273]);
  });

  test("halves go to even, and an odd window loses a pixel", async () => {
    // 1250 × 0.202 is 252.5, and 750 × 0.202 is 151.5. Half the width is 625.
    const { read, boxes } = await replay(ZOOM_IN, [1250, 750], ["(202,202)", "(0,0)"]);
    expect([read[0].prediction.point, boxes[1]]).toEqual([
      [252, 152],
      [0, 0, 252 + 312, 152 + 187],
    ]);
  });

  test.each(["no idea", "refusal", "(1000,500)"])("after %j, the whole screenshot is asked again", async (first) => {
    const { click, boxes } = await replay(ZOOM_IN, [2000, 1000], [first, "(100,100)"]);
    expect({ click, boxes }).toEqual({ click: [200, 100], boxes: [undefined, undefined] });
  });

  test("without a second click, the first does not stand", async () => {
    expect((await replay(ZOOM_IN, [2000, 1000], ["(1,1)", "no idea"])).prediction).toEqual({ kind: "unreadable" });
  });
});

describe("ZoomClick", () => {
  const zoomClick = (size, ...responses) => replay({ method: "zoomclick" }, size, responses);
  const SILENT = ["-", "-", "-"];

  // From the log of its authors' run of Qwen3-VL-32B, in which the top left quadrant's click was taken.
  test.each([
    ["(347,155)", "(414,135)", "(500,296)", "1626x468 813x297", [672, 88]],
    ["(382,145)", "(432,152)", "(503,278)", "1693x462 846x301", [734, 84]],
    ["(206,116)", "(580,858)", "(451,797)", "1356x447 768x287", [748, 389]],
    ["(70,166)", "(88,188)", "(194,185)", "1094x474 480x326", [93, 60]],
  ])("%s, %s and %s give the published crops and click", async (first, second, third, sizes, published) => {
    const { click, read } = await zoomClick([3840, 1080], "-", first, ...SILENT, second, third);
    const crops = read.slice(5).map(({ crop }) => `${crop.width}x${crop.height}`);
    expect([crops.join(" "), click]).toEqual([sizes, published]);
  });

  test.each([
    ["(140,200)", [49, 50]],
    ["(280,200)", [98, 50]],
    ["(286,200)", [50, 50]],
  ])("a quadrant's %s counts only within 50 pixels of the screenshot's click", async (quadrant, expected) => {
    const { click, boxes } = await zoomClick([700, 500], "(71.5,100)", quadrant, ...SILENT);
    expect([click, boxes.length]).toEqual([expected, 5]);
  });

  test("a quadrant without a click counts as its centre", async () => {
    expect((await zoomClick([700, 500], "(760,760)", "-", ...SILENT)).click).toEqual([525, 375]);
  });

  test.each([
    ["no click", "-", [400, 200]],
    ["a click far off the crop", "(9000,500)", [4000, 350]],
  ])("%s ends the narrowing", async (_, second, expected) => {
    const { click, unasked } = await zoomClick([4000, 2000], "(100,100)", "-", ...SILENT, second, "(1,1)");
    expect([click, unasked]).toEqual([expected, ["(1,1)"]]);
  });
});
