/** Every rule is a range of hits in one log. */
import type { CurateSettings } from "../../options/curate.js";
import { optionError } from "../../support/errors.js";
import { counted } from "../../support/units.js";

export interface Rule {
  flag: "missed-by" | "solved-by" | "hits";
  /** The log has the name that the user gave. */
  log: string;
  least: number;
  most: number;
}

export function parseRules({ missedBy, solvedBy, log, hits }: CurateSettings): Rule[] {
  if (log.length > 1) throw optionError("Give --log once. --missed-by and --solved-by may be repeated.", "log");
  if (log.length > 0 && hits === undefined) throw optionError("--log needs --hits, such as --hits 1..7.", "log");
  if (log.length === 0 && hits !== undefined) throw optionError("--hits needs the --log whose hits it counts.", "hits");
  const rules = [
    ...missedBy.map((one): Rule => ({ flag: "missed-by", log: one, least: 0, most: 0 })),
    ...solvedBy.map((one): Rule => ({ flag: "solved-by", log: one, least: 1, most: Number.POSITIVE_INFINITY })),
    ...log.map((one): Rule => ({ flag: "hits", log: one, ...parseRange(String(hits)) })),
  ];
  if (rules.length === 0) throw optionError("Give a rule: --missed-by LOG, --solved-by LOG, or --log LOG --hits 1..7.");
  return rules;
}

function parseRange(text: string): Pick<Rule, "least" | "most"> {
  const [from = "", to = from] = text.split("..");
  const [least, most] = [Number(from), to === "" ? Number.POSITIVE_INFINITY : Number(to)];
  if (least > most) throw optionError(`--hits ${text} is empty. Put the smaller number first.`, "hits");
  return { least, most };
}

/** A range that reaches past the log's answers was meant for another log. */
export function checkRange({ flag, log, least, most }: Rule, answers: number): void {
  const highest = Number.isFinite(most) ? most : least;
  if (flag !== "hits" || highest <= answers) return;
  const fault = `--hits goes up to ${highest}, but ${log} has ${counted(answers, "answer")} for each row`;
  throw optionError(`${fault}. Lower it, or give the log of a run with more --answers.`, "hits");
}
