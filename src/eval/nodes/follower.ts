import { setTimeout as sleep } from "node:timers/promises";
import type { Backend } from "../../backends/backend.js";
import { pinScreenshots } from "../../datasets/images/checksums.js";
import { groupByImage, measureScreenshots } from "../../datasets/images/screenshots.js";
import type { ClusterStore } from "../../engine/cluster/store.js";
import type { JournalEntry } from "../../runs/reading/journal-lines.js";
import { describeDifferences, type RunSpec } from "../../runs/run-spec.js";
import { GelatoError } from "../../support/errors.js";
import type { Findings } from "../../support/findings.js";
import { counted } from "../../support/units.js";
import { answerScreenshots, type ScreenshotSource } from "../answering.js";
import { listRounds, Queue, takeInTurn } from "../queue.js";
import type { Run } from "../run-parts.js";
import { fitScreenshots, type Task } from "../screenshots.js";
import {
  AGENDA,
  type Agenda,
  BEAT_MS,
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

type Share = Pick<Run, "plan" | "settings" | "backend" | "load"> & { specify(): Promise<RunSpec> };

/** Every node but node 0 takes screenshots from the queue and reports its answers. It writes no file. */
export class Follower {
  private state: Report["state"] = "loading";
  private reports = 0;
  private round = 0;
  private answered = 0;
  private told: number;
  private over: Over | undefined;
  private failure: unknown;

  constructor(
    private readonly store: ClusterStore,
    private readonly findings: Findings,
  ) {
    this.told = findings.all.length; // node 0 has those of the inputs already
  }

  async run(share: Share): Promise<void> {
    const watching = this.watch(share.backend);
    const stopped = await this.work(share).catch((error: unknown) => error);
    this.state = "left";
    await this.report([]).catch(() => {}); // once all is answered, node 0 may leave first
    await watching;
    if (this.over?.error) throw new GelatoError("ENGINE_FAILED", `Node 0 has stopped: ${this.over.error}`);
    if (stopped && !this.over) throw this.failure ?? stopped;
    this.findings.notify(
      `Node ${this.store.place.node} answered ${counted(this.answered, "sample")}. Node 0 writes the log.`,
    );
  }

  private async work(share: Share): Promise<void> {
    const { settings, backend } = share;
    const dtype = await this.awaitKey<string | null>(DTYPE, backend);
    backend.adoptDtype?.(dtype);
    const spec = await share.specify();
    const agenda = await this.awaitKey<Agenda>(AGENDA, backend);
    const images = ({ annotations }: RunSpec): string => annotations.map((file) => file.images_fingerprint).join();
    const differing =
      describeDifferences(agenda.spec, spec).join("; ") ||
      (images(agenda.spec) !== images(spec) && "its images are others");
    if (differing) throw new GelatoError("INVALID_INPUT", `This node's run is not node 0's: ${differing}.`);
    const queue = new Queue(readRounds(share));

    await share.load();
    this.state = "working";
    await this.report([]);
    // A sample that fails here is left for node 0 to try.
    await answerScreenshots(backend, this.takeFrom(queue, share), settings, (benchmark, outcome) => {
      if (!("result" in outcome)) return;
      this.answered += 1;
      this.report([{ benchmark, result: outcome.result }]).catch(() => {}); // `watch` will meet the same failure
    }).finally(() => queue.close());
    if (backend.ending) throw backend.ending;
  }

  /** A node opens only the images that it takes. One that is unreadable here, or another, is left to node 0. */
  private takeFrom(queue: Queue<Task>, { plan, settings, backend }: Share): ScreenshotSource {
    const match = async (index: number): Promise<(Omit<Listed, "tasks"> & { tasks: Task[] })[] | undefined> => {
      this.round = index;
      await this.report([]);
      const listed = await this.awaitKey<Listed[] | null>(roundKey(index), backend);
      const own = new Map((await queue.at(index))?.map((task) => [`${task.benchmark},${task.sample.id}`, task]));
      return listed?.map(({ tasks, ...screenshot }) => ({
        ...screenshot,
        tasks: tasks.flatMap((key) => own.get(`${key}`) ?? []),
      }));
    };
    let current: ReturnType<typeof match> | undefined;
    const roundAt: typeof match = (index) => {
      if (!current || index !== this.round) current = match(index);
      return current;
    };
    const take = takeInTurn(
      roundAt,
      ({ pixels }) => pixels,
      (round, group) => this.store.increment(takenKey(round, group)),
    );
    return async (wanted) => {
      for (let taken = await take(wanted); taken; taken = await take(wanted)) {
        const measured = await measureScreenshots(groupByImage(taken.tasks.map(({ sample }) => sample)));
        const pinned = await pinScreenshots(measured.screenshots);
        const [screenshot] = fitScreenshots(pinned.screenshots, plan.factory, settings).fitted;
        if (screenshot?.checksum === taken.checksum) return { ...screenshot, tasks: taken.tasks };
      }
      return undefined;
    };
  }

  private async awaitKey<Value>(key: string, backend: Backend): Promise<Value> {
    for (; !backend.ending; await sleep(POLL_MS)) {
      const value = await this.store.read<Value>("get", key);
      if (value !== undefined) return value;
    }
    throw backend.ending;
  }

  /** Shows that this node is alive, and closes the model once node 0 has finished or cannot be reached. */
  private async watch(backend: Backend): Promise<void> {
    try {
      for (let polls = 0; this.state !== "left" && !this.over; polls += 1) {
        if (polls % (BEAT_MS / POLL_MS) === 0) await this.report([]);
        this.over = await this.store.read<Over>("get", OVER);
        await sleep(POLL_MS);
      }
    } catch (error) {
      this.failure = error;
    }
    await backend.close();
  }

  private report(entries: JournalEntry[]): Promise<void> {
    const findings = this.findings.all.slice(this.told);
    this.told += findings.length;
    const report: Report = { state: this.state, round: this.round, entries, findings };
    return this.store.set(reportKey(this.store.place.node, this.reports++), report);
  }
}

/** A node whose copy of a file has changed would answer other questions than node 0 has, so it stops. */
async function* readRounds({ plan }: Share): AsyncGenerator<Task[]> {
  for await (const round of listRounds(plan.inputs.map(({ rows }) => rows)))
    yield round.flatMap(({ benchmark, window }) => {
      const changed = window.findings.find(({ code }) => code === "annotations-changed");
      if (changed) throw new GelatoError("INVALID_INPUT", changed.message);
      return window.samples.map((sample) => ({ benchmark, sample }));
    });
}
