import { existsSync } from "node:fs";
import { join } from "node:path";
import { GelatoError } from "../../support/errors.js";
import type { Notify } from "../../support/watcher.js";
import { install, installedAt, type Recipe } from "./install.js";
import { findProgram, isAtLeast, runProgram } from "./system.js";

export interface Tool {
  path: string;
  version: string;
}

export const COMPILER_REMEDY = "Install g++ 11 or later (on Debian or Ubuntu: apt install g++), or set CXX.";
const OLDEST_CMAKE = "3.18";

// With Ninja, so that a machine needs no make either.
const CMAKE: Recipe = {
  name: "cmake",
  conda: { packages: ["cmake=3.31", "ninja"], size: "about 40 MB to download" },
  pip: { packages: ["cmake==3.31.6", "ninja"], size: "about 30 MB to download" },
};

async function describe(path: string | undefined): Promise<Tool | undefined> {
  if (!path) return undefined;
  const { ok, stdout } = await runProgram(path, ["--version"]);
  return ok ? { path, version: /\d+\.\d+(\.\d+)?/.exec(stdout)?.[0] ?? "unknown" } : undefined;
}

export function findCompiler(): Promise<Tool | undefined> {
  const { CXX } = process.env;
  return describe(CXX ? findProgram(CXX) : findProgram("c++", "g++", "clang++"));
}

/** The system's, if it is new enough and has a build tool to drive; else an earlier install. */
export async function findCmake(): Promise<Tool | undefined> {
  const system = await describe(findProgram("cmake"));
  if (system && isAtLeast(system.version, OLDEST_CMAKE) && findProgram("ninja", "make")) return system;
  const folder = installedAt(CMAKE);
  return describe(folder && ["cmake/data/bin/cmake", "bin/cmake"].map((name) => join(folder, name)).find(existsSync));
}

/** Returns CMake, and the folder to add to the PATH for its build tool, if any. */
export async function ensureToolchain(notify: Notify): Promise<{ cmake: string; toolFolder?: string }> {
  if (!(await findCompiler())) throw new GelatoError("SETUP_FAILED", `No C++ compiler was found. ${COMPILER_REMEDY}`);
  const remedy = `Or install CMake ${OLDEST_CMAKE} or later and make.`;
  if (!(await findCmake())) await install(CMAKE, notify, remedy);
  const cmake = await findCmake();
  if (!cmake)
    throw new GelatoError("SETUP_FAILED", `The CMake in ${installedAt(CMAKE)} does not run. Delete it. ${remedy}`);
  const folder = installedAt(CMAKE);
  return { cmake: cmake.path, toolFolder: folder && join(folder, "bin") };
}
