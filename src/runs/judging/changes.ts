/** Notes what judging a log again changes, which decides how much of the log still holds. */
import { isDeepStrictEqual } from "node:util";
import { breakdownsSchema } from "../../scoring/breakdowns.js";
import { gap, ROUNDING_PIXELS, type Verdict } from "../../scoring/verdict.js";
import { type Finding, type FindingCode, finding } from "../../support/findings.js";
import { counted } from "../../support/units.js";
import type { Log, SampleResult } from "../log.js";
import { passesIn } from "../logged-answers.js";
import type { LoggedSample, RunSummary } from "../reading/stored-log.js";
import { findingsOfLog } from "../validity.js";
import { DIAGNOSIS_CODES } from "./diagnosis.js";

const OF_ANNOTATIONS: readonly string[] = [
  "implausible-boxes",
  "ambiguous-rows",
  "other-instructions",
  "odd-rows",
  "odd-boxes",
  "unofficial-set",
] satisfies FindingCode[];

export class Changes {
  private readonly counts = { leftOut: 0, verdicts: 0, clicks: 0, crops: 0 };
  /** These are the clicks that a log without labels calls misses, by id. */
  private readonly loggedMisses = new Map<string, Verdict["predicted_click"]>();

  /** With `isAnnotated`, the targets have been read anew. */
  constructor(
    private readonly summary: RunSummary,
    private readonly isAnnotated: boolean,
  ) {}

  /** Some of the Python script's logs hold only a polygon's bounds, so for the same click their verdict knows better. */
  readonly overrule = (verdict: Verdict, id: string): Verdict => {
    const miss = verdict.is_correct && this.loggedMisses.get(id);
    return miss && isDeepStrictEqual(verdict.predicted_click, miss) ? { ...verdict, is_correct: false } : verdict;
  };

  leaveOut(): void {
    this.counts.leftOut += 1;
  }

  /** Gives the result, which the log may have overruled. */
  compare(result: SampleResult, logged: LoggedSample): SampleResult {
    if (!this.isAnnotated && !logged.labels && !logged.is_correct) {
      this.loggedMisses.set(result.id, logged.predicted_click);
      result.is_correct = this.overrule(result, result.id).is_correct;
    }
    this.counts.verdicts += Number(result.is_correct !== logged.is_correct);
    this.counts.clicks += Number(!result.predicted_click !== !logged.predicted_click);
    if (result.passes) {
      // A method cuts its crops around the clicks as the run read them.
      const [now, then] = [passesIn(result)[0]?.predicted_click, passesIn(logged)[0]?.predicted_click];
      this.counts.crops += Number(now && then ? gap(now, then) >= ROUNDING_PIXELS : now !== then);
    }
    return result;
  }

  get keptFindings(): Finding[] {
    const { verdicts, clicks, crops } = this.counts;
    const kept = findingsOfLog(this.summary).filter(({ code, severity }) => {
      // The run's diagnosis knew more than its log tells, such as how the boxes were read.
      if (DIAGNOSIS_CODES.includes(code)) return severity === "invalid" && verdicts + clicks + crops === 0;
      return code !== "unmatched" && !(this.isAnnotated && OF_ANNOTATIONS.includes(code));
    });
    const fault = `Under these flags, the first click moves in ${counted(crops, "sample")}, so the method would have asked about other crops.`;
    return crops > 0 ? [...kept, finding("stale-crops", fault, "Run the model again with these flags.")] : kept;
  }

  /** What the run overruled in its inputs is not raised against it again. */
  get accepted(): string[] {
    return findingsOfLog(this.summary)
      .filter(({ accepted, code }) => accepted && !DIAGNOSIS_CODES.includes(code))
      .map(({ code }) => code);
  }

  /** A log's samples have no categories, and the Python script's no labels, but its tables hold while no verdict changes. */
  get keptTables(): Partial<Log> {
    if (this.isAnnotated || this.counts.leftOut + this.counts.verdicts > 0) return {};
    const keys = [...Object.keys(breakdownsSchema.shape), "results_by_category"];
    return Object.fromEntries(keys.flatMap((key) => (this.summary[key] ? [[key, this.summary[key]]] : [])));
  }
}
