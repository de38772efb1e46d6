import { madeLog } from "./logs";

/** A log with `right` hits in 40, whose targets and confidences spread over the charts' bands. */
export function logOf(model, dataset, right = 20, metadata = {}) {
  const verdicts = Array.from({ length: 40 }, (_, index) => (index * 7) % 40 < right);
  const sample = (index) => ({ bbox: [100, 100, 110 + 4 * index, 110 + 4 * index], logprobs: [-index / 40] });
  const log = madeLog(verdicts, { model, dataset, sample });
  return { ...log, metadata: { ...log.metadata, ...metadata } };
}

/** Three budgets, two prompts, and zoom off and on. */
export const CELLS = [1_000_000, 4_000_000, 10_000_000].flatMap((max_pixels) =>
  ["gelato", "gta1"].flatMap((prompt_mode) => [null, 0.5].map((zoom) => ({ max_pixels, prompt_mode, zoom }))),
);

/** Cell n has 10 + n hits on every benchmark. */
export const gridLogs = (model, datasets) =>
  CELLS.flatMap((cell, index) => datasets.map((dataset) => logOf(model, dataset, 10 + index, cell)));

/** It has `first` hits at step 10, and two more at each of the steps 20 and 30. */
export const trainingLogs = (folder, datasets, first = 10, metadata = {}) =>
  [0, 1, 2].flatMap((nth) =>
    datasets.map((dataset) => logOf(`${folder}/global_step_${10 + 10 * nth}`, dataset, first + 2 * nth, metadata)),
  );
