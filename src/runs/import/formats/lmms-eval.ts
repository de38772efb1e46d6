/** What `--log_samples` writes. Since version 0.4 a row has no `doc`, and only its `target` tells the instruction. */
import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import { isRecord } from "../../../datasets/rows/cells.js";
import { type Answer, id, type ResultFormat, responseText, verdict } from "./format.js";

const row = z
  .looseObject({
    doc_id: z.coerce.number().int().min(0).optional(),
    doc: z.looseObject({ id: id.optional().catch(undefined) }).optional(),
    filtered_resps: responseText,
  })
  .transform(({ doc_id, doc, filtered_resps, target, ...rest }): Answer => {
    // Each metric is a key of the row. Those of the tasks that ask for a box hold the annotation, and no verdict.
    const metrics = Object.values(rest).filter(isRecord);
    const described = metrics.find((metric) => "ann_id" in metric);
    return {
      id: doc?.id,
      position: doc_id,
      response: filtered_resps,
      isCorrect: verdict.parse(metrics.find((metric) => "correct" in metric)?.correct),
      annotation: doc ?? (described ? { ...described, file_name: described.ann_id } : { instruction: target }),
    };
  });

export const lmmsEval: ResultFormat = {
  title: "lmms-eval's samples",
  shape: 'an object with "filtered_resps"',
  matches: (cells) => "filtered_resps" in cells,
  row,
  recorded: (path, [first]) => ({
    answer_format: "auto",
    // Its tasks ask for fractions. These are the units in which they take larger numbers.
    coordinates: first && "screenspot_Center_ACC" in first ? "thousandths" : "original",
    // It saves MODEL/DATE_samples_TASK.jsonl.
    ...(basename(path).includes("_samples_") && { model_path: dirname(resolve(path)) }),
  }),
};
