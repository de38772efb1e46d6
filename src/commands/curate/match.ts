/** Checks each row against what a log says was asked, since rows with ids may be in another file than the log's. */
import type { Gap } from "../../analysis/curation.js";
import type { Benchmark } from "../../datasets/benchmark.js";
import type { BadRow, Sample } from "../../datasets/sample.js";
import { hitsOf } from "../../runs/logged-answers.js";
import { GelatoError } from "../../support/errors.js";
import { counted } from "../../support/units.js";
import type { Verdicts } from "./logs.js";

export class Match {
  private answered = 0;
  private readonly failed = new Set<string>();
  private absent = 0;
  private firstAbsent = "";

  constructor(
    private readonly log: Verdicts,
    private readonly data: Pick<Benchmark, "path" | "sha256">,
    /** A sample then counts as one answer, with its own verdict. */
    private readonly isOneAnswer: boolean,
  ) {}

  /** Gives the row's hits, or why it has none. Throws if the log asked something else under its id. */
  countHits(row: Sample | BadRow): number | Gap {
    const { store, failedIds } = this.log;
    if (failedIds.has(row.id)) {
      this.failed.add(row.id);
      return "message" in row ? "unreadable" : "failed";
    }
    const logged = store.get(row.id)?.result;
    if ("message" in row) {
      if (!logged) return "unreadable";
      const fault = `${row.place}: ${row.message}. Yet ${this.log.path} has an answer to it`;
      throw new GelatoError("INVALID_INPUT", `${fault}. Give the same data and --images-dir as its run had.`);
    }
    if (!logged) {
      if (row.target.kind === "refusal") return "refusal";
      if (this.absent++ === 0) this.firstAbsent = row.place;
      return "not_asked";
    }
    this.answered += 1;
    const parts = [
      logged.instruction !== row.instruction && "instruction",
      logged.img_filename !== row.imagePath && logged.img_filename !== row.imageKey && "image",
      logged.bbox.join() !== row.bbox.join() && "target",
    ].filter(Boolean);
    if (parts.length === 0 && logged.hits === undefined) return "bad_target";
    if (parts.length === 0) return this.isOneAnswer ? Number(logged.is_correct) : hitsOf(logged);
    const isNumbered = !row.fields.has("id") && /-\d+$/.test(row.id);
    throw this.otherData(
      `${row.place} has another ${parts.join(" and ")} than its sample "${row.id}"`,
      isNumbered ? "Rows without ids go by their numbers, which change when rows are dropped or moved. " : "",
    );
  }

  /** After the last row, this throws if the log or the data has rows that the other should have had. */
  finish(): void {
    const { store, failedIds, settings, isJournal } = this.log;
    const size = store.tally.total + failedIds.size;
    const unseen = size - this.answered - this.failed.size;
    if (unseen > 0) {
      const advice = unseen < size ? "To curate further, give all the rules in one command. " : "";
      throw this.otherData(`no row has the id of ${unseen} of its ${counted(size, "sample")}`, advice);
    }
    const isPartial = isJournal || Boolean(settings.max_samples) || Boolean(settings.filter?.length);
    if (this.absent > 0 && !isPartial && settings.annotations_sha256 !== this.data.sha256)
      throw this.otherData(`its run never met ${counted(this.absent, "row")}, the first being ${this.firstAbsent}`);
  }

  private otherData(fault: string, advice = ""): GelatoError {
    const { path, settings } = this.log;
    if (settings.annotations_sha256 === this.data.sha256) {
      const remedy = "Give the --field, --box-format, --language and screenshots that its run had";
      return new GelatoError(
        "INVALID_INPUT",
        `${path} does not fit ${this.data.path} as it is read: ${fault}. ${remedy}.`,
      );
    }
    const source = settings.annotations_path ? `, which was then ${settings.annotations_path}` : "";
    return new GelatoError(
      "INVALID_INPUT",
      `${path} is a log of other data than ${this.data.path}: ${fault}. ${advice}Give the data that it was run on${source}.`,
    );
  }
}
