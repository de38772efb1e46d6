import { imageFactor } from "../architectures/registry.js";
import { closedError, GelatoError } from "../support/errors.js";
import { RefCountedMap } from "../support/holds.js";
import { orAborted, untilAborted } from "../support/stopping.js";
import type { Notify } from "../support/watcher.js";
import { failJob, type Job, type QuestionResult, type ScreenshotView, type TokenizedQuestion, viewKey } from "./job.js";
import { JointLoad, type LoadableModel } from "./loading.js";
import type { RankReport, RankUsage, Replica, ReplicaPlan } from "./replica.js";
import type { WantedPixels } from "./size-groups.js";
import { Supervisor } from "./supervisor.js";

/** A screenshot that is running at this many failures that brought no fallback is taken for their cause. */
const MOST_STRIKES = 3;

/** This decides the fate of the questions that a crashed replica held. It restarts either way. */
export type CrashPolicy = "retry" | "reject";

interface ReplicaRank {
  replica: Replica;
  rank: number;
}

/** Replicas pull from one queue of screenshots. Every question is settled exactly once. */
export class Pool {
  private supervisors: Supervisor[] = [];
  private closure: GelatoError | undefined;
  private readonly queue: Job[] = [];
  /** A new question may still join these jobs, which are keyed by view. */
  private readonly joinable = new Map<string, Job>();
  /** Each held screenshot is decoded on one rank. All its views go there. */
  private readonly homes = new RefCountedMap<ReplicaRank>((imageKey, { replica, rank }) =>
    replica.release(imageKey, rank),
  );
  /** Such a job waits to try the fallback that it caused. */
  private readonly retriesOn = new WeakMap<Job, Supervisor | undefined>();
  private readonly waitingForRoom: ((wanted: WantedPixels) => void)[] = [];
  private nextId = 0;
  private dispatchDue = false;

  constructor(
    private readonly model: LoadableModel,
    protected readonly notify: Notify,
    private readonly onCrash: CrashPolicy = "retry",
  ) {}

  /** Starts the replicas and loads the weights. Resolves to a report per rank. */
  protected async open(plans: readonly ReplicaPlan[]): Promise<RankReport[]> {
    if (this.closure) throw this.closure;
    const listener = { changed: () => this.dispatchSoon(), lost: this.requeue.bind(this), notify: this.notify };
    this.supervisors = plans.map((plan) => new Supervisor(plan, this.model, listener));
    const load = new JointLoad(this.model, plans.length);
    try {
      return (await Promise.all(this.supervisors.map((supervisor) => supervisor.open(load)))).flat();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  hold(imageKey: string): () => void {
    return this.homes.hold(imageKey);
  }

  /** Questions on one view that are asked together share its work. */
  protected ask(view: ScreenshotView, asked: TokenizedQuestion, signal?: AbortSignal): Promise<QuestionResult> {
    return orAborted(signal, async () => {
      for (;;) {
        const completion = await this.askOnce(view, asked, signal);
        if (completion) return completion;
      }
    });
  }

  /** Resolves when another screenshot would go straight to a replica, or fail at once. */
  room(): Promise<WantedPixels> {
    return new Promise((resolve) => {
      this.waitingForRoom.push(resolve);
      this.dispatchSoon();
    });
  }

  /** Returns why nothing more can run, once that is so. */
  get ending(): GelatoError | undefined {
    return this.closure ?? (this.supervisors.every(({ ending }) => ending) ? this.supervisors[0]?.ending : undefined);
  }

  /** Returns what each replica runs with now, after any fallback. */
  protected get plans(): ReplicaPlan[] {
    return this.supervisors.map(({ plan }) => plan);
  }

  /** Measures each rank. The replicas must be idle. */
  async measure(): Promise<RankUsage[]> {
    return (await Promise.all(this.replicas().map((replica) => replica.measure()))).flat();
  }

  /** Ends the processes, and rejects what is unanswered. */
  async close(): Promise<void> {
    this.closure ??= closedError();
    this.queue.push(...this.replicas().flatMap((replica) => replica.held));
    const closed = Promise.all(this.supervisors.map((supervisor) => supervisor.close()));
    this.dispatch();
    await closed;
    this.plans[0]?.featureCache?.report();
  }

  private replicas(): Replica[] {
    return this.supervisors.flatMap(({ active }) => active ?? []);
  }

  private async askOnce(
    view: ScreenshotView,
    asked: TokenizedQuestion,
    signal?: AbortSignal,
  ): Promise<QuestionResult | undefined> {
    const job = this.jobFor(view);
    const id = this.nextId++;
    const answered = new Promise<QuestionResult | undefined>((resolve, reject) => {
      job.questions.set(id, { ...asked, headKey: asked.head.join(), resolve, reject });
    });
    this.dispatchSoon();
    try {
      return await untilAborted(signal, answered);
    } finally {
      this.withdraw(job, id);
    }
  }

  private jobFor(view: ScreenshotView): Job {
    const { width, height } = view.resized;
    const key = viewKey(view);
    const open = this.joinable.get(key);
    if (open && !open.begun) return open;
    const imageTokens = (width * height) / imageFactor(this.model.files.config) ** 2;
    const job: Job = { id: this.nextId++, view, imageTokens, questions: new Map(), begun: false, strikes: 0 };
    this.joinable.set(key, job);
    // A further pass goes before new screenshots, or all of those would come to be held at once.
    const firstNew = this.findHome(job) ? this.queue.findIndex((other) => !this.findHome(other)) : -1;
    this.queue.splice(firstNew < 0 ? this.queue.length : firstNew, 0, job);
    return job;
  }

  /** Takes an unanswered question from wherever it is. A queued job that it leaves empty is dropped at its turn. */
  private withdraw(job: Job, id: number): void {
    const question = job.questions.get(id);
    if (!question) return;
    job.questions.delete(id);
    question.reject(new GelatoError("ABORTED", "It was stopped."));
    for (const replica of this.replicas()) replica.withdraw(job, id);
    this.dispatchSoon();
  }

  private requeue(error: GelatoError, unfinished: Job[], fellBack: Supervisor | undefined): void {
    if (this.onCrash === "reject" && error.code === "ENGINE_CRASHED") {
      const stranded = this.replicas().length === 0 ? this.queue.splice(0) : [];
      for (const job of [...unfinished.splice(0), ...stranded]) failJob(job, error);
    }
    // A screenshot that is alone is to blame even while it is being decoded.
    for (const job of unfinished) {
      if (job.begun || unfinished.length === 1) {
        job.isSuspect = true;
        job.strikes += fellBack ? 0 : 1;
        this.retriesOn.set(job, fellBack);
      }
      job.begun = job.questions.size === 0; // an empty one is not queued again, so nothing may join it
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
    // Jobs that wait for the place that has their prefix or their screenshot do not hold up the others.
    let passedOver = 0;
    for (let job = this.queue[0]; job; job = this.queue[passedOver]) {
      if (job.questions.size === 0) {
        job.begun = true;
        this.queue.splice(passedOver, 1);
        continue;
      }
      const withPrefix = this.placeWithPrefix(job);
      job.cached = withPrefix !== undefined;
      const home = withPrefix ?? this.findHome(job);
      const retriesOn = this.retriesOn.get(job);
      const only = retriesOn?.ending ? undefined : retriesOn;
      const place = home ? (isWilling(home.replica, home.rank) ? home : undefined) : this.placeFor(job, only);
      if (place) this.give(...(this.queue.splice(passedOver, 1) as [Job]), place);
      else if (home || only) passedOver += 1;
      else break;
    }
    for (const [key, job] of this.joinable) if (job.begun) this.joinable.delete(key);
    const hungry = this.queue.length === passedOver ? this.placeFor() : undefined;
    if (ending || hungry) for (const resolve of this.waitingForRoom.splice(0)) resolve(hungry?.replica.wantedPixels);
  }

  private give(job: Job, place: ReplicaRank): void {
    const { imageKey } = job.view;
    const holds = !job.isSuspect && !job.cached && this.homes.isHeld(imageKey);
    if (holds) this.homes.set(imageKey, place);
    place.replica.take(job, place.rank, holds);
  }

  /** A job that was running at a failure has none, since it goes wherever it can be alone. */
  private findHome({ view, isSuspect }: Job): ReplicaRank | undefined {
    const home = this.homes.get(view.imageKey);
    return !isSuspect && home && this.replicas().includes(home.replica) ? home : undefined;
  }

  private placeWithPrefix(job: Job): ReplicaRank | undefined {
    const replica = job.isSuspect ? undefined : this.replicas().find(({ prefixes }) => prefixes.covers(job));
    return replica && { replica, rank: replica.idlestRank() };
  }

  /**
   * Chooses the least busy replica, but first one that asks for this size. A screenshot that was running at a failure
   * runs alone, to harm no others.
   */
  private placeFor(job?: Job, only?: Supervisor): ReplicaRank | undefined {
    const pixels = job && job.view.resized.width * job.view.resized.height;
    const asks = (one: Replica): number => Number(pixels !== undefined && one.wantedPixels === pixels);
    const [replica] = this.replicas()
      .filter((one) => !only || one === only.active)
      .filter((one) => (job?.isSuspect ? one.held.length === 0 : isWilling(one)))
      .sort((a, b) => asks(b) - asks(a) || a.waitingTokens - b.waitingTokens);
    return replica && { replica, rank: replica.idlestRank() };
  }
}

function isWilling(replica: Replica, rank?: number): boolean {
  return replica.isHungry(rank) && replica.held.every((job) => !job.isSuspect);
}
