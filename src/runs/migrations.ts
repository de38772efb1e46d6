/** All that the code knows about what earlier releases stored. Nothing here costs time unless such a file is met. */
import { recordedCoordinates } from "../grounding/coordinates.js";
import type { Thinking } from "../grounding/thinking.js";
import type { RunSettings } from "../options/settings.js";
import type { RunSpec } from "./run-spec.js";

/** These facts of today's model stand for what an earlier release did not record, or recorded otherwise. */
export interface ModelFacts {
  facts: { endpoint: string | null };
  fingerprint(): Promise<string>;
  thinking?: Thinking;
  ownPenalty?: number;
  /** The first release hashed only the start of each tensor. */
  firstReleaseFingerprint?(): Promise<string | undefined>;
}

const firstFingerprints = new WeakMap<ModelFacts, Promise<string | undefined> | undefined>();

function isFromFirstRelease({ annotations }: RunSpec): boolean {
  return annotations.some((file) => file.images_fingerprint === undefined);
}

/** Gives a stored specification as this release would have written it for the same run. */
export async function migrateSpec(stored: RunSpec, model: ModelFacts): Promise<RunSpec> {
  const spec: RunSpec = {
    thinking: model.thinking?.unrecorded ?? null,
    repetition_penalty: model.ownPenalty ?? null,
    ...stored,
    ...recordedCoordinates({ coordinates: stored.coordinates, pixelSpaceOutput: stored.pixel_space_output }),
  };
  if (!isFromFirstRelease(stored)) return spec;
  if (!firstFingerprints.has(model)) firstFingerprints.set(model, model.firstReleaseFingerprint?.());
  const [checkpoint_fingerprint, { endpoint }] = [await model.fingerprint(), model.facts];
  return {
    ...spec,
    ...(stored.checkpoint_fingerprint === (await firstFingerprints.get(model)) && { checkpoint_fingerprint }),
    // The first release recorded no query.
    ...(stored.endpoint === endpoint?.split("?")[0] && { endpoint }),
  };
}

/** An earlier default read only "(x,y)". A journal may go on under today's, since its responses are all read again. */
export function adoptAnswerFormat(stored: RunSpec, { answerFormat, formatFollowsPrompt }: RunSettings): RunSpec {
  const hadEarlierDefault = stored.axes === undefined && stored.answer_format === "gelato";
  return hadEarlierDefault && formatFollowsPrompt ? { ...stored, answer_format: answerFormat } : stored;
}

/** Says why a stored journal cannot be checked against today's weights and images, if that is so. */
export function whyJournalIsUnchecked(stored: RunSpec): string | undefined {
  if (!isFromFirstRelease(stored)) return undefined;
  return "the first release wrote it, and recorded nothing of its images and only a part of any weights";
}

/** Says the same of a log, which has one fingerprint for all its images. */
export function whyLogIsUnchecked(stored: RunSpec): string | undefined {
  const isPartial = stored.annotations.some((file) => file.streamed);
  return isPartial ? "an earlier release wrote it, and recorded only its first images" : whyJournalIsUnchecked(stored);
}
