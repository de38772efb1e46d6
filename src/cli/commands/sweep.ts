import { groups } from "d3-array";
import { stepOfLog } from "../../analysis/figures.js";
import { readResults } from "../../commands/read-results.js";
import { listCheckpoints } from "../../commands/sweep/checkpoints.js";
import { checkForLeaderboard } from "../../commands/sweep/leaderboard-check.js";
import { sweep } from "../../commands/sweep/sweep.js";
import type { RunEvent } from "../../eval/events.js";
import { tableMarkdown } from "../../report/table-text.js";
import { parseStep } from "../../runs/model-name.js";
import { optionError } from "../../support/errors.js";
import type { Call } from "../catalog.js";
import { incomplete } from "../event-lines.js";
import { Progress } from "../progress.js";
import { SideOutputs } from "../side-outputs.js";
import { checkTableFiles, showTable, writePlot, writeTable } from "../table-output.js";

const STEP_REMEDY = "Name its folder like step-100, or give it to run with --step";

/** A base model may be swept beside the steps, and a glob may match later. */
function checkSomeStep(patterns: readonly string[]): void {
  const lists = patterns.map((pattern) => listCheckpoints([pattern]));
  const lacksSteps = (models: string[]): boolean => models.length > 0 && models.every((one) => parseStep(one) === null);
  if (lists.length === 0 || !lists.every(lacksSteps)) return;
  throw optionError(`--tensorboard draws by step, and ${lists[0]?.[0]} names none. ${STEP_REMEDY}.`, "tensorboard");
}

function drawCheckpoint({ model, logs }: Extract<RunEvent, { type: "checkpoint" }>, outputs: SideOutputs): void {
  const step = logs[0] ? stepOfLog(logs[0]) : null;
  if (step === null) {
    outputs.notify(`${model} names no step, so it is on no curve. ${STEP_REMEDY}.`);
    return;
  }
  for (const [, cell] of groups(logs, ({ varied }) => JSON.stringify(varied))) {
    const { varied, log } = cell[0] as (typeof logs)[number];
    outputs.draw({
      model,
      label: log.metadata.label,
      step,
      varied,
      logs: cell.map(({ log, path }) => ({ ...log, path })),
    });
  }
}

export function run({ operands, options, own }: Call<"sweep">): Promise<number> {
  const model = [options.model ?? [], operands].flat();
  const given = { ...options, ...own, model };
  const progress = new Progress(own.verbose === true);
  const outputs = new SideOutputs(given, progress);
  const sayStopped = (): void =>
    console.error("Stopped. Finished samples are kept, and the same command goes on from there.");
  const onEvent = (event: RunEvent): void => {
    outputs.onEvent(event);
    if (event.type === "checkpoint" && own.tensorboard !== undefined) drawCheckpoint(event, outputs);
    if (event.type !== "table" || event.table.rows.length === 0) return;
    console.error(tableMarkdown(event.table));
    outputs.inTurn(() => writeTable(own, event.table));
    outputs.inTurn(() => writePlot(own.plot, event.table));
  };
  return outputs.run("sweep", sayStopped, async (signal) => {
    await checkTableFiles(given);
    if (own.tensorboard !== undefined) checkSomeStep(model.map(String));
    const call = { ...options, model, samplesOnDisk: true, signal, onEvent };
    if (own.format === "leaderboard") await checkForLeaderboard(call).finally(() => progress.stop());
    const result = await sweep(call).finally(() => progress.stop());
    const failures = result.failures.map(({ model, cause }) =>
      cause.split("\n")[0]?.includes(model) ? cause : `${model}: ${cause}`,
    );
    await outputs.settled();
    try {
      await showTable(own, result.table, () => readResults(result.logs), result);
      await writeTable(own, result.table);
    } finally {
      // The failures also say why the leaderboard refused a run as not whole.
      for (const failure of failures) console.error(`Failed: ${failure}`);
    }
    if (failures.length > 0) return incomplete(failures.join("\n"));
    return { outcome: options.watch ? "stopped" : "done" };
  });
}
