import { download } from "../../commands/download.js";
import { printable } from "../../support/text.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { interruptible } from "../signals.js";
import { show } from "../terminal.js";

export function run({ options, own }: Call<"download">): Promise<number> {
  const sayStopped = (): void => console.error("Stopped. The same command goes on from here.");
  return interruptible(sayStopped, async (signal) => {
    const downloads = await download(options, { ...terminalWatcher(), signal });
    show(own, { downloads }, () => downloads.map(({ name, path }) => printable(`${name} is in ${path}`)).join("\n"));
    return 0;
  });
}
