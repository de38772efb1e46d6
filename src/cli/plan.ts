import { plan as makePlan, type Plan } from "../commands/plan.js";
import { planOptions } from "../options/schemas.js";
import { textTable } from "../report/text-table.js";
import { counted, formatBytes } from "../support/units.js";
import { type Command, optionsFrom, show, withFlags, withJson } from "./flags.js";
import { terminalWatcher } from "./progress.js";

function describe({ tensor_parallel, data_parallel, dtype, replicas, bytes_per_rank: bytes }: Plan): string {
  const memory = textTable([
    ["Memory per rank", ""],
    ["  weights", formatBytes(bytes.weights)],
    ["  cache, at least", formatBytes(bytes.cache)],
    ["  working memory, estimated", formatBytes(bytes.working)],
    ["  total", formatBytes(bytes.total)],
    ["  available", formatBytes(bytes.free)],
  ]);
  const heading = `${counted(tensor_parallel, "rank")} × ${counted(data_parallel, "replica")}, in ${dtype}`;
  return [heading, ...replicas.map((devices, index) => `  replica ${index}: ${devices.join(", ")}`), "", memory].join(
    "\n",
  );
}

export const plan: Command = {
  usage: "plan",
  summary: "Show the layout and memory that a model would take, from its config.json alone",
  examples: [["plan -m my-checkpoint --gpus 8 --gpu-memory 40", "Lay it out on eight cards of 40 GiB"]],
  define: (parser) => withJson(withFlags(parser, planOptions)),
  async run(argv) {
    const made = await makePlan(optionsFrom(argv, planOptions), terminalWatcher());
    show(argv, made, describe);
    return 0;
  },
};
