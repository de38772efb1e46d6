import { finding } from "../support/findings.js";
import type { Notify } from "../support/watcher.js";
import type { KernelEntry, OpChoice } from "./addons.js";

interface OpRecord {
  /** The first self-check chose this kernel. */
  chosen: string;
  ran: Set<string>;
  failures: Set<string>;
}

/** This records which kernels have run each op, over all ranks and restarts. Each failure is one finding. */
export class KernelRecord {
  private readonly ops = new Map<string, OpRecord>();
  /** These ops had a self-check, and so have a reference op. */
  private readonly checked = new Set<string>();

  constructor(private readonly notify: Notify) {}

  /** A rank has made its self-check. */
  opened(choices: readonly OpChoice[]): void {
    for (const { op, chosen, rejected } of choices) {
      this.checked.add(op);
      const record = this.ensureRecord(op, chosen);
      const instead = chosen === "plain" ? "its slower reference op" : chosen;
      for (const reason of rejected) {
        this.fail(record, `rejected ${reason}`, `The fast ${op} failed its self-check, so ${instead} runs. ${reason}`);
      }
    }
  }

  /** A rank that made these `choices` has run a step. */
  stepped(choices: readonly OpChoice[], entries: readonly KernelEntry[]): void {
    // Reference ops log nothing, and a replica that restarts with --ops plain has no choices at all.
    for (const op of this.checked) {
      if (!choices.some((choice) => choice.op === op && choice.chosen !== "plain"))
        this.ensureRecord(op).ran.add("plain");
    }
    for (const { op, kernel, failure } of entries) {
      const record = this.ensureRecord(op);
      if (failure === undefined) record.ran.add(kernel);
      else this.fail(record, `${kernel} failed ${failure}`, `A slower kernel runs ${op}: ${kernel} failed ${failure}`);
    }
  }

  /** The log stores this. An op that has logged no kernel has the name that the self-check chose. */
  get summary(): Record<string, string> {
    return Object.fromEntries(
      [...this.ops].map(([op, { chosen, ran, failures }]) => [
        op,
        [[...ran].sort().join(" + ") || chosen, ...failures].join("; "),
      ]),
    );
  }

  private ensureRecord(op: string, chosen = "plain"): OpRecord {
    const record = this.ops.get(op) ?? { chosen, ran: new Set(), failures: new Set() };
    this.ops.set(op, record);
    return record;
  }

  private fail({ failures }: OpRecord, failure: string, message: string): void {
    if (!failures.has(failure))
      this.notify(finding("fallback", message.replace(/\.?$/, "."), "That costs speed only."));
    failures.add(failure);
  }
}
