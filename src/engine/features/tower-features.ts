import { join } from "node:path";
import type { Job } from "../job.js";
import type { Workload } from "../memory.js";
import type { FeatureLookup, PreparedView, Rank } from "../ranks/protocol.js";
import type { FeatureCache } from "./cache.js";
import { featureBytes } from "./tower.js";

export class TowerFeatures {
  private readonly writes = new Set<Promise<void>>();

  constructor(
    private readonly cache: FeatureCache,
    private readonly tower: string,
    private readonly keeps: boolean,
    private readonly workload: Workload,
    private readonly timeoutSeconds: number,
  ) {}

  /** A crop is not looked up, since it follows a click and so is seldom the same twice. */
  lookupFor({ view: { crop }, imageTokens }: Job): FeatureLookup | undefined {
    if (crop) return undefined;
    return { folder: this.cache.folder, tower: this.tower, bytes: featureBytes(this.workload, imageTokens) };
  }

  /** Tells how many bytes of features the step that runs this screenshot should hand back, if any. */
  bytesToKeep(job: Job, { featureFile }: PreparedView): number | undefined {
    if (!featureFile) return undefined;
    this.cache.count(featureFile.found ? "reused" : "encoded");
    const bytes = featureBytes(this.workload, job.imageTokens);
    return !featureFile.found && this.keeps && this.cache.reserve(this.tower, featureFile.name, bytes)
      ? bytes
      : undefined;
  }

  /** Has `rank` write them once `step` is over. No further step waits for that. */
  keep(step: Promise<unknown>, rank: Rank, id: number, name: string, bytes: number): void {
    const write = step
      .then(() => rank.call("keepFeatures", { id, path: join(this.cache.folder, name) }, this.timeoutSeconds))
      .catch(() => undefined) // the replica hears of a failed rank by itself
      .then((fault) => {
        this.cache.settle(bytes, fault);
        this.writes.delete(write);
      });
    this.writes.add(write);
  }

  async written(): Promise<void> {
    await Promise.all(this.writes);
  }
}
