import { namesIn } from "./files.js";

/** verl keeps only its latest weights, and leaves the older steps' folders with the state of its data loader. */
export function isEmptiedStep(folder: string): boolean {
  const names = namesIn(folder);
  return names.includes("data.pt") && names.every((name) => name === "data.pt" || name === "critic");
}

/** What the name of a file in a step of verl or EasyR1 says of it, if it is one of the model's FSDP shards. */
export function shardNumbers(name: string): { worldSize: number; rank: number } | undefined {
  const match = /^model_world_size_([1-9]\d{0,4})_rank_(0|[1-9]\d{0,4})\.pt$/.exec(name);
  return match ? { worldSize: Number(match[1]), rank: Number(match[2]) } : undefined;
}
