import { readResponse } from "../src/grounding/answer-formats.js";
import { readLines } from "./helpers/files";

/** What a response means on a screenshot of 1000 by 1000, in the terms of the fixtures' `right`. */
function meaning(response) {
  const { answer, unit } = readResponse(response, "auto", true);
  if (!Array.isArray(answer)) return answer ?? null;
  if (answer.every((value) => value < 0)) return "refusal";
  const scale = unit === "percent" ? 10 : !unit && answer.every((value) => value <= 1) ? 1000 : 1;
  return answer.map((value) => Number((value * scale).toFixed(6)));
}

test.each(readLines("test/fixtures/answers/cases.jsonl"))("auto reads the case $id", ({ response, right }) =>
  expect(meaning(response)).toEqual(right),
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
