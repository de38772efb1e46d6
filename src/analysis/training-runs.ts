/** Which checkpoints belong to one training run, and what each is called. */
import { isAbsolute, normalize, resolve } from "node:path";
import { group, groups } from "d3-array";
import { parseStep, shortName, withAnyStep, withoutInnerFolders, withoutStep } from "../runs/model-name.js";
import type { StoredRun } from "../runs/stored-run.js";

export interface Origin {
  /** The same for all checkpoints of one training run. A model without a step is alone in its own. */
  lineage: string;
  /** The same for all runs of one checkpoint. */
  checkpoint: string;
  checkpointName: string;
  /** It is null without a step. */
  trainingRun: string | null;
}

/** Trainers add these, so they do not name a run. */
const PLAIN_FOLDER = /^(\.*|checkpoints?|ckpts?|outputs?|saves?)$/i;

const resolveModel = ({ model }: StoredRun): string => withoutInnerFolders(resolve(model));
const toPattern = (run: StoredRun): string => withAnyStep(resolveModel(run));
const distinct = <T>(values: readonly T[]): T[] => [...new Set(values)];

/** The folders of a run's path, apart from the one that `shortName` gives. */
function listFolders({ model }: StoredRun): string[] {
  const parts = withoutInnerFolders(normalize(model)).split("/");
  const own = parts.lastIndexOf(shortName(model));
  return parts.filter((part, index) => part && index !== own).map(withAnyStep);
}

/** The fewest folders that tell a run's path from its namesakes': "expA" of "runs/expA/checkpoints/global_step_10". */
function tellingFolders(run: StoredRun, namesakes: readonly StoredRun[]): string[] {
  const others = namesakes.filter((other) => toPattern(other) !== toPattern(run)).map(listFolders);
  const own = listFolders(run);
  const telling = others.map((folders) => own.findLastIndex((part, at) => part !== folders.at(at - own.length)));
  return own.filter((_, at) => telling.includes(at));
}

/** A log without a label takes that of its training run's other logs, since `--label` may have been added later. */
function spreadLabels(runs: readonly StoredRun[]): Map<StoredRun, string | undefined> {
  return new Map(
    groups(runs, toPattern).flatMap(([, alike]) => {
      const [only, rival] = distinct(alike.flatMap(({ log }) => log.metadata.label ?? []));
      return alike.map((run) => [run, run.log.metadata.label ?? (rival === undefined ? only : undefined)] as const);
    }),
  );
}

/** A label joins the folders of a training run that was moved or resumed, unless they have a step in common. */
function isOneRun(labelled: readonly StoredRun[]): boolean {
  return groups(labelled, ({ step }) => step).every(([, atStep]) => distinct(atStep.map(resolveModel)).length === 1);
}

/** `runs` have one label, or none. */
function originsUnder(label: string | undefined, runs: readonly StoredRun[]): [StoredRun, Origin][] {
  const isJoined = label !== undefined && isOneRun(runs);
  const findStem = (run: StoredRun): string => withAnyStep(shortName(run.model));
  const samples = groups(runs, toPattern).map(([, [first]]) => first as StoredRun);
  const namesakes = group(samples, findStem);
  return runs.map((run) => {
    const { model, step } = run;
    const short = shortName(model);
    const prefix = [
      ...(label === undefined ? [] : [label]),
      ...tellingFolders(run, namesakes.get(findStem(run)) ?? []),
    ];
    const folder = listFolders(run).findLast((part) => !PLAIN_FOLDER.test(part));
    const ofPath = [...prefix, withoutStep(short)].filter(Boolean).join("/") || (folder ?? findStem(run));
    const name = isJoined ? label : [...prefix, short].join("/");
    const isStepTold = step === null || (!isJoined && parseStep(short) === step);
    const origin = {
      lineage: JSON.stringify([label, step === null ? resolveModel(run) : isJoined || toPattern(run), step === null]),
      checkpoint: JSON.stringify([label, resolveModel(run), step]),
      checkpointName: isStepTold ? name : `${name} step ${step}`,
      trainingRun: step === null ? null : isJoined ? label : ofPath,
    };
    return [run, origin];
  });
}

/** A relative path began in some folder. An absolute path that ends in it tells which, if their weights are the same. */
function withAbsolutePaths(runs: readonly StoredRun[]): StoredRun[] {
  const tail = ({ model }: StoredRun): string => `/${withoutInnerFolders(normalize(model)).replace(/^(\.\.\/)+/, "")}`;
  const starts = new Map<string, string>();
  for (const [fingerprint, alike] of group(runs, ({ log }) => log.metadata.checkpoint_fingerprint))
    for (const run of fingerprint ? alike.filter(({ model }) => !isAbsolute(model)) : []) {
      const twin = alike.find((other) => isAbsolute(other.model) && resolveModel(other).endsWith(tail(run)));
      if (twin) starts.set(toPattern(run), resolveModel(twin).slice(0, -tail(run).length));
    }
  return runs.map((run) => {
    const start = isAbsolute(run.model) ? undefined : starts.get(toPattern(run));
    return start === undefined ? run : { ...run, model: start + tail(run) };
  });
}

export function findOrigins(given: readonly StoredRun[]): Map<StoredRun, Origin> {
  const runs = withAbsolutePaths(given);
  const labels = spreadLabels(runs);
  const origins = groups(runs, (run) => labels.get(run)).flatMap(([label, some]) => originsUnder(label, some));
  // Two training runs get one name where one folder holds the steps of two trainers.
  for (const [name, alike] of groups(origins, ([, { trainingRun }]) => trainingRun)) {
    if (name === null || distinct(alike.map(([, { lineage }]) => lineage)).length === 1) continue;
    for (const [run, origin] of alike) origin.trainingRun = `${name} (${withAnyStep(withoutInnerFolders(run.model))})`;
  }
  return new Map(origins.map(([run, origin]) => [given[runs.indexOf(run)] as StoredRun, origin]));
}
