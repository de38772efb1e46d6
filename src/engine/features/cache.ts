import { mkdir, readdir, rm, stat, statfs } from "node:fs/promises";
import { join, resolve } from "node:path";
import { describeError, GelatoError } from "../../support/errors.js";
import { counted, formatBytes, GIB, MIB, sum } from "../../support/units.js";
import type { Notify } from "../../support/watcher.js";
import { freeHostBytes } from "../resources.js";
import { CHECKSUM_BYTES, FEATURE_FILE } from "./files.js";

const TMPFS = 0x01021994;
/** Features wait in the ranks' memory for a slow disk. Beyond this, further ones are not kept. */
const MOST_UNWRITTEN = 2 * GIB;

/** All ranks share one folder of vision features. They move the bytes, and this keeps the budget. */
export class FeatureCache {
  /** Each digest of a tower's weights has the checkpoints that were loaded with it. */
  private readonly loaded = new Map<string, Set<string>>();
  /** These towers have no file but their own in the folder. */
  private readonly fullTowers = new Set<string>();
  private used: number;
  private unwritten = 0;
  private isBroken = false;
  private readonly tally = { reused: 0, encoded: 0, leftOut: 0 };

  private constructor(
    readonly folder: string,
    private readonly budget: number,
    private readonly files: Map<string, number>,
    private readonly notify: Notify,
  ) {
    this.used = sum([...files.values()]);
  }

  /** It never takes more than half of the free disk, or a quarter of the free memory if the folder is in memory. */
  static async open(folder: string, mebibytes: number, notify: Notify): Promise<FeatureCache> {
    try {
      await mkdir(folder, { recursive: true });
      const files = await listFeatures(folder);
      const { type, bavail, bsize } = await statfs(folder);
      const spare = Math.min((bavail * bsize) / 2, type === TMPFS ? freeHostBytes() / 4 : Infinity);
      const budget = Math.min(mebibytes * MIB, sum([...files.values()]) + spare);
      return new FeatureCache(resolve(folder), budget, files, notify);
    } catch (error) {
      const remedy = "Give --feature-dir another folder, or turn this off with --feature-cache 0.";
      throw new GelatoError(
        "WRITE_FAILED",
        `Cannot keep vision features in ${folder}: ${describeError(error)}. ${remedy}`,
      );
    }
  }

  /** Tells whether this checkpoint's features are worth keeping. Once the towers differ, only one that recurs is. */
  admit(tower: string, checkpoint: string): boolean {
    const isFirst = this.loaded.size === 0 || this.loaded.keys().next().value === tower;
    const sharing = this.loaded.get(tower) ?? new Set();
    if (!isFirst && sharing.size === 0 && this.loaded.size === 1)
      this.notify("The vision tower differs between checkpoints, so its features are no longer kept.");
    this.loaded.set(tower, sharing.add(checkpoint));
    return isFirst || sharing.size > 1;
  }

  hasFeaturesOf(tower: string): boolean {
    return [...this.files.keys()].some((name) => name.startsWith(tower));
  }

  count(outcome: "reused" | "encoded"): void {
    this.tally[outcome] += 1;
  }

  /**
   * Tells whether a file may be written, after which `settle` must be called. Only other towers' files make way for it:
   * every checkpoint asks in the same order, so the oldest of its own is the next one wanted.
   */
  reserve(tower: string, name: string, length: number): boolean {
    const more = length + CHECKSUM_BYTES - (this.files.get(name) ?? 0);
    if (this.isBroken || this.unwritten > MOST_UNWRITTEN) return false;
    if (!this.fullTowers.has(tower)) this.makeRoom(tower, more);
    if (this.used + more > this.budget) {
      this.tally.leftOut += length;
      return false;
    }
    for (const other of this.fullTowers) if (other !== tower) this.fullTowers.delete(other);
    this.files.set(name, length + CHECKSUM_BYTES);
    this.used += more;
    this.unwritten += length;
    return true;
  }

  settle(length: number, fault?: string): void {
    this.unwritten -= length;
    if (fault === undefined || this.isBroken) return;
    this.isBroken = true;
    this.notify(`No more vision features are kept, since ${this.folder} cannot be written: ${fault}.`);
  }

  /** Says what it has done since it last did. */
  report(): void {
    const { reused, encoded, leftOut } = this.tally;
    if (reused > 0)
      this.notify(`Reused the vision features of ${reused} of ${counted(reused + encoded, "screenshot")}.`);
    if (leftOut > 0) {
      const full = `The feature cache is full at ${formatBytes(this.budget)}, and left out ${formatBytes(leftOut)}`;
      this.notify(`${full}. To reuse all, raise --feature-cache, or give --feature-dir a larger disk.`);
    }
    Object.assign(this.tally, { reused: 0, encoded: 0, leftOut: 0 });
  }

  private makeRoom(tower: string, bytes: number): void {
    for (const [name, size] of this.files) {
      if (this.used + bytes <= this.budget) return;
      if (name.startsWith(tower)) continue;
      this.files.delete(name);
      this.used -= size;
      rm(join(this.folder, name), { force: true }).catch((error) => this.settle(0, describeError(error)));
    }
    this.fullTowers.add(tower);
  }
}

async function listFeatures(folder: string): Promise<Map<string, number>> {
  const names = (await readdir(folder)).filter((name) => FEATURE_FILE.test(name));
  // Another run may be evicting them.
  const stats = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  const files = names.flatMap((name, index) => (stats[index] ? { name, ...stats[index] } : []));
  return new Map(files.sort((a, b) => a.mtimeMs - b.mtimeMs).map(({ name, size }) => [name, size]));
}
