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

/** From the fastest to the safest, and then the fast ones as a CPU rehearses them. See native/ops/selection/selection.h. */
export const OP_SETS = ["fast", "eager", "flash", "plain", "rehearsal"] as const;
export type OpSet = (typeof OP_SETS)[number];

/** A rehearsal falls back through the same sets as a GPU. */
export function splitOpSet(set: OpSet): { ops: Exclude<OpSet, "rehearsal">; rehearses: boolean } {
  return set === "rehearsal" ? { ops: "fast", rehearses: true } : { ops: set, rehearses: false };
}

/** src/engine/simulation/costs.ts has the costs of each. */
export const GPU_NAMES = ["h100", "a100", "rtx4090"] as const;
