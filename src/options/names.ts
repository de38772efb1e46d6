/** The values that options may take, where the code that acts on them is in a higher layer. */

export const BOX_FORMATS = [
  "auto",
  "xyxy",
  "xywh",
  "xyxy-1",
  "xywh-1",
  "xyxy-100",
  "xywh-100",
  "xyxy-1000",
  "xywh-1000",
] as const;
export type BoxFormat = (typeof BOX_FORMATS)[number];

export const LANGUAGES = ["en", "cn"] as const;

/** See native/ops/selection/selection.h. */
export const OP_SETS = ["fast", "eager", "plain", "rehearsal"] as const;
export type OpSet = (typeof OP_SETS)[number];
