import { imageFactor } from "../architectures/registry.js";
import { storedTypeOf } from "../engine/checkpoint/weights.js";
import { checkDtype, resolveDtype } from "../engine/dtype.js";
import { KernelRecord } from "../engine/kernel-record.js";
import { chooseLayout, gpuOf, type Layout } from "../engine/layout.js";
import { decodeWeightBytes, type Workload } from "../engine/memory.js";
import { defaultBatchTokens, defaultThreads } from "../engine/placement.js";
import { Pool } from "../engine/pool.js";
import type { RankReport, RankUsage, Span } from "../engine/replica.js";
import { fittedSize } from "../grounding/image-size.js";
import type { ModelSettings } from "../options/settings.js";
import { GelatoError } from "../support/errors.js";
import { counted, sum } from "../support/units.js";
import type { Notify, Watcher } from "../support/watcher.js";
import type { Backend, BackendFactory, BackendRequest, InputLimits, Placement, Response } from "./backend.js";
import type { Checkpoint } from "./checkpoint.js";
import { type Host, openHost } from "./host.js";

export interface EngineResponse extends Response {
  /** The step that gave each token after the first. */
  furtherTokenMs: number[];
  /** Of the prompt, besides the image's. */
  textTokens: number;
}

/** `host` is for a caller that has opened it already. */
export function engineFactory(
  checkpoint: Checkpoint,
  settings: ModelSettings,
  { notify, signal }: Watcher,
  host?: Host,
): BackendFactory {
  return {
    facts: {
      checkpoint_fingerprint: checkpoint.fingerprint,
      model_type: checkpoint.files.config.family,
      image_factor: checkpoint.fit.factor,
      model_commit: checkpoint.commit ?? null,
      endpoint: null,
    },
    resize: (size, name) => fittedSize(size, checkpoint.fit, name),
    create: async (inputLimits) =>
      new EngineBackend(checkpoint, settings, host ?? (await openHost(settings, notify, signal)), inputLimits, notify),
  };
}

/** A checkpoint on the native engine. Nothing runs until `load`. */
export class EngineBackend implements Backend {
  private readonly pool: Pool;
  private workload: Workload;
  private readonly kernels: KernelRecord;
  private chosen: Layout | undefined;

  constructor(
    private readonly checkpoint: Checkpoint,
    private readonly settings: ModelSettings,
    private readonly host: Host,
    inputLimits: InputLimits,
    private readonly notify: Notify,
  ) {
    this.workload = workloadOf(checkpoint, settings, inputLimits, host);
    this.kernels = new KernelRecord(notify);
    this.pool = new Pool(checkpoint.files, notify, host.onCrash);
  }

  /** Throws if the model does not fit. */
  private get layout(): Layout {
    this.chosen ??= chooseLayout(this.workload, this.host, this.settings);
    return this.chosen;
  }

  get dtype(): string {
    return this.workload.dtype;
  }

  adoptDtype(dtype: string | null | undefined): void {
    if (this.settings.dtype !== "auto" || dtype === this.dtype || (dtype !== "float32" && dtype !== "bfloat16")) return;
    checkDtype(dtype, this.host.gpus);
    this.notify(`Keeping ${dtype}, in which this run began.`);
    this.workload = { ...this.workload, dtype };
  }

  /** What a rank reads of its weights for each further token. */
  get decodeWeightBytes(): number {
    return decodeWeightBytes(this.workload, this.layout.tensorParallel, this.host.gpus.length > 0);
  }

  get placement(): Placement {
    const { host, layout } = this;
    const devices = layout.replicas.flat().map((device) => gpuOf(host, device)?.name ?? device);
    return {
      devices,
      threads: this.settings.threads ?? defaultThreads(devices.length, host.gpus.length > 0),
      max_batch_tokens: this.workload.batchTokens,
      layout: { tensor_parallel: layout.tensorParallel, data_parallel: layout.replicas.length },
      ops: this.kernels.summary,
      libtorch: host.installation.libtorch.version,
    };
  }

  /** Resolves to a report per rank. */
  async load(onSpan?: (replica: number, span: Span) => void): Promise<RankReport[]> {
    const { host, settings, workload } = this;
    const { devices, threads, layout } = this.placement;
    const shape =
      devices.length > 1
        ? `, ${counted(layout.tensor_parallel, "rank")} × ${counted(layout.data_parallel, "replica")}`
        : "";
    this.notify(`Loading ${settings.model} in ${this.dtype} on ${[...new Set(devices)].join(", ")}${shape}`);
    const stepTimeout = settings.stepTimeout ?? (host.gpus.length > 0 ? 300 : 3600);
    const common = {
      installation: host.installation,
      rankCache: host.rankCache,
      threads,
      localRanks: devices.length,
      workload,
      stepTimeout,
      ops: settings.ops,
      kernels: this.kernels,
    };
    return this.pool.open(
      this.layout.replicas.map((replica, index) => ({
        ...common,
        devices: replica,
        onSpan: onSpan && ((span) => onSpan(index, span)),
      })),
    );
  }

  get ending(): GelatoError | undefined {
    return this.pool.ending;
  }

  async answer({ image, imageKey, crop, resized, instruction }: BackendRequest): Promise<EngineResponse> {
    const started = performance.now();
    const { head, tail, prefill: start } = this.checkpoint.encode(instruction, resized);
    const completion = await this.pool.ask({ image, imageKey, crop, size: resized, head }, tail);
    const { tokens, logprobs, decodeMs, resizeMs, visionMs, tokenMs, firstTokenAt } = completion;
    if (!logprobs.every(Number.isFinite)) {
      throw new GelatoError(
        "INVALID_CHECKPOINT",
        "The model's logits are not finite. Check the checkpoint for NaN weights.",
      );
    }
    const [prefill = 0, ...further] = tokenMs;
    const total = performance.now() - started;
    const timing = {
      decode: decodeMs,
      resize: resizeMs,
      vision: visionMs,
      prefill,
      first_token: firstTokenAt - started,
      generate: sum(further),
      total,
    };
    return {
      text: start + this.checkpoint.decode(tokens),
      tokens,
      logprobs,
      timing,
      furtherTokenMs: further,
      textTokens: head.length + tail.length,
    };
  }

  room(): Promise<void> {
    return this.pool.room();
  }

  measure(): Promise<RankUsage[]> {
    return this.pool.measure();
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}

function workloadOf(
  checkpoint: Checkpoint,
  settings: ModelSettings,
  inputLimits: InputLimits,
  { gpus }: Host,
): Workload {
  const { config, tensors } = checkpoint.files;
  const storedType = storedTypeOf(tensors);
  const { head, tail } = checkpoint.encode("", { width: inputLimits.pixels, height: inputLimits.pixels });
  return {
    config,
    dtype: resolveDtype(settings.dtype, gpus, { config, storedType }),
    storedType,
    ops: settings.ops,
    imageTokens: Math.ceil(inputLimits.pixels / imageFactor(config) ** 2),
    textTokens: head.length + tail.length + inputLimits.instructionBytes, // a token holds a byte or more
    batchTokens: settings.maxBatchTokens ?? defaultBatchTokens(gpus),
    newTokens: settings.maxNewTokens,
  };
}
