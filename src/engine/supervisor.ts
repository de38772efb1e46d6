import { closedError, GelatoError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";
import { type Fallback, findFallback } from "./fallbacks.js";
import type { Job } from "./job.js";
import { JointLoad, type LoadableModel } from "./loading.js";
import { RankGroup } from "./ranks/group.js";
import { KilledError } from "./ranks/process.js";
import { type RankReport, Replica, type ReplicaPlan } from "./replica.js";

/** So many failures in a row, with no answer and no fallback between them, and a replica is given up. */
const MOST_FAILURES = 8;
const MOST_FIRST_FAILURES = 2;

export interface SupervisorListener {
  changed(): void;
  /** With `fellBack`, this supervisor's next replica differs from the one that failed. */
  lost(error: GelatoError, unfinished: Job[], fellBack: Supervisor | undefined): void;
  notify: Notify;
}

/** Keeps a replica running on its devices, restarting it a bounded number of times. */
export class Supervisor {
  /** This is set while it can take work. */
  active: Replica | undefined;
  /** This is set once it has given up or been closed. */
  ending: GelatoError | undefined;
  private latest: Replica | undefined;
  /** The latest answer came under this plan. */
  private proven: ReplicaPlan;
  private failures = 0;
  private hasFailed = false;

  constructor(
    /** A fallback changes it. */
    public plan: ReplicaPlan,
    private readonly model: LoadableModel,
    private readonly listener: SupervisorListener,
  ) {
    this.proven = plan;
  }

  async open(joint: JointLoad): Promise<RankReport[]> {
    for (let load: JointLoad | undefined = joint; ; load = undefined) {
      try {
        return await this.launch(load);
      } catch (error) {
        const { code, message } = error as GelatoError;
        if (!code?.startsWith("ENGINE_") || this.ending) throw error;
        const fallback = this.fallBack(error as GelatoError, []);
        if (!fallback && ++this.failures > MOST_FIRST_FAILURES) throw error;
        this.listener.notify(`Starting ${this.name} again${fallback?.change ?? ""}. ${message}`);
      }
    }
  }

  async close(): Promise<void> {
    this.ending ??= closedError();
    this.active = undefined;
    await this.latest?.close();
  }

  private async launch(load = new JointLoad(this.model, 1)): Promise<RankReport[]> {
    const loaded = await load.join(this.openRanks());
    const replica = this.latest as Replica;
    const reports = await replica.open(this.model.files, loaded);
    if (this.ending) throw this.ending;
    this.active = replica;
    return reports;
  }

  private async openRanks(): Promise<RankGroup> {
    await this.latest?.close(); // its memory must be free first
    const { devices, threads, ops, rehearses, workload, rankCache, startRank } = this.plan;
    const wanted = { devices, threads, ops, rehearses, dtype: workload.dtype };
    const kept = await rankCache?.take(wanted);
    if (this.ending) {
      await kept?.kill();
      throw this.ending;
    }
    const group = kept ?? new RankGroup(startRank, wanted);
    this.latest = new Replica(group, this.plan, {
      advanced: (answers) => {
        if (answers > 0) [this.failures, this.proven] = [0, this.plan];
        this.listener.changed();
      },
      failed: (error, unfinished) => {
        this.active = undefined;
        this.restart(error, unfinished);
      },
    });
    await group.opened;
    return group;
  }

  private restart(error: GelatoError, unfinished: Job[] = []): void {
    const fallback = this.ending ? undefined : this.fallBack(error, unfinished);
    this.listener.lost(error, unfinished, fallback && this);
    if (this.ending) return;
    const isHopeless = error.code === "INVALID_CHECKPOINT";
    if (isHopeless || (!fallback && ++this.failures > MOST_FAILURES)) {
      const after = isHopeless ? "" : ` after ${MOST_FAILURES} restarts`;
      this.ending = new GelatoError(error.code, `Gave up on ${this.name}${after}. ${error.message}`);
      this.listener.notify(this.ending.message);
      void this.latest?.close();
      this.listener.changed();
      return;
    }
    this.listener.notify(`Restarting ${this.name}${fallback?.change ?? ""}. ${error.message}`);
    this.launch().then(
      () => this.listener.changed(),
      (next: GelatoError) => this.restart(next),
    );
  }

  private fallBack(error: GelatoError, unfinished: readonly Job[]): Fallback | undefined {
    const hasRecurred = this.hasFailed || unfinished.some(({ isSuspect }) => isSuspect);
    this.hasFailed = true;
    const [alone] = unfinished.length === 1 ? unfinished : [];
    const fallback = alone?.isPastHelp ? undefined : findFallback(this.plan, error, hasRecurred);
    if (fallback) {
      this.plan = fallback.plan;
      this.listener.notify(fallback.finding);
    } else if (alone?.isSuspect && !(error instanceof KilledError)) {
      alone.isPastHelp = true;
      this.plan = this.proven; // the screenshot is to blame, and the others need not be slow for it
    }
    return fallback;
  }

  private get name(): string {
    return `the replica on ${this.plan.devices.join(", ")}`;
  }
}
