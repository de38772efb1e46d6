/** Judges the rows of another tool's file. */
import { join, parse } from "node:path";
import type { Size } from "../../geometry/shapes.js";
import { readAnswer } from "../../grounding/answers.js";
import type { Passes } from "../../methods/passes.js";
import { loggedMethod } from "../../methods/registry.js";
import { splitIntoChunks } from "../../support/chunks.js";
import { GelatoError } from "../../support/errors.js";
import { type Finding, finding } from "../../support/findings.js";
import { listSome } from "../../support/text.js";
import { counted } from "../../support/units.js";
import { type AnnotatedSample, type Annotations, chooseSamples, readAnnotations } from "../judging/annotations.js";
import { annotationFlags } from "../judging/diagnosis.js";
import { findOtherInstructions, type Matching, matchAnswers } from "../judging/matching.js";
import { judgeSample } from "../judging/results.js";
import { chooseRules, type ScoreSettings, withAnswerCount } from "../judging/rules.js";
import {
  answersRefusals,
  type Destination,
  type JudgedRun,
  listUnanswered,
  Scorer,
  updateMetadata,
} from "../judging/scorer.js";
import type { Metadata, SampleResult } from "../log.js";
import { AgreementTally, type ResultSource } from "./agreement.js";
import { chooseReading } from "./choose-reading.js";
import { plain } from "./formats/plain.js";
import { openOwnAnnotations } from "./own-annotations.js";
import type { ResultFile, ResultRow } from "./result-file.js";
import { isUnreadPass, makePasses, makeResizer, NO_SIZE, otherResizings, type RowReading } from "./row-passes.js";

interface Answered {
  sample: AnnotatedSample;
  row: ResultRow;
  size: Size;
}

const BATCH_ROWS = 100;

/** With `ownClicks`, a click that the file records is judged in place of its response. */
export async function judgeRows(
  file: ResultFile,
  given: Annotations | undefined,
  settings: ScoreSettings,
  destination: Destination,
  ownClicks = false,
): Promise<JudgedRun<{ source: ResultSource }>> {
  const { path, format, rows } = file;
  // In `report`, --images-dir may be meant for another of the files.
  const needsImages = settings.imagesDir !== undefined && !ownClicks;
  const annotations =
    given ??
    (await readAnnotations(await openOwnAnnotations(file, settings), {
      ...destination,
      filter: settings.filter,
      needsImages,
    }));
  const { facts, samples, family } = annotations;
  const matching = given ? matchAnswers(rows, samples, format.ids) : matchAnswers(samples, samples, "decide");
  const stored: Partial<Metadata> = {
    model_path: format === plain && !ownClicks ? parse(path).name : join(parse(path).dir, parse(path).name),
    ...file.recorded,
    ...(rows.some(({ zoom }) => zoom) && { method: "zoom-in" }),
  };
  const recorded = withAnswerCount(stored, settings, path);
  const rules = chooseRules(settings, recorded, answersRefusals(matching), path);
  const { wanted, coverage } = chooseSamples(annotations, rules.includeRefusal);
  const base: RowReading = { rules, resize: makeResizer(settings), method: loggedMethod(recorded), ownClicks };
  const answered = inPixels(withSizes(wanted, rows, matching, base, needsImages), path);
  const reading = chooseReading(answered, base, settings);

  const [scorer, agreement] = [new Scorer(recorded, annotations, destination), new AgreementTally()];
  let explained = 0;
  const judge = (one: Answered): SampleResult => {
    explained += Number(reading.counts?.(one) ?? false);
    return agreement.add(judgeRow(one, reading), one.row);
  };
  for (const batch of splitIntoChunks(answered, BATCH_ROWS)) scorer.add(batch.map(judge));

  // A tool leaves out the samples that it failed to ask, so its own rows are known to be whole only by their digest.
  const isWhole = given || annotations.isOfficial || "whyNot" in coverage;
  // The file does not tell what its passes cost.
  const { results_by_pass: _, ...log } = scorer.summarise(
    listUnanswered(wanted, matching),
    isWhole ? coverage : { whyNot: "not known to be whole" },
    {
      dataset: facts.name,
      benchmark_family: family ?? null,
      ...(facts.imagesDir && { images_dir: facts.imagesDir }),
      ...updateMetadata(recorded, reading.rules, given),
      result_format: format.title,
    },
  );
  const { unmatched } = matching;
  const isDiagnosed = !reading.ownClicks && !reading.method && answered.every(({ size }) => size !== NO_SIZE);
  const circumstances = {
    boxFormat: facts.boxFormat,
    annotations: annotationFlags(given?.facts),
    resizings: otherResizings(settings),
  };
  const source: ResultSource = {
    format: format.title,
    clicks: reading.ownClicks ? "file" : "responses",
    reading: reading.explain(explained),
    verdicts: agreement.total,
  };
  const findings = [
    ...file.findings,
    ...(given && (format === plain || unmatched.unknown.length > 0)
      ? findOtherInstructions(
          rows.map((row) => (row.namesInstruction ? row : { id: row.id })),
          given,
        )
      : []),
    ...annotations.findings,
    ...(ownClicks ? [] : findUnaskedCrops(answered, reading)),
    ...(isDiagnosed ? scorer.diagnosed.diagnose({ ...reading.rules, maxNewTokens: undefined }, circumstances) : []),
  ];
  return scorer.conclude({ ...log, unmatched, source }, findings, settings.accept);
}

/** Gives the wanted samples that have a row, in their order. */
function withSizes(
  wanted: readonly AnnotatedSample[],
  rows: readonly ResultRow[],
  { answers }: Matching,
  reading: RowReading,
  needsImages: boolean,
): Answered[] {
  return wanted.flatMap((sample) => {
    const [row, { size, place }] = [rows[answers[sample.index] ?? -1], sample];
    if (!row) return [];
    if (size && !(size instanceof GelatoError)) return { sample, row, size };
    if (!needsImages && ![row, ...(row.others ?? [])].some((one) => needsSize(one, reading)))
      return { sample, row, size: NO_SIZE };
    const remedy = "Pass --images-dir, or --json-file with annotations that do";
    throw size ?? new GelatoError("INVALID_INPUT", `${place} does not give its image's size. ${remedy}.`);
  });
}

/** The file's own click needs none, nor does an answer in the file's pixels. */
function needsSize({ click, response, zoom }: ResultRow, { rules }: RowReading): boolean {
  if (rules.method === "vote") return true; // its squares end at the screenshot's edges
  if (click !== undefined) return false;
  const [small, large] = [1000, 2000].map((side) => {
    const size = { width: side, height: side };
    return JSON.stringify(readAnswer(response, rules, size, { width: 1500, height: 1500 }));
  });
  return zoom !== undefined || small !== large;
}

/** Some scripts save their clicks as fractions of a side. */
function inPixels(answered: Answered[], path: string): Answered[] {
  const has = (test: (value: number) => boolean): boolean => answered.some(({ row }) => row.click?.some(test));
  if (has((value) => value > 1.5) || !has((value) => value > 0 && !Number.isInteger(value))) return answered;
  return answered.map(({ sample, row, size }) => {
    if (size === NO_SIZE) {
      const fault = `The clicks in ${path} are fractions of images whose sizes it does not give`;
      throw new GelatoError("INVALID_INPUT", `${fault}. Pass --json-file or --images-dir.`);
    }
    const scaled = ({ click, others, ...rest }: ResultRow): ResultRow => ({
      ...rest,
      click: click && [click[0] * size.width, click[1] * size.height],
      others: others?.map(scaled),
    });
    return { sample, size, row: scaled(row) };
  });
}

function judgeRow(answered: Answered, reading: RowReading): SampleResult {
  const passes = readRow(answered, reading);
  passes.others = answered.row.others?.map((row) => readRow({ ...answered, row }, reading).passes);
  return judgeSample(answered.sample, passes, reading.rules);
}

function readRow({ sample, row, size }: Answered, reading: RowReading): Passes {
  const passes = makePasses(row, size, reading, sample.place);
  const last = passes.passes.at(-1);
  if (!reading.ownClicks || row.click === undefined) return passes;
  // A refusal is no click. Where the target is absent the tool's verdict tells of one, and elsewhere the response.
  const isRefusal =
    sample.target.kind === "refusal"
      ? row.isCorrect
      : row.click?.every((value) => value < 0) &&
        readAnswer(row.response, reading.rules, size, size).kind === "refusal";
  if (isRefusal && last) last.stated = "refusal";
  return passes;
}

/** Names the rows of a zoomed file in which we would have found a first click, and the tool found none. */
function findUnaskedCrops(answered: readonly Answered[], { method, rules }: RowReading): Finding[] {
  const ids = answered.flatMap(({ sample, row, size }) => {
    const isMiss = !row.zoom && !row.click && isUnreadPass(row, method);
    return isMiss && readAnswer(row.response, rules, size, size).kind === "click" ? sample.id : [];
  });
  if (ids.length === 0) return [];
  const fault = `We can read a first click in ${counted(ids.length, "response")} in which they found none: ${listSome(ids)}.`;
  return [
    finding(
      "imported",
      fault,
      "Such a sample stays a miss, since the file has no answer on the crop around that click.",
    ),
  ];
}
