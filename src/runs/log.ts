import { z } from "zod";
import { AXES } from "../grounding/axes.js";
import { COORDINATES } from "../grounding/coordinates.js";
import { pairSchema, passSchema, sizeSchema } from "../grounding/pass.js";
import { breakdownsSchema, tallySchema } from "../scoring/breakdowns.js";
import { BENCHMARK_FAMILIES, labelsSchema } from "../scoring/labels.js";
import { findingSchema } from "../support/findings.js";
import { answerFields, passFields } from "./logged-answers.js";

export const FORMAT_VERSION = 1;

const accuracy = tallySchema.extend({ accuracy: z.number() });
const questionSchema = z.object({ id: z.string(), img_filename: z.string(), instruction: z.string() });

export const sampleResultSchema = questionSchema.extend({
  ...passSchema.shape,
  is_correct: z.boolean(),
  predicted_click: pairSchema.nullable().describe("In the file's pixels. With a method, the final click"),
  error_msg: z.string().nullable(),
  bbox: z.array(z.number()),
  box_type: z.enum(["bbox", "polygon", "refusal"]),
  polygon_xy: z.array(z.number()).optional(),
  labels: labelsSchema,
  groups: z.record(z.string(), z.string()).optional().describe("Its value in each column of --group-by"),
  original_resolution: sizeSchema,
  ...passFields.shape,
  ...answerFields.shape,
});

export const failedSampleSchema = questionSchema.extend({ cause: z.string() });

const metadata = z.object({
  model_path: z.string(),
  model_type: z.string(),
  distributed_mode: z.string(),
  dataset: z.string(),
  timestamp: z.string(),
  prompt_mode: z.string(),
  pixel_space_output: z.boolean(),
  batch_size: z.int(),
  max_pixels: z.int(),
  image_factor: z.int(),
  num_gpus: z.int().nullable(),
  // The Python script writes none of the rest.
  run_id: z.string().describe("Shared by the logs of one run, however often it was resumed"),
  processor_path: z.string(),
  checkpoint_fingerprint: z.string(),
  model_commit: z.string().nullable().describe("Of a model from the Hub"),
  stored_format: z.string().optional().describe("Of the weights: safetensors, fsdp, fp8 or compressed-tensors"),
  adapter_path: z.string().optional().describe("Of the LoRA adapter that was merged in"),
  base_model: z.string().optional().describe("The model that the adapter was merged into"),
  base_model_commit: z.string().nullable().optional().describe("Of a base from the Hub"),
  endpoint: z.string().nullable(),
  preset: z.string().nullable(),
  annotations_path: z.string(),
  annotations_sha256: z.string(),
  benchmark_family: z.enum(BENCHMARK_FAMILIES).nullable().describe("Decides the customary table"),
  images_dir: z.string().nullable(),
  prompt: z.array(z.object({ role: z.string(), content: z.unknown() })).readonly(),
  prompt_column: z.string().optional().describe('Of rows that hold whole prompts. prompt_mode is then "rows"'),
  instruction_only: z.boolean().optional(),
  include_refusal: z.boolean(),
  answer_format: z.string(),
  box_format: z.string(),
  language: z.string(),
  filter: z.array(z.string()),
  zoom: z.number().nullable(),
  max_samples: z.int().nullable(),
  max_new_tokens: z.int(),
  dtype: z.string().nullable(),
  // The first release wrote none from here to the notes.
  method: z.string().nullish(),
  zoom_edge: z.string().optional(),
  zoom_enlarge: z.boolean().optional(),
  zoom_steps: z.int().optional(),
  drop_full_stop: z.boolean().optional(),
  round_clicks: z.boolean().optional(),
  thinking: z.boolean().nullish().describe("Null where the chat template, or a server, was left to decide"),
  model_name: z.string().nullish(),
  label: z.string().optional().describe("Of the training run, from --label"),
  step: z.int().nullish().describe("Of training, from --step or else the checkpoint's path"),
  coordinates: z.enum(COORDINATES).optional(),
  axes: z.enum(AXES).optional(),
  min_pixels: z.int().nullish(),
  temperature: z.number().optional(),
  top_p: z.number().optional(),
  top_k: z.int().nullish(),
  repetition_penalty: z.number().nullish().describe("The one that applied. Null where a server was left to decide"),
  seed: z.int().optional(),
  answers: z.int().optional(),
  absolute_images_dir: z.string().optional().describe("So that `report` finds the screenshots from any folder"),
  images_fingerprint: z.string().optional().describe("Of the bytes of the screenshots that were asked about"),
  streamed: z
    .boolean()
    .optional()
    .describe("Only in an earlier release's logs, whose hashes may cover just the first rows"),
  field: z.array(z.string()).optional(),
  group_by: z.array(z.string()).optional(),
  result_format: z.string().optional().describe("Of the file of another tool that `score` made this log from"),
  notes: z.array(z.string()).optional().describe("The findings, as text"),
  // Only the engine has these six.
  max_batch_tokens: z.int().optional().describe("The least that a replica fell back to"),
  op_set: z.string().optional().describe("The value of --ops, or the plainest that a replica fell back to"),
  devices: z.array(z.string()).optional().describe("The name of each rank's device"),
  threads: z.int().optional(),
  layout: z.object({ tensor_parallel: z.int(), data_parallel: z.int(), nodes: z.int() }).optional(),
  ops: z.record(z.string(), z.string()).optional().describe("The kernels that ran each op, and then any that failed"),
  versions: z.record(z.string(), z.string()),
  seconds: z.object({ load: z.number(), evaluate: z.number() }).describe("Of the whole run, since it was last resumed"),
});

const responseCountsSchema = z
  .object({
    cut_off: z.int().describe("At the token limit"),
    empty: z.int(),
    only_reasoning: z.int().describe("A thought, and no answer after it"),
    several_candidates: z.int().describe("More than one answer, of which the answer format chose one"),
  })
  .describe("The answers with such a response in any pass");

const passTotalsSchema = z.array(
  tallySchema.extend({
    name: z.string(),
    asked: z.int().describe("How often the model was asked"),
    pixels: z.int().describe("Of all the images that it saw"),
    tokens: z.int().describe("That it generated. Zero unless the engine answered"),
  }),
);

const samplingFiguresSchema = z
  .object({
    answers: z.int().describe("For each sample"),
    mean_accuracy: z.number().describe("The share of all answers that are correct"),
    pass_at_k: z.record(z.string(), z.number()).describe("By k, the chance that one of k answers or more is correct"),
    hits_histogram: z.array(z.int()).describe("How many samples have no hit, one hit, and so on"),
  })
  .describe("Of a sampled run, over the samples that were evaluated");

const groupTally = tallySchema.extend({
  hits: z.int().optional().describe("In a sampled run, how many of the group's answers are correct"),
  answers: z.int().optional(),
});
const groupTotalsSchema = z.record(z.string(), z.record(z.string(), groupTally));

export const logSchema = z.object({
  format_version: z.literal(FORMAT_VERSION),
  ...accuracy.shape,
  errors: z.int().describe("Responses with no click in them"),
  responses: responseCountsSchema.optional(),
  official: accuracy.nullable().describe("Over every sample of the benchmark"),
  official_total: z.int().optional().describe("How many samples that is, also where a finding withholds the figure"),
  why_not_official: z.string().nullable(),
  findings: z
    .array(findingSchema)
    .optional()
    .describe("Every reason to doubt the figures. Earlier releases wrote none"),
  first_pass: accuracy
    .extend({ official: accuracy.nullable() })
    .optional()
    .describe("With a method, the figures without it"),
  results_by_pass: passTotalsSchema.optional().describe("With a method, the accuracy after each pass, and its cost"),
  sampling: samplingFiguresSchema.optional(),
  failed: z.array(failedSampleSchema),
  ...breakdownsSchema.shape,
  results_by_category: z
    .record(z.string(), tallySchema)
    .describe("They overlap. Counted like `official`, if that is set"),
  results_by_group: groupTotalsSchema.optional().describe("By column of --group-by, then by value"),
  sample_results: z.array(sampleResultSchema),
  metadata,
});

export type SampleResult = z.infer<typeof sampleResultSchema>;
export type ResponseCounts = z.infer<typeof responseCountsSchema>;
export type PassTotals = z.infer<typeof passTotalsSchema>;
export type SamplingFigures = z.infer<typeof samplingFiguresSchema>;
export type GroupTotals = z.infer<typeof groupTotalsSchema>;
export type FailedSample = z.infer<typeof failedSampleSchema>;
export type Metadata = z.infer<typeof metadata>;
export type StorageFacts = Pick<Metadata, "stored_format" | "adapter_path" | "base_model" | "base_model_commit">;
export type Log = z.infer<typeof logSchema>;
/** With `samplesOnDisk`, its `sample_results` is empty, and `path` is the file that has them. */
export type WrittenLog = Log & { path?: string };
/** Its samples may be read from a file, each time that they are iterated over. */
export type LazyLog = Omit<Log, "sample_results"> & { sample_results: Iterable<SampleResult> };

/** The number of samples that official accuracy is over, or why there is none. */
export type Coverage = { total: number } | { whyNot: string };
