/** native/binding defines the two addons that these types describe. */
import { createRequire } from "node:module";
import type { DecoderWork } from "../architectures/flops.js";
import type { ModelConfig } from "../architectures/registry.js";
import type { Size } from "../geometry/shapes.js";
import type { Sampling } from "../grounding/sampling.js";
import type { PixelMode } from "../images/decode.js";
import type { OpSet } from "../options/names.js";
import type { LoadRound } from "./checkpoint/rounds.js";
import type { Checksum } from "./checkpoint/scan.js";
import type { StoredTensor } from "./checkpoint/stored-tensor.js";

export interface ImageAddon {
  /** Enlarges, resizes and flattens `pixels` into `rgb` on another thread. Resolves to the milliseconds it took. */
  fit(job: {
    pixels: Uint8Array;
    mode: PixelMode;
    from: Size;
    enlarged: Size;
    to: Size;
    rgb: Uint8Array;
  }): Promise<number>;
  DryScheduler: new (options: SchedulerOptions) => DryScheduler;
}

/** The engine's scheduler with no model behind it. Every answer runs to its limit. */
export interface DryScheduler {
  step(input: Pick<StepInput, "screenshots">): DryStep;
}

export interface DryStep extends DecoderWork, Pick<StepResult, "begun" | "backlog"> {
  answered: number[];
  /** The length of each prefix that questions read. */
  sharedKeys: number[];
  /** How many image tokens it runs of each prefix. */
  imageRows: number[];
  /** So many of those an earlier step had cut. */
  resumedPrefixes: number;
}

export type Dtype = "float32" | "bfloat16";

export interface Gpu {
  name: string;
  hasBfloat16: boolean;
  totalBytes: number;
  freeBytes: number;
  /** CUDA could not open the card for this reason. It then has no free bytes. */
  fault?: string;
}

export interface OpChoice {
  op: string;
  /** This is "plain" if no fast version passed. */
  chosen: string;
  rejected: string[];
}

export interface KernelEntry {
  op: string;
  kernel: string;
  failure?: string;
}

export interface CandidateName {
  op: string;
  candidate: string;
}

/** One call of an op, with the least arithmetic and memory traffic that it needs. */
export interface WorkTime {
  name: string;
  ms: number;
  flops: number;
  bytes: number;
  kernels: KernelEntry[];
}

export interface Measurements {
  /** The rates are per second: operations here, and bytes read below. */
  matmulRate: number;
  /** Bytes read a second. */
  memoryRate: number;
  peakGpuBytes?: number;
}

export interface RankOptions {
  /** It is "cpu" or "cuda:N". */
  device: string;
  dtype: Dtype;
  threads: number;
  ops: Exclude<OpSet, "rehearsal">;
  /** On a CPU, it runs as much of the CUDA path as can run there. */
  rehearses?: boolean;
  rank: number;
  ranks: number;
  /** All the ranks of a replica meet at this new path. */
  meetingFile: string;
}

export interface StoreAddress {
  host: string;
  port: number;
  timeoutSeconds: number;
}

export interface ModelFiles {
  config: ModelConfig;
  pixelScale: { mean: number[]; deviation: number[] };
  tensors: StoredTensor[];
}

export interface LoadReport {
  weightBytes: number;
  freeGpuBytes?: number;
}

export interface SchedulerOptions {
  cacheTokens: number;
  /** A model without recurrent states has none. */
  stateSlots: number;
  /** At most this many prefixes stay in the cache with no question. */
  keptPrefixes: number;
  batchTokens: number;
  /** A prefix that does not fit in the rest of a batch waits for the next. */
  wholePrefixes: boolean;
  imageToken: number;
  endTokens: number[];
}

export interface EngineQuestion {
  id: number;
  /** These follow the image. */
  tokens: number[];
  /** One answer has at most this many tokens. */
  newTokens: number;
  repetitionPenalty: number;
  /** Without it, there is one greedy answer. */
  sampling?: Sampling;
}

export interface EnginePrefix {
  head: number[];
  questions: EngineQuestion[];
  /** With one, the prefix stays in the cache under this number. */
  key?: number;
}

export interface EngineRequest {
  id: number;
  /** The image's tokens form this grid. */
  rows: number;
  columns: number;
  /** Each has tokens before the image, and questions with those after it. All read one encoding of the image. */
  prefixes: EnginePrefix[];
  /** Earlier requests brought the prefixes of these keys, so nothing is encoded. */
  cached?: boolean;
  /** This rank encodes it, and alone is given the fields below. */
  owner: number;
  rgb?: Uint8Array;
  /** What the same tower has made of the image before takes the place of `rgb`. */
  features?: Uint8Array;
  /** It is filled with the features. */
  featuresCopy?: Uint8Array;
}

export interface EngineAnswer {
  id: number;
  tokens: number[];
  logprobs: number[];
  /** Each token has a time. The first is all the steps that worked on the prompt. */
  tokenMs: number[];
}

export interface StepInput {
  /** The rank forgets these questions. One that has been answered is passed over. */
  aborted?: number[];
  screenshots: EngineRequest[];
  upcoming?: { id: number; bytes: Uint8Array }[];
}

export interface StepResult {
  /** These questions got their first token. */
  begun: number[];
  /** All of a question's come at once, in the order of its seeds. */
  answers: EngineAnswer[];
  /** These questions were dropped, because their cached prefix had been evicted. */
  missed: number[];
  /** These prefixes are in the cache, or on their way there. */
  prefixKeys: number[];
  /** Each screenshot that was given has a time, which is zero unless this rank encoded it. */
  visionMs: number[];
  decoderMs: number;
  tokens: number;
  /** So many prompt tokens have not run yet. */
  backlog: number;
  /** No earlier step has reported these kernels. */
  kernels: KernelEntry[];
}

/** Calls run in order on the engine's own thread. A rejection has an `ErrorCode` as its `engineCode`. */
export interface EngineAddon {
  gpus(): Promise<Gpu[]>;
  open(options: RankOptions): Promise<OpChoice[]>;
  /** A load is these four in turn, with many rounds. */
  beginLoad(model: ModelFiles): Promise<void>;
  /** Without an id, it makes the buffer. Resolves to its id. */
  shareBuffer(buffer: { bytes: number; id?: number }): Promise<number>;
  loadRound(round: LoadRound & { checksums: boolean }): Promise<Checksum[]>;
  endLoad(): Promise<LoadReport>;
  start(options: SchedulerOptions): Promise<void>;
  /** Encodes and queues the screenshots, then runs one batch. Meanwhile it may upload those of later steps. */
  step(input: StepInput): Promise<StepResult>;
  measure(): Promise<Measurements>;

  /** Lists every candidate of every GPU op; see native/ops/selection/op_benchmark.h. */
  candidates(): Promise<CandidateName[]>;
  /** Rejects if the candidate disagrees with its reference op. `config` is an MoE model's. */
  examine(input: CandidateName & { config: ModelConfig; imageTokens: number }): Promise<WorkTime[]>;

  /** Connects to c10d's key/value store; see native/parallel/shared_store.h. */
  openStore(address: StoreAddress): Promise<void>;
  set(entry: { key: string; value: string }): Promise<void>;
  get(entry: { key: string }): Promise<string | undefined>;
  take(entry: { key: string }): Promise<string | undefined>;
  increment(entry: { key: string }): Promise<number>;
}

export function loadAddon<Addon>(path: string): Addon {
  return createRequire(import.meta.url)(path);
}
