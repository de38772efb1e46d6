// As npm's install script, it builds the engine if libtorch is at hand. It downloads nothing, and never fails an install.
// Given a folder, as by binding.gyp, it sets up whatever is needed and copies the addons there.
import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";

const [folder] = process.argv.slice(2);
/** @type {(path: string) => boolean} */
const has = (path) => existsSync(new URL(`../${path}`, import.meta.url));

// A checkout is compiled after this script, and builds the engine at its first run.
if (folder || !has("src")) {
  try {
    if (has("src")) await import("./bootstrap.js");
    const { buildAgainst, ensureInstallation } = await import("../dist/engine/setup/installation.js");
    const { findLibtorch } = await import("../dist/engine/setup/libtorch.js");
    const { findCmake } = await import("../dist/engine/setup/toolchain.js");
    if (folder) {
      const { engineAddon, imageAddon } = await ensureInstallation({ notify: console.error });
      copyFileSync(imageAddon, join(folder, "gelato_image.node"));
      copyFileSync(engineAddon, join(folder, "gelato_engine.node"));
    } else {
      const libtorch = await findLibtorch();
      if (!libtorch || !(await findCmake())) throw new Error("libtorch or CMake was not found");
      if (!(await buildAgainst(libtorch, { notify: console.error })))
        throw new Error("Python's torch does not suit it");
    }
  } catch (error) {
    console.error(
      `gelato-eval has not built its engine: ${Object(error).message}\nTo build it, run: gelato-eval setup`,
    );
    process.exitCode = folder ? 1 : 0;
  }
}
