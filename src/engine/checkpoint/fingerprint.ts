/** A digest of weights is taken from the bytes as they load, and remembered for as long as their files stay the same. */
import { join } from "node:path";
import { cacheFolder } from "../../support/disk/cache.js";
import { sha256 } from "../../support/disk/files.js";
import { writeWhole } from "../../support/disk/write.js";
import { checkpointError, describeError } from "../../support/errors.js";
import { readJson } from "../../support/json.js";
import { formatBytes, GIB, sum } from "../../support/units.js";
import type { Notify } from "../../support/watcher.js";
import { type Scan, type SummedRead, scanSchema, scanTensors } from "./scan.js";
import { stampFiles } from "./stamp.js";
import { byteLength, listTensorFiles, type StoredTensor } from "./stored-tensor.js";

/** A model's and an adapter's are remembered apart, so that adapters share one reading of their base. */
export interface Weights {
  folder: string;
  tensors: readonly StoredTensor[];
}

/** The first scan of some weights, to which every later one is held. */
export class WeightsRecord {
  first: Scan | undefined;
  /** The files were listed under this stamp, or last scanned. */
  private known = "";

  private constructor(
    private readonly weights: Weights,
    private readonly notify: Notify,
  ) {}

  /** It reads no weight. */
  static async open(weights: Weights, notify: Notify): Promise<WeightsRecord> {
    const record = new WeightsRecord(weights, notify);
    record.known = await record.stamp();
    await record.isKnown(record.known);
    return record;
  }

  get bytes(): number {
    return sum(this.weights.tensors.map(byteLength));
  }

  stamp(): Promise<string> {
    return this.reading(() => stampFiles(listTensorFiles(this.weights.tensors)));
  }

  /** Tells whether the files have been scanned under `stamp`, by this run or another. */
  async isKnown(stamp: string): Promise<boolean> {
    if (this.first && stamp === this.known) return true;
    const remembered = await readJson(this.pathFor(stamp), scanSchema, "INVALID_INPUT").catch(() => undefined);
    if (remembered) this.accept(remembered, stamp);
    return remembered !== undefined;
  }

  /** Throws unless the files have had `stamp` all along, and are the first scan's. It reads what `sums` leave out. */
  async check(stamp: string, sums: readonly SummedRead[], signal?: AbortSignal): Promise<void> {
    const isKnown = await this.isKnown(stamp);
    if (!isKnown && sums.length === 0 && this.bytes > 4 * GIB)
      this.notify(`Reading the ${formatBytes(this.bytes)} of ${this.weights.folder} for its fingerprint`);
    const scan = isKnown ? undefined : await this.scan(sums, signal);
    if ((await this.stamp()) !== stamp) throw this.beingWritten();
    if (!scan) return;
    this.accept(scan, stamp);
    const path = this.pathFor(stamp);
    await writeWhole(path, JSON.stringify(scan)).catch((error) =>
      this.notify(`The fingerprint is not remembered, since ${path} cannot be written: ${describeError(error)}.`),
    );
  }

  scan(sums: readonly SummedRead[], signal?: AbortSignal): Promise<Scan> {
    return this.reading(() => scanTensors(this.weights.tensors, sums, signal), signal);
  }

  private accept(scan: Scan, stamp: string): void {
    // The tensors may no longer lie where they were listed.
    if (!this.first && stamp !== this.known) throw this.beingWritten();
    if (this.first && scan.digest !== this.first.digest)
      throw checkpointError(
        `The weights in ${this.weights.folder} have changed since this run began. Put the earlier ones back, or start anew.`,
      );
    [this.first, this.known] = [scan, stamp];
  }

  private pathFor(stamp: string): string {
    const { tensors } = this.weights;
    const places = tensors.map(({ name, pieces }) => [name, ...pieces.map(({ offset }) => offset)]);
    const key = [stamp, places, tensors.flatMap(({ paddedFrom }) => paddedFrom ?? [])];
    return join(cacheFolder(), "fingerprints", `${sha256(JSON.stringify(key))}.json`);
  }

  private beingWritten(): Error {
    return this.unreadable("they are being written. Wait until that has ended");
  }

  private unreadable(cause: string): Error {
    return checkpointError(`Cannot read the weights in ${this.weights.folder}: ${cause}.`);
  }

  private reading<T>(read: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return read().catch((error) => {
      signal?.throwIfAborted();
      throw this.unreadable(describeError(error));
    });
  }
}
