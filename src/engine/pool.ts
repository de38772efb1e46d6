import { imageFactor } from "../architectures/registry.js";
import { closedError, GelatoError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";
import type { ModelFiles } from "./addons.js";
import { type Completion, failJob, type Job, type Prefix } from "./job.js";
import type { RankReport, RankUsage, Replica, ReplicaPlan } from "./replica.js";
import { Supervisor } from "./supervisor.js";

/** A screenshot that is running at this many failures is taken for their cause. */
const MOST_STRIKES = 3;

/** What becomes of the questions that a crashed replica held. It restarts either way. */
export type CrashPolicy = "retry" | "reject";

/** One queue of screenshots, and the replicas that pull from it. Every question is settled exactly once. */
export class Pool {
  private supervisors: Supervisor[] = [];
  private closure: GelatoError | undefined;
  private readonly queue: Job[] = [];
  /** The jobs that a new question may still join, by prefix. */
  private readonly joinable = new Map<string, Job>();
  private readonly waitingForRoom: (() => void)[] = [];
  private nextId = 0;
  private dispatchDue = false;

  constructor(
    private readonly model: ModelFiles,
    protected readonly notify: Notify,
    private readonly onCrash: CrashPolicy = "retry",
  ) {}

  /** Starts the replicas and loads the weights. Resolves to a report per rank. */
  protected async open(plans: readonly ReplicaPlan[]): Promise<RankReport[]> {
    if (this.closure) throw this.closure;
    const listener = { changed: () => this.dispatchSoon(), lost: this.requeue.bind(this), notify: this.notify };
    this.supervisors = plans.map((plan) => new Supervisor(plan, this.model, listener));
    try {
      return (await Promise.all(this.supervisors.map((supervisor) => supervisor.open()))).flat();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Questions on one prefix that are asked together share its work. */
  protected ask(prefix: Prefix, tokens: number[]): Promise<Completion> {
    return new Promise((resolve, reject) => {
      this.jobFor(prefix).questions.set(this.nextId++, { tokens, resolve, reject });
      this.dispatchSoon();
    });
  }

  /** Resolves when another screenshot would go straight to a replica, or fail at once. */
  room(): Promise<void> {
    return new Promise((resolve) => {
      this.waitingForRoom.push(resolve);
      this.dispatchSoon();
    });
  }

  /** Why nothing more can run, once that is so. */
  get ending(): GelatoError | undefined {
    return this.closure ?? (this.supervisors.every(({ ending }) => ending) ? this.supervisors[0]?.ending : undefined);
  }

  /** What each replica runs with now, after any fallback. */
  protected get plans(): ReplicaPlan[] {
    return this.supervisors.map(({ plan }) => plan);
  }

  /** For each rank. The replicas must be idle. */
  async measure(): Promise<RankUsage[]> {
    return (await Promise.all(this.replicas().map((replica) => replica.measure()))).flat();
  }

  /** Ends the processes, and rejects what is unanswered. */
  async close(): Promise<void> {
    this.closure ??= closedError();
    this.queue.push(...this.replicas().flatMap((replica) => [...replica.held]));
    const closed = Promise.all(this.supervisors.map((supervisor) => supervisor.close()));
    this.dispatch();
    await closed;
  }

  private replicas(): Replica[] {
    return this.supervisors.flatMap(({ active }) => active ?? []);
  }

  private jobFor(prefix: Prefix): Job {
    const { width, height } = prefix.size;
    const key = `${width} ${height} ${Object.values(prefix.crop ?? {})} ${prefix.head} ${prefix.imageKey}`;
    const open = this.joinable.get(key);
    if (open && !open.begun) return open;
    const imageTokens = (width * height) / imageFactor(this.model.config) ** 2;
    const job: Job = { id: this.nextId++, prefix, imageTokens, questions: new Map(), begun: false, strikes: 0 };
    this.joinable.set(key, job);
    this.queue.push(job);
    return job;
  }

  private requeue(error: GelatoError, unfinished: Job[]): void {
    if (this.onCrash === "reject" && error.code === "ENGINE_CRASHED") {
      const stranded = this.replicas().length === 0 ? this.queue.splice(0) : [];
      for (const job of [...unfinished.splice(0), ...stranded]) failJob(job, error);
    }
    // A screenshot that is alone is to blame even while it is being decoded.
    for (const job of unfinished) {
      if (job.begun || unfinished.length === 1) job.strikes += 1;
      job.begun = false;
      if (job.strikes < MOST_STRIKES) continue;
      const remedy = error.code === "OUT_OF_MEMORY" ? " Lower --max-pixels, or free some memory." : "";
      failJob(job, new GelatoError(error.code, `It failed ${MOST_STRIKES} times. ${error.message}${remedy}`));
    }
    this.queue.unshift(...unfinished.filter((job) => job.questions.size > 0));
    this.dispatchSoon();
  }

  private dispatchSoon(): void {
    if (this.dispatchDue) return;
    this.dispatchDue = true;
    setImmediate(() => {
      this.dispatchDue = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    const { ending } = this;
    if (ending) for (const job of this.queue.splice(0)) failJob(job, ending);
    for (let job = this.queue[0]; job; job = this.queue[0]) {
      const replica = this.replicaFor(job.strikes > 0);
      if (!replica) break;
      replica.take(job);
      this.queue.shift();
    }
    for (const [key, job] of this.joinable) if (job.begun) this.joinable.delete(key);
    if (ending || (this.queue.length === 0 && this.replicaFor(false))) {
      for (const resolve of this.waitingForRoom.splice(0)) resolve();
    }
  }

  /** The least busy. A screenshot that was running at a failure runs alone, so that it cannot harm others again. */
  private replicaFor(suspect: boolean): Replica | undefined {
    const willing = (replica: Replica): boolean =>
      suspect ? replica.held.size === 0 : replica.hungry && [...replica.held].every((job) => job.strikes === 0);
    return this.replicas()
      .filter(willing)
      .sort((a, b) => a.waitingTokens - b.waitingTokens)[0];
  }
}
