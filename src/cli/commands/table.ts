import { buildTable } from "../../analysis/table.js";
import { readResults } from "../../commands/read-results.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { checkTableFiles, showTable } from "../table-output.js";

export async function run({ operands, options, own }: Call<"table">): Promise<number> {
  await checkTableFiles({ ...options, ...own, logs: operands });
  const runs = await readResults(operands, { ...options, onEvent: terminalWatcher().onEvent });
  await showTable(own, buildTable(runs), () => runs);
  return 0;
}
