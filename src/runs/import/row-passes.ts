/** Another tool's row as the passes that we would have logged, at a size that its file does not record. */
import { range } from "d3-array";
import { FAMILIES, usualImageFactor } from "../../architectures/registry.js";
import type { Point, Size } from "../../geometry/shapes.js";
import { resolveCoordinates } from "../../grounding/coordinates.js";
import { fitFor, fittedSize } from "../../grounding/image-size.js";
import type { Pass } from "../../grounding/pass.js";
import type { Method } from "../../methods/method.js";
import type { Passes, Rules } from "../../methods/passes.js";
import { PRESETS } from "../../options/presets.js";
import type { Resizing } from "../judging/other-readings.js";
import { toPass } from "../judging/results.js";
import type { ScoreSettings } from "../judging/rules.js";
import type { ResultRow } from "./result-file.js";

/** A log shows this where nothing tells a screenshot's size. */
export const NO_SIZE: Size = { width: 0, height: 0 };

/** A way to get from rows to clicks. */
export interface RowReading {
  rules: Rules;
  /** Gives the size at which the model saw an image. */
  resize(size: Size, name?: string): Size;
  /** Only a file of two passes has one. */
  method?: Method;
  /** The file's own click is taken, in the rows that have one. */
  ownClicks: boolean;
}

/** Only the file's own click can stand for such a row, since the crop that its response calls for was never asked. */
export function isUnreadPass({ zoom }: ResultRow, method: Method | undefined): boolean {
  return zoom ? !zoom.firstClick : method !== undefined;
}

export function makePasses(row: ResultRow, size: Size, reading: RowReading, name?: string): Passes {
  const { method, ownClicks, resize } = reading;
  const pass = (
    { response, reasoning, finish_reason }: Pick<ResultRow, "response" | "reasoning" | "finish_reason">,
    shown: Size,
    stated: Point | null | undefined,
  ): Pass => {
    const { width, height } = size === NO_SIZE ? size : resize(shown, name);
    return toPass({ response, reasoning, finish_reason, stated_click: stated, resized_resolution: [width, height] });
  };
  if (isUnreadPass(row, method)) return { size, method, passes: [pass(row, size, row.click ?? null)] };
  const stated = ownClicks ? row.click : undefined;
  if (!row.zoom) return { size, passes: [pass(row, size, stated)] };
  const { crop, enlarged, firstClick } = row.zoom;
  const second = { ...pass(row, enlarged ?? crop, stated), crop, enlarged };
  return { size, method, passes: [pass({ response: "" }, size, firstClick), second] };
}

export function makeResizer(settings: ScoreSettings): (size: Size, name?: string) => Size {
  const fit = fitFor(usualImageFactor(settings.modelType), settings);
  return (size, name) => fittedSize(size, fit, name);
}

/** Gives those of the known models. Answers in resized pixels hang on the budget, so they get the round ones too. */
export function otherResizings(settings: ScoreSettings): Resizing[] {
  const isResized = resolveCoordinates(settings) === "resized";
  const known = Object.values(PRESETS).map(({ options }) => options.maxPixels);
  const budgets = new Set([settings.maxPixels, ...known, ...(isResized ? range(1e6, 17e6, 1e6) : [])]);
  return [...new Set([settings.modelType, ...FAMILIES])].flatMap((modelType) =>
    [...budgets]
      .filter((maxPixels) => maxPixels >= (isResized ? (settings.minPixels ?? 0) : settings.maxPixels))
      .map((maxPixels) => ({
        flags: `--max-pixels ${maxPixels}${modelType === settings.modelType ? "" : ` --model-type ${modelType}`}`,
        resize: makeResizer({ ...settings, modelType, maxPixels }),
      })),
  );
}
