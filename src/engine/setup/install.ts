import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cacheFolder, makeCacheFolder } from "../../support/disk/cache.js";
import { withLock } from "../../support/disk/lock.js";
import { withTempFolder } from "../../support/disk/temporary.js";
import { GelatoError } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import { findConda, findWheelInstallers, type Installer, noInstaller } from "./installers.js";
import { machineFault, runStep, stepFailure } from "./step.js";
import type { ProgramResult } from "./system.js";

interface Packages {
  packages: string[];
  size: string;
  flags?: string[];
  env?: NodeJS.ProcessEnv;
}

/** A pinned tool, as each installer names it. */
export interface Recipe {
  name: string;
  conda?: Packages;
  pip: Packages;
  /** Otherwise micromamba is tried first. */
  prefersPip?: boolean;
}

type Attempt = [Installer, Packages];

const COMPLETE = ".complete";

// A lost connection also reads as "no such version", so it comes first.
const CAUSES: [RegExp, string][] = [
  [/CERTIFICATE_VERIFY|certificate/i, "The index's certificate was refused. Give the installer your site's CA bundle."],
  [
    /Connection ?(Error|refused|reset)|error sending request|resolve host|name resolution|ProxyError|timed out/i,
    "The package index could not be reached. Check the network, the proxy and the installer's index.",
  ],
  [
    /No matching distribution|No solution found|Could not solve/i,
    "The index has no such build for this system. Its mirror may lack it, or glibc is older than 2.28.",
  ],
];

/** Machines of different processors may share a home folder. */
function locateTool({ name }: Recipe): string {
  return join(cacheFolder(), "tools", process.arch === "x64" ? name : `${name}-${process.arch}`);
}

export function installedAt(recipe: Recipe): string | undefined {
  const folder = locateTool(recipe);
  return existsSync(join(folder, COMPLETE)) ? folder : undefined;
}

/** Returns why `recipe` cannot be installed here, if it cannot. */
export async function installObstacle(recipe: Recipe): Promise<string | undefined> {
  return (await attemptsAt(recipe)).length > 0 ? undefined : noInstaller(recipe.conda !== undefined);
}

/** Installs into the user's cache, and returns the folder. `remedy` says how to do without. */
export async function install(recipe: Recipe, { notify, signal }: Watcher, remedy: string): Promise<string> {
  makeCacheFolder("tools");
  const folder = locateTool(recipe);
  const work = async (): Promise<string> => {
    if (installedAt(recipe)) return folder;
    const failures: string[] = [];
    for (const [installer, what] of await attemptsAt(recipe)) {
      notify(`Installing ${what.packages[0]} with ${installer.name} into ${folder} (${what.size}). This happens once.`);
      const { ok, output } = await fill(folder, [installer, what], signal);
      if (ok) return folder;
      const cause = machineFault(output) ?? CAUSES.find(([sign]) => sign.test(output))?.[1] ?? "";
      failures.push(stepFailure(`Installing ${recipe.name} with ${installer.name}`, output, cause).trim());
    }
    if (failures.length === 0) failures.push(`Cannot install ${recipe.name}. ${noInstaller(Boolean(recipe.conda))}`);
    throw new GelatoError("SETUP_FAILED", [...failures, remedy].join("\n"));
  };
  return withLock(`${folder}.lock`, work, signal);
}

async function attemptsAt({ conda, pip, prefersPip }: Recipe): Promise<Attempt[]> {
  const micromamba = findConda();
  const byConda: Attempt[] = micromamba && conda ? [[micromamba, conda]] : [];
  const byPip = (await findWheelInstallers()).map((installer): Attempt => [installer, pip]);
  return prefersPip ? [...byPip, ...byConda] : [...byConda, ...byPip];
}

/** Leaves `folder` complete, or not at all. */
async function fill(folder: string, [installer, what]: Attempt, signal?: AbortSignal): Promise<ProgramResult> {
  await rm(folder, { recursive: true, force: true });
  const args = [...installer.args(folder), ...(what.flags ?? []), ...what.packages];
  const run = (TMPDIR: string): Promise<ProgramResult> =>
    runStep(installer.program, args, { ...installer.env, ...what.env, TMPDIR }, signal);
  try {
    // pip unpacks gigabytes in TMPDIR, which is often small, and leaves them there when it is stopped.
    const outcome = await withTempFolder(run, dirname(folder));
    if (outcome.ok) await writeFile(join(folder, COMPLETE), "");
    return outcome;
  } finally {
    if (!existsSync(join(folder, COMPLETE))) await rm(folder, { recursive: true, force: true });
  }
}
