/** What tells one curve from another, and what a new one is called. */
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { findOrigins } from "../../analysis/training-runs.js";
import { ROWS_MODE } from "../../grounding/prompt-modes.js";
import type { Log, WrittenLog } from "../../runs/log.js";
import { withAnyStep, withoutInnerFolders } from "../../runs/model-name.js";
import { promptDigest, SPEC_OPTIONS } from "../../runs/run-spec.js";
import { makeRun } from "../../runs/stored-run.js";
import { fileNamePart } from "../../support/text.js";

/** An evaluation is a checkpoint's logs under one set of settings. */
export interface Evaluation {
  model: string;
  label: string | undefined;
  step: number;
  /** It has a grid's values, by flag. */
  varied: Record<string, string>;
  logs: readonly WrittenLog[];
}

/** The keys are flags. Defaults are left out, so that a new option does not part a curve. */
export type Settings = Record<string, string>;

const NAME_BYTES = 200;
const RECORDED = SPEC_OPTIONS.map((option) => ({
  ...option,
  // A log holds the penalty that applied, even where that is none.
  ...(option.name === "repetitionPenalty" && { absent: 1 }),
}));

export function readCurveSettings({ logs, varied }: Evaluation): Settings {
  const { metadata } = logs.find((log) => log.metadata.prompt_mode !== ROWS_MODE) ?? (logs[0] as Log);
  const { prompt_mode: mode, prompt } = metadata;
  const recorded = RECORDED.flatMap(({ flag, key, affects, absent }) => {
    const value = metadata[key] ?? absent;
    return affects === "label" || isDeepStrictEqual(value, absent) ? [] : [[flag, String(value)]];
  });
  const unrecorded = Object.entries(varied).filter(([flag]) => !RECORDED.some((option) => option.flag === flag));
  return {
    ...Object.fromEntries([...unrecorded, ...recorded]),
    "prompt-mode": mode === "custom" ? `custom-${promptDigest(prompt)}` : mode,
  };
}

/** All checkpoints of a training run have one source: their path or name, with a star for the step. */
export function findSource({ model, logs: [log] }: Evaluation): string {
  const { model_name: name, endpoint, model_commit: commit } = (log as Log).metadata;
  return withAnyStep(name ?? (endpoint || commit ? model : withoutInnerFolders(resolve(model))));
}

function nameTrainingRun({ model, step, logs: [log] }: Evaluation): string {
  const { model_name: name, endpoint } = (log as Log).metadata;
  const metadata = { model_path: name ?? (endpoint ? model : resolve(model)), step };
  const run = makeRun({ ...(log as Log), sample_results: [], metadata }, "log");
  return findOrigins([run]).get(run)?.trainingRun ?? model;
}

/** Readers take whatever has "tfevents" in its name for an event file, and pass over what is hidden. */
function toFolderName(text: string): string {
  const plain = text.replace(/[\\:*?"<>|]/g, "_").replaceAll("tfevents", "tf-events");
  return fileNamePart(plain.replace(/^[.\s]/, "_"), NAME_BYTES);
}

/** Gives the first of the names that is free, or else the last with a number. */
export function freeName(names: readonly string[], isTaken: (name: string) => boolean): string {
  let name = names.find((one) => !isTaken(one));
  for (let number = 2; name === undefined || isTaken(name); number += 1) name = `${names.at(-1)} ${number}`;
  return name;
}

/** Proposes names for a new curve. The later ones say how it differs from the curve that has the plain name. */
export function namesFor(evaluation: Evaluation, settingsUnder: (name: string) => Settings | undefined): string[] {
  const run = evaluation.label ?? nameTrainingRun(evaluation);
  const nameWith = (values: Settings, base = run): string =>
    toFolderName([base, ...Object.entries(values).map(([flag, value]) => `${flag}=${value}`)].join(" "));
  const plain = nameWith(evaluation.varied);
  const own = readCurveSettings(evaluation);
  const other = settingsUnder(plain) ?? own;
  const differing = Object.keys({ ...other, ...own })
    .filter((flag) => own[flag] !== other[flag] && !(flag in evaluation.varied))
    .map((flag) => [flag, own[flag] ?? String(RECORDED.find((one) => one.flag === flag)?.absent ?? "")])
    .map(([flag, value]) => [flag, value || "none"]);
  const values = { ...evaluation.varied, ...Object.fromEntries(differing) };
  const folders = findSource(evaluation).split("/").slice(0, -1).filter(Boolean);
  const paths = folders.map((_, index) => folders.slice(-1 - index).join("/")).filter((path) => path !== run);
  return [plain, nameWith(values), ...paths.map((path) => nameWith(values, `${run} (${path})`))];
}
