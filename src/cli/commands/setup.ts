import { ensureInstallation } from "../../engine/setup/installation.js";
import { interruptible } from "../signals.js";

export function run(): Promise<number> {
  const sayStopped = (): void => console.error("Stopped. What was compiled is kept for the next set-up.");
  return interruptible(sayStopped, async (signal) => {
    const { libtorch } = await ensureInstallation({ notify: console.error, signal });
    console.log(`The engine is built against libtorch ${libtorch.version} in ${libtorch.root}`);
    return 0;
  });
}
