/** Tells a model's weights, with its adapter's, apart from any others. */
import { WeightsRecord } from "../../engine/checkpoint/fingerprint.js";
import type { SummedRead } from "../../engine/checkpoint/scan.js";
import type { WeightsGuard, WeightsStamp } from "../../engine/loading.js";
import { freeHostBytes } from "../../engine/resources.js";
import { sha256 } from "../../support/disk/files.js";
import { finding } from "../../support/findings.js";
import { printable } from "../../support/text.js";
import type { Notify } from "../../support/watcher.js";
import type { ModelWeights } from "./model-weights.js";

export class WeightsIdentity implements WeightsGuard {
  private readonly told = new Set<WeightsRecord>();

  private constructor(
    private readonly weights: ModelWeights,
    private readonly records: readonly WeightsRecord[],
    private readonly notify: Notify,
  ) {
    this.tellOfBlanks();
  }

  static async open(weights: ModelWeights, notify: Notify): Promise<WeightsIdentity> {
    return new WeightsIdentity(
      weights,
      await Promise.all(weights.sets.map((set) => WeightsRecord.open(set, notify))),
      notify,
    );
  }

  /** Tells whether the digest is to be had without reading the base's weights. An adapter is small. */
  get isKnown(): boolean {
    return this.records[0]?.first !== undefined;
  }

  /** Reads every byte of the files that have been neither loaded nor seen before. */
  async digest(signal?: AbortSignal): Promise<string> {
    for (const record of this.records) if (!record.first) await record.check(await record.stamp(), [], signal);
    this.tellOfBlanks();
    const { tensors } = this.weights;
    const digests = this.records.map(({ first }) => first?.digest);
    if (digests.length === 1 && !tensors.some(({ scale }) => scale)) return digests.join();
    // The same bytes give other weights with another alpha, block size or tying.
    const arithmetic = tensors
      .toSorted((a, b) => (a.name < b.name ? -1 : 1))
      .map(({ name, scale, deltas }) => [name, scale?.block, deltas?.map(({ scaling }) => scaling)]);
    return sha256(JSON.stringify([digests, arithmetic]));
  }

  async stampWeights(): Promise<WeightsStamp> {
    const stamps = await Promise.all(this.records.map((record) => record.stamp()));
    return { stamp: stamps.join("\0"), isKnown: (await this.records[0]?.isKnown(stamps[0] as string)) === true };
  }

  async checkLoaded(stamp: string, sums: SummedRead[]): Promise<string> {
    for (const [index, own] of stamp.split("\0").entries()) await this.records[index]?.check(own, sums);
    this.tellOfBlanks();
    return this.records.map(({ first }) => first?.tower).join("");
  }

  /** Brings the adapter, or else the model, into the page cache, unless it would push out half of what is free. */
  async readAhead(): Promise<void> {
    const own = this.records.at(-1) as WeightsRecord;
    if (own.bytes > freeHostBytes() / 2) return;
    await (own.first ? own.scan([]) : own.check(await own.stamp(), []));
  }

  private tellOfBlanks(): void {
    for (const record of this.records) {
      const { blank } = record.first ?? {};
      if (!blank || this.told.has(record)) continue;
      this.told.add(record);
      const fault = `${blank.file} holds only zeros in much of ${printable(blank.name)}.`;
      const remedy = "If it is still being written, wait for that. Otherwise copy or save it again.";
      this.notify(finding("zero-weights", fault, remedy));
    }
  }
}
