import { access } from "node:fs/promises";
import { dirname } from "node:path";
import type { TraceSpan } from "../../engine/replica.js";
import { tryWriting, writeOutput } from "../../support/disk/output.js";
import { writeError } from "../../support/errors.js";

const REMEDY = "Choose another --trace";

/** A bad path should show before the wait, and an earlier trace outlast a run that fails. */
export async function checkTracePath(path: string): Promise<void> {
  await access(dirname(path))
    .then(() => tryWriting(path))
    .catch((error) => {
      throw writeError(`the trace ${path}`, error, REMEDY);
    });
}

/** Collects spans as Chrome's trace events, which Perfetto opens. */
export class Trace {
  private readonly events: object[] = [];
  /** For each kind of track, it has the time at which each lane is free again. */
  private readonly lanes = new Map<string, number[]>();
  private readonly threads = new Map<string, number>();

  addSpan(replica: number, { name, rank, startMs, ms }: TraceSpan): void {
    const work = name === "decode" || name === "resize" ? "images" : "model";
    this.add(`replica ${replica} rank ${rank} ${work}`, name, startMs, ms);
  }

  /** Spans that overlap go into separate lanes, since those of one thread must nest. */
  add(track: string, name: string, startMs: number, ms: number): void {
    const [ts, end] = [Math.round(startMs * 1000), Math.round((startMs + ms) * 1000)];
    const lanes = this.lanes.get(track) ?? [];
    const free = lanes.findIndex((freeAt) => freeAt <= ts);
    const lane = free < 0 ? lanes.length : free;
    lanes[lane] = end;
    this.lanes.set(track, lanes);
    this.events.push({
      ph: "X",
      name,
      pid: 1,
      tid: this.findThread(lane > 0 ? `${track} ${lane + 1}` : track),
      ts,
      dur: end - ts,
    });
  }

  async write(path: string): Promise<void> {
    await writeOutput(path, JSON.stringify({ traceEvents: this.events }), [], REMEDY);
  }

  private findThread(name: string): number {
    const known = this.threads.get(name);
    if (known) return known;
    const tid = this.threads.size + 1;
    this.threads.set(name, tid);
    this.events.push({ ph: "M", name: "thread_name", pid: 1, tid, args: { name } });
    return tid;
  }
}
