import { dirname, extname, resolve } from "node:path";
import type { z } from "zod";
import type { Curation } from "../../analysis/curation.js";
import { type Hooks, withHooks } from "../../eval/events.js";
import type { OutputKind } from "../../formats/write/encode.js";
import { type CurateSettings, curateOptions } from "../../options/curate.js";
import { parseOptions } from "../../options/parse.js";
import { gapWarnings, noClickWarnings } from "../../report/curate-text.js";
import { findingsOfRun } from "../../runs/judging/stored-diagnosis.js";
import { expandOneLog } from "../../runs/log-paths.js";
import { readRun } from "../../runs/read-run.js";
import { ResultStore } from "../../runs/result-store.js";
import { checkOutput, writeOutput } from "../../support/disk/output.js";
import { GelatoError, optionError } from "../../support/errors.js";
import { findingText, invalidates, withAccepted } from "../../support/findings.js";
import { printable } from "../../support/text.js";
import type { Watcher } from "../../support/watcher.js";
import { ANOTHER_OUTPUT, decide, type LoggedRule, type Outcome } from "./decide.js";
import { readVerdicts } from "./logs.js";
import { checkRange, parseRules } from "./rules.js";

export type { Curation };
export type CurateOptions = z.input<typeof curateOptions> & Hooks;

/** Writes the rows of a data set that pass every rule, and resolves to how many each rule dropped. */
export function curate(options: CurateOptions): Promise<Curation> {
  return withHooks(options, async (given, watcher) => {
    const settings = parseOptions(curateOptions, given);
    const { jsonFile, output } = settings;
    if (jsonFile.length !== 1)
      throw optionError("Give one --json-file: the file or the folder that the logs were run on.", "json-file");
    const kind = chooseKind(output);
    const { rules, outcome } = await applyRules(settings, watcher);
    const { data, decisions, counts, firstFault } = outcome;
    async function* chunks(): AsyncGenerator<Uint8Array | string> {
      const { encode } = await import("../../formats/write/encode.js");
      yield* encode(decisions.listParts(data.sources ?? []), kind, watcher.signal);
      await data.checkUnchanged();
      watcher.signal?.throwIfAborted();
    }
    if (counts.kept > 0) await writeOutput(output, chunks(), [], "Make room, or choose another --output");
    return {
      output: counts.kept > 0 ? output : null,
      ...counts,
      read_with: readWith(outcome, output),
      warnings: [
        ...gapWarnings(counts.dropped, firstFault),
        ...new Set(rules.flatMap(({ log, verdicts }) => noClickWarnings(log, verdicts.misfires))),
      ],
    };
  });
}

function chooseKind(output: string): OutputKind {
  const kind = output.endsWith("/") ? "" : extname(output).slice(1).toLowerCase();
  if (kind === "parquet" || kind === "jsonl") return kind;
  throw optionError(`--output must be a file that ends in .parquet or .jsonl, not "${output}".`, "output");
}

async function applyRules(
  settings: CurateSettings,
  watcher: Watcher,
): Promise<{ rules: LoggedRule[]; outcome: Outcome }> {
  const given = parseRules(settings).map((rule) => ({ ...rule, path: expandOneLog(rule.log) }));
  await checkOutput(settings.output, [...settings.jsonFile, ...given.map(({ path }) => path)], ANOTHER_OUTPUT);
  const stores: ResultStore[] = [];
  try {
    const rules: LoggedRule[] = [];
    for (const { path, ...rule } of given) {
      const run = await readRun(path, { signal: watcher.signal });
      const refusals = (await findingsOfRun(run))
        .map((one) => withAccepted(one, settings.accept))
        .filter(invalidates)
        .map((one) => `${printable(path)} cannot choose rows. ${findingText(one, path)}`);
      if (refusals.length > 0) throw new GelatoError("INVALID_INPUT", refusals);
      const store = ResultStore.temporary();
      stores.push(store);
      const verdicts = await readVerdicts(run, store);
      checkRange(rule, verdicts.mostAnswers);
      rules.push({ ...rule, verdicts });
    }
    return { rules, outcome: await decide(rules, settings, watcher) };
  } finally {
    for (const store of stores) await store.close();
  }
}

function readWith({ data, rowSettings, hasRelativePaths }: Outcome, output: string): Curation["read_with"] {
  const { imagesDir, boxFormat = rowSettings.boxFormat } = data;
  const isElsewhere = hasRelativePaths && imagesDir !== undefined && resolve(imagesDir) !== resolve(dirname(output));
  return {
    ...(isElsewhere && { imagesDir }),
    ...(rowSettings.field.length > 0 && { field: rowSettings.field }),
    // Fewer rows may no longer show how the boxes are written.
    ...(boxFormat !== "auto" && { boxFormat }),
    ...(rowSettings.language !== "en" && { language: rowSettings.language }),
  };
}
