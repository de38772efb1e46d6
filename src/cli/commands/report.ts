import { report } from "../../commands/report.js";
import { printable } from "../../support/text.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

export async function run({ operands, options, own }: Call<"report">): Promise<number> {
  const written = await report(operands, { ...options, output: own.output, onEvent: terminalWatcher().onEvent });
  show(own, written, ({ path }) => `Report: ${printable(path)}`);
  return 0;
}
