/** Diagnoses what was stored without a diagnosis: journals, and the logs of the Python script and of early releases. */
import { z } from "zod";
import { ANSWER_FORMATS } from "../../grounding/answer-formats.js";
import { AXES } from "../../grounding/axes.js";
import { COORDINATES } from "../../grounding/coordinates.js";
import { type Finding, invalidates } from "../../support/findings.js";
import type { LoggedSample, RunReader } from "../reading/stored-log.js";
import { findingsOfLog } from "../validity.js";
import { DIAGNOSED_LETTERS, DIAGNOSED_SAMPLES, weigh } from "./diagnosis.js";
import { betterReading } from "./other-readings.js";

/** A program's own parser is not at hand, and another tool's clicks need not follow from its responses. */
const recordedRules = z.object({
  answer_format: z.enum(ANSWER_FORMATS).default("gelato"),
  axes: z.enum(AXES).optional(),
  coordinates: z.enum(COORDINATES).optional(),
  pixel_space_output: z.boolean(),
  include_refusal: z.boolean().default(false),
  thinking: z.boolean().nullish(),
  result_format: z.undefined().optional(),
});

/** Gives the run's own findings. If it has had no diagnosis, one of its first samples may add some that invalidate it. */
export async function findingsOfRun(run: RunReader): Promise<Finding[]> {
  const { summary } = run;
  const isDiagnosed = summary.findings !== undefined && summary.why_not_official !== "unfinished";
  const logged = isDiagnosed ? undefined : recordedRules.safeParse(summary.metadata).data;
  if (!logged) return findingsOfLog(summary);
  const samples: LoggedSample[] = [];
  let letters = 0;
  for await (const batch of run.samples()) {
    for (const sample of batch) letters += weigh(sample);
    if (samples.push(...batch) >= DIAGNOSED_SAMPLES || letters > DIAGNOSED_LETTERS) break;
  }
  const { answer_format, axes, coordinates, pixel_space_output, include_refusal, thinking } = logged;
  const rules = {
    ...{ answerFormat: answer_format, axes, coordinates, pixelSpaceOutput: pixel_space_output },
    ...{ includeRefusal: include_refusal, thinking: thinking ?? undefined },
  };
  const better = betterReading(samples.slice(0, DIAGNOSED_SAMPLES), rules, {});
  return [...findingsOfLog(summary), ...better.filter(invalidates)];
}
