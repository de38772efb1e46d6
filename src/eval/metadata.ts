import sharp from "sharp";
import type { RunIdentity } from "../runs/identity.js";
import type { Metadata } from "../runs/log.js";
import { timestamp } from "../runs/log-file.js";
import { sha256 } from "../support/files.js";
import { VERSION } from "../support/package.js";
import type { RunPlan } from "./preflight.js";
import type { Responder } from "./responders/responder.js";
import type { Selection } from "./selection.js";
import type { RunSettings } from "./settings.js";

export interface RunFacts extends Pick<Metadata, "run_id" | "seconds"> {
  responder: Responder;
  nodes: number;
}

function annotationsOf({ benchmark }: Selection): RunIdentity["annotations"][number] {
  return { annotations_path: benchmark.path, annotations_sha256: benchmark.sha256 };
}

export function identityOf(
  settings: RunSettings,
  { subject, selections }: RunPlan,
  dtype: string | undefined,
): RunIdentity {
  const { parseAnswer } = settings;
  return {
    model_path: settings.model,
    checkpoint_fingerprint: subject.facts.checkpoint_fingerprint,
    prompt_mode: settings.promptMode,
    prompt: settings.prompt,
    max_pixels: settings.maxPixels,
    max_new_tokens: settings.maxNewTokens,
    pixel_space_output: settings.pixelSpaceOutput,
    include_refusal: settings.includeRefusal,
    answer_format: parseAnswer ? `custom ${sha256(String(parseAnswer)).slice(0, 8)}` : settings.answerFormat,
    box_format: settings.boxFormat,
    language: settings.language,
    filter: settings.filter,
    zoom: settings.zoom ?? null,
    max_samples: settings.maxSamples ?? null,
    dtype: dtype ?? null,
    annotations: selections.map(annotationsOf),
  };
}

/** All that it takes to repeat a run. */
export function metadataOf(selection: Selection, settings: RunSettings, plan: RunPlan, facts: RunFacts): Metadata {
  const { dtype, placement } = facts.responder;
  const { libtorch, layout, ...engine } = placement ?? {};
  const { annotations: _, ...decisive } = identityOf(settings, plan, dtype);
  return {
    ...decisive,
    ...plan.subject.facts,
    ...annotationsOf(selection),
    dataset: selection.benchmark.name,
    benchmark_family: selection.family ?? null,
    images_dir: selection.benchmark.imagesDir ?? null,
    processor_path: settings.processor ?? settings.model,
    preset: settings.preset ?? null,
    distributed_mode: settings.distributedMode,
    num_gpus: settings.numGpus ?? null,
    batch_size: settings.batchSize,
    ...engine,
    ...(layout && { layout: { ...layout, nodes: facts.nodes } }),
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
