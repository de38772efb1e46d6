/** Replicas that start together load together, so that a node reads each byte of the weights once. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { checkpointError, GelatoError } from "../support/errors.js";
import type { LoadReport, ModelFiles } from "./addons.js";
import { chooseHalfBytes, type LoadRound, planRounds } from "./checkpoint/rounds.js";
import type { FileRead, SummedRead } from "./checkpoint/scan.js";
import type { RankGroup } from "./ranks/group.js";
import type { Rank } from "./ranks/protocol.js";

/** It sees to it that a load is of the run's weights. */
export interface WeightsGuard {
  /** The stamp changes whenever the files are written. If they are known, a load need take no checksums. */
  stampWeights(): Promise<WeightsStamp>;
  /** Throws unless the files still have `stamp`, and are the run's. Gives a digest of the vision tower's part. */
  checkLoaded(stamp: string, sums: SummedRead[]): Promise<string>;
}

export interface WeightsStamp {
  stamp: string;
  isKnown: boolean;
}

export interface LoadableModel {
  files: ModelFiles;
  /** Random weights have none. */
  guard?: WeightsGuard;
}

export interface Loaded {
  reports: LoadReport[];
  /** Random weights have neither. */
  stamp?: string;
  towerDigest?: string;
}

const CALL_SECONDS = 3600;

interface Member {
  group: RankGroup;
  resolve(loaded: Loaded): void;
  reject(error: unknown): void;
}

export class JointLoad {
  private members: Member[] = [];

  /** It begins once `awaited` replicas have joined it or given up. */
  constructor(
    readonly model: LoadableModel,
    private awaited: number,
  ) {}

  /** A group that fails drops out, and the others go on. */
  async join(opening: Promise<RankGroup>): Promise<Loaded> {
    const [opened] = await Promise.allSettled([opening]);
    return new Promise((resolve, reject) => {
      if (opened.status === "fulfilled") this.members.push({ group: opened.value, resolve, reject });
      else reject(opened.reason);
      if (--this.awaited > 0) return;
      this.load().catch((error) => {
        for (const member of this.members) member.reject(error);
      });
    });
  }

  private get ranks(): Rank[] {
    return this.members.flatMap(({ group }) => group.ranks);
  }

  private async load(): Promise<void> {
    const { files, guard } = this.model;
    const before = await guard?.stampWeights();
    const threads = this.ranks.length * (this.members[0]?.group.plan.threads ?? 1);
    const halfBytes = chooseHalfBytes(threads);
    await this.begin(2 * halfBytes);
    const sums: SummedRead[] = [];
    const checksums = before?.isKnown === false;
    for (const round of planRounds(files.tensors, halfBytes)) {
      if (this.members.length === 0) return;
      sums.push(...(await this.run(round, checksums)));
    }
    const reports = new Map<Rank, LoadReport>();
    await this.onEveryRank(async (rank) => reports.set(rank, await rank.call("endLoad", undefined, CALL_SECONDS)));
    if (this.members.length === 0) return;
    const towerDigest = before && (await guard?.checkLoaded(before.stamp, sums));
    for (const { group, resolve } of this.members)
      resolve({
        reports: group.ranks.map((rank) => reports.get(rank) as LoadReport),
        stamp: before?.stamp,
        towerDigest,
      });
  }

  private async begin(bytes: number): Promise<void> {
    let turn: Promise<unknown> = Promise.resolve();
    await this.onEveryRank(async (rank) => {
      // Sending a long list of tensors to every rank at once would hold up the caller's event loop.
      turn = turn.then(() => nextTurn());
      await turn;
      await rank.call("beginLoad", this.model.files, CALL_SECONDS);
    });
    let made: Promise<number> | undefined;
    await this.onEveryRank(async (rank) => {
      const share = (id?: number): Promise<number> => rank.call("shareBuffer", { bytes, id }, CALL_SECONDS);
      if (made) return share(await made);
      made = share();
      return made;
    });
  }

  private async run({ reads, slabs }: LoadRound, checksums: boolean): Promise<SummedRead[]> {
    const { length } = this.ranks;
    const sums: SummedRead[] = [];
    await this.onEveryRank(async (rank, index) => {
      const share = reads.filter((_, place) => place % length === index);
      const found = await rank.call("loadRound", { reads: share, slabs, checksums }, CALL_SECONDS);
      sums.push(...found.map((sum, place) => ({ ...(share[place] as FileRead), ...sum })));
    });
    // A rank that has failed may have left its share unread.
    return this.ranks.length === length ? sums : this.run({ reads, slabs: [] }, checksums);
  }

  private async onEveryRank(call: (rank: Rank, index: number) => Promise<unknown>): Promise<void> {
    const { ranks } = this;
    const ask = async (member: Member): Promise<void> => {
      try {
        await Promise.all(member.group.ranks.map((rank) => call(rank, ranks.indexOf(rank))));
      } catch (error) {
        if (error instanceof GelatoError && error.code === "INVALID_CHECKPOINT")
          throw checkpointError(`Cannot read the weights: ${error.message}. If they are being written, wait for that.`);
        this.members = this.members.filter((other) => other !== member);
        await member.group.kill(); // its other ranks must not go on writing to the buffer
        member.reject(error);
      }
    };
    await Promise.all(this.members.map(ask));
  }
}
