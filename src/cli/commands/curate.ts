import { existsSync } from "node:fs";
import { curate } from "../../commands/curate/curate.js";
import { curateText } from "../../report/curate-text.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { interruptible } from "../signals.js";
import { show } from "../terminal.js";

export function run({ options, own }: Call<"curate">): Promise<number> {
  const sayStopped = (): void => console.error("Stopped. Nothing was written.");
  return interruptible(sayStopped, async (signal) => {
    const curation = await curate({ ...options, signal, onEvent: terminalWatcher().onEvent });
    show(own, curation, curateText);
    for (const warning of curation.warnings) console.error(`Warning: ${warning}`);
    if (curation.output !== null) return 0;
    const stale = existsSync(options.output) ? `, and ${options.output} is still the earlier file` : "";
    console.error(`gelato-eval: No row was kept, so nothing was written${stale}.`);
    return 1;
  });
}
