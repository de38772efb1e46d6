import { SingleBar } from "cli-progress";
import { makeWatcher, type RunEvent, type RunWatcher } from "../eval/events.js";
import { countAnswers, joinResponses } from "../runs/logged-answers.js";
import { printable } from "../support/text.js";
import { formatBytes, percent } from "../support/units.js";
import { printableMessage } from "./terminal.js";

const PLAIN_LINE_MS = 10_000;

function clock(seconds: number): string {
  const whole = Math.round(seconds);
  const twoDigits = (value: number): string => String(value % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${twoDigits(minutes)}`}:${twoDigits(whole)}`;
}

/** Shows a run on stderr: a bar on a terminal, and elsewhere a plain line now and then. */
export class Progress {
  private bar: SingleBar | undefined;
  private total = 0;
  private done = 0;
  private answered = 0;
  private correct = 0;
  private doneAtStart = 0;
  private startTime: number | undefined;
  private lastLine = 0;
  private downloading = false;

  constructor(private readonly verbose: boolean) {}

  show(event: RunEvent): void {
    if (this.downloading && event.type !== "download") this.stop();
    if (event.type === "download") this.download(event);
    else if (event.type === "notice") this.print(event.message);
    else if (event.type === "start") this.start(event);
    else if (event.type === "sample" && this.started) this.count(event);
  }

  get started(): boolean {
    return this.startTime !== undefined;
  }

  stop(): void {
    this.bar?.stop();
    this.bar = undefined;
    this.downloading = false;
  }

  private download({ doneBytes, totalBytes }: Extract<RunEvent, { type: "download" }>): void {
    const status = `${formatBytes(doneBytes)}${totalBytes ? ` of ${formatBytes(totalBytes)}` : ""}`;
    if (!this.downloading) {
      this.lastLine = performance.now();
      this.startBar(totalBytes ?? Number.MAX_SAFE_INTEGER, doneBytes, status);
      this.downloading = true;
    }
    this.update(doneBytes, status, false);
    if (doneBytes === totalBytes) this.stop();
  }

  private start({ total, done, correct }: Extract<RunEvent, { type: "start" }>): void {
    this.total = total;
    this.done = this.doneAtStart = this.answered = done;
    this.correct = correct;
    this.startTime = this.lastLine = performance.now();
    this.startBar(
      Math.min(total, Number.MAX_SAFE_INTEGER),
      done,
      Number.isFinite(total) ? `${done}/${total}` : `${done}`,
    );
  }

  private startBar(total: number, done: number, status: string): void {
    if (!process.stderr.isTTY) return;
    this.bar = new SingleBar({
      format: "{bar} {status}",
      barsize: 20,
      barCompleteChar: "█",
      barIncompleteChar: "░",
      linewrap: true,
      forceRedraw: true,
      gracefulExit: false,
    });
    this.bar.start(total, done, { status });
  }

  private update(done: number, status: string, isLast: boolean): void {
    if (this.bar) this.bar.update(done, { status });
    else if (isLast || performance.now() - this.lastLine > PLAIN_LINE_MS) {
      this.lastLine = performance.now();
      this.print(status);
    }
  }

  private count(event: Extract<RunEvent, { type: "sample" }>): void {
    this.done += 1;
    if ("result" in event) {
      const { id, is_correct, instruction, hits } = event.result;
      const tally = this.verbose && hits !== undefined ? `  (${hits} of ${countAnswers(event.result)} hit)` : "";
      const response = joinResponses(event.result) + tally;
      this.answered += 1;
      this.correct += Number(is_correct);
      if (this.verbose) this.print(printable(`${is_correct ? "hit " : "miss"}  ${id}  ${instruction} -> ${response}`));
    } else if (this.verbose) {
      this.print(printable(`fail  ${event.failure.id}  ${event.failure.cause}`));
    }
    this.update(this.done, this.status(), this.done === this.total);
    if (this.done === this.total) this.stop();
  }

  private status(): string {
    const rate = (this.done - this.doneAtStart) / ((performance.now() - (this.startTime ?? 0)) / 1000);
    const accuracy = this.answered > 0 ? percent(this.correct / this.answered) : "none";
    const figures = `accuracy ${accuracy}  ${rate.toFixed(rate < 10 ? 2 : 1)} samples/s`;
    if (!Number.isFinite(this.total)) return `${this.done}  ${figures}`;
    return `${this.done}/${this.total}  ${figures}  ${clock((this.total - this.done) / rate)} left`;
  }

  private print(line: string): void {
    process.stderr.write(`${this.bar ? "\r\x1b[2K" : ""}${printableMessage(line)}\n`);
  }
}

/** Shows the notices and downloads of a command that runs no samples. */
export function terminalWatcher(): RunWatcher {
  const progress = new Progress(false);
  process.on("beforeExit", () => progress.stop());
  return makeWatcher({ onEvent: (event) => progress.show(event) });
}
