/** Where our verdicts differ from a file's own, and why. */
import { sort } from "d3-array";
import { contains, type Point, type Target } from "../../geometry/shapes.js";
import { gap, ROUNDING_PIXELS, type Verdict } from "../../scoring/verdict.js";
import { listSome } from "../../support/text.js";
import { counted } from "../../support/units.js";
import type { SampleResult } from "../log.js";
import { storedTarget } from "../stored-run.js";
import { plain } from "./formats/plain.js";
import type { ResultRow } from "./result-file.js";

const CAUSES = {
  only_we_read: "we read an answer, and they did not",
  only_they_read: "they read an answer, and we did not",
  refusal: "the target is absent, or the answer is a refusal",
  rounding: "the two clicks differ only by rounding",
  box_edge: "the click is within a pixel of the target's edge",
  another_click: "they took another click from the response",
  another_target: "their verdict does not follow from their own click, so they had another target",
  unknown: "the file records no click that would tell why",
};
type Cause = keyof typeof CAUSES;

export interface Agreement {
  /** The samples for which the file has a verdict. */
  compared: number;
  /** The file counts so many of those as hits. */
  their_correct: number;
  differ: number;
  /** The commonest first. Each sample is a hit for one side and a miss for the other. */
  causes: { cause: Cause; our_hits: string[]; their_hits: string[] }[];
}

/** How another tool's file was read. */
export interface ResultSource {
  format: string;
  /** Whether the responses were read again, or the clicks that the file records were judged. */
  clicks: "responses" | "file";
  /** The same in a sentence. */
  reading: string;
  /** It is null where the file has no verdicts of its own. */
  verdicts: Agreement | null;
}

const MOST_IDS = 5;

function isAtEdge(target: Target, [x, y]: Point): boolean {
  const around = [-1, 0, 1].flatMap((dx) => [-1, 0, 1].map((dy) => contains(target, [x + dx, y + dy])));
  return new Set(around).size > 1;
}

function findCause(
  target: Target,
  { predicted_click: ours, error_msg }: Verdict,
  { click, isCorrect }: ResultRow,
): Cause {
  if (error_msg !== null && click !== null) return "only_they_read";
  if (!ours || target.kind === "refusal") return "refusal";
  if (click === undefined) return isAtEdge(target, ours) ? "box_edge" : "unknown";
  if (click === null && isCorrect) return "another_target";
  if (click === null || click.every((value) => value < 0)) return "only_we_read";
  if (contains(target, click) !== isCorrect) return isAtEdge(target, click) ? "box_edge" : "another_target";
  return gap(ours, click) < ROUNDING_PIXELS ? "rounding" : "another_click";
}

export class AgreementTally {
  private readonly counts = { compared: 0, their_correct: 0, differ: 0 };
  private readonly causes = new Map<Cause, Agreement["causes"][number]>();

  /** A file's verdicts are those of single responses, so each answer is compared by itself. */
  add(result: SampleResult, row: ResultRow): SampleResult {
    for (const [index, ours] of (result.answers ?? [result]).entries()) {
      const theirs = index === 0 ? row : row.others?.[index - 1];
      if (theirs?.isCorrect === undefined) continue;
      this.counts.compared += 1;
      this.counts.their_correct += Number(theirs.isCorrect);
      if (ours.is_correct === theirs.isCorrect) continue;
      this.counts.differ += 1;
      const cause = findCause(storedTarget(result), ours, theirs);
      const ids = this.causes.get(cause) ?? { cause, our_hits: [], their_hits: [] };
      this.causes.set(cause, ids);
      (ours.is_correct ? ids.our_hits : ids.their_hits).push(result.id);
    }
    return result;
  }

  get total(): Agreement | null {
    const causes = sort(this.causes.values(), ({ our_hits, their_hits }) => -our_hits.length - their_hits.length);
    return this.counts.compared > 0 ? { ...this.counts, causes } : null;
  }
}

/** Plain rows are read just as the flags say, which needs no telling. */
export function sourceLines(source: ResultSource | undefined): string[] {
  if (!source) return [];
  const { format, reading, verdicts } = source;
  return [
    ...(format === plain.title ? [] : [`Taken for ${format}. ${reading}`]),
    ...(verdicts ? agreementLines(verdicts) : []),
  ];
}

/** A sentence on the whole, and one for each cause. */
function agreementLines({ compared, their_correct, differ, causes }: Agreement): string[] {
  const side = (whose: string, ids: readonly string[]): string[] =>
    ids.length > 0 ? [`${counted(ids.length, "hit")} only for ${whose} (${listSome(ids, MOST_IDS)})`] : [];
  return [
    `The file's own verdicts give ${their_correct} of ${compared}, and ours ${differ ? `differ on ${differ}` : "agree on all"}.`,
    ...causes.map(
      ({ cause, our_hits, their_hits }) =>
        `${[...side("us", our_hits), ...side("them", their_hits)].join(" and ")}: ${CAUSES[cause]}.`,
    ),
  ];
}
