/** Scores the answers under other flags, just as those flags would, to see whether some fit them far better. */
import { greatest, mean, median, sort } from "d3-array";
import { cornersIn } from "../../datasets/rows/raw-target.js";
import {
  findBounds,
  listCorners,
  type Point,
  type Prediction,
  type Size,
  type Target,
  toSize,
} from "../../geometry/shapes.js";
import type { AnswerFormat, ParsedAnswer } from "../../grounding/answer-formats.js";
import { type AnswerRules, parseResponse, toPrediction } from "../../grounding/answers.js";
import { type Axes, inOrder } from "../../grounding/axes.js";
import { COORDINATE_NAMES, COORDINATES, type Coordinates, resolveCoordinates } from "../../grounding/coordinates.js";
import type { BoxFormat } from "../../options/names.js";
import { isBeyondChance } from "../../scoring/chance.js";
import { mcnemarP } from "../../scoring/statistics.js";
import { judge, type Verdict } from "../../scoring/verdict.js";
import { type Finding, finding, type InvalidatingCode } from "../../support/findings.js";
import { percent } from "../../support/units.js";
import { isFirstCorrect, passesIn } from "../logged-answers.js";
import type { LoggedSample } from "../reading/stored-log.js";
import { storedTarget } from "../stored-run.js";

export interface Resizing {
  flags: string;
  resize(size: Size): Size;
}

export interface Circumstances {
  /** The annotations' boxes were read in this way, if that is known. */
  boxFormat?: BoxFormat;
  /** The flags that give `score` those annotations. Unset if there are none. */
  annotations?: string[];
  /** Other sizes that the model may have seen, where nothing records which it did. */
  resizings?: readonly Resizing[];
  /** The server could not be probed for a second resize. */
  mayBeResized?: boolean;
  /** Has the last word on a verdict. */
  overrule?(verdict: Verdict, id: string): Verdict;
}

interface Trial {
  answerFormat: AnswerFormat;
  axes?: Axes;
  coordinates: Coordinates;
  resizing?: Resizing;
  /** Multiplies each click. */
  scale?: number;
  readTarget(sample: LoggedSample): Target;
}

/** One setting that is not the run's. */
interface Change {
  code: InvalidatingCode;
  how: string;
  /** These are to be added to the command as it is. */
  flags: string;
  /** The remedy takes the place of the flags, where none mends it. */
  remedy?: string;
  /** These are for `score` on the log, where that can make the change. */
  rescore?: string[];
  to: Partial<Trial>;
}

const FEWEST_SAMPLES = 3;
const MOSTLY = 0.75;
/** The best changes are chosen on about this many, and then scored on all. */
const TRIED_SAMPLES = 2000;
/** A change that loses hits on about this many is not tried further. */
const SIFTED_SAMPLES = 200;

export function betterReading(samples: readonly LoggedSample[], rules: AnswerRules, given: Circumstances): Finding[] {
  const { overrule = (verdict) => verdict } = given;
  const own = { ...rules, coordinates: resolveCoordinates(rules), readTarget: storedTarget };
  const makeTrial = (changes: readonly Change[]): Trial => Object.assign({ ...own }, ...changes.map(({ to }) => to));
  const predict = predictor(rules);
  const judgeAll = (trial: Trial, some: readonly LoggedSample[]): boolean[] =>
    some.map(
      (sample) => overrule(judge(predict(trial, sample, sample), trial.readTarget(sample)), sample.id ?? "").is_correct,
    );

  const [sifted, tried] = [spreadOver(samples, SIFTED_SAMPLES), spreadOver(samples, TRIED_SAMPLES)];
  const candidates = candidatesFor(samples, rules, given);
  const toMatch = countHits(sifted.map(isFirstCorrect));
  const promising = candidates.filter((one) => countHits(judgeAll(makeTrial(one), sifted)) >= toMatch);
  // The first of equals wins.
  const changes = greatest(promising, (one) => countHits(judgeAll(makeTrial(one), tried)));
  if (!changes) return [];
  const trial = makeTrial(changes);
  const [hits, now] = [judgeAll(trial, samples), samples.map(isFirstCorrect)];
  if (!isFarBetter(hits, now)) return [];

  const hasCrops = samples.some((sample) => passesIn(sample).length > 1);
  const how = `${hasCrops ? "only the first answers, and " : ""}${changes.map((change) => change.how).join(" and ")}`;
  const [better, worse] = [hits, now].map((some) => percent(countHits(some) / samples.length));
  const message = `With ${how}, this would score ${better}, not ${worse}.`;
  const remedy = changes[0]?.remedy ?? `If that is right, pass ${changes.map(({ flags }) => flags).join(" ")}.`;
  const shots = tried.map((sample) => ({
    image: sample.img_filename,
    size: toSize(sample.original_resolution),
    target: trial.readTarget(sample),
    sample,
  }));
  const ifRight = remedy.startsWith("If ") ? remedy : `If it is not chance: ${remedy}`;
  if (!isBeyondChance(shots, (of, on) => predict(trial, of.sample, on.sample), candidates.length))
    return [finding("chance-fit", `${message} So few or so alike answers could fit by chance.`, ifRight)];
  const { code } = changes[0] as Change;
  // A crop follows from the first click, so another click needs another run. No command has a program's parser.
  const isEnough =
    changes.every(({ rescore }) => rescore) && (!hasCrops || code === "other-box-format") && !rules.parseAnswer;
  const rescore = isEnough ? changes.flatMap((change) => change.rescore ?? []) : undefined;
  return [{ ...finding(code, message, remedy), ...(rescore && { rescore }) }];
}

/** Places the answer `of` one sample `on` the screenshot of another, or its own. It parses each once for a format. */
function predictor(rules: AnswerRules): (trial: Trial, of: LoggedSample, on: LoggedSample) => Prediction {
  const parsed = { gelato: new Map<LoggedSample, ParsedAnswer>(), auto: new Map<LoggedSample, ParsedAnswer>() };
  return ({ answerFormat, axes, coordinates, resizing, scale = 1 }, of, on) => {
    const reading =
      parsed[answerFormat].get(of) ??
      parseResponse(of.response, { ...rules, answerFormat, axes: "xy" }, of.finish_reason);
    if (parsed[answerFormat].size < 2 * TRIED_SAMPLES) parsed[answerFormat].set(of, reading);
    const size = toSize(on.original_resolution);
    const seen = resizing?.resize(size) ?? toSize(on.resized_resolution);
    const prediction = toPrediction(inOrder(reading, axes), { coordinates }, size, seen);
    if (prediction.kind !== "click" || scale === 1) return prediction;
    return { kind: "click", point: [prediction.point[0] * scale, prediction.point[1] * scale] };
  };
}

function spreadOver(samples: readonly LoggedSample[], most: number): LoggedSample[] {
  const stride = Math.ceil(samples.length / most) | 1;
  return samples.filter((_, index) => index % stride === 0);
}

function countHits(hits: readonly boolean[]): number {
  return hits.filter(Boolean).length;
}

/** The gain must be half again, or significant: two kinds of pixels differ only on screenshots that were resized. */
function isFarBetter(hits: readonly boolean[], now: readonly boolean[]): boolean {
  const gained = hits.filter((hit, index) => hit && !now[index]).length;
  const gain = countHits(hits) - countHits(now);
  if (gain >= Math.max(FEWEST_SAMPLES, 0.1 * now.length, countHits(now) / 2)) return true;
  return gain >= 0.02 * now.length && mcnemarP(gained, gained - gain) < 1e-4;
}

/** Every combination of axes, format and unit, and each change of boxes or scale by itself. Those with fewer changes come first. */
function candidatesFor(samples: readonly LoggedSample[], rules: AnswerRules, given: Circumstances): Change[][] {
  const kinds = [otherAxes(rules), otherFormats(rules), otherUnits(rules, given)];
  const combinations = kinds.reduce<Change[][]>(
    (lists, changes) => lists.flatMap((list) => [list, ...changes.map((change) => [...list, change])]),
    [[]],
  );
  const alone = (changes: Change[]): Change[][] => changes.map((change) => [change]);
  const all = sort([...combinations.slice(1), ...alone(otherBoxes(samples, given))], ({ length }) => length);
  // Scales come last, since another unit may come to the same, and is the likelier cause.
  return [...all, ...alone(otherScales(samples, rules, given))];
}

function byFlag(code: InvalidatingCode, how: string, flags: string, to: Change["to"]): Change {
  return { code, how, flags, rescore: flags.split(" "), to };
}

function otherAxes({ axes = "xy" }: AnswerRules): Change[] {
  return (["xy", "yx"] as const)
    .filter((other) => other !== axes)
    .map((other) => byFlag("other-axes", `the axes read with ${other[0]} first`, `--axes ${other}`, { axes: other }));
}

function otherFormats({ answerFormat, parseAnswer }: AnswerRules): Change[] {
  if (parseAnswer) return [];
  const [other, how] =
    answerFormat === "gelato"
      ? (["auto", "answers read in any model's format"] as const)
      : (["gelato", "each answer's first (x,y)"] as const);
  return [byFlag("other-answer-format", how, `--answer-format ${other}`, { answerFormat: other })];
}

function flagsFor(wanted: Coordinates, { coordinates, pixelSpaceOutput }: AnswerRules): string {
  if (!coordinates && wanted === "resized") return "--pixel-space-output";
  if (!coordinates && wanted === "thousandths") return "--no-pixel-space-output";
  return `${pixelSpaceOutput && wanted !== "resized" ? "--no-pixel-space-output " : ""}--coordinates ${wanted}`;
}

function otherUnits(rules: AnswerRules, { resizings = [] }: Circumstances): Change[] {
  const changeTo = (coordinates: Coordinates): Change => ({
    code: "other-unit",
    how: `answers read as ${COORDINATE_NAMES[coordinates]}`,
    flags: flagsFor(coordinates, rules),
    rescore: ["--coordinates", coordinates],
    to: { coordinates },
  });
  const { code, how, flags, to } = changeTo("resized");
  return [
    ...COORDINATES.filter((unit) => unit !== resolveCoordinates(rules)).map(changeTo),
    ...resizings.map((resizing) => ({ code, how, flags: `${flags} ${resizing.flags}`, to: { ...to, resizing } })),
  ];
}

function otherBoxes(samples: readonly LoggedSample[], { boxFormat, annotations }: Circumstances): Change[] {
  if (!boxFormat?.startsWith("xyxy") || !samples.every(fitsAsXywh)) return [];
  const flags = ["--box-format", boxFormat.replace("xyxy", "xywh")];
  const readTarget = (sample: LoggedSample): Target =>
    sample.box_type === "bbox" ? { kind: "box", box: cornersIn(sample.bbox, "xywh") } : storedTarget(sample);
  // The same numbers make a larger box as a size, which catches near misses. Those still gather around the true one.
  const caught = listAims(samples).filter(
    ({ sample, click }) => judge({ kind: "click", point: click }, readTarget(sample)).is_correct,
  );
  const isNearer = ({ sample, click, centre }: Aim): number =>
    Number(distance(click, findCentre(readTarget(sample))) <= distance(click, centre));
  if ((mean(caught, isNearer) ?? 0) < MOSTLY) return [];
  const how = "boxes read as x, y, width and height";
  const rescore = annotations && [...annotations, ...flags];
  return [{ code: "other-box-format", how, flags: flags.join(" "), rescore, to: { readTarget } }];
}

/** Corners misread as a size make huge boxes, which catch clicks by luck but run off the screenshot. */
function fitsAsXywh({ box_type, bbox, original_resolution }: LoggedSample): boolean {
  const [, , right, bottom] = cornersIn(bbox, "xywh");
  return box_type !== "bbox" || (right <= 1.01 * original_resolution[0] && bottom <= 1.01 * original_resolution[1]);
}

/** Screenshots of a high-density display are twice the size of its points, in which boxes are often given. */
function otherScales(samples: readonly LoggedSample[], rules: AnswerRules, { mayBeResized }: Circumstances): Change[] {
  const by = (code: InvalidatingCode, scale: number, remedy: string): Change => ({
    ...{ code, how: `the clicks scaled by ${Number(scale.toFixed(2))}`, flags: "", remedy },
    to: { scale },
  });
  const ofImages = [0.5, 2].map((scale) =>
    by("image-sizes", scale, "The boxes seem to be for images of another size. Give those with --images-dir."),
  );
  if (!mayBeResized || resolveCoordinates(rules) !== "resized") return ofImages;
  const fitted = median(listAims(samples), ({ click, centre }) => Math.hypot(...centre) / Math.hypot(...click)) ?? 1;
  const remedy = "The server seems to resize the images again. Raise its limit, or lower --max-pixels.";
  return Number.isFinite(fitted) ? [by("server-resizes", fitted, remedy), ...ofImages] : ofImages;
}

interface Aim {
  sample: LoggedSample;
  click: Point;
  centre: Point;
}

/** The first clicks, with the centres of their targets. */
function listAims(samples: readonly LoggedSample[]): Aim[] {
  return samples.flatMap((sample) => {
    const [click, target] = [passesIn(sample)[0]?.predicted_click, storedTarget(sample)];
    return click && target.kind !== "refusal" ? { sample, click, centre: findCentre(target) } : [];
  });
}

function findCentre(target: Target): Point {
  const [left, top, right, bottom] = findBounds(listCorners(target));
  return [(left + right) / 2, (top + bottom) / 2];
}

function distance(a: Point, b: Point): number {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
