import { type ScoredLog, scoreInto } from "../../commands/score.js";
import { loggedMethod } from "../../methods/registry.js";
import { scoreText } from "../../report/score-text.js";
import { sourceLines } from "../../runs/import/agreement.js";
import { logText } from "../../runs/log-file.js";
import { ResultStore } from "../../runs/result-store.js";
import { isInvalid } from "../../runs/validity.js";
import { findingText } from "../../support/findings.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { printChunks } from "../terminal.js";

function describe({ statistics, metadata, source }: ScoredLog): string {
  return [scoreText(statistics, loggedMethod(metadata)?.name), sourceLines(source).join("\n")]
    .filter(Boolean)
    .join("\n\n");
}

export async function run({ operands: [file = ""], options, own }: Call<"score">): Promise<number> {
  const store = own.json ? ResultStore.temporary() : undefined;
  try {
    const hooks = { onEvent: terminalWatcher().onEvent };
    const log = await scoreInto(store, file === "-" ? "/dev/stdin" : file, { ...options, ...hooks });
    if (store) await printChunks(logText({ ...log, sample_results: store.results() }));
    else console.log(describe(log));
    return reportFindings(log);
  } finally {
    await store?.close();
  }
}

/** Gives the exit status. */
function reportFindings(log: ScoredLog): number {
  const { findings = [], failed, unmatched } = log;
  for (const one of findings) console.error(findingText(one));
  return isInvalid(log) || failed.length + unmatched.repeated.length + unmatched.unknown.length > 0 ? 1 : 0;
}
