import { existsSync } from "node:fs";
import { describeError, GelatoError } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import { askOnce } from "../ranks/process.js";
import { engineBuild, ensureBuilt, type Installation, imageBuild, locateStoreServer } from "./build.js";
import type { Libtorch } from "./inspect.js";
import { ensureLibtorch } from "./libtorch.js";
import { findMissingFiles } from "./requirements.js";

export function locateInstallation(libtorch: Libtorch): Installation {
  const engineAddon = engineBuild(libtorch).path;
  return { libtorch, engineAddon, imageAddon: imageBuild().path, storeServer: locateStoreServer(engineAddon) };
}

/** Finds or installs libtorch, and builds both addons. */
export async function ensureInstallation(watcher: Watcher): Promise<Installation> {
  await ensureBuilt(imageBuild(), watcher); // a missing compiler should show before a long download
  const installation = await buildAgainst(await ensureLibtorch(watcher), watcher);
  // A failure has left a record, which makes the next choice the pinned libtorch.
  return installation ?? ensureInstallation(watcher);
}

/** Builds both addons. Undefined if the libtorch is one that we only found, and it failed to compile or load. */
export async function buildAgainst(libtorch: Libtorch, watcher: Watcher): Promise<Installation | undefined> {
  const installation = locateInstallation(libtorch);
  // The image addon comes first, since it shows that the compiler works. A later failure is then libtorch's.
  await ensureBuilt(imageBuild(), watcher);
  if (existsSync(installation.engineAddon)) return installation;
  const build = engineBuild(libtorch);
  if (libtorch.origin === "Python") {
    // Nobody asked for this libtorch, so its addon enters the cache only if it loads.
    await ensureBuilt(build, watcher, () =>
      loadFailure({ ...installation, engineAddon: build.artifact }, watcher.signal),
    );
    return existsSync(build.path) ? installation : undefined;
  }
  const missing = await findMissingFiles(libtorch);
  const problems = missing.map(({ what, remedy }) => `The libtorch in ${libtorch.root} lacks ${what}. ${remedy}`);
  if (problems.length > 0) throw new GelatoError("SETUP_FAILED", problems);
  await ensureBuilt(build, watcher);
  return installation;
}

async function loadFailure(installation: Installation, signal?: AbortSignal): Promise<string | undefined> {
  try {
    await askOnce(installation, "peakHostBytes", undefined, signal); // any call loads the addons
    return undefined;
  } catch (error) {
    signal?.throwIfAborted();
    const cause = describeError(error).replace(/^The engine does not load: |\nRun: .*/g, "");
    // A login node builds for nodes that do have the driver's library.
    return cause.includes("libcuda.so") ? undefined : `failed to load:\n  ${cause}`;
  }
}
