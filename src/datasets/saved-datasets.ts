/** The folders that `save_to_disk` of Python's `datasets` writes. */
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { chooseSplit } from "../hub/splits.js";
import { inside } from "../support/disk/files.js";
import { readJson } from "../support/json.js";
import { listSome, printable } from "../support/text.js";

const datasetDict = z.object({ splits: z.array(z.string()).min(1) });
const datasetState = z.object({
  _data_files: z.array(z.object({ filename: z.string() })),
  _split: z.string().nullish(),
});

/** Lists the Arrow files of a `Dataset`, or of one split of a `DatasetDict`. Any other folder gives undefined. */
export async function savedShards(folder: string, wanted: string | undefined): Promise<string[] | undefined> {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (has("dataset_dict.json")) {
    const { splits } = await readJson(join(folder, "dataset_dict.json"), datasetDict, "INVALID_INPUT");
    return shardsIn(inside(folder, chooseSplit(splits, wanted)));
  }
  return has("state.json") && has("dataset_info.json") ? shardsIn(folder, wanted) : undefined;
}

async function shardsIn(folder: string, wanted?: string): Promise<string[]> {
  const state = await readJson(join(folder, "state.json"), datasetState, "INVALID_INPUT");
  // Both halves of `train_test_split` keep the name "train", so the folder's name counts too.
  if (wanted && wanted !== state._split && wanted !== basename(resolve(folder)))
    throw new Error(`it is one saved dataset, with no split "${printable(wanted)}". Leave out --split`);
  const names = state._data_files.map(({ filename }) => filename);
  if (names.length === 0) throw new Error("it is a saved dataset with no rows");
  const missing = names.filter((name) => !existsSync(inside(folder, name)));
  if (missing.length > 0) {
    const held = `it holds ${names.length - missing.length} of ${names.length} shards`;
    throw new Error(`${held}, and lacks ${listSome(missing, 3)}. Download or save it again`);
  }
  return names.map((name) => join(folder, name));
}
