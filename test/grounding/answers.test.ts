// @quick
import { readResponse } from "../../src/grounding/answer-formats.js";
import { parseResponse } from "../../src/grounding/answers.js";
import { openedThought, withoutThoughts } from "../../src/grounding/thoughts.js";
import { readLines } from "../helpers/files";

/** What a response means on a screenshot of 1000 by 1000, in the terms of the fixtures' `right`. */
function meaning(response, ending = undefined) {
  const { answer, unit } = parseResponse(response, { answerFormat: "auto", includeRefusal: true }, ending);
  if (!Array.isArray(answer)) return answer ?? null;
  if (answer.every((value) => value < 0)) return "refusal";
  const scale = unit === "percent" ? 10 : !unit && answer.every((value) => value <= 1) ? 1000 : 1;
  return answer.map((value) => Number((value * scale).toFixed(6)));
}

// Model-labelled. Each row of formats.jsonl names the repository whose format it follows.
const ROWS = ["cases", "formats"].flatMap((name) => readLines(`test/fixtures/answers/${name}.jsonl`));

test.each(ROWS)("auto reads $id", ({ response, finish_reason, right }) =>
  expect(meaning(response, finish_reason)).toEqual(right),
);

test.each([
  ["Thought: not (1,2).\nAction: click(start_box='(10,20)')", [10, 20]],
  ["click(start_box='<|box_start|>(10,20)<|box_end|>')", [10, 20]],
  ["click(point='<point>10 20</point>')", [10, 20]],
  [
    '<tool_call>\n{"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [10, 20]}}\n</tool_call>',
    [10, 20],
  ],
  ["10, 20]}}\n</tool_call>", [10, 20]],
  ['```json\n[{"point_2d": [10, 20], "label": "(3,4)"}]\n```', [10, 20]],
  ["Click(10, 20)", [10, 20]],
  ["[0,10,21,30]", [10.5, 20]],
  ["[-1,-1]", [-1, -1]],
  ['<grounding_think>near [1,2]</grounding_think><answer>{"coordinate":[10,20]}</answer>', [10, 20]],
  ["I cannot see it.", undefined],
])("auto reads %j", (response, point) => expect(readResponse(response, "auto", false).answer).toEqual(point));

const AT = [400, 200];
const auto = (response, includeRefusal = true) => readResponse(response, "auto", includeRefusal);

test.each([
  ["(400,200)\nIt lies right of the menu, which is at (50, 30).", AT],
  ["Click at (400, 200), not the one at (100, 900).", AT],
  ["The Save button is at (400, 200), just left of Open at (480, 200).", AT],
  ["Save is at (400, 200). The screen's size is (1000, 1000).", AT],
  ["Save is at (400, 200), within the toolbar [0, 0, 1000, 300].", AT],
  ["Past the menu at (50, 30), the button's box is [360, 160, 440, 240].", AT],
  ["It spans (360, 160) to (440, 240).", AT],
  ["Its top-left corner is (360, 160) and its bottom-right corner is (440, 240).", AT],
  ["(400, 200), (500, 300), (600, 400)", AT],
  ["The coordinates are 400, 200.", AT],
  ["CLICK 400 200", AT],
  ["(400, 200) is Save, and the menu is at (50, 30).", AT],
  ["The x-coordinate is 400, and y is 200.", AT],
  ["Thought: Not (1, 2). click(start_box='(400,200)')", AT],
  ['{"explanation": "click(1, 2) is wrong", "point": [400, 200]}', AT],
  ['{"x": 360, "y": 160, "width": 80, "height": 80}', AT],
  ["<action>click(400, 200)</action><action>scroll(x=5, y=5)</action>", AT],
  ["400, 200\n", AT],
  ["400,200", AT],
  ['{"x": 4e2, "y": 2.0e2}', AT],
  ["Save is at **(400, 200)**, to the right of the Open button at (100, 900).", AT],
  ["400, 200]}}\n</tool_call>", AT],
  ["x: 400\ny: 200", AT],
  ["It's at **(400px, 200px)**, isn't it? :(", AT],
  ["The toolbar starts at x=12, y=40, and Save is at (x=400, y=200).", AT],
  ["坐标是（400，200）。", AT],
  ["(40%, 20%)", AT],
  ["$\\boxed{\\left(400,\\ 200\\right)}$", AT],
  ['{"point": [100, 900]}\nNo.\n**Final answer:**\n```json\n[400, 200]\n```\nMenu: {"point": [50, 30]}', AT],
  ["Action: Click the icon that is right of (12, 40).\n<point>400 200</point>", AT],
  ["Reasoning: It is the disk, not (1, 2).\nThe button is at (400, 200).", AT],
  ["**Thought**\nNot (1, 2).\n\n**Coordinates**: (400, 200)", AT],
  ["<think>Not (1, 2).\n<answer>(400, 200)</answer>", AT],
  ["open PowerPoint(360,160),(440,240)", AT],
  ["zoom(360,160),(440,240)", AT],
  ["Font size: (400, 200)", AT],
  ['{"name": "zoom", "image_size": [1000, 1000], "target": ["400", "200"]}', AT],
  ['{"bbox": {"x": 360, "y": 160, "width": 80, "height": 80}}', AT],
  ['{"xmin": 360, "xmax": 440, "ymin": 160, "ymax": 240}', AT],
  ['{"top_left": [360, 160], "bottom_right": [440, 240]}', AT],
  ['{"content": "(400, 200)", "refusal": null}', AT],
  ['{"label": "refusal", "point": [400, 200]}', AT],
  ['<invoke name="computer"><parameter name="coordinate">[400, 200]</parameter></invoke>', AT],
  ["<tool_call>click<arg_key>coordinate</arg_key><arg_value>[400, 200]</arg_value></tool_call>", AT],
  ["<point>400 200</point><action>click</action>", AT],
  ["click(100, 900)\nclick(400, 200)\nscroll(x=500, y=500)", AT],
  ['400, "y": 200}', AT],
  ["(400,200)\n(400,200)\n(400,2", AT],
  ["No refusal is needed: it is at (400, 200).", AT],
  ["I looked near (10, 10), and so: Refusal.", "refusal"],
  ["Refusal: the nearest match is at (10, 10).", "refusal"],
  ["A refusal is all that I can give.", "refusal"],
  ['{"content": "I see no such button.", "refusal": null}', null],
  ['Tried (10, 10).\n<tool_call>{"name": "use", "arguments": {"action": "terminate", "status": "success"}}', null],
  ["Perhaps (100, 900). No, it is at (400, 2", null],
  ["Thought: There are two:\n(100, 900) is the first, and", null],
])("auto takes %j for %j", (response, right) => expect(meaning(response)).toEqual(right));

test.each([
  ['<point x="40.0" y="20.0" alt="Save">Save</point>', [40, 20], "percent"],
  ['<points x1="40" y1="20" alt="Save">Save</points>', [40, 20], undefined],
  ['<points coords="1 1 040 020">Save</points>', [40, 20], "thousandths"],
  ['{"box_2d": [10, 30, 30, 50]}', [40, 20], "thousandths"],
  ["click(x=40.0, y=20.0)", [40, 20], undefined],
])("the unit of %j is fixed only by its syntax", (response, answer, unit) =>
  expect(auto(response)).toMatchObject({ answer, unit, candidates: 1 }),
);

test.each([
  '<tool_call>\n{"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [400, 200]}}\n</tool_call>',
  "<think>Not (1, 2).</think>pyautogui.click(x=400.0, y=200.0)",
  "Thought: Not (1, 2), I think.\nAction: click(point='<point>400 200</point>')",
  '{"thought": "Not (1, 2).", "x": 400, "y": 200}',
  '{"arguments": "{\\"x\\": 400, \\"y\\": 200}"}',
  '{"x1": 360, "y1": 160, "x2": 440, "y2": 240}',
  '{"bbox": {"x": 360, "y": 160, "w": 80, "h": 80}}',
  '<points x1="400" y1="200">Save</points>',
  "<box>360 160 440 240</box>",
  "[[360,160,440,240]]",
])("wherever %j is cut, it gives its own click or none", (response) => {
  const readings = [...response].map((_, index) => String(auto(response.slice(0, index + 1)).answer));
  expect([...new Set(readings)]).toEqual(["undefined", "400,200"]);
});

test.each(["<|box_start|>(360,160),", "<|box_start|>(360,160),(44", "[[360, 160], [440, 24", "(360,160),(440,"])(
  "%j is half a box, and no click",
  (response) => expect(auto(response)).toMatchObject({ answer: undefined, candidates: 0 }),
);

test.each([
  ['[{"label": "ledger", "points": [[360, 160], [440, 160], [440, 240], [360, 240]]}]', AT],
  ["<|quad_start|>(360,160),(440,160),(440,240),(360,240)<|quad_end|>", AT],
  ["[[360, 160], [440, 160], [360, 240], [440, 240]]", AT],
  ["[[400, 160], [440, 200], [400, 240], [360, 200]]", AT],
  ["[360, 160, 440, 161, 439, 240, 361, 239]", AT],
  ['{"polygon": [[360, 160], [440, 160], [410, 240], [405, 170]]}', AT],
  ['[{"x": 360, "y": 160}, {"x": 440, "y": 160}, {"x": 440, "y": 240}, {"x": 360, "y": 240}]', AT],
  ["Its corners are (360, 160), (440, 160), (440, 240) and (360, 240).", AT],
  // Alternatives, of which the first is the best.
  ["[[400, 200], [100, 900], [730, 15], [20, 30]]", AT],
  ["[[400, 200], [500, 200], [600, 200], [700, 200]]", AT],
  ["[[400, 200], [500, 300], [600, 400], [700, 500]]", AT],
])("four corners stand for their centre, and four alternatives do not: %j", (response, point) =>
  expect(auto(response).answer).toEqual(point),
);

test.each([
  ['{"found": false, "x": 0, "y": 0}', "refusal"],
  ['{"x": 500, "y": 500, "found": false}', "refusal"],
  ["{'point': [0, 0], 'element_found': False}", "refusal"],
  ['{"found": "false", "bbox": [0, 0, 0, 0]}', "refusal"],
  ['{"found": false}', "refusal"],
  ['{"found": true, "x": 400, "y": 200}', AT],
  ['{"not_found": false, "x": 400, "y": 200}', AT],
  ['[{"found": false, "x": 0, "y": 0}, {"found": true, "x": 400, "y": 200}]', AT],
])("what was not found is no click: %j", (response, answer) => expect(auto(response, false).answer).toEqual(answer));

test.each([
  ['[{"point": [200, 400], "label": "Save"}]', "point-yx"],
  ['{"point_2d": [400, 200]}', "point-yx"],
  ["(400,200)", "point-yx"],
  ["(200,400)", "yx"],
  ["[160, 360, 240, 440]", "yx"],
  ['{"x": 400, "y": 200}', "yx"],
  ['{"box_2d": [160, 360, 240, 440]}', "yx"],
  ['[{"point": [400, 200]}]', "xy"],
])("%j is read rightly under --axes %s", (response, axes) =>
  expect(parseResponse(response, { answerFormat: "auto", axes }).answer).toEqual(AT),
);

test("the word refusal is an answer only when asked for, but giving up always is", () => {
  expect(auto("refusal", false)).toEqual({ candidates: 0 });
  expect(auto("terminate(status='failure')", false).answer).toBe("refusal");
});

test.each([
  ["I cannot see it.", 0, 0],
  ["(400,200), that is, click(400, 200)", 1, 1],
  ["(360,160),(440,240)", 1, 2],
  ["<think>(1,2) or (3,4)</think>(400,200)", 1, 3],
  ["The menu is at (50,30), and Save at (400,200).", 2, 2],
  ['[{"point_2d": [1, 2]}, {"point_2d": [3, 4]}, {"point_2d": [5, 6]}]', 3, 0],
  ["(400,200)\nrefusal", 2, 2],
])("%j has %i candidates, and %i for the Python script", (response, ...counts) =>
  expect(["auto", "gelato"].map((format) => readResponse(response, format, true).candidates)).toEqual(counts),
);

test("gelato keeps the Python script's rule, even in a thought", () => {
  const response = "<think>No refusal: (1,2)?</think>(400,200)";
  expect([true, false].map((flag) => readResponse(response, "gelato", flag).answer)).toEqual(["refusal", [1, 2]]);
});

// A model that repeats itself nests deeper than a stack can follow.
test.each([..."[({'\"<\\ \n1a", "(1,", "1,", "x=1 ", "<a>", "<a ", "a='b=\"", "</a>", "\nThought:", "(1,2),"])(
  "an answer survives 30 KB of %j",
  (piece) => expect(auto(`<answer>(400,200)</answer>${piece.repeat(30_000 / piece.length)}`).answer).toEqual(AT),
);

test.each([
  ["<think>a</think>b<THINKING>c</THINKING>d<think>e", "bd"],
  ["a</think>b", "b"],
  ["[THINK]a[/THINK]b", "b"],
  ["<think>a<reason>b</reason>c", ""],
  ["Observation: a\nThought: b\nAction: c", "Action: c"],
  ["Thought: a", ""],
  ["I thought so.", "I thought so."],
])("%j without thoughts is %j", (response, rest) => expect(withoutThoughts(response)).toBe(rest));

test.each([
  ["<|im_start|>assistant\n<think>\n", "<think>\n"],
  ["model\n<|channel>thought\n", "<|channel>thought\n"],
  ["<|im_start|>assistant\n<think>\n\n</think>\n\n", ""],
  ["Reason in <think> tags.<|im_end|>\n<|im_start|>assistant\n", ""],
])("the prompt %j opens %j", (prompt, tag) => expect(openedThought(prompt)).toBe(tag));
