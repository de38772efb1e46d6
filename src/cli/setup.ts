import { ensureInstallation } from "../engine/setup/build.js";
import type { Command } from "./flags.js";

export const setup: Command = {
  usage: "setup",
  summary: "Install libtorch if need be and build the engine, which a first run would otherwise do",
  define: (parser) => parser,
  async run() {
    const { libtorch } = await ensureInstallation(console.error);
    console.log(`The engine is built against libtorch ${libtorch.version} in ${libtorch.root}`);
    return 0;
  },
};
