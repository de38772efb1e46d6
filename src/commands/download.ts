import type { z } from "zod";
import { findModel, isOnHub } from "../backends/model-source.js";
import { fetchBenchmark, fetchDataset } from "../hub/benchmarks.js";
import { parseRepository } from "../hub/cache.js";
import { fetchModel } from "../hub/models.js";
import { parseOptions } from "../options/parse.js";
import { downloadOptions } from "../options/schemas.js";
import { optionError } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";

export interface Downloaded {
  name: string;
  path: string;
}

/** Fetches all that a run with the same flags would, an adapter's base included. */
export async function download(options: z.input<typeof downloadOptions>, watcher: Watcher): Promise<Downloaded[]> {
  const {
    model: models,
    jsonFile,
    benchmark,
    baseModel,
    processor,
    revision,
    split,
  } = parseOptions(downloadOptions, options);
  if (models.length + jsonFile.length + benchmark.length === 0)
    throw optionError("Name what to download, with --model, --benchmark or --json-file.", "model", "benchmark");
  const ofDatasets = models.some((model) => parseRepository("model", model)) ? undefined : revision;
  const datasets = jsonFile.map((name) => {
    const repository = parseRepository("dataset", name, ofDatasets);
    if (!repository)
      throw optionError(`${name} is not a dataset on the Hub. Copy it to the node yourself.`, "json-file");
    return { name, repository };
  });
  const fetched: Downloaded[] = [];
  for (const name of benchmark) fetched.push({ name, path: await fetchBenchmark(name, watcher) });
  for (const { name, repository } of datasets)
    fetched.push({ name, path: await fetchDataset(repository, watcher, { split }) });
  if (processor) fetched.push({ name: processor, path: await fetchModel({ model: processor }, "settings", watcher) });
  for (const model of models) {
    const { named, folder, base } = await findModel({ model, revision, baseModel }, "settings", watcher);
    if (!isOnHub(named) && !isOnHub(base))
      throw optionError(`${model} is not a model on the Hub. Copy it to the node yourself.`, "model");
    if (base !== named) fetched.push({ name: model, path: folder });
    fetched.push({ name: base.model, path: await fetchModel(base, "all", watcher) });
  }
  return fetched;
}
