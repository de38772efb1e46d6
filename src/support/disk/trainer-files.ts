import { basename, join, resolve } from "node:path";
import { namesIn } from "./files.js";

/** verl keeps only its latest weights, and leaves the older steps' folders with the state of its data. */
export function isEmptiedStep(folder: string): boolean {
  const names = namesIn(folder);
  return names.includes("data.pt") && names.every((name) => ["data.pt", "critic", "transfer_queue"].includes(name));
}

/** Reads the name of one of the model's FSDP shards, in a step of verl or EasyR1. */
export function shardNumbers(name: string): { worldSize: number; rank: number } | undefined {
  const match = /^model_world_size_([1-9]\d{0,4})_rank_(0|[1-9]\d{0,4})\.pt$/.exec(name);
  return match ? { worldSize: Number(match[1]), rank: Number(match[2]) } : undefined;
}

/** In a trainer's step, this is the folder around the model's, usually `actor`. Otherwise it is the model's own. */
export function findOwnerFolder(modelFolder: string): string {
  return basename(resolve(modelFolder)) === "huggingface" ? join(modelFolder, "..") : modelFolder;
}

const TRAINER_STATE =
  /^(optim|optimizer|scheduler|scaler|sampler|extra_state|rng_state|training_args|data|dataloader|dl_state_dict)[._]/;

/** Only further training needs this state. It is larger than the weights, and may be written after them. */
export function isTrainerState(name: string): boolean {
  return TRAINER_STATE.test(name);
}
