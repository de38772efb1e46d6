/** What stays in memory of a sample: some 400 bytes, and half of that where another run asked the same. */
import type { Labels } from "../../scoring/labels.js";
import { computeConfidence } from "../../scoring/statistics.js";
import { isFirstCorrect, joinResponses } from "../logged-answers.js";
import type { LoggedSample } from "./stored-log.js";

type Question = "id" | "img_filename" | "instruction" | "bbox" | "box_type" | "polygon_xy" | "labels";
type Verdict = "original_resolution" | "is_correct" | "predicted_click" | "error_msg";

export interface StoredSample extends Pick<LoggedSample, Question | Verdict | "timing_ms"> {
  /** The verdict after the first pass of the first answer. */
  first_is_correct: boolean;
  /** Only a pool with details keeps these two, and `timing_ms`. */
  response?: string;
  confidence?: number;
}

const LONGEST_RESPONSE = 2000;

/** The answer is at the end. The copy lets go of the whole text, which a slice would hold. */
function shorten(response: string): string {
  if (response.length <= LONGEST_RESPONSE) return response;
  return structuredClone(`${response.slice(0, LONGEST_RESPONSE / 4)} […] ${response.slice(-0.75 * LONGEST_RESPONSE)}`);
}

export function haveSameNumbers(a: readonly number[], b: readonly number[]): boolean {
  return a === b || (a.length === b.length && a.every((value, at) => value === b[at]));
}

/** Gives the first value that came with this key. */
export function intern<Key, Value>(known: Map<Key, Value>, key: Key, value: Value): Value {
  const first = known.get(key);
  if (first === undefined) known.set(key, value);
  return first ?? value;
}

/** The runs of one command share whatever their samples have in common. */
export class VerdictPool {
  private readonly labels = new Map<string, Labels>();
  private readonly sizes = new Map<number, LoggedSample["original_resolution"]>();
  private readonly errors = new Map<string, string>();
  /** Runs that begin with one instruction mostly go on alike. */
  private readonly byFirstInstruction = new Map<string, StoredSample[]>();

  constructor(private readonly withDetails = false) {}

  shareLabels(labels: Labels): Labels {
    const { dataset_type, source_file, application, ui_type, data_source, group, platform, split } = labels;
    const key = [dataset_type, source_file, application, ui_type, data_source, group, platform, split].join("\0");
    return intern(this.labels, key, labels);
  }

  /** Has another tool's rows hold the texts of an earlier run that asked the same, and not copies of them. */
  shareTexts(rows: readonly { id?: string; image?: string; instruction?: string }[]): void {
    for (const [index, twin] of this.byFirstInstruction.get(rows[0]?.instruction ?? "")?.entries() ?? []) {
      const row = rows[index];
      if (!row) return;
      if (row.id === twin.id) row.id = twin.id;
      if (row.image === twin.img_filename) row.image = twin.img_filename;
      if (row.instruction === twin.instruction) row.instruction = twin.instruction;
    }
  }

  /** Adds a verdict for each sample to those of its run. */
  append(verdicts: StoredSample[], samples: Iterable<LoggedSample>): StoredSample[] {
    let guide: StoredSample[] | undefined;
    for (const sample of samples) {
      guide ??= intern(this.byFirstInstruction, (verdicts[0] ?? sample).instruction, verdicts);
      verdicts.push(this.compact(sample, guide[verdicts.length] ?? sample));
    }
    return verdicts;
  }

  private compact(sample: LoggedSample, twin: Pick<StoredSample, Question>): StoredSample {
    const { labels, error_msg, original_resolution: size, logprobs } = sample;
    const shared = intern(this.sizes, size[0] * 1e6 + size[1], size);
    const verdict: StoredSample = {
      id: twin.id === sample.id ? twin.id : sample.id,
      img_filename: twin.img_filename === sample.img_filename ? twin.img_filename : sample.img_filename,
      instruction: twin.instruction === sample.instruction ? twin.instruction : sample.instruction,
      bbox: haveSameNumbers(twin.bbox, sample.bbox) ? twin.bbox : sample.bbox,
      box_type: sample.box_type,
      polygon_xy: sample.polygon_xy,
      labels: labels && this.shareLabels(labels),
      original_resolution: haveSameNumbers(shared, size) ? shared : size,
      is_correct: sample.is_correct,
      first_is_correct: isFirstCorrect(sample),
      predicted_click: sample.predicted_click,
      error_msg: error_msg && intern(this.errors, error_msg, error_msg),
    };
    if (!this.withDetails) return verdict;
    const confidence = logprobs?.length ? computeConfidence(logprobs) : undefined;
    return { ...verdict, response: shorten(joinResponses(sample)), timing_ms: sample.timing_ms, confidence };
  }
}
