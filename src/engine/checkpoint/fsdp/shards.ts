/** verl and EasyR1 save a step as a file for each rank, with that rank's part of every tensor. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { range } from "d3-array";
import { namesIn } from "../../../support/disk/files.js";
import { findOwnerFolder, shardNumbers } from "../../../support/disk/trainer-files.js";
import { checkpointError, describeError, type GelatoError } from "../../../support/errors.js";
import { listSome, printable } from "../../../support/text.js";
import type { StoredTensor } from "../stored-tensor.js";
import { Assembly } from "./assembly.js";
import { rememberListing } from "./listings.js";
import { ForeignName } from "./pickle.js";
import { readStateDict, Unsupported } from "./state-dict.js";

const MERGE = "If you trust the file, merge the shards with the trainer's own script, and give the merged folder.";
const WAIT_OR_COPY = "If the trainer is still saving, wait for it. Otherwise copy the step again.";

/** Returns the folder with the shards that go with `modelFolder`'s config.json. */
export function findShardFolder(modelFolder: string): string | undefined {
  // Some versions of verl keep the configuration beside the shards.
  return [modelFolder, findOwnerFolder(modelFolder)].find((folder) => namesIn(folder).some(shardNumbers));
}

/** Finds every piece of every tensor, under the names in the shards. Only one replica's files are read. */
export async function listShardedTensors(folder: string): Promise<StoredTensor[]> {
  const { worldSize, ranks } = shardsIn(folder);
  const files = ranks.map((rank) => join(folder, nameShard(worldSize, rank)));
  return rememberListing(files, () => assembleShards(folder, worldSize, ranks));
}

function nameShard(worldSize: number, rank: number): string {
  return `model_world_size_${worldSize}_rank_${rank}.pt`;
}

async function assembleShards(folder: string, worldSize: number, ranks: number[]): Promise<StoredTensor[]> {
  const { readArchive } = await import("./archive.js");
  const assembly = new Assembly();
  for (const rank of ranks) {
    const file = join(folder, nameShard(worldSize, rank));
    try {
      const tensors = readStateDict(await readArchive(file));
      if (tensors.size === 0) throw new Error("it holds no tensor");
      assembly.add(file, tensors);
    } catch (error) {
      throw refusal(file, error);
    }
    if (assembly.unfinished() === undefined) return assembly.tensors();
  }
  const missing = range(worldSize).flatMap((rank) => (ranks.includes(rank) ? [] : nameShard(worldSize, rank)));
  throw checkpointError(
    missing.length > 0
      ? `${folder} lacks ${missing.length} of its ${worldSize} FSDP shards: ${listSome(missing, 3)}. ` +
          "If the trainer is still saving, wait for it. Otherwise gather them from all the nodes that trained."
      : `The FSDP shards in ${folder} do not add up to the whole of ${printable(assembly.unfinished() ?? "")}. ` +
          "Check that each is another rank's file, of one step.",
  );
}

/** Lists the tensors of a state dict that `torch.save` wrote whole, which is as one rank's shard. */
export async function listPickledTensors(file: string): Promise<StoredTensor[]> {
  const { readArchive } = await import("./archive.js");
  const assembly = new Assembly();
  try {
    assembly.add(file, readStateDict(await readArchive(file)));
    if (assembly.unfinished() !== undefined) throw new Error("it holds only one rank's part of its tensors");
  } catch (error) {
    throw checkpointError(
      `Cannot read the trained weights in ${file}: ${printable(describeError(error))}. If the trainer is still saving, wait ` +
        "for it. Otherwise merge them with the trainer's own script, and give the merged folder.",
    );
  }
  return assembly.tensors();
}

function shardsIn(folder: string): { worldSize: number; ranks: number[] } {
  const shards = readdirSync(folder).flatMap((name) => shardNumbers(name) ?? []);
  const sizes = [...new Set(shards.map(({ worldSize }) => worldSize))].sort((a, b) => a - b);
  if (sizes[0] === undefined) throw checkpointError(`${folder} has no FSDP shards. The trainer may have deleted them.`);
  if (sizes.length > 1) {
    throw checkpointError(
      `${folder} has the FSDP shards of several runs, with world sizes ${sizes.join(" and ")}. ` +
        "Move away the model_world_size_* files of those that you do not mean.",
    );
  }
  return { worldSize: sizes[0], ranks: shards.map(({ rank }) => rank).sort((a, b) => a - b) };
}

function refusal(file: string, error: unknown): GelatoError {
  const fault = `Cannot read the shard ${file}: ${printable(describeError(error))}`;
  if (error instanceof ForeignName) {
    const what = /\.ShardedTensor$/.test(error.foreign)
      ? "which FSDP saves when it has no device mesh. Only DTensors and plain tensors are read"
      : "which is not among the few names that are read from a shard. Nothing in it was run";
    return checkpointError(`${fault}, ${what}. ${MERGE}`);
  }
  return checkpointError(`${fault}. ${error instanceof Unsupported ? MERGE : WAIT_OR_COPY}`);
}
