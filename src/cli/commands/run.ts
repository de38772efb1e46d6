import { gatherTotals } from "../../analysis/figures.js";
import { type NodePlace, placeFromEnvironment } from "../../engine/cluster/launcher.js";
import { type RunOptions, runEvaluation } from "../../eval/evaluate.js";
import type { RunEvent } from "../../eval/events.js";
import { runOptions } from "../../options/schemas.js";
import { failureList, summaryText } from "../../report/summary.js";
import type { StoredLog } from "../../runs/log-file.js";
import { namedStep } from "../../runs/model-name.js";
import { GelatoError, optionError } from "../../support/errors.js";
import { findingTitle, invalidates } from "../../support/findings.js";
import { printable } from "../../support/text.js";
import type { Call } from "../catalog.js";
import { incomplete } from "../event-lines.js";
import { Progress } from "../progress.js";
import { resumeAdvice } from "../resume-command.js";
import { SideOutputs } from "../side-outputs.js";
import { AdvisedError } from "../terminal.js";

export function run({ options, own }: Call<"run">): Promise<number> {
  return runAndShow(options, own, own.alone ? undefined : placeFromEnvironment());
}

export function runAndShow(options: RunOptions, own: Call<"run">["own"] = {}, place?: NodePlace): Promise<number> {
  const { model, label } = options;
  const step = options.step ?? namedStep(options);
  if (own.tensorboard !== undefined && model !== undefined && step === null)
    throw optionError(`--tensorboard draws by step, and ${model} names none. Give it with --step.`, "tensorboard");
  const progress = new Progress(own.verbose === true);
  const howToResume = resumeAdvice({ ...options, ...own, config: undefined });
  const sayStopped = (): void => {
    progress.stop();
    console.error(`Stopped. ${howToResume}`);
  };
  const outputs = new SideOutputs(place && place.node > 0 ? {} : { ...options, ...own }, progress);
  const stored: StoredLog[] = [];
  const onEvent = (event: RunEvent): void => {
    if (event.type === "log") stored.push(event);
    outputs.onEvent(event);
  };
  const outputDir = runOptions.shape.outputDir.parse(undefined);
  return outputs.run("run", sayStopped, async (signal) => {
    const logs = await runEvaluation({ outputDir, ...options, samplesOnDisk: true, signal, onEvent }, { place })
      .finally(() => progress.stop())
      .catch((error) => {
        const resumable = error instanceof GelatoError && progress.started;
        throw resumable ? new AdvisedError(error, howToResume) : error;
      });
    if (logs.length === 0) return { outcome: "done" };
    if (step !== null) outputs.draw({ model, label, step, varied: {}, logs });
    await outputs.settled();
    if (own.json) console.log(JSON.stringify({ model, label: label ?? null, step, ...gatherTotals(stored) }, null, 2));
    else console.log([await summaryText(logs), "", ...stored.map(({ path }) => `Log: ${printable(path)}`)].join("\n"));
    const failures = failureList(logs);
    if (failures) {
      console.error(`${failures}\n${howToResume}`);
      return incomplete(failures);
    }
    const invalid = logs.flatMap(({ findings = [] }) => findings.filter(invalidates).map(findingTitle));
    return invalid.length > 0
      ? { outcome: "failed", code: "INVALID_RUN", message: invalid.join("\n") }
      : { outcome: "done" };
  });
}
