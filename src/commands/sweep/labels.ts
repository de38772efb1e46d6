/** Which `--label` goes with which checkpoint. */
import { resolve } from "node:path";
import { optionError } from "../../support/errors.js";
import { counted } from "../../support/units.js";
import { listCheckpoints } from "./checkpoints.js";

export interface Labelled {
  model: readonly string[];
  label: readonly string[];
}

export function checkLabels(settings: Labelled): void {
  const { model: patterns, label: labels } = settings;
  if (labels.length > 1 && labels.length !== patterns.length) {
    const fault = `There are ${labels.length} labels for ${counted(patterns.length, "model")}`;
    const remedy = "Give one --label for all, or one for each -m, and quote a glob so that it counts as one";
    throw optionError(`${fault}. ${remedy}.`, "label", "model");
  }
  const taken = new Map<string, string | undefined>();
  for (const [model, label] of labelledCheckpoints(settings)) {
    const first = taken.get(resolve(model)) ?? label;
    if (first !== label) {
      const both = `${JSON.stringify(first)} and ${JSON.stringify(label)}`;
      throw optionError(`${model} would have the labels ${both}. Let only one -m match it.`, "label", "model");
    }
    taken.set(resolve(model), label);
  }
}

/** Lists the checkpoints that are there now, in the order of their patterns. */
export function labelledCheckpoints({ model: patterns, label: labels }: Labelled): [string, string | undefined][] {
  return patterns.flatMap((pattern, index) =>
    listCheckpoints([pattern]).map((model): [string, string | undefined] => [model, labels[index] ?? labels[0]]),
  );
}
