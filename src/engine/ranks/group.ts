import { rm } from "node:fs/promises";
import { tempPath } from "../../support/disk/temporary.js";
import type { OpChoice, RankOptions } from "../addons.js";
import type { Rank } from "./protocol.js";

export interface GroupPlan extends Pick<RankOptions, "dtype" | "threads" | "ops" | "rehearses"> {
  /** Each rank has one. */
  devices: string[];
}

const OPEN_SECONDS = 600;

/** A replica's rank processes are joined to each other. They can hold one model after another. */
export class RankGroup {
  readonly ranks: Rank[];
  readonly opened: Promise<OpChoice[][]>;
  private readonly meetingFile = tempPath();

  constructor(
    startRank: () => Rank,
    readonly plan: GroupPlan,
  ) {
    const { devices, ...options } = plan;
    const common = { ...options, ranks: devices.length, meetingFile: this.meetingFile };
    this.ranks = devices.map(() => startRank());
    this.opened = Promise.all(
      this.ranks.map((rank, index) =>
        rank.call("open", { ...common, rank: index, device: devices[index] as string }, OPEN_SECONDS),
      ),
    );
  }

  async kill(): Promise<void> {
    await Promise.all(this.ranks.map((rank) => rank.kill()));
    await rm(this.meetingFile, { force: true });
  }
}
