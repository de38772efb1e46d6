import { setTimeout as sleep } from "node:timers/promises";
import { range } from "d3-array";
import type { ClusterStore } from "../../engine/cluster/store.js";
import type { RunSpec } from "../../runs/run-spec.js";
import { describeError } from "../../support/errors.js";
import type { Notify } from "../../support/watcher.js";
import type { Recorder } from "../answering.js";
import type { Counter } from "../queue.js";
import { countPixels, type QueuedScreenshot } from "../screenshots.js";
import {
  AGENDA,
  type Agenda,
  DTYPE,
  type Listed,
  OVER,
  type Over,
  POLL_MS,
  type Report,
  reportKey,
  roundKey,
  takenKey,
} from "./messages.js";

/** After this long without a report, a node counts as lost. */
const SILENCE_MS = 20_000;
/** Node 0, once finished, waits this long to tell a node that it has not yet seen. */
const FAREWELL_MS = 60_000;

interface Peer {
  node: number;
  state: Report["state"] | "unseen" | "lost";
  reports: number;
  silentPolls: number;
}

/** In a run on several nodes, node 0 offers the screenshots, and records what the others answer. */
export class Leader {
  private readonly peers: Peer[];
  private offered = 0;
  private reach: (round: number) => Promise<unknown> = async () => {};
  private record: Recorder = () => {};
  private listening: Promise<void> | undefined;
  private done = false;
  private failure: unknown;

  constructor(
    private readonly store: ClusterStore,
    private readonly notify: Notify,
  ) {
    this.peers = range(1, store.place.nodes).map((node) => ({ node, state: "unseen", reports: 0, silentPolls: 0 }));
  }

  /** Lets the others load their models. */
  announce(dtype: string | null): Promise<void> {
    return this.store.set(DTYPE, dtype);
  }

  /** Lets the others join. `reach` reads a round and the next. Gives the counter by which screenshots are taken. */
  async begin(spec: RunSpec, reach: (round: number) => Promise<unknown>, record: Recorder): Promise<Counter> {
    this.record = record;
    this.reach = reach;
    await reach(0);
    await this.store.set(AGENDA, { spec } satisfies Agenda);
    this.listen();
    return async (round, group) => {
      if (this.failure) throw this.failure;
      return this.store.increment(takenKey(round, group));
    };
  }

  /** Offers the next round, or null when there are no more. */
  offer(screenshots: readonly QueuedScreenshot[] | null): Promise<void> {
    const listed = screenshots?.map(
      ({ checksum, tasks, resized }): Listed => ({
        checksum,
        pixels: countPixels({ resized }),
        tasks: tasks.map(({ benchmark, sample }) => [benchmark, sample.id]),
      }),
    );
    return this.store.set(roundKey(this.offered++), listed ?? null);
  }

  /** Resolves when no other node is working. What is then unanswered is node 0's to run. */
  async othersDone(): Promise<void> {
    await sleep(2 * POLL_MS); // a node reports that it is working before it takes a screenshot
    await this.until(() => this.peers.every(({ state }) => state !== "working"));
    if (this.failure) throw this.failure;
  }

  /** Tells the others, and keeps the store up until they have heard. */
  async dismiss(error?: unknown): Promise<void> {
    this.record = () => {};
    this.reach = async () => {};
    const over: Over = error ? { error: describeError(error) } : {};
    await this.store.set(OVER, over).catch(() => {});
    this.listen();
    const deadline = performance.now() + (error ? 3000 : FAREWELL_MS);
    await this.until(
      () => performance.now() > deadline || this.peers.every(({ state }) => state === "left" || state === "lost"),
    );
    this.done = true;
    await this.listening;
  }

  private async until(condition: () => boolean): Promise<void> {
    while (!this.failure && !condition()) await sleep(POLL_MS);
  }

  private listen(): void {
    const poll = async (): Promise<void> => {
      for (; !this.done; await sleep(POLL_MS)) await Promise.all(this.peers.map((peer) => this.hear(peer)));
    };
    this.listening ??= poll().catch((error) => {
      this.failure = error;
    });
  }

  private async hear(peer: Peer): Promise<void> {
    const next = (): Promise<Report | undefined> => this.store.read("take", reportKey(peer.node, peer.reports));
    for (let report = await next(); report; report = await next()) {
      Object.assign(peer, { state: report.state, reports: peer.reports + 1, silentPolls: 0 });
      for (const one of report.findings) this.notify(one);
      for (const { benchmark, result } of report.entries) this.record(benchmark, { result });
      // It reads ahead here too, so that the others go on if this node's own model has been given up.
      this.reach(report.round).catch((error) => {
        this.failure ??= error;
      });
    }
    const expected = peer.state === "loading" || peer.state === "working";
    if (expected && ++peer.silentPolls > SILENCE_MS / POLL_MS) {
      peer.state = "lost";
      this.notify(
        `Node ${peer.node} has gone silent. Its finished samples are kept, and node 0 runs the rest of its share.`,
      );
    }
  }
}
