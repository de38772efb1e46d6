import { isDeepStrictEqual } from "node:util";
import { sha256 } from "../support/files.js";
import type { Metadata } from "./log.js";

/** The settings that decide a run's answers and verdicts, and what a user calls them. Layout is not among them. */
const DECISIVE = {
  checkpoint_fingerprint: "the checkpoint",
  prompt: "the prompt",
  max_pixels: "--max-pixels",
  max_new_tokens: "--max-new-tokens",
  pixel_space_output: "--pixel-space-output",
  include_refusal: "--include-refusal",
  answer_format: "--answer-format",
  box_format: "--box-format",
  language: "--language",
  filter: "--filter",
  zoom: "--zoom",
  max_samples: "--max-samples",
  dtype: "--dtype",
} as const;

type Decisive = keyof typeof DECISIVE;

/** Two runs with one identity give the same logs. The paths and the mode are only for messages. */
export interface RunIdentity extends Pick<Metadata, Decisive | "model_path" | "prompt_mode"> {
  annotations: Pick<Metadata, "annotations_path" | "annotations_sha256">[];
}

export function identityOfLog(metadata: Metadata): RunIdentity {
  return { ...metadata, annotations: [metadata] };
}

/** How `now` differs from `before`, a phrase for each. */
export function differences(before: RunIdentity, now: RunIdentity): string[] {
  const shown = (run: RunIdentity, key: Decisive): string => {
    if (key === "checkpoint_fingerprint") return `${run.model_path} [${String(run[key]).slice(0, 8)}]`;
    if (key !== "prompt") return String(run[key] ?? "") || "not given";
    return run.prompt_mode === "custom"
      ? `custom [${sha256(JSON.stringify(run.prompt)).slice(0, 8)}]`
      : run.prompt_mode;
  };
  const found = (Object.keys(DECISIVE) as Decisive[])
    .filter((key) => !isDeepStrictEqual(before[key], now[key]))
    .map((key) => `${DECISIVE[key]} was ${shown(before, key)} and is now ${shown(now, key)}`);

  const hashes = (run: RunIdentity): string => run.annotations.map((file) => file.annotations_sha256).join();
  const files = (run: RunIdentity): string =>
    run.annotations
      .map((file) => `${file.annotations_path} [${String(file.annotations_sha256).slice(0, 8)}]`)
      .join(", ");
  if (hashes(before) !== hashes(now)) found.push(`the annotations were ${files(before)} and are now ${files(now)}`);
  return found;
}
