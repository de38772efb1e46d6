/** Set-up as a whole: a libtorch, and the engine built against it. */
import { existsSync, writeFileSync } from "node:fs";
import { causeOf, GelatoError } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import { askOnce } from "../ranks/process.js";
import {
  compileError,
  engineBuild,
  ensureBuilt,
  type Installation,
  imageBuild,
  publish,
  storeServerOf,
  tryCmakeJs,
  withBuildLock,
} from "./build.js";
import type { Libtorch } from "./inspect.js";
import { ensureLibtorch } from "./libtorch.js";
import { lacksOf } from "./requirements.js";
import { excerptOf, machineFault } from "./step.js";

/** Where it all is, or will be once built. */
export function installationOf(libtorch: Libtorch): Installation {
  const engineAddon = engineBuild(libtorch).path;
  return { libtorch, engineAddon, imageAddon: imageBuild().path, storeServer: storeServerOf(engineAddon) };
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
  const installation = installationOf(libtorch);
  // First, since it shows that the compiler works: a later failure is then libtorch's.
  if (!existsSync(installation.imageAddon)) await ensureBuilt(imageBuild(), watcher);
  if (existsSync(installation.engineAddon)) return installation;
  if (libtorch.origin === "Python") await tryBuilding(installation, watcher);
  else await buildOrThrow(libtorch, watcher);
  return existsSync(installation.engineAddon) ? installation : undefined;
}

async function buildOrThrow(libtorch: Libtorch, watcher: Watcher): Promise<void> {
  const lacks = await lacksOf(libtorch);
  const problems = lacks.map(({ what, remedy }) => `The libtorch in ${libtorch.root} lacks ${what}. ${remedy}`);
  if (problems.length > 0) throw new GelatoError("SETUP_FAILED", problems);
  await ensureBuilt(engineBuild(libtorch), watcher);
}

/** For a libtorch that nobody asked for. Its addon enters the cache only if it loads. */
async function tryBuilding(installation: Installation, watcher: Watcher): Promise<void> {
  const build = engineBuild(installation.libtorch);
  const trial = async (): Promise<void> => {
    if (existsSync(build.path) || existsSync(build.failurePath)) return; // another node was first
    const { ok, output } = await tryCmakeJs(["build"], build, watcher);
    if (!ok && machineFault(output)) throw compileError(build, output);
    const failure = ok
      ? await loadFailure({ ...installation, engineAddon: build.artifact }, watcher.signal)
      : `failed to compile (see ${build.logPath}):\n  ${excerptOf(output)[0]}`;
    if (failure) writeFileSync(build.failurePath, failure);
    else await publish(build);
  };
  await withBuildLock(build, trial, watcher.signal);
}

async function loadFailure(installation: Installation, signal?: AbortSignal): Promise<string | undefined> {
  try {
    await askOnce(installation, "peakHostBytes", undefined, signal); // any call loads the addons
    return undefined;
  } catch (error) {
    signal?.throwIfAborted();
    const cause = causeOf(error).replace(/^The engine does not load: |\nRun: .*/g, "");
    // A login node builds for nodes that do have the driver's library.
    return cause.includes("libcuda.so") ? undefined : `failed to load:\n  ${cause}`;
  }
}
