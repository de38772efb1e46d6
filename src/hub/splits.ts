import { basename } from "node:path";
import { listSome } from "../support/text.js";

/** `datasets` leaves the results of `map` beside a dataset, as cache-….arrow. */
export function isShard(path: string): boolean {
  return /\.(parquet|arrow)$/i.test(path) && !/^cache-.*\.arrow$/.test(basename(path));
}

/** Gives `data/test` for data/test-00000-of-00002.parquet, and `test` for test/0000.parquet. */
export function nameSplit(shard: string): string {
  return shard.replace(/([-_]?\d+(-of-\d+(-\w+)?)?)?\.(parquet|arrow)$/i, "").replace(/\/$/, "");
}

/** Returns the split that is `wanted`, or else the only one, or else the test split. */
export function chooseSplit(splits: readonly string[], wanted: string | undefined): string {
  const name = wanted ?? "test";
  // Failing the name itself, a folder of that name will do, or an end such as that of gui_test.parquet.
  const likenesses = [
    (split: string) => `/${split}`.endsWith(`/${name}`),
    (split: string) => split.split("/").includes(name) || split.endsWith(`_${name}`) || split.endsWith(`-${name}`),
  ];
  const matching = likenesses.map((isLike) => splits.filter(isLike)).find(({ length }) => length > 0) ?? [];
  const [chosen, ...others] = wanted || splits.length > 1 ? matching : splits;
  if (chosen === undefined || others.length > 0)
    throw new Error(`its splits are ${listSome(splits)}. Choose one with --split`);
  return chosen;
}

/** Lists the shards of one split. Parquet is taken before Arrow. */
export function chooseShards(paths: readonly string[], wanted: string | undefined): string[] {
  const all = paths.filter(isShard);
  const parquet = all.filter((path) => /\.parquet$/i.test(path));
  const shards = parquet.length > 0 ? parquet : all;
  const chosen = chooseSplit([...new Set(shards.map(nameSplit))], wanted);
  return shards.filter((shard) => nameSplit(shard) === chosen);
}
