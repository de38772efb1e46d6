/** ScreenSpot-Pro's file with whole annotations. After a zoom, a row keeps its crop and only the second response. */
import type { Box } from "../../../geometry/shapes.js";
import { type Answer, numbers, point, type ResultFormat, responseText } from "./format.js";
import { details, readDetail, screenSpotPro } from "./screenspot-pro.js";

const isWindow = (box: Box | null): boolean =>
  !box || (box.every(Number.isInteger) && box[0] < box[2] && box[1] < box[3]);

const row = details
  .extend({
    generated_texts: responseText.optional(),
    response: responseText.optional(),
    step1_pred: point.optional(),
    crop_bbox: numbers<Box>(4, "[left, top, right, bottom]")
      .refine(isWindow, "expected two corners, in whole pixels")
      .optional(),
    crop_image_size: point.optional(),
  })
  .refine(
    ({ crop_bbox, step1_pred, pred }) => !crop_bbox || step1_pred || pred !== undefined,
    'it has a "crop_bbox", but neither a "step1_pred" nor a "pred"',
  )
  .transform(({ generated_texts, response, step1_pred, crop_bbox, crop_image_size, ...rest }): Answer => {
    const answer = readDetail({ ...rest, raw_response: generated_texts ?? rest.raw_response ?? response });
    if (!crop_bbox) return answer;
    const [left, top, right, bottom] = crop_bbox;
    const enlarged = crop_image_size ? { width: crop_image_size[0], height: crop_image_size[1] } : undefined;
    const crop = { left, top, width: right - left, height: bottom - top };
    return { ...answer, zoom: { crop, firstClick: step1_pred, enlarged } };
  });

export const kvGround: ResultFormat = {
  title: "KV-Ground's result file",
  shape: 'an object with "generated_texts"',
  matches: (cells) => "generated_texts" in cells,
  row,
  recorded: screenSpotPro.recorded,
};
