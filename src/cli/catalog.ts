/** Says what each command takes. Its code is in commands/, and is loaded only when it runs. */
import { z } from "zod";
import { curateOptions } from "../options/curate.js";
import { type Flag, listFlags } from "../options/flags.js";
import { resultsOptions } from "../options/results.js";
import * as schemas from "../options/schemas.js";

export interface Command {
  summary: string;
  /** The words besides its flags, as the usage line shows them, and a sentence about them. */
  operands?: [usage: string, description: string];
  /** They are passed on as they were given, to be checked where the library's are. */
  options?: z.ZodObject;
  /** Only the command line has these flags. */
  own?: z.ZodRawShape;
  /** The flags that the short help shows. */
  common?: string;
  examples?: [words: string, what: string][];
}

const { optionalFlag, path } = schemas;
const toggle = (description: string, alias?: string) => optionalFlag.meta({ description, alias });
const file = (description: string, group?: string) => path.optional().meta({ description, group });

export const config = file("A JSON file of flags. Those on the command line win");
const json = toggle("Print JSON");
const verbose = toggle("Print a line for each sample", "v");
const sideFlags = {
  events: file("Append a line of JSON to this file or pipe for each thing that happens", "Beside a training job"),
  tensorboard: file("Write accuracy by step into this folder, as TensorBoard's event files", "Beside a training job"),
};
const tableFlags = {
  format: z.enum(["markdown", "csv", "json", "latex", "leaderboard"]).default("markdown").describe("The table's form"),
  plot: path
    .regex(/\.(svg|png)$/i, "must end in .svg or .png")
    .optional()
    .describe("Plot accuracy by step, or else by model, into this .svg or .png file"),
  json,
};

const A_LOG = "a log, a journal or another tool's result file";
const LOGS: Command["operands"] = ["<logs...>", `Each is ${A_LOG}. A folder stands for all the logs in it`];

export const COMMANDS = {
  run: {
    summary: "Evaluate a model on one or more benchmarks",
    options: schemas.runOptions,
    own: {
      json: toggle("Print each benchmark's totals as JSON"),
      verbose,
      alone: toggle("Ignore the variables of srun and torchrun, and use this node only"),
      ...sideFlags,
    },
    common:
      "model json-file benchmark images-dir preset prompt-mode max-pixels include-refusal zoom endpoint device " +
      "max-samples output-dir resume verbose json config",
    examples: [
      ["-m mlfoundations/Gelato-30B-A3B --benchmark ScreenSpot-Pro", "A published model and benchmark"],
      ["-m my-checkpoint -j my.csv --preset gelato-30b --resume", "Your own, going on if it was stopped"],
    ],
  },
  demo: { summary: "Evaluate the built-in toy checkpoint on the toy benchmark" },
  check: {
    summary: "Validate a benchmark and draw a few of its targets, without a model",
    operands: ["[annotations...]", "Each is taken as a --json-file"],
    options: schemas.checkOptions,
    own: { json },
    common: "json-file benchmark images-dir box-format field draw output-dir json",
    examples: [["check my.csv", "Draw four targets, to see that the boxes are read rightly"]],
  },
  sweep: {
    summary: "Evaluate many checkpoints or settings, and print their table",
    operands: ["[checkpoints...]", "Each is taken as a --model"],
    options: schemas.sweepOptions,
    own: {
      ...tableFlags,
      table: file("Keep the table in this file too. It is .md, .csv, .json or .tex, or else as --format says"),
      verbose,
      ...sideFlags,
    },
    common: "model json-file benchmark preset prompt-mode vary label watch output-dir format table plot tensorboard",
    examples: [
      ["sweep -m 'run/global_step_*' -j a.json -j b.json --preset gelato-30b", "Every step of a training run"],
    ],
  },
  table: {
    summary: "Print a row for each model and a column for each benchmark, from logs",
    operands: LOGS,
    options: resultsOptions,
    own: tableFlags,
    common: "format plot json json-file",
    examples: [["table logs --format csv", "For a spreadsheet"]],
  },
  score: {
    summary: "Judge stored responses again, without a model",
    operands: ["<file>", `It is ${A_LOG}, or - for stdin. A folder with one log will do`],
    options: schemas.scoreOptions,
    own: { json: toggle("Print a log") },
    common: "json-file benchmark answer-format coordinates include-refusal filter group-by json",
    examples: [["score responses.jsonl -j a.json --answer-format auto", "Judge another engine's responses"]],
  },
  compare: {
    summary: "Tell whether two runs of one benchmark really differ",
    operands: ["<a> <b>", `Each is ${A_LOG}. A folder with one log will do`],
    options: resultsOptions,
    own: { json },
    common: "json json-file",
    examples: [["compare before after", "The logs in two output folders"]],
  },
  audit: {
    summary: "Find a benchmark's likely label errors, from several models' logs",
    operands: LOGS,
    options: resultsOptions,
    own: { json },
    common: "json json-file",
    examples: [["audit logs --json", "With every model's misses"]],
  },
  curate: {
    summary: "Write the training rows that are worth keeping, by models' logs",
    options: curateOptions,
    own: { json },
    common: "json-file output missed-by solved-by log hits group-by json",
    examples: [
      ["curate -j DATA --missed-by weak.json --solved-by strong.json -o kept.parquet", "Gelato's filter"],
      ["curate -j DATA --log rollouts.json --hits 1..7 -o kept.parquet", "The rows that RL can learn from"],
    ],
  },
  report: {
    summary: "Write one HTML page with tables, plots and every sample",
    operands: LOGS,
    options: resultsOptions,
    own: { output: path.default("report.html").meta({ description: "The page to write", alias: "o" }), json },
    common: "output images-dir json json-file",
    examples: [["report logs -o report.html", "One page for all the logs"]],
  },
  bench: {
    summary: "Measure latency per sample, stage by stage",
    options: schemas.benchOptions,
    own: { json: toggle("Print JSON, with a row for each sample") },
    common: "model json-file synthetic max-samples concurrency random-weights max-pixels device trace json",
    examples: [["bench -m my-checkpoint --synthetic 3840x2160 --concurrency 1,8", "Time 4K screenshots"]],
  },
  plan: {
    summary: "Show a model's layout and memory from its config.json, and estimate a run's time",
    options: schemas.planOptions,
    own: { json },
    common: "model json-file gpus gpu gpu-memory costs max-pixels dtype tensor-parallel json",
    examples: [
      ["plan -m my-checkpoint --gpus 8 --gpu-memory 40", "Lay it out on eight cards of 40 GiB"],
      ["plan -m my-checkpoint -j a.json --gpus 8 --gpu h100", "Estimate a run on eight H100s"],
    ],
  },
  download: {
    summary: "Fetch models and benchmarks, for a node that has no network",
    options: schemas.downloadOptions,
    own: { json },
    common: "model benchmark json-file json",
    examples: [["download -m mlfoundations/Gelato-30B-A3B --benchmark ScreenSpot-Pro", "A model and a benchmark"]],
  },
  setup: { summary: "Install libtorch and build the engine, as a first run would" },
  doctor: { summary: "Show what this machine has, and how to mend what it lacks" },
  completion: { summary: "Print a script that completes commands and flags in bash or zsh" },
} satisfies Record<string, Command>;

export type CommandName = keyof typeof COMMANDS;
export const COMMAND_NAMES = Object.keys(COMMANDS) as CommandName[];

/** What the `run` function of commands/NAME.ts is given. It resolves to the exit status. */
export type Call<Name extends CommandName> = (typeof COMMANDS)[Name] extends {
  options: infer Options;
  own: infer Own extends z.ZodRawShape;
}
  ? { operands: string[]; options: z.input<Options>; own: z.output<z.ZodObject<Own>> & { config?: string } }
  : never;

export function commandFlags({ options, own }: Command): Flag[] {
  return listFlags({ ...options?.shape, ...own, config });
}
