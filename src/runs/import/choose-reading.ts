/** Tells how a file's responses were meant, by which reading gives the clicks that the file records. */
import { greatest } from "d3-array";
import type { Size } from "../../geometry/shapes.js";
import { parseResponse } from "../../grounding/answers.js";
import { COORDINATE_NAMES, COORDINATES, isFraction, resolveCoordinates } from "../../grounding/coordinates.js";
import { decide, readPasses } from "../../methods/passes.js";
import { gap, ROUNDING_PIXELS } from "../../scoring/verdict.js";
import type { ScoreSettings } from "../judging/rules.js";
import type { ResultRow } from "./result-file.js";
import { isUnreadPass, makePasses, NO_SIZE, otherResizings, type RowReading } from "./row-passes.js";

export interface Shown {
  row: ResultRow;
  size: Size;
}

export interface Choice extends RowReading {
  /** Says what was taken and why, given the number of rows that `counts` holds for. */
  explain(count: number): string;
  /** It is asked as each row is judged, which saves parsing the response again. */
  counts?(one: Shown): boolean;
}

type Candidate = RowReading & { flags?: string };

/** It counts among the rows for which the file records a click. */
interface Fit {
  read: number;
  near: number;
  exact: number;
}

/** Candidates are compared on about the first number of rows, and the best is checked on about the second. */
const [TRIED_ROWS, CHECKED_ROWS] = [200, 5000];
/** Two parsers disagree on a rare response. More clicks than this that lie elsewhere come from a further pass. */
const MOST_ELSEWHERE = 0.02;
/** Some tools save two decimals. */
const SAME_PIXELS = 0.011;

const DOUBTS =
  "They may answer a crop that the file does not record, or be pixels under a budget that --max-pixels and --model-type must give";

/** Any unit but percent gives way to numbers between 0 and 1. */
function withoutClicks(base: RowReading): Choice {
  const { rules } = base;
  const note = (count: number): string => ` The ${count} with numbers between 0 and 1 are read as fractions.`;
  const counts = ({ row }: Shown): boolean => {
    const { answer } = parseResponse(row.response, rules, row.finish_reason);
    return typeof answer === "object" && isFraction(answer);
  };
  return {
    ...base,
    ownClicks: false,
    ...(!["fraction", "percent"].includes(resolveCoordinates(rules)) && { counts }),
    explain: (count) => `${readAs(base)}.${count > 0 ? note(count) : ""}`,
  };
}

function spread(shown: readonly Shown[], most: number): Shown[] {
  const stride = Math.ceil(shown.length / most);
  return shown.filter((_, index) => index % stride === 0);
}

function measureFit(shown: readonly Shown[], reading: RowReading): Fit {
  const gaps = shown.flatMap(({ row, size }) => {
    const passes = makePasses(row, size, reading);
    const { prediction } = decide(passes, readPasses(passes, reading.rules));
    return prediction.kind === "click" && row.click ? gap(prediction.point, row.click) : [];
  });
  const within = (pixels: number): number => gaps.filter((one) => one < pixels).length;
  return { read: gaps.length, near: within(ROUNDING_PIXELS), exact: within(SAME_PIXELS) };
}

function chooseBest(candidates: readonly Candidate[], shown: readonly Shown[]): Candidate {
  const tried = spread(shown, TRIED_ROWS);
  // The first of equals wins.
  return greatest(candidates, (candidate) => {
    const { near, exact } = measureFit(tried, candidate);
    return near + exact / (tried.length + 1);
  }) as Candidate;
}

function inEachUnit(base: RowReading, settings: ScoreSettings): Candidate[] {
  const units = COORDINATES.map((coordinates) => ({
    ...base,
    rules: { ...base.rules, coordinates, pixelSpaceOutput: undefined },
  }));
  const resized = units.find(({ rules }) => rules.coordinates === "resized") as RowReading;
  const budgets = otherResizings(settings).map((resizing) => ({ ...resized, ...resizing }));
  // Where no image was resized, pixels of the file are the simpler way to say it.
  return [base, ...units.filter((unit) => unit !== resized), resized, ...budgets];
}

/** A tool that cuts its clicks off, where we would round, matches half of them by chance. */
function withRounding(unit: Candidate, shown: readonly Shown[]): Candidate {
  const rounding = (roundClicks: boolean): Candidate => ({ ...unit, rules: { ...unit.rules, roundClicks } });
  const [plain, rounded] = [rounding(false), rounding(true)];
  const { near, exact } = measureFit(shown, rounded);
  return exact >= (1 - MOST_ELSEWHERE) * near && exact > measureFit(shown, plain).exact ? rounded : plain;
}

function readAs({ rules, flags, method }: Candidate): string {
  const unit = `${COORDINATE_NAMES[resolveCoordinates(rules)]}${flags ? ` (${flags})` : ""}`;
  return `Its responses are read as ${unit}, with clicks ${(method?.roundsPasses ?? rules.roundClicks) ? "rounded to whole pixels" : "not rounded"}`;
}

/** `base` is what the flags and the format say. With its `ownClicks`, the responses only confirm the file's clicks. */
export function chooseReading(all: readonly Shown[], base: RowReading, settings: ScoreSettings): Choice {
  const own = (why: string): Choice => ({
    ...base,
    ownClicks: true,
    explain: () => `Its own clicks are judged${why}.`,
  });
  if (all.every(({ row }) => row.click === undefined)) return withoutClicks(base);
  if (all.some(({ size }) => size === NO_SIZE))
    return own(
      base.ownClicks ? "" : ", since it gives no image sizes. To read its responses, pass --json-file or --images-dir",
    );

  const asked = { ...base, ownClicks: false };
  // Tools write a refusal, and some a failure, as a negative click.
  const hasClick = ({ row }: Shown): boolean =>
    !!row.click?.some((value) => value >= 0) && !isUnreadPass(row, base.method);
  const clicked = all.filter(hasClick);
  if (clicked.length === 0) return base.ownClicks ? own("") : { ...asked, explain: () => `${readAs(asked)}.` };
  const shown = spread(clicked, CHECKED_ROWS);
  const isSound = (reading: RowReading): boolean => {
    const { read, near } = measureFit(shown, reading);
    return 2 * read >= shown.length && read - near <= MOST_ELSEWHERE * read;
  };
  const likeliest = chooseBest(inEachUnit(asked, settings), shown);
  const anyModel: RowReading = { ...asked, rules: { ...asked.rules, answerFormat: "auto", parseAnswer: undefined } };
  if (!isSound(likeliest) && !isSound(chooseBest(inEachUnit(anyModel, settings), shown))) {
    if (measureFit(shown, anyModel).read === 0) return own(", since it has no response that can be read");
    const given = `only ${measureFit(clicked, likeliest).near} of its ${clicked.length} clicks under the best reading`;
    return own(`, since its responses give ${given}. ${DOUBTS}`);
  }
  const hasUnit = settings.coordinates !== undefined || settings.pixelSpaceOutput !== undefined;
  const unit = hasUnit && resolveCoordinates(likeliest.rules) !== resolveCoordinates(asked.rules) ? asked : likeliest;
  const chosen = settings.roundClicks === undefined ? withRounding(unit, shown) : unit;
  if (base.ownClicks) return { ...chosen, ownClicks: true, explain: own("").explain };
  return {
    ...chosen,
    counts: (one) => hasClick(one) && measureFit([one], chosen).exact > 0,
    explain: (count) => `${readAs(chosen)}, which gives ${count} of its ${clicked.length} clicks exactly.`,
  };
}
