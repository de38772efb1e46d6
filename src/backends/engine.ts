import type { EngineAnswer } from "../engine/addons.js";
import { findStoredType, findWidened } from "../engine/checkpoint/weights.js";
import { checkDtype } from "../engine/dtype.js";
import { KernelRecord } from "../engine/kernel-record.js";
import { chooseLayout, findGpu, type Layout } from "../engine/layout.js";
import { stepWeightBytes, type Workload } from "../engine/memory.js";
import { buildWorkload, defaultThreads } from "../engine/placement.js";
import { Pool } from "../engine/pool.js";
import { RankProcess } from "../engine/ranks/process.js";
import type { RankReport, TraceSpan } from "../engine/replica.js";
import { fittedSize, mostPixelsWithin } from "../grounding/image-size.js";
import type { Response, Responses } from "../grounding/pass.js";
import { OP_SETS, splitOpSet } from "../options/names.js";
import type { ModelSettings } from "../options/settings.js";
import { checkpointError, GelatoError } from "../support/errors.js";
import { counted, sum } from "../support/units.js";
import type { Notify, Watcher } from "../support/watcher.js";
import type { Backend, BackendFactory, BackendRequest, InputLimits, Placement } from "./backend.js";
import type { Checkpoint } from "./checkpoint.js";
import { type Host, openHost } from "./host.js";

export interface EngineResponse extends Response {
  /** Each token after the first has the time of the step that gave it. */
  furtherTokenMs: number[];
  /** This counts the prompt's tokens besides the image's. */
  textTokens: number;
}

/** One run asks this of the loaded weights. Its checkpoint carries its prompt. */
export interface RunWorkload {
  checkpoint: Checkpoint;
  settings: ModelSettings;
  inputLimits: InputLimits;
}

/** `host` is for a caller that has opened it already. */
export function engineFactory(
  checkpoint: Checkpoint,
  settings: ModelSettings,
  watcher: Watcher,
  host?: Host,
): BackendFactory {
  return {
    fingerprint: checkpoint.fingerprint,
    isIdentified: checkpoint.isIdentified,
    facts: {
      model_type: checkpoint.files.config.family,
      image_factor: checkpoint.fit.factor,
      model_commit: checkpoint.commit ?? null,
      endpoint: null,
      ...checkpoint.storage,
    },
    family: checkpoint.files.config.family,
    thinking: checkpoint.thinking,
    ownPenalty: checkpoint.files.config.repetitionPenalty,
    firstReleaseFingerprint: checkpoint.firstReleaseFingerprint,
    resize: (size, name) => fittedSize(size, checkpoint.fit, name),
    mostPixelsWithin: (size) => mostPixelsWithin(size, checkpoint.fit),
    create: async (inputLimits) =>
      new EngineBackend(checkpoint, settings, host ?? (await openHost(settings, watcher)), inputLimits, watcher.notify),
  };
}

function estimateWorkload(
  { checkpoint, settings, inputLimits: { pixels, instructionBytes } }: RunWorkload,
  host: Host,
): Workload {
  const { config, tensors } = checkpoint.files;
  // The instruction is not empty, or a template that trims would leave out the white space around it.
  const { head, tail } = checkpoint.encode("x", { width: pixels, height: pixels });
  const textTokens = head.length + tail.length + instructionBytes; // a token holds a byte or more
  const model = { config, storedType: findStoredType(tensors), widened: findWidened(tensors), ops: settings.ops };
  return buildWorkload({ ...model, pixels, textTokens }, settings, host.gpus);
}

/** This pool of a checkpoint's replicas takes instructions and gives text. Nothing runs until `load`. */
export class EngineBackend extends Pool implements Backend {
  private workload: Workload;
  private readonly kernels: KernelRecord;
  private chosen: Layout | undefined;

  constructor(
    private readonly checkpoint: Checkpoint,
    private readonly settings: ModelSettings,
    private readonly host: Host,
    inputLimits: InputLimits,
    notify: Notify,
  ) {
    super(checkpoint, notify, host.onCrash);
    this.workload = estimateWorkload({ checkpoint, settings, inputLimits }, host);
    this.kernels = new KernelRecord(notify);
  }

  /** Makes room for a further run on the same weights. It comes before `load`. */
  makeRoomFor(run: RunWorkload): void {
    const needed = estimateWorkload(run, this.host);
    for (const size of ["imageTokens", "textTokens", "batchTokens", "newTokens", "answers"] as const)
      this.workload[size] = Math.max(this.workload[size] ?? 1, needed[size] ?? 1);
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

  /** Returns what a rank reads of its weights for each further token. */
  get decodeWeightBytes(): number {
    return stepWeightBytes(this.workload, this.layout.tensorParallel, this.host.gpus.length > 0)(1);
  }

  get placement(): Placement {
    const { host, layout } = this;
    const devices = layout.replicas.flat().map((device) => findGpu(host, device)?.name ?? device);
    const { settings, workload, plans } = this;
    const batchTokens = Math.min(workload.batchTokens, ...plans.map((plan) => plan.workload.batchTokens));
    const opSet = OP_SETS.findLast((ops) => ops !== "fast" && plans.some((plan) => plan.ops === ops)) ?? settings.ops;
    return {
      devices,
      threads: settings.threads ?? defaultThreads(devices.length, host.gpus.length > 0),
      max_batch_tokens: batchTokens,
      op_set: opSet,
      layout: { tensor_parallel: layout.tensorParallel, data_parallel: layout.replicas.length },
      ops: this.kernels.summary,
      libtorch: host.installation.libtorch.version,
    };
  }

  /** Resolves to a report per rank. */
  async load(onSpan?: (replica: number, span: TraceSpan) => void): Promise<RankReport[]> {
    const { host, settings, workload } = this;
    const { devices, threads, layout } = this.placement;
    const shape =
      devices.length > 1
        ? `, ${counted(layout.tensor_parallel, "rank")} × ${counted(layout.data_parallel, "replica")}`
        : "";
    const base = this.checkpoint.storage?.base_model;
    const merged = !base ? "" : base === settings.model ? " with its LoRA adapter" : ` merged into ${base}`;
    this.notify(`Loading ${settings.model}${merged} in ${this.dtype} on ${[...new Set(devices)].join(", ")}${shape}`);
    const stepTimeout = settings.stepTimeout ?? (host.gpus.length > 0 ? 300 : 3600);
    const common = {
      startRank: () => new RankProcess(host.installation),
      engineBuild: host.installation.engineAddon,
      rankCache: host.rankCache,
      featureCache: host.featureCache,
      threads,
      localRanks: devices.length,
      workload,
      stepTimeout,
      ...splitOpSet(settings.ops),
      kernels: this.kernels,
    };
    return this.open(
      this.layout.replicas.map((replica, index) => ({
        ...common,
        devices: replica,
        onSpan: onSpan && ((span) => onSpan(index, span)),
      })),
    );
  }

  override async close(): Promise<void> {
    await super.close();
    await this.checkpoint.close?.();
  }

  /** `wording` is the same checkpoint with another prompt, for which room has been made. */
  async answer(request: BackendRequest, wording = this.checkpoint): Promise<Responses<EngineResponse>> {
    const started = performance.now();
    const { image, imageKey, crop, enlarged, resized, sampling } = request;
    const newTokens = Math.min(request.maxNewTokens ?? Number.POSITIVE_INFINITY, this.workload.newTokens);
    const count = sampling?.seeds.length ?? 1;
    // The ranks would take it for a fault of their own, and restart.
    if (!(newTokens >= 1 && count >= 1))
      throw new GelatoError("INVALID_OPTION", "A request must ask for at least one answer of at least one token.");
    const { head, tail, prefill: start } = wording.encode(request.instruction, resized, request.prompt);
    const { repetitionPenalty = this.checkpoint.files.config.repetitionPenalty } = request;
    const isGreedy = !sampling?.temperature;
    const { answers, decodeMs, resizeMs, visionMs, firstTokenAt } = await this.ask(
      { image, imageKey, crop, enlarged, resized, keyedByContent: request.keyedByContent },
      { head, tokens: tail, newTokens, repetitionPenalty, sampling: isGreedy ? undefined : sampling },
      request.signal,
    );
    const total = performance.now() - started;
    const toResponse = ({ tokens, logprobs, tokenMs: [prefill = 0, ...further] }: EngineAnswer): EngineResponse => {
      if (!logprobs.every(Number.isFinite))
        throw checkpointError("The model's logits are not finite. Check the checkpoint for NaN weights.");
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
        text: start + wording.decode(tokens),
        finishReason: this.checkpoint.files.config.endTokens.includes(tokens.at(-1) ?? -1) ? "stop" : "length",
        tokens,
        logprobs,
        timing,
        furtherTokenMs: further,
        textTokens: head.length + tail.length,
      };
    };
    // Greedy answers are all the same, so the engine has given one.
    const all = isGreedy ? Array<EngineAnswer>(count).fill(answers[0] as EngineAnswer) : answers;
    return all.map(toResponse) as Responses<EngineResponse>;
  }
}
