import { compare } from "../../commands/results.js";
import { compareText } from "../../report/compare-text.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

export async function run({ operands: [a = "", b = ""], options, own }: Call<"compare">): Promise<number> {
  show(own, await compare(a, b, { ...options, onEvent: terminalWatcher().onEvent }), compareText);
  return 0;
}
