import { consensus } from "../../src/methods/vote.js";
import { sampled } from "../helpers/drawing";

/** A count for every pixel, whose regions are found by spreading the least pixel number among neighbours. */
function rastered({ width, height }, boxes) {
  const pixels = Array.from({ length: width * height }, (_, label) => ({
    label,
    x: label % width,
    y: Math.floor(label / width),
  }));
  const whole = boxes.map((box) => box.map(Math.trunc));
  const counts = pixels.map(({ x, y }) => whole.filter(([l, t, r, b]) => l <= x && x < r && t <= y && y < b).length);
  const votes = Math.max(...counts);
  if (votes === 0) return { votes };
  const top = pixels.filter((_, index) => counts[index] === votes);
  for (let moved = true; moved; ) {
    moved = false;
    for (const pixel of top) {
      const { x, y } = pixel;
      const beside = [x > 0 ? -1 : 0, x < width - 1 ? 1 : 0, -width, width].map((step) => y * width + x + step);
      const least = Math.min(...beside.filter((at) => counts[at] === votes).map((at) => pixels[at].label));
      if (least < pixel.label) [pixel.label, moved] = [least, true];
    }
  }
  const regions = [...new Set(top.map(({ label }) => label))].map((label) => top.filter((one) => one.label === label));
  const [largest] = regions.sort((a, b) => b.length - a.length);
  const [xs, ys] = [largest.map(({ x }) => x), largest.map(({ y }) => y)];
  return { votes, region: [Math.min(...xs), Math.min(...ys), Math.max(...xs) + 1, Math.max(...ys) + 1] };
}

test("the region is that of a count for every pixel, on random boxes", () => {
  let state = 1;
  const below = (limit) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
  for (let trial = 0; trial < 400; trial += 1) {
    const screen = { width: 5 + below(14), height: 5 + below(10) };
    // Squares on a coarse grid tie, touch by sides and touch by corners.
    const box = () => {
      const [x, y] = trial % 2 ? [4 * below(5) - 2, 4 * below(4) - 2] : [below(80) / 4 - 4, below(60) / 4 - 4];
      return trial % 2 ? [x, y, x + 4, y + 4] : [x, y, x + below(40) / 4 - 2, y + below(40) / 4 - 2];
    };
    const boxes = Array.from({ length: 1 + below(12) }, box);
    expect([boxes, consensus(screen, boxes)]).toEqual([boxes, rastered(screen, boxes)]);
  }
});

test("a huge screen costs no more than a small one", () => {
  const boxes = Array.from({ length: 256 }, (_, index) => [index, index, 1e9 - index, 1e9 - index]);
  expect(consensus({ width: 1e9, height: 1e9 }, boxes)).toEqual({ votes: 256, region: boxes[255] });
});

// The screenshot is 320 by 192.
test.each([
  ["the middle of the overlap", ["(200,50)", "(100,100)", "(111,120)"], {}, [105.5, 110]],
  ["rounded where asked", ["(200,50)", "(100,100)", "(111,120)"], { roundClicks: true }, [106, 110]],
  ["a square cut by the edge", ["(5,100)", "(5,100)"], {}, [15, 100]],
  ["of equals the highest", ["(50,150)", "(250,50)"], {}, [250, 50]],
  ["boxes as they are", ["[10,10,200,40]", "[180,20,300,30]"], {}, [190, 25]],
  ["boxes in thousandths", ["[0,0,500,500]", "[250,250,1000,1000]"], { coordinates: "thousandths" }, [120, 72]],
  ["no vote without a click", ["none", "none", "(60,60)"], {}, [60, 60]],
  ["a refusal with more votes", ["(60,60)", "refusal", "refusal"], {}, null],
  ["a click with as many", ["refusal", "(60,60)"], {}, [60, 60]],
])("a vote gives %s", async (_, responses, options, click) => {
  const model = (_image, _instruction, { index }) => responses[index];
  const settings = { method: "vote", answerFormat: "auto", includeRefusal: true, maxSamples: 1, ...options };
  const [sample] = (await sampled({ model, answers: responses.length, ...settings })).sample_results;
  expect(sample).toMatchObject({ predicted_click: click, error_msg: null, response: responses[0] });
});

test("a vote samples as GUI-RC does unless told, and has no click if no answer has", async () => {
  const log = await sampled({ model: () => "none", method: "vote", maxSamples: 1 });
  expect(log).toMatchObject({
    errors: 1,
    metadata: { answers: 64, temperature: 0.7, top_p: 0.95, round_clicks: false },
  });
});
