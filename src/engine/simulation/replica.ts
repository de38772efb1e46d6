/** Ranks that answer the coordinator's calls with the real scheduler, and take only virtual time. */
import { range } from "d3-array";
import { decoderFlops, type Flops, visionFlops } from "../../architectures/flops.js";
import { closedError, type GelatoError } from "../../support/errors.js";
import { sum } from "../../support/units.js";
import type { DryScheduler, DryStep, EngineRequest, ImageAddon, StepResult } from "../addons.js";
import { BYTES_PER_VALUE } from "../checkpoint/stored-tensor.js";
import { featureBytes } from "../features/tower.js";
import { cacheBytesPerToken, stepWeightBytes, type Workload } from "../memory.js";
import type { Rank, RankCalls } from "../ranks/protocol.js";
import type { VirtualClock } from "./clock.js";
import type { Costs } from "./costs.js";

/** libuv's pool has so many. */
const IMAGE_THREADS = 4;
/** As in native/ops/cuda/attention.cpp, flash attention first does so much at a size. It takes half as long again. */
const FLOPS_BEFORE_PLAN = 1.5e14;
const FLASH_EXCESS = 0.5;

export interface SimulatedNode {
  clock: VirtualClock;
  addon: ImageAddon;
  costs: Costs;
  workload: Workload;
  /** Each GPU has this once the weights are loaded. */
  freeGpuBytes: number | undefined;
  /** A screenshot's file has so many pixels. */
  pixels: ReadonlyMap<string, number>;
  /** Seconds are summed over the ranks. */
  tally: { arithmeticSeconds: number; linkSeconds: number; planSeconds: number; cutPrefixes: number };
}

export class SimulatedReplica {
  private scheduler: DryScheduler | undefined;
  private started = 0;
  private stepping: Promise<StepResult> | undefined;
  /** So much attention has run on each rank at each size. */
  private readonly attended = new Map<string, number>();
  private readonly weightBytes: (tokens: number) => number;

  constructor(
    private readonly node: SimulatedNode,
    private readonly ranks: number,
  ) {
    this.weightBytes = stepWeightBytes(node.workload, ranks, node.freeGpuBytes !== undefined);
  }

  startRank(): Rank {
    const { clock, costs, addon, freeGpuBytes, pixels } = this.node;
    const isFirst = this.started++ === 0;
    const freeAt: number[] = Array(IMAGE_THREADS).fill(0);
    const calls: Partial<RankCalls> = {
      open: async () =>
        costs.plan_seconds > 0 ? [{ op: "attend_patches", chosen: "cuDNN or flash", rejected: [] }] : [],
      loadRound: async () => [],
      endLoad: async () => ({ weightBytes: 0, freeGpuBytes }),
      start: async (options) => {
        this.scheduler = new addon.DryScheduler(options);
      },
      prepare: async ({ view }) => {
        const seconds = (pixels.get(view.imageKey) ?? 0) / (costs.image_megapixels_per_second * 1e6);
        const ready = Math.max(clock.now, freeAt.sort((a, b) => a - b)[0] as number) + seconds;
        freeAt[0] = ready;
        await clock.until(ready);
        return { decodeMs: 0, resizeMs: 0 };
      },
      // The coordinator asks the ranks in order, and all give the same result.
      step: ({ screenshots }) => {
        if (isFirst) this.stepping = this.step(screenshots);
        return this.stepping as Promise<StepResult>;
      },
    };
    let end: (reason: GelatoError) => void;
    return {
      ended: new Promise((resolve) => {
        end = resolve;
      }),
      call: (method, argument) => {
        clock.stir();
        return Reflect.apply(calls[method] ?? (async () => {}), undefined, [argument]);
      },
      kill: async () => end(closedError()),
    };
  }

  private async step(screenshots: EngineRequest[]): Promise<StepResult> {
    const { clock, tally } = this.node;
    const step = (this.scheduler as DryScheduler).step({ screenshots });
    tally.cutPrefixes += step.resumedPrefixes;
    await clock.until(clock.now + this.visionSeconds(screenshots) + this.decoderSeconds(step));
    const answers = step.answered.map((id) => ({ id, tokens: [], logprobs: [], tokenMs: [] }));
    return { ...step, answers, missed: [], prefixKeys: [], visionMs: [], decoderMs: 0, kernels: [] };
  }

  /** The ranks encode side by side, and then send each other the features. */
  private visionSeconds(screenshots: readonly EngineRequest[]): number {
    const { workload } = this.node;
    const encode = ({ rows, columns, owner }: EngineRequest): number =>
      this.arithmetic(visionFlops(workload.config, rows * columns), "vision") + this.plan(owner, rows * columns);
    const byRank = range(this.ranks).map((rank) => sum(screenshots.filter(({ owner }) => owner === rank).map(encode)));
    const shared =
      this.ranks > 1 ? sum(screenshots.map(({ rows, columns }) => featureBytes(workload, rows * columns))) : 0;
    return Math.max(...byRank) + this.send(shared);
  }

  private decoderSeconds(step: DryStep): number {
    if (step.tokens === 0) return 0;
    const { ranks } = this;
    const { costs, workload } = this.node;
    const { text } = workload.config;
    const read = this.weightBytes(step.tokens) + sum(step.sharedKeys) * cacheBytesPerToken(workload, ranks);
    // Each layer sums twice. In a ring, each rank sends nearly twice what it does in a pair.
    const summed = 2 * text.layers * step.tokens * text.hiddenSize * BYTES_PER_VALUE[workload.dtype];
    return (
      costs.step_seconds +
      this.arithmetic(decoderFlops(workload.config, step), "decoder") / ranks +
      read / (costs.memory_gb_per_second * 1e9) +
      this.send((summed * 2 * (ranks - 1)) / ranks)
    );
  }

  private send(bytes: number): number {
    const seconds = bytes / (this.node.costs.link_gb_per_second * 1e9);
    this.node.tally.linkSeconds += this.ranks * seconds;
    return seconds;
  }

  private arithmetic({ linear, attention }: Flops, part: "vision" | "decoder"): number {
    const { costs, tally } = this.node;
    const seconds = (linear / costs[`${part}_linear_tflops`] + attention / costs[`${part}_attention_tflops`]) / 1e12;
    tally.arithmeticSeconds += seconds;
    return seconds;
  }

  /** Gives what a size loses to cuDNN's plan, and to flash attention until then. */
  private plan(rank: number, imageTokens: number): number {
    const { costs, workload, tally } = this.node;
    const key = `${rank} ${imageTokens}`;
    const before = this.attended.get(key) ?? 0;
    if (costs.plan_seconds === 0 || before >= FLOPS_BEFORE_PLAN) return 0;
    const after = before + visionFlops(workload.config, imageTokens).attention;
    this.attended.set(key, after);
    const byFlash = (Math.min(after, FLOPS_BEFORE_PLAN) - before) / (costs.vision_attention_tflops * 1e12);
    const seconds = FLASH_EXCESS * byFlash + (after >= FLOPS_BEFORE_PLAN ? costs.plan_seconds : 0);
    tally.planSeconds += seconds;
    return seconds;
  }
}
