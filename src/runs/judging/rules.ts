import type { z } from "zod";
import { ANSWER_FORMATS, type AnswerFormat } from "../../grounding/answer-formats.js";
import type { AnswerParser } from "../../grounding/answers.js";
import { usualAxes } from "../../grounding/axes.js";
import { type CoordinateOptions, resolveCoordinates } from "../../grounding/coordinates.js";
import { SCRIPT_MODES } from "../../grounding/prompt-modes.js";
import type { Rules } from "../../methods/passes.js";
import { loggedMethod } from "../../methods/registry.js";
import type { scoreOptions } from "../../options/schemas.js";
import { optionError } from "../../support/errors.js";
import type { Metadata } from "../log.js";
import { recordedOptions } from "../run-spec.js";

export type ScoreSettings = z.output<typeof scoreOptions> & { parseAnswer?: AnswerParser };

/** The flags win over what `file` records. `answersRefusals` tells whether a refusal sample has a response. */
export function chooseRules(
  settings: ScoreSettings,
  recorded: Partial<Metadata>,
  answersRefusals: boolean,
  file: string,
): Rules {
  const { parseAnswer, answerFormat, includeRefusal } = settings;
  if (recorded.answer_format?.startsWith("custom") && !parseAnswer && !answerFormat) {
    const fault = `The answers in ${file} were read by a program's own parser`;
    throw optionError(`${fault}. Give it to score() as parseAnswer, or choose an --answer-format.`, "answer-format");
  }
  return {
    ...recordedOptions(recorded),
    ...coordinateOptions(settings, recorded),
    parseAnswer,
    answerFormat: answerFormat ?? recordedFormat(recorded),
    axes: settings.axes ?? recorded.axes ?? usualAxes(recorded.model_name ?? recorded.model_path),
    roundClicks: settings.roundClicks ?? recorded.round_clicks ?? undefined,
    includeRefusal: includeRefusal ?? recorded.include_refusal ?? answersRefusals,
  };
}

/** Gives what a file records, with the answers and the method that `score` is told. */
export function withAnswerCount(
  recorded: Partial<Metadata>,
  { answers, method }: ScoreSettings,
  path: string,
): Partial<Metadata> {
  const now = { ...recorded, ...(answers && { answers }), ...(method && { method }) };
  if (method && loggedMethod(recorded))
    throw optionError(`--method vote is among answers on the whole screenshot, but ${path} has a zoom's.`, "method");
  if ((method ?? answers) && now.method === "vote" && (now.answers ?? 1) < 2) {
    const remedy = "Sample them with --answers, or for a file of responses say with --answers how many it has";
    throw optionError(`--method vote needs two answers or more for each sample. ${remedy}.`, "method", "answers");
  }
  return now;
}

/** The Python script's logs name only their prompt. */
function recordedFormat({ answer_format, prompt_mode = "" }: Partial<Metadata>): AnswerFormat {
  const usual = SCRIPT_MODES.includes(prompt_mode) ? "gelato" : "auto";
  return ANSWER_FORMATS.find((format) => format === answer_format) ?? usual;
}

/** Either flag wins over the log. */
function coordinateOptions(
  { coordinates, pixelSpaceOutput }: ScoreSettings,
  recorded: Partial<Metadata>,
): CoordinateOptions {
  if (coordinates !== undefined || pixelSpaceOutput !== undefined) return { coordinates, pixelSpaceOutput };
  const logged = resolveCoordinates({
    coordinates: recorded.coordinates,
    pixelSpaceOutput: recorded.pixel_space_output,
  });
  const isPythons = logged === "resized" || logged === "thousandths";
  return { coordinates: isPythons ? undefined : logged, pixelSpaceOutput: logged === "resized" };
}
