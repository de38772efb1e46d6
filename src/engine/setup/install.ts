import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheFolder, makeCacheFolder } from "../../support/cache.js";
import { GelatoError } from "../../support/errors.js";
import { withLock } from "../../support/lock.js";
import type { Notify } from "../../support/watcher.js";
import { findProgram, runProgram, setupFailure } from "./system.js";

interface Packages {
  packages: string[];
  size: string;
  env?: NodeJS.ProcessEnv;
}

/** A pinned tool, as each installer names it. */
export interface Recipe {
  name: string;
  conda?: Packages;
  pip: Packages;
}

interface Installer {
  name: string;
  program: string;
  args: string[];
  what: Packages;
}

const COMPLETE = ".complete";

/** The folder of an install that ran to its end. */
export function installedAt(recipe: Recipe): string | undefined {
  const folder = join(cacheFolder(), "tools", recipe.name);
  return existsSync(join(folder, COMPLETE)) ? folder : undefined;
}

/** Installs into the user's cache, and returns the folder. */
export async function install(recipe: Recipe, notify: Notify, remedy: string): Promise<string> {
  const folder = join(makeCacheFolder("tools"), recipe.name);
  return withLock(`${folder}.lock`, async () => {
    if (installedAt(recipe)) return folder;
    let failure = new GelatoError(
      "SETUP_FAILED",
      `Installing ${recipe.name} needs micromamba or pip on the PATH. ${remedy}`,
    );
    for (const { name, program, args, what } of installers(recipe, folder)) {
      notify(`Installing ${what.packages[0]} with ${name} into ${folder} (${what.size}). This happens once.`);
      await rm(folder, { recursive: true, force: true });
      const { ok, output } = await runProgram(program, [...args, ...what.packages], what.env);
      if (ok) {
        await writeFile(join(folder, COMPLETE), "");
        return folder;
      }
      failure = setupFailure(
        `Installing ${recipe.name} with ${name}`,
        output,
        `Check the network and free space. ${remedy}`,
      );
    }
    throw failure;
  });
}

/** micromamba first, since its CPU build of libtorch is far smaller than pip's. */
function installers(recipe: Recipe, folder: string): Installer[] {
  const conda = findProgram("micromamba") ?? process.env.MAMBA_EXE;
  const python = findProgram("python3", "python");
  const found: Installer[] = [];
  if (conda && recipe.conda) {
    const args = ["create", "--yes", "--prefix", folder, "--override-channels", "--channel", "conda-forge"];
    found.push({ name: "micromamba", program: conda, args, what: recipe.conda });
  }
  if (python) {
    const args = ["-m", "pip", "install", "--only-binary", ":all:", "--no-compile", "--target", folder];
    found.push({ name: "pip", program: python, args, what: recipe.pip });
  }
  return found;
}
