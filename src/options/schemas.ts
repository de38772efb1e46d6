/**
 * Every option is declared once, here. The flags, their help and docs/reference/flags.md are derived from these. The
 * short help shows only the first sentence of a description.
 */

import { z } from "zod";
import { DEFAULT_FAMILY, FAMILIES } from "../architectures/registry.js";
import { ANSWER_FORMATS } from "../grounding/answer-formats.js";
import type { AnswerParser } from "../grounding/answers.js";
import { AXES } from "../grounding/axes.js";
import { COORDINATES } from "../grounding/coordinates.js";
import { PROMPT_MODES } from "../grounding/prompt-modes.js";
import type { Prompt } from "../grounding/prompts.js";
import { MOST_ANSWERS } from "../grounding/sampling.js";
import { THINKING_TOKENS } from "../grounding/thinking.js";
import { BENCHMARK_NAMES, type BenchmarkName } from "../hub/benchmark-names.js";
import { methodOptions } from "../methods/registry.js";
import { INVALIDATING_CODES } from "../support/findings.js";
import { columnOptions, type SampleRow } from "./columns.js";
import { BOX_FORMATS, GPU_NAMES, LANGUAGES, OP_SETS } from "./names.js";
import { PRESET_NAMES } from "./presets.js";

/**
 * What an option changes: the model's `response` to a given question, which `questions` are asked, the `verdict` on a
 * given response, or only a `label` in the log.
 */
export type Effect = "response" | "questions" | "verdict" | "label";

/** Words the refusal of a number that has another type, or lies beyond a bound. */
const mustBe = (type: string) => ({
  error(issue: z.core.$ZodRawIssue): string {
    if (issue.code === "too_big") return `must be ${issue.maximum} or less`;
    if (issue.code !== "too_small") return `must be ${type}`;
    return issue.inclusive ? `must be ${issue.minimum} or more` : `must be above ${issue.minimum}`;
  },
});

const whole = z.int(mustBe("a whole number")).min(0);
const count = z.int(mustBe("a whole number")).min(1);
const number = z.number(mustBe("a number"));
const seconds = z.number(mustBe("a number of seconds")).positive().max(1e6);
const text = z.string("must be text").min(1, "must be text");
export const path = z.string("must be a path").min(1, "must be a path").meta({ format: "path" });
/** A preset or a log may decide it, so leaving it out is not turning it off. */
export const optionalFlag = z.boolean("must be true or false").optional();
const flag = optionalFlag.unwrap().default(false);
const oneOrMore = <T extends z.ZodType>(item: T, message?: string) =>
  z.union([item.transform((one) => [one]), z.array(item)], message);
export const paths = oneOrMore(path, "must be a path");
const foldName = (name: string): string => name.toLowerCase().replace(/[_ ]/g, "-");
const about = (description: string, alias?: string) => ({ description, alias });
/** The option is part of a run's specification: the log records it, and `--resume` refuses to mix two values. */
const affects = (effect: Effect, description: string, alias?: string) => ({ description, alias, affects: effect });

/** Puts options under a heading of the help. */
const group = <Shape extends Record<string, z.ZodType>>(name: string, shape: Shape): Shape =>
  Object.fromEntries(
    Object.entries(shape).map(([key, one]) => [key, one.meta({ ...one.meta(), group: name })]),
  ) as Shape;

const accept = oneOrMore(z.enum(INVALIDATING_CODES))
  .default([])
  .meta(about("Overrule the finding with this code. The log records that"));

const checkpointOptions = group("Model and prompt", {
  model: path.meta(about("A checkpoint's folder or Hub id", "m")),
  baseModel: path.optional().meta(about("The model to apply a LoRA adapter to. By default, the one that it names")),
  revision: text.optional().meta(about("The model's branch, tag or commit on the Hub, or else the dataset's")),
  preset: z
    .enum([...PRESET_NAMES, "none"])
    .optional()
    .meta(about("A known model's prompt, answer format, unit and pixel budget. By default, the name decides")),
  modelType: z.enum(FAMILIES).optional().meta(about("The model's family. By default, what the checkpoint says")),
  processor: path
    .optional()
    .meta(about("Where the tokenizer, template and preprocessor files are, if not with the model")),
  promptMode: z
    .enum(PROMPT_MODES)
    .optional()
    .meta(about("The prompt that the model was trained on. It is never guessed")),
  promptFile: path.optional().meta(about("Your own prompt: text with {instruction}, or JSON chat messages")),
  dropFullStop: flag.meta(
    affects("response", "Remove the full stop that an instruction ends with, for a prompt that adds one"),
  ),
  maxPixels: count
    .default(4_000_000)
    .meta(affects("questions", "Screenshots are shrunk to at most this many pixels", "mpx")),
  minPixels: count.optional().meta(affects("questions", "Screenshots are enlarged to at least this many pixels")),
  coordinates: z
    .enum(COORDINATES)
    .optional()
    .meta(
      affects(
        "verdict",
        "The answers' unit; resized and original are pixels. By default thousandths, but not for Qwen2.5-VL",
      ),
    ),
  pixelSpaceOutput: optionalFlag.meta(affects("verdict", "Answers are in pixels of the resized screenshot")),
  thinking: optionalFlag.meta(
    affects("response", "Let the model think before it answers. By default it is off, if the template has the switch"),
  ),
  maxNewTokens: count
    .max(32_768)
    .default(32)
    .meta(
      affects(
        "response",
        `The most tokens in an answer and its thought. --thinking makes the default ${THINKING_TOKENS}`,
      ),
    ),
});

/** The rehearsal of the CUDA path on a CPU is for developers, so nothing offers it. */
const USERS_OP_SETS = OP_SETS.filter((name) => name !== "rehearsal");

const engineOptions = group("Devices", {
  device: z
    .enum(["auto", "cpu", "cuda"])
    .default("auto")
    .meta(about("Where the model runs; auto takes a GPU if it can")),
  dtype: z
    .enum(["auto", "float32", "bfloat16"])
    .default("auto")
    .meta(
      affects(
        "response",
        "auto is bfloat16 from the A100 on, and for weights over 1 GB on a CPU with AVX-512 BF16 or AMX",
      ),
    ),
  maxBatchTokens: count
    .optional()
    .meta(
      about(
        "The most tokens in one forward pass. By default, 2048 on a CPU, and on CUDA 8192 or the largest screenshot",
      ),
    ),
  threads: count.max(1024).optional().meta(about("CPU threads per rank. By default, its share of the cores")),
  distributedMode: z
    .enum(["auto", "sharded", "dp"])
    .default("auto")
    .meta(about("sharded is one model over all GPUs, dp a copy on each, and auto the fastest that fits", "dm")),
  numGpus: count.optional().meta(about("Use at most this many GPUs", "ng")),
  tensorParallel: count.optional().meta(about("How many ranks hold one copy of the model between them")),
  dataParallel: count.optional().meta(about("How many copies of the model run on each node")),
  ops: z
    .enum(OP_SETS)
    .default("fast")
    .meta({
      ...about(
        "Which kernels run; eager leaves out CUDA graphs, flash all attention but flash attention, and plain every fast op",
      ),
      enum: USERS_OP_SETS,
    }),
  stepTimeout: count
    .optional()
    .meta(about("Seconds after which a step counts as hung. By default, 300 on CUDA, 3600 on a CPU")),
});

export const modelOptions = z.strictObject({ ...checkpointOptions, ...engineOptions, accept });

/** Papers write ScreenSpot-Pro and OSWorld-G_refined. */
const benchmarkName = z
  .string()
  .refine((name) => BENCHMARK_NAMES.some((known) => known === foldName(name)), { abort: true })
  .transform((name) => foldName(name) as BenchmarkName)
  .meta({ enum: [...BENCHMARK_NAMES] });

const dataOptions = group("Benchmark", {
  jsonFile: paths.default([]).meta(about("The annotations: a file, a folder or a Hub dataset", "j")),
  benchmark: oneOrMore(benchmarkName).default([]).meta(about("A published benchmark, which is downloaded")),
  imagesDir: paths
    .optional()
    .meta(about("The screenshots' folder, if it is elsewhere. Give one for all -j, or one for each", "i")),
  boxFormat: z
    .enum(BOX_FORMATS)
    .default("auto")
    .meta(
      affects("verdict", "Corners (xyxy) or a corner and a size, in pixels, fractions (-1), percent or thousandths"),
    ),
  split: text.optional().meta(about("Which split of a dataset to take. By default, test")),
  language: z
    .enum(LANGUAGES)
    .default("en")
    .meta(affects("response", "Which instructions to ask, where there are both")),
  filter: oneOrMore(
    z.string().regex(/^[\p{L}\p{N}_ .-]+=/u, "must be FIELD=VALUE, with no other operator"),
    "must be like application=blender",
  )
    .default([])
    .meta({ ...affects("questions", "Take only the samples whose field has this value"), format: "FIELD=VALUE" }),
  ...columnOptions.shape,
});

const answerOptions = group("Answers", {
  answerFormat: z
    .enum(ANSWER_FORMATS)
    .optional()
    .meta(affects("verdict", "gelato reads (x,y), and auto any model's answer. By default, the prompt decides")),
  axes: z
    .enum(AXES)
    .default("xy")
    .meta(affects("verdict", 'Which number of a pair is first. point-yx turns only "point", and is Gemini\'s default')),
  roundClicks: flag.meta(affects("verdict", "Round each click to a whole pixel before it is judged, halves to even")),
  ...methodOptions.shape,
});

const samplingOptions = group("Sampling", {
  temperature: number
    .min(0)
    .max(100)
    .default(0)
    .meta(affects("response", "Above 0, answers are sampled. At 0 they are greedy, whatever the checkpoint says")),
  topP: z
    .number(mustBe("a share, such as 0.95"))
    .gt(0)
    .max(1)
    .default(1)
    .meta(affects("response", "Sample among the likeliest tokens that together have this probability")),
  topK: z
    .int(mustBe("a whole number"))
    .min(-1, "must be 1 or more, or 0 or -1 for every token")
    .max(2 ** 31 - 1)
    .optional()
    .meta(affects("response", "Sample among this many of the likeliest tokens. 0 and -1 are all of them")),
  repetitionPenalty: number
    .min(0.01, "must be 0.01 or more, and 1 for none")
    .max(100)
    .optional()
    .meta(
      affects(
        "response",
        "Above 1, repeated tokens are less likely. By default 1 when sampling, else the checkpoint's",
      ),
    ),
  seed: whole
    .default(0)
    .meta(affects("response", "It decides what is drawn, with a sample's id and an answer's index")),
  answers: count
    .max(MOST_ANSWERS)
    .default(1)
    .meta(affects("response", "How many answers to sample for each instruction, from one reading of its screenshot")),
});

const endpointOptions = group("Endpoint", {
  endpoint: text
    .optional()
    .meta(about("Ask this OpenAI-compatible server for the model that -m names. Its key is in OPENAI_API_KEY")),
  concurrency: count.max(4096).default(16).meta(about("How many requests run at a time")),
  requestTimeout: seconds.default(300).meta(about("Seconds that the endpoint may take over one reply")),
  retries: whole.default(5).meta(about("How often a request that fails in passing is tried again")),
});

export const featureOptions = group("Reusing the vision tower's work", {
  featureDir: path
    .optional()
    .meta(about("Keep screenshots' vision features here, for later runs whose tower has the same weights")),
  featureCache: whole
    .default(16_384)
    .meta(about("The most MiB of vision features. A sweep without --feature-dir uses a temporary folder")),
});

const scopeOptions = z.strictObject({
  ...dataOptions,
  outputDir: path.default(".").meta(about("Where logs are written", "o")),
  maxSamples: count
    .optional()
    .meta(affects("questions", "Take only the first samples. Refusals are dropped before that", "n")),
  includeRefusal: flag.meta(
    affects("questions", "Keep samples whose target is absent, and accept 'refusal' as an answer"),
  ),
  batchSize: count
    .default(1)
    .meta(about("The Python script's flag, which is only logged. See --max-batch-tokens", "bs")),
  ...answerOptions,
  ...samplingOptions,
  ...featureOptions,
});

export const runOptions = z.strictObject({
  ...scopeOptions.shape,
  resume: flag.meta(about("Continue the unfinished run in the output folder, if there is one")),
  stream: optionalFlag.meta({
    ...about("Check only 1,000 rows before the model loads; --no-stream checks all. By default, 10,000"),
    group: "Benchmark",
  }),
  ...modelOptions.shape,
  modelName: text.optional().meta({
    ...affects("label", "The name that tells this model from others in logs and tables"),
    group: "Model and prompt",
  }),
  label: text.optional().meta(about("The name of the training run, for tables and plots")),
  step: whole.optional().meta(about("The training step. By default, the one in the checkpoint's path")),
  ...endpointOptions,
});

/** Only a program can give these. */
const codeOptions = z.strictObject({
  prompt: z.custom<string | Prompt>().optional(),
  parseAnswer: z.custom<AnswerParser>((value) => typeof value === "function", "must be a function").optional(),
});

export const evaluateOptions = runOptions.extend({
  ...codeOptions.shape,
  outputDir: path.optional(),
  /** The logs then have no `sample_results`, but the `path` of the file that does. */
  samplesOnDisk: flag,
  samples: z
    .custom<Iterable<SampleRow> | AsyncIterable<SampleRow>>(
      (value) =>
        typeof value === "object" && value !== null && (Symbol.iterator in value || Symbol.asyncIterator in value),
      "must be iterable",
    )
    .optional(),
});

export const loadOptions = z.strictObject({
  ...modelOptions.shape,
  ...answerOptions,
  ...samplingOptions,
  ...featureOptions,
  ...codeOptions.shape,
  /** Beyond this many unanswered calls, `locate` rejects with QUEUE_FULL. */
  maxPending: count.default(8192),
  /** How many screenshots stay in each replica's cache for later calls, as far as memory allows. */
  prefixCache: whole.max(1024).default(8),
});

export const locateOptions = z.strictObject({
  ...samplingOptions,
  ...methodOptions.shape,
  /** "none" turns off the one that the model was loaded with. */
  method: z.enum([...methodOptions.shape.method.unwrap().options, "none"]).optional(),
  maxPixels: count.optional(),
  minPixels: count.optional(),
  maxNewTokens: modelOptions.shape.maxNewTokens.unwrap().optional(),
});

export const planOptions = modelOptions
  .pick({
    model: true,
    baseModel: true,
    revision: true,
    preset: true,
    maxPixels: true,
    minPixels: true,
    thinking: true,
    maxNewTokens: true,
    device: true,
    dtype: true,
    maxBatchTokens: true,
    distributedMode: true,
    numGpus: true,
    tensorParallel: true,
    dataParallel: true,
  })
  .extend({
    gpus: count.max(1024).optional().meta(about("Plan for a machine with this many GPUs, instead of this one")),
    gpu: z.enum(GPU_NAMES).optional().meta(about("The kind of those GPUs, which gives their memory and their speed")),
    gpuMemory: z.number(mustBe("a number of GiB")).positive().optional().meta(about("The GiB of each of those GPUs")),
    costs: path.optional().meta(about("The table of costs that gpu-check has measured, in place of --gpu")),
    answerTokens: count.max(32_768).optional().meta(about("The length of a typical answer. By default, 11")),
    ...dataOptions,
    includeRefusal: runOptions.shape.includeRefusal,
    maxSamples: runOptions.shape.maxSamples,
  });

export const downloadOptions = z.strictObject({
  model: paths.default([]).meta(about("A model or a LoRA adapter on the Hub", "m")),
  baseModel: modelOptions.shape.baseModel,
  processor: modelOptions.shape.processor,
  revision: modelOptions.shape.revision,
  jsonFile: paths.default([]).meta(about("A dataset on the Hub", "j")),
  benchmark: dataOptions.benchmark,
  split: dataOptions.split,
});

const commaList = (item: string, example: string) =>
  z.string().regex(new RegExp(`^${item}(,${item})*$`), `must be like ${example}`);

export const benchOptions = z.strictObject({
  maxSamples: count.default(16).meta(about("How many samples to time", "n")),
  ...dataOptions,
  synthetic: commaList("[1-9]\\d{0,3}x[1-9]\\d{0,3}", "3840x2160 or 1920x1080,2560x1440")
    .optional()
    .meta(about("Time made-up screenshots of these sizes. Without annotations, 1920x1080")),
  concurrency: commaList("[1-9]\\d{0,3}", "1 or 1,4,16")
    .default("1")
    .meta(about("How many samples are under way at once; a list times each in turn")),
  randomWeights: flag.meta(about("Need only the model's config.json. Answers are then 11 tokens long")),
  trace: path.optional().meta(about("Write a trace for Perfetto to this file")),
  ...checkpointOptions,
  promptMode: checkpointOptions.promptMode.meta({
    ...checkpointOptions.promptMode.meta(),
    description: "The prompt to time. By default, the preset's, or gta1",
  }),
  ...engineOptions,
});

export const sweepOptions = z.strictObject({
  ...scopeOptions.shape,
  ...modelOptions.shape,
  model: paths
    .refine((models) => models.length > 0, "must name at least one")
    .meta(about("A checkpoint's folder, a quoted glob or a Hub id", "m")),
  label: oneOrMore(text, "must be text")
    .default([])
    .meta(about("The name of the training run, for tables and plots. Give one for all -m, or one for each")),
  vary: oneOrMore(
    z.union([z.string(), z.record(z.string(), z.unknown())]).meta({ format: "FLAG=A,B" }),
    "must be like max-pixels=1000000,4000000",
  )
    .default([])
    .meta(about("Run each value of a flag, as in zoom=off,0.5. Several make a grid, on one load of the weights")),
  watch: flag.meta(about("Keep looking for new checkpoints, until stopped")),
  watchInterval: seconds.default(10).meta(about("Seconds between two looks of --watch")),
  imageCache: whole.default(4096).meta(about("The MiB of resized screenshots that a rank keeps between checkpoints")),
});

export const sweepCallOptions = sweepOptions.extend({ ...codeOptions.shape, samplesOnDisk: flag });

export const checkOptions = z.strictObject({
  ...dataOptions,
  revision: modelOptions.shape.revision,
  accept,
  draw: whole.default(4).meta(about("How many targets to draw")),
  outputDir: path.default("targets").meta(about("Where the drawings are written", "o")),
});

const asLogged = "By default, as the log says";
export const unlessLogged = <T extends z.ZodType>(
  option: z.ZodDefault<T> | z.ZodOptional<T>,
  description = option.description,
) =>
  option
    .unwrap()
    .optional()
    .meta({ ...option.meta(), description: `${description?.replace(/\. .*/, "")}. ${asLogged}` });

export const scoreOptions = z.strictObject({
  ...dataOptions,
  revision: modelOptions.shape.revision,
  accept,
  language: unlessLogged(dataOptions.language),
  answerFormat: unlessLogged(answerOptions.answerFormat),
  axes: unlessLogged(answerOptions.axes),
  coordinates: modelOptions.shape.coordinates.meta(about(`The unit of the answers. ${asLogged}, or thousandths`)),
  pixelSpaceOutput: unlessLogged(modelOptions.shape.pixelSpaceOutput),
  roundClicks: unlessLogged(answerOptions.roundClicks),
  includeRefusal: unlessLogged(scopeOptions.shape.includeRefusal),
  answers: samplingOptions.answers
    .unwrap()
    .optional()
    .meta(about("Each sample has this many responses, in repeated rows or a list. Of a log, take the first so many")),
  method: z.enum(["vote"]).optional().meta(about("Judge the click on which most of a sample's responses agree")),
  modelType: z
    .enum(FAMILIES)
    .default(DEFAULT_FAMILY)
    .meta(about("For a JSONL in pixel space: whose resizing the model saw")),
  maxPixels: modelOptions.shape.maxPixels.meta(
    about("For a JSONL in pixel space: the pixel budget that the model ran at", "mpx"),
  ),
  minPixels: modelOptions.shape.minPixels.meta(
    about("For a JSONL in pixel space: the least pixels that the model saw"),
  ),
  categories: path
    .optional()
    .meta(about("OSWorld-G's classification_result.json, if it is not beside the annotations")),
});
