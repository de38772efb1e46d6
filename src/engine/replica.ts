import { group, least } from "d3-array";
import { imageFactor } from "../architectures/registry.js";
import { GelatoError } from "../support/errors.js";
import { sum } from "../support/units.js";
import type { LoadReport, Measurements, ModelFiles, OpChoice, StepResult } from "./addons.js";
import type { FeatureCache } from "./features/cache.js";
import { nameTower } from "./features/tower.js";
import { TowerFeatures } from "./features/tower-features.js";
import { failJob, groupByPrefix, type Job, promptTokens } from "./job.js";
import type { KernelRecord } from "./kernel-record.js";
import type { Loaded } from "./loading.js";
import { cacheSize, type Workload } from "./memory.js";
import { PrefixIndex } from "./prefix-index.js";
import type { RankCache } from "./ranks/cache.js";
import type { GroupPlan, RankGroup } from "./ranks/group.js";
import type { PreparedView, Rank, RankRequest } from "./ranks/protocol.js";
import { freeHostBytes } from "./resources.js";
import type { WantedPixels } from "./size-groups.js";

export interface ReplicaPlan extends Omit<GroupPlan, "dtype"> {
  startRank(): Rank;
  /** Another build may round otherwise, and so has other vision features. */
  engineBuild?: string;
  rankCache?: RankCache;
  featureCache?: FeatureCache;
  /** So many rank processes share this machine's memory. */
  localRanks: number;
  workload: Workload;
  stepTimeout: number;
  kernels: KernelRecord;
  onSpan?: (span: TraceSpan) => void;
}

/** Tells whether it takes the CUDA path, on a GPU or in a rehearsal. */
export function takesCudaPath({ devices, rehearses }: ReplicaPlan): boolean {
  return devices[0] !== "cpu" || rehearses === true;
}

/** A stretch of a rank's work. Its length is the rank's own measure; its start is by the coordinator's clock. */
export interface TraceSpan {
  name: "decode" | "resize" | "vision" | "decoder";
  rank: number;
  startMs: number;
  ms: number;
  /** A step of the decoder ran this many. */
  tokens?: number;
}

export type RankReport = LoadReport & { ops: OpChoice[] };
export type RankUsage = Measurements & { peakHostBytes: number };

export interface ReplicaListener {
  /** It has made progress, and may want more work. */
  advanced(answers: number): void;
  /** Its processes are being killed. It will answer nothing more of `unfinished`. */
  failed(error: GelatoError, unfinished: Job[]): void;
}

/** These kernels make a plan for each size of screenshot. */
const MAKES_PLANS = /^(cuDNN|dense stand-in) /;

interface PreparedJob extends PreparedView {
  job: Job;
  owner: number;
  visionMs: number;
}

/** One copy of the model, on one or more rank processes, from its loading to its end. */
export class Replica {
  readonly prefixes = new PrefixIndex();
  wantedPixels: WantedPixels;
  private readonly ranks: Rank[];
  private features: TowerFeatures | undefined;
  /** Each job has the rank that prepares and encodes its view. */
  private readonly jobs = new Map<Job, number>();
  private readonly ready: PreparedJob[] = [];
  /** The key is a question's id. */
  private readonly running = new Map<number, PreparedJob>();
  private readonly firstTokenAt = new Map<number, number>();
  /** The ranks have these questions, and must forget them in the next step. */
  private readonly aborted: number[] = [];
  private choices: OpChoice[][] = [];
  private backlog = 0;
  private nextOwner = 0;
  private stepping = false;
  private loaded = false;
  private over = false;
  private closed: Promise<void> | undefined;

  constructor(
    private readonly group: RankGroup,
    private readonly plan: ReplicaPlan,
    private readonly listener: ReplicaListener,
  ) {
    this.ranks = group.ranks;
  }

  /** Resolves once it can take work. Until then a failure rejects, and is not told to the listener. */
  async open(model: ModelFiles, loaded: Loaded): Promise<RankReport[]> {
    const { devices, workload, localRanks, ops } = this.plan;
    const { config, batchTokens } = workload;
    this.choices = await this.group.opened;
    for (const choices of this.choices) this.plan.kernels.opened(choices);
    if (this.choices[0]?.some(({ op, chosen }) => op === "attend_patches" && MAKES_PLANS.test(chosen)))
      this.wantedPixels = 0;
    const reports = loaded.reports.map((report, rank) => ({ ...report, ops: this.choices[rank] ?? [] }));
    this.openFeatures(model, loaded);
    const free = Math.min(...reports.map((report) => report.freeGpuBytes ?? freeHostBytes() / localRanks));
    const options = {
      ...cacheSize(workload, devices.length, devices[0] !== "cpu", free),
      keptPrefixes: workload.keptPrefixes ?? 0,
      batchTokens,
      // Only a prefix that starts and ends in one step runs wholly in the fastest attention.
      wholePrefixes: takesCudaPath(this.plan) && ops !== "plain",
      imageToken: config.imageToken,
      endTokens: config.endTokens,
    };
    await Promise.all(this.ranks.map((rank) => rank.call("start", options)));
    for (const rank of this.ranks) void rank.ended.then((error) => this.fail(error));
    this.loaded = true;
    return reports;
  }

  get held(): Job[] {
    return [...this.jobs.keys()];
  }

  /** Returns prompt tokens that it has been given and has not run. */
  get waitingTokens(): number {
    return this.backlog + sum(this.held.filter((job) => !job.begun).map(promptTokens));
  }

  /** It wants work until `rank`, or else each rank, has the next step's screenshots besides this step's. */
  isHungry(rank = this.idlestRank()): boolean {
    return this.waitingFor(rank) < 2 || this.waitingTokens < 2 * this.plan.workload.batchTokens;
  }

  /** Returns the rank with the fewest views to encode. Among equals, they take turns. */
  idlestRank(): number {
    const inTurn = this.ranks.map((_, index) => (this.nextOwner + index) % this.ranks.length);
    return least(inTurn, (rank: number) => this.waitingFor(rank)) as number;
  }

  /** With `hold`, the rank `owner` keeps the screenshot decoded until `release`. */
  take(job: Job, owner: number, hold: boolean): void {
    this.jobs.set(job, owner);
    this.nextOwner = owner + 1;
    const { crop, resized } = job.view;
    if (this.wantedPixels !== undefined && !crop) this.wantedPixels = resized.width * resized.height;
    if (job.cached) {
      this.enqueue({ job, owner, decodeMs: 0, resizeMs: 0, visionMs: 0 });
      return;
    }
    const [keepBytes, lookup] = [this.plan.rankCache?.imageBytes ?? 0, this.features?.lookupFor(job)];
    this.ranks[owner]
      ?.call("prepare", { id: job.id, view: job.view, hold, keepBytes, lookup }, this.plan.stepTimeout)
      .then(
        (preparation) => {
          const { decodeMs, resizeMs } = preparation;
          this.trace(owner, performance.now() - decodeMs - resizeMs, [
            { name: "decode", ms: decodeMs },
            { name: "resize", ms: resizeMs },
          ]);
          if (job.questions.size === 0) return this.discard(job, owner);
          this.enqueue({ job, owner, visionMs: 0, ...preparation });
        },
        (error: GelatoError) => {
          if (error.code !== "INVALID_IMAGE") return this.fail(error);
          if (!this.jobs.delete(job)) return;
          failJob(job, error);
          this.listener.advanced(0);
        },
      );
  }

  /** Stops the work on a question that has left its job. A screenshot that is being decoded is discarded afterwards. */
  withdraw(job: Job, id: number): void {
    const owner = this.jobs.get(job);
    if (owner === undefined) return;
    if (this.running.has(id)) {
      this.forget(job, id);
      this.aborted.push(id); // a step is under way, since the question was running
    } else if (job.questions.size === 0) {
      const index = this.ready.findIndex((held) => held.job === job);
      if (index < 0) return;
      this.ready.splice(index, 1);
      this.discard(job, owner);
    }
  }

  release(imageKey: string, owner: number): void {
    if (!this.over) this.ranks[owner]?.call("release", imageKey).catch((error) => this.fail(error));
  }

  measure(): Promise<RankUsage[]> {
    return Promise.all(
      this.ranks.map(async (rank) => ({
        peakHostBytes: await rank.call("peakHostBytes", undefined),
        ...(await rank.call("measure", undefined)),
      })),
    );
  }

  /** Ends its processes, or hands them to the rank cache if they are sound and idle. */
  close(): Promise<void> {
    const isIdle = this.loaded && !this.over && this.jobs.size === 0 && !this.stepping;
    this.over = true;
    this.closed ??= isIdle ? this.retire() : this.group.kill();
    return this.closed;
  }

  private async retire(): Promise<void> {
    await this.features?.written();
    if (this.plan.rankCache) this.plan.rankCache.keep(this.group);
    else await this.group.kill();
  }

  private openFeatures(model: ModelFiles, { stamp, towerDigest }: Loaded): void {
    const { featureCache: cache, engineBuild, devices, ops, rehearses, workload, stepTimeout } = this.plan;
    if (!cache || stamp === undefined || towerDigest === undefined) return;
    const tower = nameTower(model, towerDigest, [engineBuild, devices[0] === "cpu", ops, rehearses, workload.dtype]);
    const keeps = cache.admit(nameTower(model, towerDigest, []), stamp);
    if (keeps || cache.hasFeaturesOf(tower))
      this.features = new TowerFeatures(cache, tower, keeps, workload, stepTimeout);
  }

  private enqueue(held: PreparedJob): void {
    this.ready.push(held);
    this.keepStepping().catch((error) => this.fail(error));
  }

  private discard(job: Job, owner: number): void {
    if (this.over) return;
    job.begun = true;
    this.jobs.delete(job);
    this.ranks[owner]?.call("discard", job.id).catch((error) => this.fail(error));
    this.listener.advanced(0);
  }

  private forget(job: Job, id: number): void {
    this.running.delete(id);
    this.firstTokenAt.delete(id);
    job.questions.delete(id);
    if (job.questions.size === 0) this.jobs.delete(job);
  }

  private waitingFor(rank: number): number {
    return [...this.jobs].filter(([job, owner]) => owner === rank && !job.begun).length;
  }

  private async keepStepping(): Promise<void> {
    if (this.stepping) return;
    this.stepping = true;
    while (!this.over && (this.running.size > 0 || this.ready.length > 0 || this.aborted.length > 0)) {
      const aborted = this.aborted.splice(0);
      const admitted = this.admit();
      const screenshots = admitted.map((held) => this.buildRequest(held));
      const startMs = performance.now();
      const step = Promise.all(
        this.ranks.map((rank) => rank.call("step", { aborted, screenshots }, this.plan.stepTimeout)),
      );
      admitted.forEach(({ job, owner, featureFile }, index) => {
        const bytes = screenshots[index]?.keptBytes;
        if (bytes && featureFile) this.features?.keep(step, this.ranks[owner] as Rank, job.id, featureFile.name, bytes);
      });
      const results = await step;
      results.forEach(({ visionMs, decoderMs, tokens, kernels }, rank) => {
        this.plan.kernels.stepped(this.choices[rank] ?? [], kernels);
        const vision = visionMs.map((ms) => ({ name: "vision" as const, ms }));
        this.trace(rank, startMs, [...vision, { name: "decoder", ms: decoderMs, tokens }]);
      });
      if (!this.over) this.collect(admitted, results);
    }
    this.stepping = false;
  }

  /** Fills the batch, and then goes on to a screenshot for every rank, since they encode side by side. */
  private admit(): PreparedJob[] {
    const admitted: PreparedJob[] = [];
    const countFor = (rank: number): number => admitted.filter(({ owner }) => owner === rank).length;
    for (;;) {
      const most = Math.max(...this.ranks.map((_, rank) => countFor(rank)));
      const forIdleRank = this.ready.findIndex(({ owner }) => countFor(owner) < most);
      if (forIdleRank < 0 && this.backlog >= this.plan.workload.batchTokens) break;
      const [held] = this.ready.splice(Math.max(0, forIdleRank), 1);
      if (!held) break;
      held.job.begun = true;
      this.backlog += promptTokens(held.job);
      for (const id of held.job.questions.keys()) this.running.set(id, held);
      admitted.push(held);
    }
    return admitted;
  }

  private buildRequest(held: PreparedJob): RankRequest {
    const { job, owner } = held;
    const { width, height } = job.view.resized;
    const factor = imageFactor(this.plan.workload.config);
    return {
      id: job.id,
      rows: height / factor,
      columns: width / factor,
      prefixes: groupByPrefix(job).map((prefix) => ({ ...prefix, key: this.prefixes.assignKey(job, prefix.head) })),
      cached: job.cached,
      owner,
      keptBytes: this.features?.bytesToKeep(job, held),
    };
  }

  private collect(admitted: PreparedJob[], results: StepResult[]): void {
    admitted.forEach((held, index) => {
      held.visionMs = results[held.owner]?.visionMs[index] ?? 0;
    });
    const { begun, answers, backlog, missed, prefixKeys } = results[0] as StepResult;
    this.prefixes.retain(prefixKeys);
    for (const id of missed) {
      const job = this.running.get(id)?.job;
      job?.questions.get(id)?.resolve(undefined);
      if (job) this.forget(job, id);
    }
    // A question that was withdrawn during the step is no longer running.
    for (const id of begun) if (this.running.has(id)) this.firstTokenAt.set(id, performance.now());
    this.backlog = backlog;
    for (const [id, own] of group(answers, (answer) => answer.id)) {
      const held = this.running.get(id);
      if (!held) continue;
      const { job, decodeMs, resizeMs, visionMs } = held;
      const firstTokenAt = this.firstTokenAt.get(id) as number;
      job.questions.get(id)?.resolve({ answers: own, decodeMs, resizeMs, visionMs, firstTokenAt });
      this.forget(job, id);
    }
    this.listener.advanced(answers.length);
  }

  private trace(rank: number, from: number, stretches: Omit<TraceSpan, "rank" | "startMs">[]): void {
    let startMs = from;
    for (const stretch of stretches) {
      if (stretch.ms > 0) this.plan.onSpan?.({ ...stretch, rank, startMs });
      startMs += stretch.ms;
    }
  }

  private fail(error: GelatoError): void {
    if (this.over) return;
    this.over = true;
    void this.close();
    const unfinished = this.held;
    this.jobs.clear();
    this.listener.failed(
      error instanceof GelatoError ? error : new GelatoError("ENGINE_FAILED", String(error)),
      unfinished,
    );
  }
}
