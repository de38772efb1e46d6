import { ensureInstallation } from "../engine/setup/installation.js";
import type { Command } from "./flags.js";
import { watchSignals } from "./signals.js";

export const setup: Command = {
  usage: "setup",
  summary: "Install libtorch if need be and build the engine, which a first run would otherwise do",
  define: (parser) => parser,
  async run() {
    const sayStopped = (): void => console.error("Stopped. What was compiled is kept for the next set-up.");
    const { signal, status } = watchSignals(sayStopped);
    try {
      const { libtorch } = await ensureInstallation(console.error, signal);
      console.log(`The engine is built against libtorch ${libtorch.version} in ${libtorch.root}`);
      return 0;
    } catch (error) {
      if (!signal.aborted) throw error;
      sayStopped();
      return status() ?? 1;
    }
  },
};
