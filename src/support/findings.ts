/** Every reason to doubt a figure is a finding, and travels by `notify`. */
import { z } from "zod";
import { type ErrorCode, Problems } from "./errors.js";
import { quoted } from "./shell.js";
import { printable } from "./text.js";

/** Each of these invalidates a run. One that is found before loading refuses it, with the error code beside it. */
const INVALIDATING = {
  "image-sizes": "INVALID_IMAGE",
  "exif-rotation": "INVALID_IMAGE",
  "shared-images": "INVALID_INPUT",
  "implausible-boxes": "INVALID_INPUT",
  "ambiguous-rows": "INVALID_INPUT",
  "annotations-changed": "INVALID_INPUT",
  "other-instructions": "INVALID_INPUT",
  "zero-weights": "INVALID_CHECKPOINT",
  "merged-adapter": "INVALID_CHECKPOINT",
  "adapter-setting": "INVALID_CHECKPOINT",
  "unapplied-weights": "INVALID_CHECKPOINT",
  "rival-weights": "INVALID_CHECKPOINT",
  "tied-weights": "INVALID_CHECKPOINT",
  "no-end-token": "INVALID_CHECKPOINT",
  "server-resizes": "ENDPOINT_UNUSABLE",
  "server-thinking": "ENDPOINT_UNUSABLE",
  "other-unit": "INVALID_INPUT",
  "other-axes": "INVALID_INPUT",
  "other-box-format": "INVALID_INPUT",
  "other-answer-format": "INVALID_INPUT",
  "stale-crops": "INVALID_INPUT",
} as const satisfies Record<string, ErrorCode>;

const NOTES = [
  "reworded-prompt",
  "preset-family",
  "no-way-to-refuse",
  "unofficial-set",
  "odd-rows",
  "odd-boxes",
  "odd-images",
  "unused-weights",
  "server-field",
  "server-unprobed",
  "fallback",
  "resumed",
  "chance-fit",
  "cut-off",
  "no-click",
  "same-answers",
  "unmatched",
  "imported",
  "damaged-journal",
  "earlier-note",
] as const;

export type InvalidatingCode = keyof typeof INVALIDATING;
export type FindingCode = InvalidatingCode | (typeof NOTES)[number];
export const INVALIDATING_CODES = Object.keys(INVALIDATING) as InvalidatingCode[];
export const FINDING_CODES: readonly FindingCode[] = [...INVALIDATING_CODES, ...NOTES];

export const findingSchema = z.object({
  code: z.string().describe("Later releases may add codes"),
  severity: z.enum(["note", "invalid"]),
  message: z.string(),
  remedy: z.string(),
  accepted: z.boolean().optional().describe("It was overruled with --accept, so it does not invalidate the run"),
  benchmark: z.string().optional().describe("In a journal or an event, the one benchmark of the run that it concerns"),
  rescore: z.array(z.string()).optional().describe("The flags with which `score` mends it, where that is enough"),
});
export type Finding = z.infer<typeof findingSchema>;

/** `message` and `remedy` are whole sentences. */
export function finding(code: FindingCode, message: string, remedy: string): Finding {
  return { code, severity: code in INVALIDATING ? "invalid" : "note", message, remedy };
}

export function invalidates({ severity, accepted }: Finding): boolean {
  return severity === "invalid" && !accepted;
}

export function withAccepted(one: Finding, accept: readonly string[]): Finding {
  return invalidates(one) && accept.includes(one.code) ? { ...one, accepted: true } : one;
}

/** Returns what it is, without what to do about it. */
export function findingTitle(one: Finding): string {
  const kind = one.accepted ? "Accepted" : invalidates(one) ? "Invalid" : "Note";
  return printable(`${kind} (${one.code}): ${one.message}`);
}

/** Given the path of its `log`, the text has the command that rescores that. */
export function findingText(one: Finding, log?: string): string {
  if (one.accepted) return findingTitle(one);
  const command = log && one.rescore && ["gelato-eval", "score", log, ...one.rescore].map(quoted).join(" ");
  const advice = [
    one.remedy,
    invalidates(one) && `--accept ${one.code} overrules this.`,
    command && `To rescore it, with --json for a mended log: ${command}`,
  ];
  return [findingTitle(one), ...advice.map((part) => part && printable(part))].filter(Boolean).join(" ");
}

/** It is told what is about to happen, before anything slow or large, and of every reason to doubt a figure. */
export type Notify = (notice: string | Finding) => void;

/** Keeps the findings that pass through its `notify`, and passes each on once. */
export class Findings {
  private readonly own: Finding[] = [];
  private isAnswering = false;

  /** `shared` are those of what serves several runs, such as a loaded model. They have been passed on already. */
  constructor(
    private readonly onward: Notify,
    private readonly accept: readonly string[] = [],
    private readonly shared: readonly Findings[] = [],
  ) {}

  readonly notify: Notify = (notice) => {
    if (typeof notice === "string") return this.onward(notice);
    if (this.all.some((known) => isSame(known, notice))) return;
    this.own.push(notice);
    const one = withAccepted(notice, this.accept);
    // Until then, the refusal tells of it.
    if (this.isAnswering || !invalidates(one)) this.onward(one);
  };

  get all(): Finding[] {
    return [...this.shared.flatMap(({ all }) => all), ...this.own].map((one) => withAccepted(one, this.accept));
  }

  /** Lists those that belong in one benchmark's log. */
  about(name: string): Finding[] {
    return this.all.flatMap(({ benchmark = name, ...one }) => (benchmark === name ? one : []));
  }

  /** No run should start that is bound to be invalid, so this throws until a model answers. */
  refuseInvalid(problems = new Problems()): void {
    for (const one of this.all.filter(invalidates)) {
      const text = `${one.message} ${one.remedy} --accept ${one.code} overrules this.`;
      problems.add(INVALIDATING[one.code as InvalidatingCode], printable(text));
    }
    problems.throwIfAny();
  }

  /** From here on the answers are kept, and an invalidating finding only withholds the figure. */
  startAnswering(): void {
    this.refuseInvalid();
    this.isAnswering = true;
  }
}

function isSame(a: Finding, b: Finding): boolean {
  return a.code === b.code && a.message === b.message && a.benchmark === b.benchmark;
}
