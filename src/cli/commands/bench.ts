import { bench } from "../../commands/bench/bench.js";
import { benchText } from "../../report/bench-text.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

export async function run({ options, own }: Call<"bench">): Promise<number> {
  show(own, await bench(options, terminalWatcher()), benchText);
  return 0;
}
