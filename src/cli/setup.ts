import { ensureInstallation } from "../engine/setup/installation.js";
import type { Command } from "./flags.js";
import { interruptible } from "./signals.js";

export const setup: Command = {
  usage: "setup",
  summary: "Install libtorch if need be and build the engine, which a first run would otherwise do",
  run() {
    const sayStopped = (): void => console.error("Stopped. What was compiled is kept for the next set-up.");
    return interruptible(sayStopped, async (signal) => {
      const { libtorch } = await ensureInstallation({ notify: console.error, signal });
      console.log(`The engine is built against libtorch ${libtorch.version} in ${libtorch.root}`);
      return 0;
    });
  },
};
