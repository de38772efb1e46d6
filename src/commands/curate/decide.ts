/** Reads the data as each log's run did, and decides on every row. */
import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Curation, CurationCounts } from "../../analysis/curation.js";
import type { Benchmark } from "../../datasets/benchmark.js";
import { openBenchmarks } from "../../datasets/open.js";
import type { BadRow, Sample } from "../../datasets/sample.js";
import type { CurateSettings } from "../../options/curate.js";
import { checkOutput } from "../../support/disk/output.js";
import { GelatoError, Problems } from "../../support/errors.js";
import { listSome } from "../../support/text.js";
import type { Watcher } from "../../support/watcher.js";
import { DecisionCounts } from "./counts.js";
import type { Verdicts } from "./logs.js";
import { Match } from "./match.js";
import { KEPT, Reasons, RowDecisions } from "./row-decisions.js";
import type { Rule } from "./rules.js";

export type LoggedRule = Rule & { verdicts: Verdicts };
type RowSettings = Required<Pick<CurateSettings, "boxFormat" | "language" | "field" | "instructionOnly">>;
type Pass = { rowSettings: RowSettings; rules: LoggedRule[] };

export interface Outcome {
  data: Benchmark;
  rowSettings: RowSettings;
  decisions: RowDecisions;
  counts: CurationCounts & Pick<Curation, "groups">;
  /** It names the first row that could not be read, and says why. */
  firstFault?: string;
  /** Some kept row names its image by a relative path. */
  hasRelativePaths: boolean;
}

export const ANOTHER_OUTPUT = "Choose another --output";
const UNKNOWN = "unknown";

function chooseRowSettings({ verdicts: { settings: logged } }: LoggedRule, given: CurateSettings): RowSettings {
  return {
    boxFormat: given.boxFormat ?? logged.box_format ?? "auto",
    language: given.language ?? logged.language ?? "en",
    field: given.field ?? logged.field ?? [],
    instructionOnly: given.instructionOnly ?? logged.instruction_only ?? false,
  };
}

/** A vote is what its run solves or misses with, but --hits counts the answers that voted. */
function goesByVote({ flag, verdicts }: LoggedRule): boolean {
  return flag !== "hits" && verdicts.settings.method === "vote";
}

/** Two models may have been asked with different columns, and then the data is read once for each. */
function planPasses(rules: readonly LoggedRule[], given: CurateSettings): Pass[] {
  const passes: Pass[] = [];
  for (const rule of rules) {
    const rowSettings = chooseRowSettings(rule, given);
    const same = passes.find((pass) => isDeepStrictEqual(pass.rowSettings, rowSettings));
    if (same) same.rules.push(rule);
    else passes.push({ rowSettings, rules: [rule] });
  }
  return passes;
}

async function openData(settings: CurateSettings, watcher: Watcher): Promise<Benchmark> {
  const problems = new Problems();
  const sources = { ...settings, benchmark: [], stream: true, unpack: false };
  const [data, ...others] = await openBenchmarks(sources, problems, watcher);
  problems.throwIfAny();
  if (data && others.length === 0) return data;
  const names = listSome([data, ...others].map((one) => one?.name ?? ""));
  throw new GelatoError("INVALID_INPUT", `${settings.jsonFile} holds several benchmarks (${names}). Name one's file.`);
}

/** The user may never have typed the flag that an error names. */
function blameLog(error: unknown, { log, verdicts: { settings } }: LoggedRule, given: CurateSettings): unknown {
  const fields = given.field ? [] : (settings.field ?? []);
  if (!(error instanceof GelatoError) || fields.length === 0) return error;
  const origin = `The data was read as ${log} read ${settings.annotations_path}, with --field ${listSome(fields)}`;
  return new GelatoError(error.code, [`${origin}. Is that a log of this data?`, ...error.problems]);
}

function findGroups(row: Sample | BadRow, groupBy: readonly string[]): Record<string, string> {
  if ("message" in row)
    return Object.fromEntries((groupBy.length > 0 ? groupBy : ["data_source"]).map((name) => [name, UNKNOWN]));
  return row.groups ?? { data_source: row.labels.data_source };
}

export async function decide(rules: readonly LoggedRule[], given: CurateSettings, watcher: Watcher): Promise<Outcome> {
  const logged = rules.map(({ verdicts }) => verdicts.settings);
  const groupBy = given.groupBy ?? [...new Set(logged.flatMap(({ group_by }) => group_by ?? []))];
  const loggedFolders = logged.map(({ images_dir }) => images_dir ?? "").filter(existsSync);
  const imagesDir = given.imagesDir ?? loggedFolders.slice(0, 1);
  const reasons = new Reasons(rules);
  const decisions = new RowDecisions();
  let outcome: Outcome | undefined;
  for (const { rowSettings, rules: applied } of planPasses(rules, given)) {
    const data = await openData({ ...given, ...rowSettings, groupBy, imagesDir }, watcher).catch((error) => {
      throw blameLog(error, applied[0] as LoggedRule, given);
    });
    await checkOutput(given.output, [data.path, ...(data.files ?? [])], ANOTHER_OUTPUT);
    const judges = applied.map((rule) => ({ rule, match: new Match(rule.verdicts, data, goesByVote(rule)) }));
    const tally = new DecisionCounts(reasons);
    let [firstFault, hasRelativePaths] = [outcome?.firstFault, false];
    for await (const { samples, badRows } of data.windows()) {
      watcher.signal?.throwIfAborted();
      firstFault ??= badRows[0] && `${badRows[0].place}: ${badRows[0].message}`;
      for (const row of [...samples, ...badRows]) {
        if (!row.row) continue; // it stands for the rest of a file that has changed
        const own = judges.map(({ rule, match }) => reasons.decide(rule, match.countHits(row)));
        const decision = decisions.record(row.row, Math.min(...own));
        tally.add(decision, findGroups(row, groupBy));
        hasRelativePaths ||= decision === KEPT && "imagePath" in row && isRelative(row);
      }
    }
    await outcome?.data.checkUnchanged();
    await data.checkUnchanged();
    for (const { match } of judges) match.finish();
    const counts = tally.result;
    if (groupBy.length === 0 && counts.groups.data_source?.every(({ value }) => value === UNKNOWN)) counts.groups = {};
    outcome = { data, rowSettings, decisions, counts, firstFault, hasRelativePaths };
  }
  if (!outcome) throw new Error("There is no rule");
  return outcome;
}

function isRelative({ imageKey, imagePath }: Sample): boolean {
  return imageKey === undefined && !imagePath.startsWith("/");
}
