import type { Cells, ResultFormat } from "./format.js";
import { kvGround } from "./kv-ground.js";
import { lmmsEval } from "./lmms-eval.js";
import { plain } from "./plain.js";
import { maiUi, screenSpotPro } from "./screenspot-pro.js";
import { vlmEvalKit } from "./vlmevalkit.js";

/** The first that matches is taken, so a variant stands before the format that it varies. */
const FORMATS = [plain, kvGround, maiUi, screenSpotPro, lmmsEval, vlmEvalKit];

/** `earlier` is the format of the rows before these. A zoomed file may begin with rows that have no crop. */
export function detectFormat(rows: readonly Cells[], earlier?: ResultFormat): ResultFormat | undefined {
  if (earlier === kvGround || rows.some(({ crop_bbox }) => crop_bbox)) return kvGround;
  return FORMATS.find((format) => format === earlier || rows.some(format.matches));
}
