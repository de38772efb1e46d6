import { groups } from "d3-array";
import { readResults } from "../commands/read-results.js";
import { listCheckpoints } from "../commands/sweep/checkpoints.js";
import { checkForLeaderboard } from "../commands/sweep/leaderboard-check.js";
import { sweep as runSweep, type SweepOptions } from "../commands/sweep/sweep.js";
import type { RunEvent } from "../eval/events.js";
import { sweepOptions } from "../options/schemas.js";
import { tableMarkdown } from "../report/table-text.js";
import { stepOfLog } from "../runs/figures.js";
import { stepOf } from "../runs/model-name.js";
import { optionError } from "../support/errors.js";
import { incomplete } from "./event-lines.js";
import { type Command, lastOf, optionsFrom, withFlags } from "./flags.js";
import { Progress } from "./progress.js";
import { SideOutputs, sideOptions, sideOptionsFrom } from "./side-outputs.js";
import { checkTablePath, writeTable } from "./table-file.js";
import { checkPlotPath, formatOf, showTable, withTableFlags, writePlot } from "./table-output.js";

const STEP_REMEDY = "Name its folder like step-100, or give it to run with --step";

/** A base model may be swept beside the steps, and a glob may match later. */
function checkSomeStep(patterns: readonly string[]): void {
  const lists = patterns.map((pattern) => listCheckpoints([pattern]));
  const lacksSteps = (models: string[]): boolean => models.length > 0 && models.every((one) => stepOf(one) === null);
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
    outputs.draw({ model, label: log.metadata.label, step, varied, logs: cell.map((stored) => stored.log) });
  }
}

export const sweep: Command = {
  usage: "sweep [checkpoints..]",
  summary: "Evaluate many checkpoints on several benchmarks, and print their table",
  examples: [["sweep -m 'run/global_step_*' -j a.json -j b.json -o logs", "Every checkpoint of a training run"]],
  define: (parser) =>
    withTableFlags(withFlags(withFlags(parser, sweepOptions), sideOptions))
      .positional("checkpoints", { type: "string", describe: "More checkpoints, like --model" })
      .option("table", {
        type: "string",
        requiresArg: true,
        describe: "Keep the table in this file too: .md, .csv, .json or .tex, or else as --format says",
      })
      .option("verbose", { alias: "v", type: "boolean", describe: "A line per sample" }),
  async run(argv) {
    const side = sideOptionsFrom(argv);
    const progress = new Progress(argv.verbose === true);
    const outputs = new SideOutputs(side, progress);
    const sayStopped = (): void =>
      console.error("Stopped. Finished samples are kept, and the same command goes on from there.");
    const models = [argv.model ?? [], argv.checkpoints ?? []].flat();
    const plot = lastOf(argv.plot);
    const onEvent = (event: RunEvent): void => {
      outputs.onEvent(event);
      if (event.type === "checkpoint" && side.tensorboard !== undefined) drawCheckpoint(event, outputs);
      if (event.type !== "table" || event.table.rows.length === 0) return;
      console.error(tableMarkdown(event.table));
      outputs.inTurn(() => writeTable(argv, event.table));
      if (plot) outputs.inTurn(() => writePlot(plot, event.table));
    };
    return outputs.run("sweep", sayStopped, async (signal) => {
      await checkPlotPath(argv);
      await checkTablePath(argv);
      if (side.tensorboard !== undefined) checkSomeStep(models.map(String));
      const options: SweepOptions = { ...optionsFrom({ ...argv, model: models }, sweepOptions), signal, onEvent };
      if (formatOf(argv) === "leaderboard") await checkForLeaderboard(options).finally(() => progress.stop());
      const result = await runSweep(options).finally(() => progress.stop());
      const failures = result.failures.map(
        ({ model, cause }) => `${cause.includes(model) ? "" : `${model}: `}${cause}`,
      );
      await outputs.settled();
      try {
        await showTable(argv, result.table, () => readResults(result.logs), result);
        await writeTable(argv, result.table);
      } finally {
        // Also when the leaderboard refuses a run, since these say why it is not whole.
        for (const failure of failures) console.error(`Failed: ${failure}`);
      }
      if (failures.length > 0) return incomplete(failures.join("\n"));
      return { outcome: argv.watch ? "stopped" : "done" };
    });
  },
};
