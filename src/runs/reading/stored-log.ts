/** What a log must hold to be read. Whatever is optional here, the Python script does not write. */
import { z } from "zod";
import { isRecord } from "../../datasets/rows/cells.js";
import { breakdownsSchema, tallySchema } from "../../scoring/breakdowns.js";
import { GelatoError } from "../../support/errors.js";
import { conform, describeIssue } from "../../support/json.js";
import { FORMAT_VERSION, failedSampleSchema, logSchema, type SampleResult, sampleResultSchema } from "../log.js";

const MOST_PROBLEMS = 100;

const sampleSchema = sampleResultSchema
  .partial({ id: true, box_type: true, labels: true, tokens: true, logprobs: true })
  .extend({ timing_ms: sampleResultSchema.shape.timing_ms.partial().optional(), response: z.string().nullable() });

const summarySchema = z.looseObject(
  {
    format_version: z.number().max(FORMAT_VERSION, "a newer gelato-eval wrote this log; upgrade").optional(),
    official: tallySchema.loose().nullish(),
    official_total: logSchema.shape.official_total,
    findings: logSchema.shape.findings,
    responses: logSchema.shape.responses,
    results_by_pass: logSchema.shape.results_by_pass,
    sampling: logSchema.shape.sampling.catch(undefined),
    results_by_group: logSchema.shape.results_by_group.catch(undefined),
    failed: z.array(failedSampleSchema).default([]),
    results_by_file: breakdownsSchema.shape.results_by_file.default({}),
    results_by_category: logSchema.shape.results_by_category.default({}),
    sample_results: z.array(z.unknown(), "is missing, so this is not an evaluation log"),
    metadata: z
      .looseObject({
        model_path: z.string().optional(),
        model_name: z.string().nullish(),
        label: z.string().optional().catch(undefined),
        step: z.int().nullish().catch(undefined),
        notes: z.array(z.string()).optional().catch(undefined),
        dataset: z.string().optional(),
      })
      .default({}),
  },
  "it is not an evaluation log, which is a JSON object with sample_results",
);

/** A log apart from its samples. `sample_results` only keeps its place among the keys. */
export type RunSummary = z.infer<typeof summarySchema>;
export type LoggedSample = z.infer<typeof sampleSchema> & Pick<SampleResult, "response" | "box_type">;

export interface RunReader {
  /** The file, or a stand-in for a log that was given as an object. */
  path: string;
  kind: "log" | "journal";
  summary: RunSummary;
  /** Each call reads them again, in the file's order. No batch is empty. */
  samples(): AsyncIterable<LoggedSample[]>;
}

/** The keys stay in the file's order, so that a log can be written back as it was. */
export function checkSummary(log: unknown, path: string): RunSummary {
  const checked = conform(log, summarySchema, path, "INVALID_INPUT");
  const stored = isRecord(log) ? log : {};
  const metadata = { ...(isRecord(stored.metadata) && stored.metadata), ...checked.metadata };
  return { ...stored, ...checked, metadata };
}

/** Compiling takes milliseconds, so it waits for the first sample. */
let compiled: typeof sampleSchema | undefined;

/** The batches with every sample checked. After a faulty one it yields nothing more, and gathers further faults. */
export async function* checkSamples(
  batches: AsyncIterable<unknown[]> | Iterable<unknown[]>,
  path: string,
): AsyncGenerator<LoggedSample[]> {
  compiled ??= z.compile(sampleSchema);
  const problems: string[] = [];
  let index = 0;
  for await (const items of batches) {
    const samples: LoggedSample[] = [];
    for (const item of items) {
      if (z.validate(compiled, item)) samples.push(complete(item));
      else {
        for (const issue of sampleSchema.safeParse(item).error?.issues ?? [])
          problems.push(`${path}: ${describeIssue({ ...issue, path: ["sample_results", index, ...issue.path] })}`);
        if (problems.length >= MOST_PROBLEMS) throw new GelatoError("INVALID_INPUT", problems);
      }
      index += 1;
    }
    if (problems.length === 0) yield samples;
  }
  if (problems.length > 0) throw new GelatoError("INVALID_INPUT", problems);
}

function complete(sample: z.infer<typeof sampleSchema>): LoggedSample {
  const { response, box_type, bbox } = sample;
  if (response !== null && box_type) return sample as LoggedSample;
  const inferred = bbox.length > 4 ? "polygon" : bbox.every((value) => value === 0) ? "refusal" : "bbox";
  return { ...sample, response: response ?? "", box_type: box_type ?? inferred };
}
