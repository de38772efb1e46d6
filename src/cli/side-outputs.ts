/** What `run` and `sweep` write for others to follow: `--events` and `--tensorboard`. */
import type { Evaluation } from "../commands/tensorboard/curve-names.js";
import { checkCurves, drawPoint } from "../commands/tensorboard/curves.js";
import type { RunEvent } from "../eval/events.js";
import { isInvalid, whyInvalid } from "../runs/validity.js";
import { GelatoError, optionError } from "../support/errors.js";
import { VERSION } from "../support/package.js";
import { printable } from "../support/text.js";
import { EventFile, findOwnStream } from "./event-file.js";
import { type Ending, toEventLine, toFailure } from "./event-lines.js";
import { checkOwnFile, type Inputs } from "./own-files.js";
import type { Progress } from "./progress.js";
import { interruptible } from "./signals.js";

interface SideFlags extends Inputs {
  events?: string;
  tensorboard?: string;
  json?: boolean;
}

/** A failure to write does not stop the evaluation. It is told at once, and fails the command at its end. */
export class SideOutputs {
  private events: EventFile | undefined;
  private queue: Promise<void> = Promise.resolve();
  private failure: unknown;
  private readonly curves = new Set<string>();

  constructor(
    private readonly options: SideFlags,
    private readonly progress: Progress,
  ) {}

  readonly onEvent = (event: RunEvent): void => {
    this.progress.show(event);
    const line = this.events && toEventLine(event);
    if (line) this.events?.write(line);
  };

  readonly notify = (message: string): void => this.onEvent({ type: "notice", message });

  /** Runs `work` as `interruptible` does, between the first event and the last. A failed ending has the status 1. */
  async run(command: string, lastWords: () => void, work: (signal: AbortSignal) => Promise<Ending>): Promise<number> {
    const end = (ending: Ending): void => this.events?.write({ type: "end", ...ending });
    const sayStopped = (): void => {
      end({ outcome: "stopped" });
      lastWords();
    };
    // No signal is handled yet, so one still ends the wait for a pipe's reader.
    await this.openEvents();
    return interruptible(sayStopped, async (signal) => {
      try {
        this.events?.write({ type: "begin", command, version: VERSION, pid: process.pid });
        if (this.options.tensorboard !== undefined) await checkCurves(this.options.tensorboard);
        const ending = await work(signal).finally(() => this.settled());
        const failure = this.events?.failure ?? this.failure;
        if (failure) throw failure;
        end(ending);
        return ending.outcome === "failed" ? 1 : 0;
      } catch (error) {
        end(signal.aborted ? { outcome: "stopped" } : toFailure(error));
        throw error;
      } finally {
        await this.events?.close();
      }
    });
  }

  draw(evaluation: Evaluation): void {
    const { tensorboard } = this.options;
    if (tensorboard === undefined) return;
    const { model, logs } = evaluation;
    for (const { metadata, findings = [] } of logs.filter(isInvalid)) {
      const what = `${model} on ${metadata.dataset} is ${whyInvalid(findings)}`;
      this.notify(printable(`${what}. It is left off the curve${logs.length > 1 ? ", and so is the average" : ""}.`));
    }
    if (logs.every(isInvalid)) return;
    this.inTurn(async () => {
      const folder = await drawPoint(tensorboard, evaluation).catch((error) => {
        this.failure ??= error;
        throw error;
      });
      if (!this.curves.has(folder)) this.notify(printable(`${model} is on the curve ${folder}`));
      this.curves.add(folder);
    });
  }

  /** Queues what a listener writes, since nothing waits for one. A `GelatoError` is only a warning. */
  inTurn(work: () => Promise<void>): void {
    this.queue = this.queue.then(work).catch((error) => {
      if (error instanceof GelatoError) this.notify(`Warning: ${error.message}`);
      else this.failure ??= error;
    });
  }

  settled(): Promise<void> {
    return this.queue;
  }

  private async openEvents(): Promise<void> {
    const events = this.options.events === "-" ? "/dev/stdout" : this.options.events;
    if (events === undefined) return;
    if (findOwnStream(events) === process.stdout) {
      if (this.options.json)
        throw optionError("--json and --events cannot both go to stdout. Give --events a file.", "json", "events");
      // Every line of stdout must be an event. The console is put back when the command ends.
      console.log = console.error;
    }
    if (!findOwnStream(events)) await checkOwnFile("events", events, this.options);
    this.events = new EventFile(events, this.notify);
  }
}
