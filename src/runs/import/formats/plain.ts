import { z } from "zod";
import { isRecord } from "../../../datasets/rows/cells.js";
import { finishReason } from "../../../grounding/pass.js";
import { id, type ResultFormat, verdict } from "./format.js";

const text = z.string().nullable();
const texts = z.array(text).min(1, "expected at least one response");

const row = z.looseObject({
  id: id.optional(),
  response: z.union([text, texts], {
    error: ({ input }) => (input === undefined ? "is missing" : "expected text, or a list of texts"),
  }),
  // Other tools have these keys too, with other values.
  reasoning: z.string().optional().catch(undefined),
  finish_reason: z
    .union([finishReason, z.array(finishReason)])
    .optional()
    .catch(undefined),
  is_correct: verdict,
});

/** A list may be called `responses`. */
function withListAsResponse(value: unknown): unknown {
  if (!isRecord(value) || "response" in value) return value;
  const { responses, ...others } = value;
  return Array.isArray(responses) ? { ...others, response: responses } : value;
}

/** The least that any engine can write. */
export const plain: ResultFormat = {
  title: "rows of responses",
  shape: '{"id": ..., "response": "..."}',
  ids: "decide",
  matches: (cells) => "response" in cells || Array.isArray(cells.responses),
  row: z
    .preprocess(withListAsResponse, row)
    .transform(({ response, reasoning, finish_reason, is_correct, ...annotation }) => {
      const [first = "", ...further] = [response].flat().map((one) => one ?? "");
      return {
        id: annotation.id,
        response: first,
        ...(further.length > 0 && { further, endings: Array.isArray(finish_reason) ? finish_reason : undefined }),
        reasoning,
        finish_reason: [finish_reason].flat()[0],
        isCorrect: is_correct,
        annotation,
      };
    }),
  recorded: () => ({}),
};
