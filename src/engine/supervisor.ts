import type { OpSet } from "../options/names.js";
import { closedError, GelatoError } from "../support/errors.js";
import { finding } from "../support/findings.js";
import type { Notify } from "../support/watcher.js";
import type { ModelFiles } from "./addons.js";
import type { Job } from "./job.js";
import { RankGroup } from "./ranks/group.js";
import { type RankReport, Replica, type ReplicaPlan } from "./replica.js";

/** Failures in a row, with no answer between them, before a replica is given up. */
const MOST_FAILURES = 8;
const MOST_FIRST_ATTEMPTS = 3;
const LEAST_BATCH_TOKENS = 128;
const SAFER_OPS: Partial<Record<OpSet, OpSet>> = { fast: "eager", eager: "plain" };

export interface SupervisorListener {
  changed(): void;
  lost(error: GelatoError, unfinished: Job[]): void;
  notify: Notify;
}

/** Keeps a replica running on its devices, restarting it a bounded number of times. */
export class Supervisor {
  /** This is set while it can take work. */
  active: Replica | undefined;
  /** This is set once it has given up or been closed. */
  ending: GelatoError | undefined;
  private latest: Replica | undefined;
  private failures = 0;

  constructor(
    /** A fallback changes it. */
    public plan: ReplicaPlan,
    private readonly model: ModelFiles,
    private readonly listener: SupervisorListener,
  ) {}

  async open(): Promise<RankReport[]> {
    for (let attempt = 1; ; attempt += 1) {
      try {
        return await this.launch();
      } catch (error) {
        const { code, message } = error as GelatoError;
        if (!code?.startsWith("ENGINE_") || attempt === MOST_FIRST_ATTEMPTS) throw error;
        this.listener.notify(`Starting ${this.name} again${this.takeSaferOps()}. ${message}`);
      }
    }
  }

  async close(): Promise<void> {
    this.ending ??= closedError();
    this.active = undefined;
    await this.latest?.close();
  }

  private async launch(): Promise<RankReport[]> {
    await this.latest?.close(); // its memory must be free first
    const { devices, threads, ops, workload, rankCache, installation } = this.plan;
    const wanted = { devices, threads, ops, dtype: workload.dtype };
    const kept = await rankCache?.take(wanted);
    if (this.ending) {
      await kept?.kill();
      throw this.ending;
    }
    const replica = new Replica(kept ?? new RankGroup(installation, wanted), this.plan, {
      advanced: (answers) => {
        if (answers > 0) this.failures = 0;
        this.listener.changed();
      },
      failed: (error, unfinished) => {
        this.active = undefined;
        this.listener.lost(error, unfinished);
        this.restart(error);
      },
    });
    this.latest = replica;
    const reports = await replica.open(this.model);
    if (this.ending) throw this.ending;
    this.active = replica;
    return reports;
  }

  private restart(error: GelatoError): void {
    if (this.ending) return;
    const { name } = this;
    const isHopeless = error.code === "INVALID_CHECKPOINT";
    if (isHopeless || ++this.failures > MOST_FAILURES) {
      const after = isHopeless ? "" : ` after ${MOST_FAILURES} restarts`;
      this.ending = new GelatoError(error.code, `Gave up on ${name}${after}. ${error.message}`);
      this.listener.notify(this.ending.message);
      void this.latest?.close();
      this.listener.changed();
      return;
    }
    let change = "";
    if (error.code === "OUT_OF_MEMORY") change = ` with batches of ${this.shrinkBatch()} tokens`;
    if (error.code === "ENGINE_FAILED") change = this.takeSaferOps();
    this.listener.notify(`Restarting ${name}${change}. ${error.message}`);
    this.launch().then(
      () => this.listener.changed(),
      (next: GelatoError) => this.restart(next),
    );
  }

  private get name(): string {
    return `the replica on ${this.plan.devices.join(", ")}`;
  }

  /** A kernel's fault can spoil the CUDA context, which no check within the process can recover from. */
  private takeSaferOps(): string {
    const ops = SAFER_OPS[this.plan.ops];
    if (!ops || this.plan.devices[0] === "cpu") return "";
    this.noteFallback("ops", this.plan.ops, ops);
    this.plan = { ...this.plan, ops };
    return ` with --ops ${ops}`;
  }

  private shrinkBatch(): number {
    const { workload } = this.plan;
    const batchTokens = Math.max(Math.min(workload.batchTokens, LEAST_BATCH_TOKENS), workload.batchTokens >> 1);
    if (batchTokens < workload.batchTokens) this.noteFallback("max-batch-tokens", workload.batchTokens, batchTokens);
    this.plan = { ...this.plan, workload: { ...workload, batchTokens } };
    return batchTokens;
  }

  private noteFallback(flag: string, from: string | number, to: string | number): void {
    const remedy = `Pass --${flag} ${to} to start that way.`;
    this.listener.notify(finding("fallback", `--${flag} fell from ${from} to ${to}.`, remedy));
  }
}
