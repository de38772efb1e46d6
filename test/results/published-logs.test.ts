// @quick
import { join } from "node:path";
import { select } from "../../src/datasets/select.js";
import { fittedSize } from "../../src/grounding/image-size.js";
import { judgeSample } from "../../src/runs/judging/results.js";
import { Totals } from "../../src/runs/totals.js";
import { readOne } from "../helpers/benchmarks";
import { DATA, readJson, testWithData } from "../helpers/files";
import { PUBLISHED } from "../helpers/logs";

const boundsOf = (flat) =>
  [Math.min, Math.max].flatMap((end) => [0, 1].map((axis) => end(...flat.filter((_, index) => index % 2 === axis))));

testWithData.each(PUBLISHED)(
  "replaying %s gives its sizes, clicks, verdicts and tables",
  async (name, annotations, _correct, official) => {
    const { metadata, sample_results: published, ...tables } = readJson(join(DATA, `logs/grounding_eval_${name}.json`));
    const benchmark = await readOne(join(DATA, `benchmarks/${annotations}.json`));
    const rules = { includeRefusal: name.includes("refusal"), pixelSpaceOutput: metadata.pixel_space_output };
    const { samples, coverage } = select(benchmark, { ...rules, filter: [] }).first;
    // The published OSWorld-G runs read copies of the annotations that name their source differently.
    const [[dataset_type], [source_file]] = [tables.results_by_dataset_type, tables.results_by_file].map(Object.keys);
    if (annotations.startsWith("osworld"))
      for (const { labels } of samples) Object.assign(labels, { dataset_type, source_file });

    const results = samples.map((sample, index) => {
      const [width, height] = published[index].original_resolution;
      const size = { width, height };
      const resized = fittedSize(size, { factor: metadata.image_factor, maxPixels: metadata.max_pixels });
      const response = { text: published[index].response, tokens: [], logprobs: [], timing: {} };
      return judgeSample(sample, { size, passes: [{ resized, response }] }, rules);
    });
    const totals = new Totals(metadata, []);
    for (const result of results) totals.add(result);
    const log = totals.summarise([], coverage);

    // Some of those copies also held a polygon's bounds where today's hold its corners.
    const comparable = ({ prompt: _, bbox, ...result }) => ({ ...result, bounds: boundsOf(bbox) });
    expect(results.map(comparable)).toMatchObject(published.map(comparable));
    for (const [key, table] of Object.entries(tables)) expect(log[key]).toEqual(table);
    expect((log.official.accuracy * 100).toFixed(2)).toBe(official);
  },
);
