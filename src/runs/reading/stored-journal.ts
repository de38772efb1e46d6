/** An unfinished run's journal, as the logs that it would give. */
import { parse } from "node:path";
import { Findings, finding } from "../../support/findings.js";
import { IdMap } from "../../support/id-map.js";
import { counted } from "../../support/units.js";
import { UNWATCHED } from "../../support/watcher.js";
import type { SampleResult } from "../log.js";
import { samplingFigures } from "../totals.js";
import { readEntries, readHeader, readLines } from "./journal-lines.js";
import type { SourceFile } from "./source-file.js";
import { checkSummary, type RunReader } from "./stored-log.js";

/** Gives one run for each of its benchmarks. */
export async function openJournal(file: SourceFile): Promise<RunReader[]> {
  const header = await readHeader(file);
  if (!header) throw new Error("it is a journal whose first line is damaged");
  const found = new Findings(UNWATCHED.notify);
  const entryById = header.identity.annotations.map(() => new IdMap());
  /** For each entry, these have its start, its benchmark or -1 once it is replaced, and its hits in a sampled run. */
  const [starts, owners, hits]: [number[], number[], (number | undefined)[]] = [[], [], []];
  let [damaged, answers] = [0, 0];
  await readEntries(file, (entry, start) => {
    const ids = entry && entryById[entry.benchmark];
    if (!ids) return void damaged++;
    const { result } = entry;
    const number = starts.push(start) - 1;
    owners[ids.get(result.id) ?? number] = -1;
    owners[number] = entry.benchmark;
    ids.set(result.id, number);
    if (result.answers) [hits[number], answers] = [result.hits, result.answers.length];
    entry.findings?.forEach(found.notify);
  });
  if (damaged > 0) {
    const fault = `The journal has ${counted(damaged, "damaged line")}, left out here.`;
    found.notify(finding("damaged-journal", fault, "--resume asks those samples again."));
  }

  const { format_version, identity } = header;
  const { annotations, ...settings } = identity;
  // The header's fingerprint covers only the first window, and so cannot be compared with a log's.
  return annotations.map(({ images_fingerprint: _, ...one }, benchmark) => {
    const dataset = parse(one.annotations_path).name;
    const histogram = Array<number>(answers + 1).fill(0);
    for (const [number, count] of hits.entries())
      if (count !== undefined && owners[number] === benchmark) histogram[count] = (histogram[count] ?? 0) + 1;
    const sampling = samplingFigures(histogram);
    const log = {
      format_version,
      why_not_official: "unfinished",
      findings: annotations.length > 1 ? found.about(dataset) : found.all,
      ...(sampling && { sampling }),
      sample_results: [],
      metadata: { ...settings, ...one, dataset },
    };
    async function* samples(): AsyncGenerator<SampleResult[]> {
      let number = 0;
      for await (const lines of readLines(file)) {
        const own = lines.filter(({ start }) => start === starts[number] && owners[number++] === benchmark);
        if (own.length > 0) yield own.map(({ text }) => JSON.parse(text).result);
      }
    }
    return { path: file.path, kind: "journal", summary: checkSummary(log, file.path), samples };
  });
}
