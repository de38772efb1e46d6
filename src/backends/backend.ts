import type { Family } from "../architectures/registry.js";
import type { WantedPixels } from "../engine/size-groups.js";
import type { Size } from "../geometry/shapes.js";
import type { Question, View } from "../grounding/pass.js";
import type { Thinking } from "../grounding/thinking.js";
import type { ImageSource } from "../images/decode.js";
import type { Answerer } from "../methods/passes.js";
import type { Metadata, StorageFacts } from "../runs/log.js";
import type { GelatoError } from "../support/errors.js";
import { instructionBytes } from "../support/limits.js";

export interface BackendRequest extends View, Question {
  image: ImageSource;
  /** Two keys are equal only for the same file. */
  imageKey: string;
  /** The key is a hash of the file, so the engine may answer later calls from what it has computed for this one. */
  keyedByContent?: boolean;
}

/** The largest input that a model must have room for. */
export interface InputLimits {
  pixels: number;
  instructionBytes: number;
}

export function measureInputLimits(sizes: readonly Size[], instructions: readonly string[]): InputLimits {
  return {
    pixels: sizes.reduce((most, { width, height }) => Math.max(most, width * height), 0),
    instructionBytes: instructions.reduce((most, instruction) => Math.max(most, instructionBytes(instruction)), 0),
  };
}

export type Placement = Required<Pick<Metadata, "devices" | "threads" | "max_batch_tokens" | "ops" | "op_set">> & {
  layout: { tensor_parallel: number; data_parallel: number };
  libtorch: string;
};

/** A backend answers instructions with text. It is the engine, a server, or a program's function. */
export interface Backend extends Answerer {
  /** Only the engine has a dtype and a placement. */
  readonly dtype?: string;
  readonly placement?: Placement;
  /** Once this is set, the backend answers nothing more. */
  readonly ending: GelatoError | undefined;
  /** Takes the dtype of the run that it continues or joins, unless the user named one. It comes before `load`. */
  adoptDtype?(dtype: string | null | undefined): void;
  load(): Promise<unknown>;
  /** Resolves when it wants another screenshot. */
  room(): Promise<WantedPixels>;
  close(): Promise<void>;
}

/** A factory is a checked model. It sizes screenshots, and creates its backend once the inputs are known. */
export interface BackendFactory {
  facts: Pick<Metadata, "model_type" | "image_factor" | "model_commit" | "endpoint"> & StorageFacts;
  /** Gives `checkpoint_fingerprint`. */
  fingerprint(signal?: AbortSignal): Promise<string>;
  /** While it says no, the fingerprint costs a reading of the weights, which loading them first spares. */
  isIdentified?(): Promise<boolean>;
  /** Computes what the first release recorded as `checkpoint_fingerprint`, where that was something else. */
  firstReleaseFingerprint?(): Promise<string | undefined>;
  /** This is set where the model has a say in it. Otherwise the option counts as it was given. */
  thinking?: Thinking;
  /** This is unset where `facts.model_type` is only a guess. */
  family?: Family;
  /** The repetition penalty of a request that names none, where that is known. */
  ownPenalty?: number;
  /** Its fingerprint may be another model's too. */
  anonymous?: boolean;
  resize(size: Size, name: string): Size;
  /** Bounds the pixels of any crop of such an image. Only a model that must make room for them has this. */
  mostPixelsWithin?(size: Size): number;
  create(inputLimits: InputLimits): Promise<Backend>;
}
