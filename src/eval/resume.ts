/** Goes on with a journal. Each stored result is checked against its row and its image before it counts. */
import type { Sample } from "../datasets/sample.js";
import { chooseMethod } from "../methods/registry.js";
import type { RunSettings } from "../options/settings.js";
import { judgeSample, loggedPasses } from "../runs/judging/results.js";
import type { SampleResult } from "../runs/log.js";
import type { JournalEntry } from "../runs/reading/journal-lines.js";
import type { ResultStore } from "../runs/result-store.js";
import { promptDigest, type RunSpec } from "../runs/run-spec.js";
import { GelatoError } from "../support/errors.js";
import { finding, type Notify } from "../support/findings.js";
import { counted } from "../support/units.js";
import type { Task } from "./screenshots.js";

export type Asked = Pick<JournalEntry, "image_checksum" | "prompt_digest">;

/** Says what the model is given, where a result does not. */
export function describeAsked({ prompt }: Sample, checksum: string | undefined): Asked {
  return { image_checksum: checksum, prompt_digest: prompt && promptDigest(prompt) };
}

/** Judges a stored response again, since another parser or a mended target may give it another verdict. */
export function judgeAgain(
  sample: Sample,
  stored: SampleResult,
  settings: RunSettings,
): { result: SampleResult; isSameVerdict: boolean } {
  const result = judgeSample(sample, loggedPasses(stored, chooseMethod(settings)), settings);
  const verdict = ({ is_correct, predicted_click, error_msg, answers }: SampleResult): string =>
    JSON.stringify([
      is_correct,
      predicted_click,
      error_msg,
      answers?.map((one) => [one.is_correct, one.predicted_click]),
    ]);
  return { result, isSameVerdict: verdict(result) === verdict(stored) };
}

export function cannotResume(path: string, why: string, what: string): GelatoError {
  const remedy = `Use the same ${what}, or leave out --resume to start another run`;
  return new GelatoError("CANNOT_RESUME", `Cannot resume ${path}: ${why}. ${remedy}.`);
}

export interface StoredJournal {
  path: string;
  spec: RunSpec;
  /** These say how today's annotations differ, where their file has been edited. */
  edits: string[];
  /** These say why its answers may be another model's, or about other images. */
  doubts: string[];
  /** A sweep asks a changed sample again, where `--resume` refuses. */
  asksAgain: boolean;
}

export class Resumption {
  private found = 0;
  private rejudged = 0;

  constructor(
    readonly journal: StoredJournal,
    private readonly store: ResultStore,
    private readonly settings: RunSettings,
  ) {}

  /** Tells whether the store has a result for this sample that still holds. */
  restore({ benchmark, sample }: Task, asked: Asked): boolean {
    const entry = this.store.get(sample.id, benchmark);
    if (!entry) return false;
    this.found += 1;
    const result = this.isSameQuestion(entry, sample, asked) ? this.bringUpToDate(entry.result, sample) : undefined;
    if (!result) this.store.delete(sample.id, benchmark);
    else if (result !== entry.result) this.store.append({ benchmark, result, ...asked });
    return result !== undefined;
  }

  /** It is called once the first windows have been restored, and before the model loads. */
  announce(notify: Notify): void {
    const { path, edits, doubts } = this.journal;
    // A file that has none of its first rows in common with the journal is another set.
    if (edits.length > 0 && this.found === 0) throw cannotResume(path, edits.join("; "), "settings");
    const kept = counted(this.store.tally.total, "finished sample");
    const again = chooseMethod(this.settings) ? "asked again" : "judged anew";
    const notices = [
      `Resuming ${path}, which has ${kept}.`,
      edits.length > 0 &&
        "The rows have changed since. A finished sample keeps its answer, and is judged by its target as that is now.",
      this.settings.parseAnswer && "A parseAnswer cannot be told from another, so their responses were read again.",
      this.rejudged > 0 && `${counted(this.rejudged, "stored answer")} came to another verdict, and will be ${again}.`,
    ];
    for (const notice of notices) if (notice) notify(notice);
    const remedy = "If those answers may be another model's, or about other images, start again without --resume.";
    for (const doubt of doubts)
      notify(finding("resumed", `The run was resumed with ${kept}, though ${doubt}.`, remedy));
  }

  private isSameQuestion(entry: JournalEntry, sample: Sample, asked: Asked): boolean {
    const { id, instruction, img_filename } = entry.result;
    const differs = (key: keyof Asked): boolean => entry[key] !== undefined && entry[key] !== asked[key];
    const isOtherRow = instruction !== sample.instruction || differs("prompt_digest");
    if (!isOtherRow && !differs("image_checksum")) return true;
    const { path, asksAgain } = this.journal;
    if (asksAgain) return false;
    throw isOtherRow
      ? cannotResume(path, `${sample.place} is not the row that was asked as sample ${id}`, "rows")
      : cannotResume(path, `the image ${img_filename} is not the one that sample ${id} was asked about`, "images");
  }

  /** Gives the stored result itself if nothing in it has changed, and undefined if it must be asked again. */
  private bringUpToDate(stored: SampleResult, sample: Sample): SampleResult | undefined {
    const { result, isSameVerdict } = judgeAgain(sample, stored, this.settings);
    const row = ({ img_filename, bbox, labels, groups }: SampleResult): string =>
      JSON.stringify([img_filename, bbox, labels, groups]);
    if (isSameVerdict) return row(result) === row(stored) ? stored : result;
    this.rejudged += 1;
    // A method's further passes followed from the earlier reading.
    return chooseMethod(this.settings) ? undefined : result;
  }
}
