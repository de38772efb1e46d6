import { isDeepStrictEqual } from "node:util";
import type { GroupPlan, RankGroup } from "./group.js";

/** Keeps idle rank processes between the checkpoints of a sweep, with their GPU contexts and prepared images. */
export class RankCache {
  private idle: RankGroup[] = [];

  /** `imageBytes` is what each rank may keep of the images that it has prepared. */
  constructor(readonly imageBytes: number) {}

  /** Returns a group that suits `plan`, if there is one. Otherwise any on its GPUs end, to free them. */
  async take(plan: GroupPlan): Promise<RankGroup | undefined> {
    const suited = this.idle.find((group) => isDeepStrictEqual(group.plan, plan));
    const leaving = suited
      ? [suited]
      : this.idle.filter((group) => group.plan.devices.some((device) => plan.devices.includes(device)));
    this.idle = this.idle.filter((group) => !leaving.includes(group));
    if (!suited) await Promise.all(leaving.map((group) => group.kill()));
    return suited;
  }

  keep(group: RankGroup): void {
    this.idle.push(group);
  }

  async close(): Promise<void> {
    await Promise.all(this.idle.splice(0).map((group) => group.kill()));
  }
}
