/** The file MODEL_DATASET.xlsx, .tsv or .json: the benchmark's columns without the image, and a `prediction`. */
import { join, parse } from "node:path";
import { z } from "zod";
import { type Answer, type ResultFormat, responseText } from "./format.js";

/** Excel cuts a cell off here. */
const LONGEST_CELL = 32_767;

const DATASET = /_(ScreenSpot(?:_Pro|_v2)?(?:_[A-Za-z]+)?|OSWorld_G|VenusBench-GD)$/;

// Its `index` is no id: it starts again in each file of a benchmark.
const row = z.looseObject({ prediction: responseText, thinking: z.string().optional().catch(undefined) }).transform(
  ({ prediction, thinking, ...cells }): Answer => ({
    response: prediction,
    reasoning: thinking,
    finish_reason: prediction.length === LONGEST_CELL ? "length" : undefined,
    annotation: { ...cells, instruction: cells.question },
  }),
);

export const vlmEvalKit: ResultFormat = {
  title: "VLMEvalKit's predictions",
  shape: 'an object with a "question" and a "prediction"',
  matches: (cells) => "prediction" in cells && "question" in cells,
  row,
  recorded(path) {
    const { dir, name } = parse(path);
    const dataset = DATASET.exec(name)?.[1];
    return {
      answer_format: "auto",
      // Fractions are fractions in each of its datasets. These are the units in which it takes larger numbers.
      coordinates: dataset === "OSWorld_G" ? "thousandths" : "original",
      ...(dataset && { dataset, model_path: join(dir, name.replace(DATASET, "")) }),
    };
  },
};
