/** What makes two runs the same run. The options' `affects` marks decide it, so a new option needs no line here. */
import { isDeepStrictEqual } from "node:util";
import { flagName } from "../options/flags.js";
import { type Effect, runOptions } from "../options/schemas.js";
import type { RunSettings } from "../options/settings.js";
import { sha256 } from "../support/disk/files.js";
import { printable } from "../support/text.js";
import type { Metadata } from "./log.js";
import { namedStep } from "./model-name.js";

export type AnnotationsSpec = Pick<
  Metadata,
  "annotations_path" | "annotations_sha256" | "prompt_column" | "images_fingerprint" | "streamed"
>;

/** Two runs with one specification give the same logs. A journal starts with it, and a log's metadata contains it. */
export type RunSpec = Partial<Omit<Metadata, keyof AnnotationsSpec>> &
  Pick<Metadata, "model_path" | "checkpoint_fingerprint" | "prompt_mode" | "prompt" | "dtype"> & {
    annotations: AnnotationsSpec[];
  };

export interface SpecOption {
  name: keyof RunSettings;
  flag: string;
  key: keyof Omit<Metadata, keyof AnnotationsSpec>;
  affects: Effect;
  /** A run that was stored before the option existed had this value. */
  absent: unknown;
}

export const SPEC_OPTIONS = Object.entries(runOptions.shape).flatMap(([name, schema]) => {
  const [flag, affects] = [flagName(name), schema.meta()?.affects];
  if (!affects) return [];
  return { name, flag, key: flag.replaceAll("-", "_"), affects, absent: schema.parse(undefined) ?? null } as SpecOption;
});

/** Gives a stored run's options the names that they have in the settings. */
export function recordedOptions(stored: Partial<Metadata>): Partial<RunSettings> {
  return Object.fromEntries(SPEC_OPTIONS.map(({ name, key, absent }) => [name, stored[key] ?? absent ?? undefined]));
}

export function specOfLog(metadata: Metadata): RunSpec {
  return { ...metadata, annotations: [metadata] };
}

/** Each of a run's logs has one of its benchmarks. */
export function splitByBenchmark(spec: RunSpec): RunSpec[] {
  return spec.annotations.map((file) => ({ ...spec, annotations: [file] }));
}

/** The digest tells one custom prompt from another. */
export function promptDigest(prompt: unknown): string {
  return sha256(JSON.stringify(prompt)).slice(0, 8);
}

export function differingOptions(before: RunSpec, now: RunSpec): SpecOption[] {
  return SPEC_OPTIONS.filter((option) => !isDeepStrictEqual(optionValue(before, option), optionValue(now, option)));
}

function optionValue(spec: RunSpec, { key, absent }: SpecOption): unknown {
  return key in spec ? spec[key] : absent;
}

/** A benchmark whose rows hold whole prompts is not asked the run's own. */
function promptsAsked({ annotations, prompt_mode: mode, prompt }: RunSpec): { value: unknown; text: string } {
  const columns = [...new Set(annotations.flatMap((file) => file.prompt_column ?? []))];
  const asksOwn = annotations.some((file) => file.prompt_column === undefined);
  const own = mode === "custom" ? `${mode} [${promptDigest(prompt)}]` : mode;
  const names = [...(asksOwn ? [own] : []), ...columns.map((column) => `the rows' "${printable(column)}"`)];
  return { value: [columns, asksOwn && prompt], text: names.join(" or ") };
}

function change(what: string, before: RunSpec, now: RunSpec, show: (spec: RunSpec) => string): string {
  const [was, is] = what.endsWith("annotations") ? ["were", "are"] : ["was", "is"];
  return `${what} ${was} ${show(before)} and ${is} now ${show(now)}`;
}

/**
 * Gives a phrase for each way in which `now` differs, leaving out the options whose effect is `ignored`. Images and
 * servers are not compared, since a run may go on with others.
 */
export function describeDifferences(before: RunSpec, now: RunSpec, ignored: readonly Effect[] = []): string[] {
  const differs = (read: (spec: RunSpec) => unknown): boolean => !isDeepStrictEqual(read(before), read(now));
  const tagged = (name: string, hash: string): string => `${name} [${String(hash).slice(0, 8)}]`;
  const files = ({ annotations }: RunSpec): string =>
    annotations.map((file) => tagged(file.annotations_path, file.annotations_sha256)).join(", ");
  const options = differingOptions(before, now).filter(({ affects }) => !ignored.includes(affects));
  return [
    differs((spec) => spec.checkpoint_fingerprint) &&
      change("the checkpoint", before, now, (spec) => tagged(spec.model_path, spec.checkpoint_fingerprint)),
    differs((spec) => promptsAsked(spec).value) && change("the prompt", before, now, (spec) => promptsAsked(spec).text),
    ...options.map((option) =>
      change(`--${option.flag}`, before, now, (spec) => String(optionValue(spec, option) ?? "") || "not given"),
    ),
    differs((spec) => spec.annotations.map((file) => file.annotations_sha256)) &&
      change("the annotations", before, now, files),
  ].filter((phrase) => phrase !== false);
}

/** Where nothing fingerprints the weights, the step and the label are all that tells one checkpoint from the next. */
export function describeLabelDifferences(before: RunSpec, now: RunSpec): string[] {
  const labels = {
    label: (spec: RunSpec) => spec.label,
    step: (spec: RunSpec) => spec.step ?? namedStep({ modelName: spec.model_name, model: spec.model_path }),
  };
  return Object.entries(labels)
    .filter(([, read]) => read(before) !== read(now))
    .map(([flag, read]) => change(`--${flag}`, before, now, (spec) => printable(String(read(spec) ?? "not given"))));
}
