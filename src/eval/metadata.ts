/** What a journal and a log record of how a run was made. */
import { resolve } from "node:path";
import sharp from "sharp";
import { choosePromptMode } from "../datasets/row-prompts.js";
import { recordedCoordinates } from "../grounding/coordinates.js";
import { ROWS_MODE } from "../grounding/prompt-modes.js";
import { choosePenalty } from "../grounding/sampling.js";
import { alwaysRounds } from "../methods/registry.js";
import type { RunSettings } from "../options/settings.js";
import type { Metadata } from "../runs/log.js";
import { timestamp } from "../runs/log-file.js";
import { namedStep } from "../runs/model-name.js";
import { type AnnotationsSpec, type RunSpec, SPEC_OPTIONS } from "../runs/run-spec.js";
import { sha256 } from "../support/disk/files.js";
import { VERSION } from "../support/package.js";
import { givenLabels, type Labels } from "./amend.js";
import { type Input, pinFirstWindows, type RunPlan } from "./preflight.js";
import type { Run } from "./run-parts.js";
import { ImagesFingerprint } from "./screenshots.js";

/** Its `dtype` is null until the backend has settled it. Its fingerprints of images cover the first windows. */
export async function specifyRun(
  settings: RunSettings,
  { factory, inputs }: RunPlan,
  signal?: AbortSignal,
): Promise<RunSpec> {
  const { parseAnswer } = settings;
  const fingerprints = (await pinFirstWindows(inputs)).map((window) => new ImagesFingerprint().add(window).value);
  return {
    model_path: settings.model,
    checkpoint_fingerprint: await factory.fingerprint(signal),
    endpoint: factory.facts.endpoint,
    prompt_mode: settings.promptMode,
    prompt: settings.prompt,
    ...Object.fromEntries(SPEC_OPTIONS.map(({ name, key }) => [key, settings[name] ?? null])),
    ...recordedCoordinates(settings),
    ...(alwaysRounds(settings.method) && { round_clicks: true }),
    ...(parseAnswer && { answer_format: `custom ${sha256(String(parseAnswer)).slice(0, 8)}` }),
    ...(factory.thinking && { thinking: factory.thinking.chosen }),
    repetition_penalty: choosePenalty(settings) ?? factory.ownPenalty ?? null,
    dtype: null,
    ...givenLabels(settings),
    annotations: inputs.map(({ benchmark }, index) => ({
      annotations_path: benchmark.path,
      annotations_sha256: benchmark.sha256,
      ...(benchmark.promptColumn !== undefined && { prompt_column: benchmark.promptColumn }),
      images_fingerprint: fingerprints[index],
    })),
  };
}

/** These are known only when the run ends. */
export interface RunFacts extends Pick<Metadata, "run_id" | "seconds"> {
  /** The hashes cover all that was read. */
  hashes: Pick<AnnotationsSpec, "annotations_sha256" | "images_fingerprint">;
  /** A resumed run began with these, and they count where none are given now. */
  labels?: Labels;
}

/** Gives all that it takes to repeat the run on one of its benchmarks. */
export function describeRun({ settings, plan, spec, backend, nodes }: Run, index: number, facts: RunFacts): Metadata {
  const input = plan.inputs[index] as Input;
  const { name, imagesDir } = input.benchmark;
  const { libtorch, layout, ...engine } = backend.placement ?? {};
  const { annotations, ...options } = spec;
  const promptMode = choosePromptMode(input, settings.promptMode);
  return {
    ...(options as Metadata),
    ...(promptMode === ROWS_MODE && { prompt_mode: promptMode, prompt: [] }),
    ...plan.factory.facts,
    ...annotations[index],
    ...facts.hashes,
    dataset: name,
    benchmark_family: input.family ?? null,
    images_dir: imagesDir ?? null,
    ...(imagesDir && { absolute_images_dir: resolve(imagesDir) }),
    step: namedStep(settings),
    ...facts.labels,
    ...givenLabels(settings),
    processor_path: settings.processor ?? settings.model,
    preset: settings.preset ?? null,
    distributed_mode: settings.distributedMode,
    num_gpus: settings.numGpus ?? null,
    batch_size: settings.batchSize,
    ...engine,
    ...(layout && { layout: { ...layout, nodes } }),
    versions: {
      gelato_eval: VERSION,
      ...(libtorch && { libtorch }),
      node: process.versions.node,
      libvips: sharp.versions.vips,
    },
    run_id: facts.run_id,
    timestamp: timestamp(new Date()),
    seconds: facts.seconds,
  };
}
