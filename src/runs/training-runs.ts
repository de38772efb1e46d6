/** Which checkpoints belong to one training run, and what each is called. */
import { normalize, resolve } from "node:path";
import { group, groups } from "d3-array";
import { shortName, stepOf, withAnyStep, withoutInnerFolders, withoutStep } from "./model-name.js";
import type { StoredRun } from "./stored-run.js";

export interface Origin {
  /** The same for all checkpoints of one training run. A model without a step is alone in its own. */
  lineage: string;
  /** The same for all runs of one checkpoint. */
  checkpoint: string;
  checkpointName: string;
  /** Null without a step. */
  trainingRun: string | null;
}

/** Trainers add these, so they do not name a run. */
const PLAIN_FOLDER = /^(\.*|checkpoints?|ckpts?|outputs?|saves?)$/i;

const pathOf = ({ model }: StoredRun): string => withoutInnerFolders(resolve(model));
const patternOf = (run: StoredRun): string => withAnyStep(pathOf(run));
const distinct = <T>(values: readonly T[]): T[] => [...new Set(values)];

/** The folders of a run's path, apart from the one that `shortName` gives. */
function foldersOf({ model }: StoredRun): string[] {
  const parts = withoutInnerFolders(normalize(model)).split("/");
  const own = parts.lastIndexOf(shortName(model));
  return parts.filter((part, index) => part && index !== own).map(withAnyStep);
}

/** The fewest folders that tell a run's path from its namesakes': "expA" of "runs/expA/checkpoints/global_step_10". */
function tellingFolders(run: StoredRun, namesakes: readonly StoredRun[]): string[] {
  const others = namesakes.filter((other) => patternOf(other) !== patternOf(run)).map(foldersOf);
  const own = foldersOf(run);
  const telling = others.map((folders) => own.findLastIndex((part, at) => part !== folders.at(at - own.length)));
  return own.filter((_, at) => telling.includes(at));
}

/** A log without a label takes that of its training run's other logs, since `--label` may have been added later. */
function labelsOf(runs: readonly StoredRun[]): Map<StoredRun, string | undefined> {
  return new Map(
    groups(runs, patternOf).flatMap(([, alike]) => {
      const [only, rival] = distinct(alike.flatMap(({ log }) => log.metadata.label ?? []));
      return alike.map((run) => [run, run.log.metadata.label ?? (rival === undefined ? only : undefined)] as const);
    }),
  );
}

/** A label joins the folders of a training run that was moved or resumed, unless they have a step in common. */
function isOneRun(labelled: readonly StoredRun[]): boolean {
  return groups(labelled, ({ step }) => step).every(([, atStep]) => distinct(atStep.map(pathOf)).length === 1);
}

/** `runs` have one label, or none. */
function originsUnder(label: string | undefined, runs: readonly StoredRun[]): [StoredRun, Origin][] {
  const isJoined = label !== undefined && isOneRun(runs);
  const stemOf = (run: StoredRun): string => withAnyStep(shortName(run.model));
  const samples = groups(runs, patternOf).map(([, [first]]) => first as StoredRun);
  const namesakes = group(samples, stemOf);
  return runs.map((run) => {
    const { model, step } = run;
    const short = shortName(model);
    const prefix = [...(label === undefined ? [] : [label]), ...tellingFolders(run, namesakes.get(stemOf(run)) ?? [])];
    const folder = foldersOf(run).findLast((part) => !PLAIN_FOLDER.test(part));
    const ofPath = [...prefix, withoutStep(short)].filter(Boolean).join("/") || (folder ?? stemOf(run));
    const name = isJoined ? label : [...prefix, short].join("/");
    const isStepTold = step === null || (!isJoined && stepOf(short) === step);
    const origin = {
      lineage: JSON.stringify([label, step === null ? pathOf(run) : isJoined || patternOf(run), step === null]),
      checkpoint: JSON.stringify([label, pathOf(run), step]),
      checkpointName: isStepTold ? name : `${name} step ${step}`,
      trainingRun: step === null ? null : isJoined ? label : ofPath,
    };
    return [run, origin];
  });
}

export function originsOf(runs: readonly StoredRun[]): Map<StoredRun, Origin> {
  const labels = labelsOf(runs);
  const origins = groups(runs, (run) => labels.get(run)).flatMap(([label, some]) => originsUnder(label, some));
  // As where one folder holds the steps of two trainers.
  for (const [name, alike] of groups(origins, ([, { trainingRun }]) => trainingRun)) {
    if (name === null || distinct(alike.map(([, { lineage }]) => lineage)).length === 1) continue;
    for (const [run, origin] of alike) origin.trainingRun = `${name} (${withAnyStep(withoutInnerFolders(run.model))})`;
  }
  return new Map(origins);
}
