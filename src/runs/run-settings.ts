/** The settings that decide a run's figures, as far as its log tells them. Its method is in `methodNote`. */
import { sort } from "d3-array";
import { SAMPLING_OPTIONS } from "../grounding/sampling.js";
import { alwaysRounds, methodOptions } from "../methods/registry.js";
import { promptDigest, SPEC_OPTIONS, type SpecOption } from "./run-spec.js";
import type { StoredRun } from "./stored-run.js";

export interface Setting {
  /** Its flag, where it has one. */
  name: string;
  /** The value is undefined where the log does not tell, or where the setting had no effect. */
  read(run: StoredRun): unknown;
  /** Different models differ in it as a matter of course. */
  ofModel?: boolean;
  /** Different benchmarks differ in it as a matter of course. */
  ofBenchmark?: boolean;
}

/** The Python script's logs leave these out, though its values for them are not our defaults. */
const UNTOLD = ["max-pixels", "max-new-tokens", "repetition-penalty", "thinking", "dtype", "box-format"];

/** Another tool's silence tells nothing, while the Python script and the first release had the `absent` value. */
function logged(name: string, absent?: unknown): Setting {
  const key = name.replaceAll("-", "_");
  return {
    name,
    read: ({ log: { metadata } }) => (key in metadata || metadata.result_format ? metadata[key] : absent),
  };
}

function readPrompt({ log: { metadata } }: StoredRun): unknown {
  const { prompt_mode: mode, prompt } = metadata;
  if (mode === "rows") return undefined; // the benchmark's own, whichever was asked for
  return mode === "custom" && prompt ? `custom ${promptDigest(prompt)}` : mode;
}

function readCoordinates({ log: { metadata } }: StoredRun): unknown {
  const { coordinates, pixel_space_output: isResized } = metadata;
  return coordinates ?? (isResized === undefined ? undefined : isResized ? "resized" : "thousandths");
}

export const REFUSALS: Setting = {
  name: "include-refusal",
  read: ({ log, samples }) => log.metadata.include_refusal ?? samples.some(({ box_type }) => box_type === "refusal"),
  ofBenchmark: true,
};

const roundClicks = logged("round-clicks", false);

/** These are not read from their option's key alone. */
const SPECIAL: readonly Setting[] = [
  { name: "coordinates", read: readCoordinates },
  logged("answer-format", "gelato"),
  {
    ...roundClicks,
    read: (run) => (alwaysRounds(run.log.metadata.method as string) ? undefined : roundClicks.read(run)),
  },
  { ...logged("repetition-penalty"), ofModel: true },
  REFUSALS,
];
const OF_BENCHMARK = ["filter", "max-samples", "box-format", "field", "instruction-only"];

/** A run's name tells its method and its sampling already, and `coordinates` stands for its older spelling. */
function isSetting({ name, affects }: SpecOption): boolean {
  const isInName = name in methodOptions.shape || SAMPLING_OPTIONS.some((one) => one === name);
  return name === "repetitionPenalty" || !(isInName || affects === "label" || name === "pixelSpaceOutput");
}

const ofOptions = SPEC_OPTIONS.filter(isSetting).map(
  ({ flag, absent }): Setting =>
    SPECIAL.find(({ name }) => name === flag) ?? {
      ...logged(flag, UNTOLD.includes(flag) ? undefined : absent),
      ofBenchmark: OF_BENCHMARK.includes(flag),
    },
);

/** A name gives them in this order, which starts with what users vary most. */
export const SETTINGS: readonly Setting[] = sort(
  [
    { name: "prompt-mode", read: readPrompt },
    ...ofOptions,
    ...[logged("base-model"), logged("model-commit"), logged("endpoint", null)].map((one) => ({
      ...one,
      ofModel: true,
    })),
  ] as Setting[],
  ({ name }) => !name.endsWith("-pixels"),
  ({ ofBenchmark = false }) => ofBenchmark,
);

/** Gives "max-pixels 1000000", "round-clicks" or "no filter", unless the log does not tell. */
export function settingText({ name, read }: Setting, run: StoredRun): string | undefined {
  const value = read(run);
  if (value === undefined) return undefined;
  if (value === true) return name;
  const text = typeof value === "object" && !Array.isArray(value) ? JSON.stringify(value) : [value].flat().join(" ");
  return value === null || value === false || text === "" ? `no ${name}` : `${name} ${text}`;
}

/** Gives the settings in which some of the runs are known to differ. */
export function differingAmong(runs: readonly StoredRun[]): Setting[] {
  return SETTINGS.filter((setting) => new Set(runs.flatMap((run) => settingText(setting, run) ?? [])).size > 1);
}
