/** What a run checks and settles before any weight is loaded. */
import { type BackendFactory, type InputLimits, measureInputLimits } from "../backends/backend.js";
import { type PinnedWindow, pinWindow } from "../datasets/images/checksums.js";
import { type CheckedWindow, checkImages } from "../datasets/images/screenshots.js";
import { openSelections, type Sources } from "../datasets/open.js";
import { type BadRow, describeBadRows } from "../datasets/sample.js";
import type { Choice, Selection } from "../datasets/select.js";
import { askedText } from "../grounding/prompts.js";
import type { MethodSettings } from "../methods/registry.js";
import { checkOutputFolder } from "../runs/log-file.js";
import { GelatoError, Problems } from "../support/errors.js";
import { LIMITS } from "../support/limits.js";
import type { Watcher } from "../support/watcher.js";
import { fitScreenshots } from "./screenshots.js";

/** A benchmark of a run. Its windows have had their images checked, and those of `rows` have opened none. */
export type Input = Selection<CheckedWindow> & { rows: Selection };

export interface RunPlan {
  factory: BackendFactory;
  inputs: Input[];
  inputLimits: InputLimits;
}

/** A row that has not been read yet may have an image of any size. */
const ANY_SIZE = { width: LIMITS.imagePixels, height: LIMITS.imagePixels };

/** Checks the output folder, and the first window of each benchmark. What is wrong goes to `problems`. */
export async function openInputs(
  settings: Sources & Choice & { outputDir?: string },
  problems: Problems,
  watcher: Watcher,
): Promise<Input[]> {
  const { outputDir } = settings;
  if (outputDir) await problems.attempt(() => checkOutputFolder(outputDir));
  const inputs: Input[] = [];
  for (const rows of await openSelections(settings, problems, watcher)) {
    const checked = await problems.attempt(() => checkImages(rows));
    (checked ?? rows).first.findings.forEach(watcher.notify);
    if (checked) inputs.push({ ...checked, rows });
  }
  return inputs;
}

/** Like `openInputs`, but throws with all the problems. */
export async function requireInputs(settings: Parameters<typeof openInputs>[0], watcher: Watcher): Promise<Input[]> {
  const problems = new Problems();
  const inputs = await openInputs(settings, problems, watcher);
  problems.throwIfAny();
  return inputs;
}

export function refuseBadImages(badRows: readonly BadRow[]): void {
  if (badRows.length > 0) throw new GelatoError("INVALID_IMAGE", describeBadRows(badRows));
}

/** Reads every image of the first windows, so it comes after the quicker checks. */
export async function pinFirstWindows(inputs: readonly Input[], signal?: AbortSignal): Promise<PinnedWindow[]> {
  const windows: PinnedWindow[] = [];
  for (const { first } of inputs) windows.push(await pinWindow(first, signal));
  refuseBadImages(windows.flatMap(({ badRows }) => badRows));
  return windows;
}

/** Refuses the images that the model cannot take, and says how large an input it must have room for. */
export function planRun(inputs: Input[], factory: BackendFactory, settings: MethodSettings): RunPlan {
  const screenshots = inputs.flatMap(({ first }) => first.screenshots);
  const { fitted, badRows } = fitScreenshots(screenshots, factory, settings);
  refuseBadImages(badRows);
  const inputLimits = measureInputLimits(
    fitted.map(({ resized }) => resized),
    inputs.flatMap(({ first }) => first.samples.map(askedText)),
  );
  const hasUnreadRows = inputs.some(({ first }) => !first.isLast);
  const cropped = fitted.filter(({ method }) => method).map(({ size }) => size);
  for (const size of hasUnreadRows ? [ANY_SIZE] : cropped)
    inputLimits.pixels = Math.max(inputLimits.pixels, factory.mostPixelsWithin?.(size) ?? 0);
  if (hasUnreadRows) inputLimits.instructionBytes = LIMITS.instructionBytes;
  return { factory, inputs, inputLimits };
}
