/** The `details` that ScreenSpot-Pro's script writes, as do the many scripts made from it. */
import { z } from "zod";
import { type Answer, type Cells, id, point, type ResultFormat, responseText } from "./format.js";

export const details = z.looseObject({
  id: id.nullish(),
  raw_response: responseText.optional(),
  pred: point.optional(),
  correctness: z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(["correct", "wrong", "incorrect", "wrong_format"]))
    .nullish(),
});

export function readDetail(cells: z.output<typeof details>): Answer {
  const { raw_response, pred, correctness, prompt_to_evaluate, instruction, gt_type, task_filename, dataset_source } =
    cells;
  const source = task_filename ? `${task_filename}.json` : (dataset_source ?? cells.source_annotation_file);
  // The cells are zod's own copy, and changing it is far quicker than making another.
  cells.instruction = prompt_to_evaluate ?? instruction;
  cells.prompt_to_evaluate = undefined;
  if (gt_type === "negative") cells.box_type = "refusal";
  return {
    id: cells.id ?? undefined,
    response: raw_response ?? "",
    click: correctness === "wrong_format" ? null : pred,
    isCorrect: correctness ? correctness === "correct" : undefined,
    annotation: cells,
    annotationFile: typeof source === "string" ? source.replace(/.*\//, "") : undefined,
  };
}

/** Its script takes every `bbox` for two corners in pixels. A fork's fractions tell themselves. */
function inPixels(rows: readonly Cells[]): boolean {
  return rows.some(({ bbox }) =>
    String(bbox)
      .match(/[\d.]+/g)
      ?.some((value) => Number(value) > 1.5),
  );
}

export const screenSpotPro: ResultFormat = {
  title: "ScreenSpot-Pro's result file",
  shape: 'an object with a "raw_response" or a "pred"',
  matches: (cells) => "raw_response" in cells || ("pred" in cells && "correctness" in cells),
  row: details
    .refine((row) => row.raw_response !== undefined || row.pred !== undefined, "it has no answer")
    .transform(readDetail),
  recorded: (_, rows) => ({
    answer_format: "auto",
    ...(inPixels(rows) && { box_format: "xyxy" }),
    ...(rows.every(({ lang }) => lang === "cn") && { language: "cn" }),
  }),
};

/** Each line is an annotation, with the `raw_response`, `pred` and `correctness` of ScreenSpot-Pro's file. */
export const maiUi: ResultFormat = {
  ...screenSpotPro,
  title: "MAI-UI's result file",
  matches: (cells) => "raw_response" in cells && "img_filename" in cells && !("prompt_to_evaluate" in cells),
};
