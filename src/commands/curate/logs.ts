/** Reads a log or a journal of any size into a store of verdicts. */
import { z } from "zod";
import type { Misfires } from "../../analysis/curation.js";
import { type Box, isInverted, isUnderAPixel, liesOutside, toSize } from "../../geometry/shapes.js";
import { BOX_FORMATS, LANGUAGES } from "../../options/names.js";
import type { SampleResult } from "../../runs/log.js";
import { countAnswers, hitsOf } from "../../runs/logged-answers.js";
import type { LoggedSample, RunReader } from "../../runs/read-run.js";
import type { ResultStore } from "../../runs/result-store.js";
import { GelatoError } from "../../support/errors.js";
import { conform } from "../../support/json.js";

/** These say how the run read and chose its rows. */
const loggedSettings = z
  .object({
    annotations_path: z.string(),
    annotations_sha256: z.string(),
    images_dir: z.string().nullable(),
    box_format: z.enum(BOX_FORMATS),
    language: z.enum(LANGUAGES),
    field: z.array(z.string()),
    instruction_only: z.boolean(),
    group_by: z.array(z.string()),
    method: z.string().nullable(),
    filter: z.array(z.string()),
    max_samples: z.int().nullable(),
  })
  .partial();

export interface Verdicts {
  path: string;
  settings: z.infer<typeof loggedSettings>;
  /** A result has only its question and its verdict, and has no `hits` if no model can hit its target. */
  store: ResultStore;
  failedIds: Set<string>;
  mostAnswers: number;
  isJournal: boolean;
  misfires: Misfires;
}

/** A size of zero is one that the log does not know. */
function hasBadTarget({ box_type, bbox, original_resolution }: LoggedSample): boolean {
  const [box, size] = [bbox as Box, toSize(original_resolution)];
  return box_type === "bbox" && (isInverted(box) || isUnderAPixel(box) || (size.width > 0 && liesOutside(box, size)));
}

/** `store` starts empty. */
export async function readVerdicts(run: RunReader, store: ResultStore): Promise<Verdicts> {
  const { path, summary } = run;
  const { metadata: settings } = conform(summary, z.object({ metadata: loggedSettings }), path, "INVALID_INPUT");
  const misfires = { samples: 0, noClick: 0, cutOff: 0 };
  let mostAnswers = 1;
  for await (const samples of run.samples()) {
    for (const sample of samples) {
      const { id, instruction, img_filename, bbox, is_correct } = sample;
      misfires.samples += 1;
      if (id === undefined) {
        const remedy = "Give the file to gelato-eval score with --json-file and --json, and use that log";
        throw new GelatoError("INVALID_INPUT", `Sample ${misfires.samples} of ${path} has no id. ${remedy}.`);
      }
      mostAnswers = Math.max(mostAnswers, countAnswers(sample));
      const unread = (sample.answers ?? [sample]).filter(({ error_msg }) => error_msg);
      misfires.noClick += Number(unread.length > 0);
      misfires.cutOff += Number(unread.some(({ finish_reason }) => finish_reason === "length"));
      const hits = hasBadTarget(sample) ? undefined : hitsOf(sample);
      store.append({ benchmark: 0, result: { id, instruction, img_filename, bbox, is_correct, hits } as SampleResult });
    }
  }
  const failedIds = new Set(summary.failed.map(({ id }) => id));
  for (const id of failedIds) store.delete(id);
  return { path, settings, store, failedIds, mostAnswers, isJournal: run.kind === "journal", misfires };
}
