import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { OpChoice, RankOptions } from "../addons.js";
import type { Installation } from "../setup/build.js";
import { RankProcess } from "./process.js";

export interface GroupPlan extends Pick<RankOptions, "dtype" | "threads" | "ops"> {
  /** One per rank. */
  devices: string[];
}

const OPEN_SECONDS = 600;

/** The rank processes of one replica, joined to each other. They can hold one model after another. */
export class RankGroup {
  readonly ranks: RankProcess[];
  /** What each rank's self-check chose. */
  readonly opened: Promise<OpChoice[][]>;
  private readonly meetingFile = join(tmpdir(), `gelato-eval-${randomUUID()}`);

  constructor(
    installation: Installation,
    readonly plan: GroupPlan,
  ) {
    const { devices, ...options } = plan;
    const common = { ...options, ranks: devices.length, meetingFile: this.meetingFile };
    this.ranks = devices.map(() => new RankProcess(installation));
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
