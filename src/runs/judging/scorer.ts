/** Makes a log from stored responses, a batch of results at a time. */
import type { Coverage } from "../../datasets/select.js";
import type { AnswerRules } from "../../grounding/answers.js";
import { recordedCoordinates } from "../../grounding/coordinates.js";
import { alwaysRounds } from "../../methods/registry.js";
import { type Finding, Findings, finding } from "../../support/findings.js";
import { UNWATCHED } from "../../support/watcher.js";
import type { FailedSample, Log, Metadata, SampleResult } from "../log.js";
import type { StoredSample, VerdictPool } from "../reading/verdicts.js";
import type { ResultStore } from "../result-store.js";
import { Totals } from "../totals.js";
import { withFindings } from "../validity.js";
import type { AnnotatedSample, Annotations } from "./annotations.js";
import { cutOff, DiagnosedSamples } from "./diagnosis.js";
import type { Matching } from "./matching.js";
import { failSample } from "./results.js";

/** Its `sample_results` are empty. The samples without a response are in `failed`. */
export interface JudgedLog extends Omit<Log, "metadata"> {
  metadata: Partial<Metadata>;
  /** The ids that occur again, whose first response was scored, and the ids that the annotations lack. */
  unmatched: Matching["unmatched"];
  /** The findings as text, apart from those on `failed` and `unmatched`. */
  warnings: string[];
}

export interface JudgedRun<More = unknown> {
  log: JudgedLog & More;
  verdicts: StoredSample[];
}

export interface Destination {
  pool: VerdictPool;
  /** Without a store, only the verdicts are kept. */
  store?: ResultStore;
  signal?: AbortSignal;
}

const MOST_IDS = 10;

export class Scorer {
  readonly diagnosed = new DiagnosedSamples();
  private readonly verdicts: StoredSample[] = [];
  private readonly totals: Totals;

  constructor(
    recorded: Partial<Metadata>,
    annotations: Annotations | undefined,
    private readonly destination: Destination,
  ) {
    this.totals = new Totals(recorded, annotations?.samples.filter(({ tags }) => tags.length > 0) ?? []);
  }

  add(results: readonly SampleResult[]): void {
    this.destination.pool.append(this.verdicts, results);
    for (const result of results) {
      this.totals.add(result);
      this.diagnosed.add(result);
      this.destination.store?.append({ benchmark: 0, result });
    }
  }

  summarise(
    failed: FailedSample[],
    coverage: Coverage,
    metadata: Partial<Metadata>,
  ): Omit<JudgedLog, "unmatched" | "warnings"> {
    return { ...this.totals.summarise(failed, coverage), sample_results: [], metadata };
  }

  /** The findings may withhold the log's official figure. */
  conclude<Summary extends Omit<JudgedLog, "warnings">>(
    log: Summary,
    found: readonly Finding[],
    accept: readonly string[],
  ): JudgedRun<Summary> {
    const findings = new Findings(UNWATCHED.notify, accept);
    for (const { benchmark: _, ...one } of [...found, ...cutOff(log)]) findings.notify(one);
    const warnings = findings.all.map(({ message, remedy }) => `${message} ${remedy}`.trim());
    const judged = withFindings(log, [...findings.all, ...describeMismatches(log)]);
    return { log: { ...judged, warnings }, verdicts: this.verdicts };
  }
}

function describeMismatches({ failed, unmatched }: Pick<JudgedLog, "failed" | "unmatched">): Finding[] {
  const lists: [what: string, ids: string[], remedy: string][] = [
    ["Samples with no response, so there is no official figure", failed.map(({ id }) => id), "Ask those too."],
    ["Repeated ids, of which the first response was scored", unmatched.repeated, "score --answers N takes N each."],
    ["Unknown ids, which the annotations lack", unmatched.unknown, "Check that these are the right annotations."],
  ];
  return lists.flatMap(([what, ids, remedy]) => {
    const more = ids.length > MOST_IDS ? ", … (score --json lists them all)" : "";
    const message = `${what} (${ids.length}): ${ids.slice(0, MOST_IDS).join(", ")}${more}.`;
    return ids.length > 0 ? finding("unmatched", message, remedy) : [];
  });
}

/** Gives what was recorded, with what has been decided anew. */
export function updateMetadata(
  recorded: Partial<Metadata>,
  rules: AnswerRules,
  given: Annotations | undefined,
): Partial<Metadata> {
  return {
    ...recorded,
    ...(given && {
      dataset: given.facts.name,
      annotations_path: given.facts.path,
      annotations_sha256: given.facts.sha256,
      benchmark_family: given.family ?? null,
    }),
    answer_format: rules.parseAnswer ? "custom" : rules.answerFormat,
    axes: rules.axes,
    ...recordedCoordinates(rules),
    round_clicks: alwaysRounds(recorded.method) || Boolean(rules.roundClicks),
    include_refusal: rules.includeRefusal,
    run_id: undefined, // --resume must not take it for a run
  };
}

export function listUnanswered(wanted: readonly AnnotatedSample[], { answers }: Matching): FailedSample[] {
  return wanted.filter(({ index }) => answers[index] === -1).map((sample) => failSample(sample, "It has no response."));
}

export function answersRefusals({ found }: Matching): boolean {
  return found.some((sample) => sample?.target.kind === "refusal");
}
