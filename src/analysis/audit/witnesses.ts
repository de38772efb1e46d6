/** Runs of one model make the same mistakes, so their agreement says little about a label. */
import { resolve } from "node:path";
import { withoutInnerFolders } from "../../runs/model-name.js";
import type { StoredRun } from "../../runs/stored-run.js";
import { pairSamples } from "../pairing.js";

const LEAST_SHARED_MISSES = 20;
/** In the published logs, different models reach 15%, and one model with two prompts about 45%. */
const MOST_ALIKE = 1 / 3;

/** A model's name, less the words that only tell its runs and its training steps apart. */
function nameLineage(model: string): string {
  return withoutInnerFolders(resolve(model))
    .toLowerCase()
    .replace(/(?<![a-z])(zoom[-_ ]?(in|click)?(?![a-z])|(steps?|checkpoint|ckpt|iter)[-_=]?\d+)/g, "")
    .replace(/[-_ /()]+/g, "");
}

/** Whatever they are called, two models seldom miss on the very same pixel. */
function missAlike(a: StoredRun, b: StoredRun): boolean {
  const alike = pairSamples(a, b).flatMap(([x, y]) => {
    if (x.is_correct || y.is_correct || !x.predicted_click || !y.predicted_click) return [];
    return String(x.predicted_click.map(Math.round)) === String(y.predicted_click.map(Math.round));
  });
  return alike.length >= LEAST_SHARED_MISSES && alike.filter(Boolean).length > MOST_ALIKE * alike.length;
}

function areRelated(a: StoredRun, b: StoredRun): boolean {
  // Only the engine's fingerprint is of weights.
  const [ofA, ofB] = [a, b].map(({ log: { metadata } }) => metadata.devices && metadata.checkpoint_fingerprint);
  return (!!ofA && ofA === ofB) || nameLineage(a.model) === nameLineage(b.model) || missAlike(a, b);
}

/** The runs, in groups that each seem to be of one model or of one training run. */
export function groupWitnesses(runs: readonly StoredRun[]): StoredRun[][] {
  let groups: StoredRun[][] = [];
  for (const run of runs) {
    const related = groups.filter((group) => group.some((other) => areRelated(run, other)));
    groups = [...groups.filter((group) => !related.includes(group)), [...related.flat(), run]];
  }
  return groups;
}
