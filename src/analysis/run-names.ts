/** Which runs share a table's row, and what they are called. It goes by the logs alone. */
import { basename } from "node:path";
import { group, groups, min } from "d3-array";
import { differingAmong, SETTINGS, type Setting, settingText } from "../runs/run-settings.js";
import { inBrackets, methodNote, methodNotes, type StoredRun } from "../runs/stored-run.js";
import { isInvalid } from "../runs/validity.js";
import { naturalOrder } from "../support/text.js";
import { findOrigins, type Origin } from "./training-runs.js";

/** The runs of one checkpoint with one choice of settings. */
export interface RunGroup {
  name: string;
  model: string;
  step: number | null;
  trainingRun: string | null;
  /** What its name says of its settings and its method. */
  settings: string[];
  /** The settings that its name speaks of. */
  varied: readonly Setting[];
  /** By benchmark. */
  runs: Map<string, StoredRun>;
}

interface UnnamedGroup {
  first: StoredRun;
  origin: Origin;
  varied: readonly Setting[];
  runs: Map<string, StoredRun>;
}

/** When its log was written, as in "2025-10-30 03:24:15". */
function formatTime({ log: { metadata } }: StoredRun): string {
  if (typeof metadata.timestamp !== "string") return "";
  return metadata.timestamp.replace(/^(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)$/, "$1-$2-$3 $4:$5:$6");
}

/**
 * The groups of one training run. Only a setting that differs between two runs of one checkpoint on one benchmark tells
 * groups apart, so a pixel budget that goes with a benchmark does not. A repeat starts a group, so that none is hidden.
 */
function gatherGroups(runs: readonly StoredRun[], findOrigin: (run: StoredRun) => Origin): UnnamedGroup[] {
  const identifyModel = (run: StoredRun): string => findOrigin(run).checkpoint + methodNote(run);
  const differing = groups(runs, (run) => identifyModel(run) + run.benchmark).flatMap(([, some]) =>
    differingAmong(some),
  );
  const varied = SETTINGS.filter((setting) => differing.includes(setting));
  const texts = new Map(runs.map((run) => [run, varied.map((setting) => settingText(setting, run))]));
  const settingTexts = (run: StoredRun): (string | undefined)[] => texts.get(run) ?? [];
  const untold = (run: StoredRun): number => settingTexts(run).filter((text) => text === undefined).length;
  const fits = (run: StoredRun, { first, runs: taken }: UnnamedGroup): boolean =>
    !taken.has(run.benchmark) &&
    settingTexts(run).every((text, at) => text === undefined || text === settingTexts(first)[at]);
  // Valid runs go first, so that a rescored log joins its model's other benchmarks in the place of the invalid one.
  const inOrder = runs.toSorted(
    (a, b) =>
      Number(isInvalid(a)) - Number(isInvalid(b)) ||
      untold(a) - untold(b) ||
      naturalOrder(formatTime(a), formatTime(b)) ||
      naturalOrder(a.path, b.path),
  );
  return groups(inOrder, identifyModel).flatMap(([, ofModel]) => {
    const found: UnnamedGroup[] = [];
    for (const run of ofModel) {
      const draft = found.find((known) => fits(run, known));
      if (draft) draft.runs.set(run.benchmark, run);
      else found.push({ first: run, origin: findOrigin(run), varied, runs: new Map([[run.benchmark, run]]) });
    }
    return found;
  });
}

/** For groups that would have one name, it takes the first kind of word that tells them all apart. */
function tellApart(namesakes: readonly UnnamedGroup[], all: readonly StoredRun[]): string[] {
  const firsts = namesakes.map(({ first }) => first);
  const kinds = [formatTime, ({ path }: StoredRun) => basename(path), ({ path }: StoredRun) => path];
  const told = kinds
    .map((kind) => firsts.map(kind))
    .find((words) => new Set(words.filter(Boolean)).size === words.length);
  return told ?? firsts.map((run) => `log ${all.indexOf(run) + 1}`);
}

/**
 * The groups are sorted by step, and otherwise stay as they were given. With `bareSteps`, the checkpoints of a sole
 * training run are named by their steps alone, for a heading to explain.
 */
export function groupRuns(runs: readonly StoredRun[], { bareSteps = false } = {}): RunGroup[] {
  const origins = findOrigins(runs);
  const findOrigin = (run: StoredRun): Origin => origins.get(run) as Origin;
  const lineages = groups(runs, (run) => findOrigin(run).lineage);
  const isBare = bareSteps && lineages.length === 1 && runs[0]?.step !== null;
  const findPlace = (draft: UnnamedGroup): number => min(draft.runs.values(), (run) => runs.indexOf(run)) ?? 0;
  const drafts = lineages
    .flatMap(([, some]) => gatherGroups(some, findOrigin))
    .sort((a, b) => (a.first.step ?? -1) - (b.first.step ?? -1) || findPlace(a) - findPlace(b))
    .map((draft) => {
      const { first, origin, varied } = draft;
      const settings = [...new Set([...varied.flatMap((one) => settingText(one, first) ?? []), ...methodNotes(first)])];
      const stem = isBare ? String(first.step) : origin.checkpointName;
      return { ...draft, settings, stem, name: stem + inBrackets(settings) };
    });
  // A model may itself be called what a repeat has just been named.
  for (let round = 0; new Set(drafts.map(({ name }) => name)).size < drafts.length; round++)
    for (const namesakes of group(drafts, ({ name }) => name).values()) {
      if (namesakes.length === 1) continue;
      const words = tellApart(namesakes, runs);
      namesakes.forEach((draft, at) => {
        const word = words[at] as string;
        draft.name = round === 0 ? draft.stem + inBrackets([...draft.settings, word]) : `${draft.name} (${word})`;
      });
    }
  return drafts.map(({ name, first: { model, step }, origin: { trainingRun }, settings, varied, runs: own }) => ({
    name,
    model,
    step,
    trainingRun,
    settings,
    varied,
    runs: own,
  }));
}

/**
 * Gives each run the name of its row in a table, but never a bare step. No two runs of one benchmark have the same, so
 * a name and a benchmark together are unique.
 */
export function runNames(given: readonly StoredRun[]): string[] {
  const runs = given.map((run) => ({ ...run })); // one may be given twice
  const names = new Map(groupRuns(runs).flatMap(({ name, runs: own }) => [...own.values()].map((run) => [run, name])));
  return runs.map((run) => names.get(run) as string);
}
