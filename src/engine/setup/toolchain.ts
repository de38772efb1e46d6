import { existsSync } from "node:fs";
import { join } from "node:path";
import { GelatoError } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import { install, installedAt, type Recipe } from "./install.js";
import { findProgram, isAtLeast, runProgram } from "./system.js";

export interface Tool {
  path: string;
  version: string;
}

export interface Toolchain {
  compiler: string;
  cmake: string;
  /** CMake's build tool needs this folder on the PATH. */
  toolFolder?: string;
}

const COMPILER_REMEDY = "Install g++ 11 or later (on Debian or Ubuntu: apt install g++), or name one in CXX.";
const OLDEST_CMAKE = "3.18";

// These were the first with C++20's ranges and concepts. Clang also defines GCC's macros, so it is asked for first.
const COMPILERS = [
  { family: "Clang", oldest: "16", macros: ["__clang_major__", "__clang_minor__"] },
  { family: "GCC", oldest: "11", macros: ["__GNUC__", "__GNUC_MINOR__"] },
];

// Ninja comes with it, so that a machine needs no make either.
export const CMAKE: Recipe = {
  name: "cmake",
  conda: { packages: ["cmake=3.31", "ninja"], size: "about 40 MB to download" },
  pip: { packages: ["cmake==3.31.6", "ninja"], size: "about 30 MB to download" },
};

/** Returns the one named by CXX, or else the first on the PATH that can build the engine. Throws if there is none. */
export async function requireCompiler(): Promise<Tool> {
  const { CXX } = process.env;
  const faults: string[] = [];
  for (const path of (CXX ? [CXX] : ["c++", "g++", "clang++"]).flatMap((name) => findProgram(name) ?? [])) {
    const compiler = await examineCompiler(path);
    if (typeof compiler !== "string") return compiler;
    faults.push(`${path} ${compiler}`);
  }
  const fault = faults[0] ?? (CXX ? `CXX is "${CXX}", which is no program` : "No C++ compiler was found");
  throw new GelatoError("SETUP_FAILED", `${fault}. ${COMPILER_REMEDY}`);
}

/** Returns the compiler, or what is wrong with it. It is asked for its macros, since `--version` has no fixed form. */
async function examineCompiler(path: string): Promise<Tool | string> {
  const preprocess = (...flags: string[]) => runProgram(path, [...flags, "-x", "c++", "-E", "-dM", "/dev/null"]);
  const { stdout, output } = await preprocess();
  for (const { family, oldest, macros } of COMPILERS) {
    const numbers = macros.map((name) => new RegExp(`^#define ${name} (\\d+)`, "m").exec(stdout)?.[1]);
    if (!numbers.every(Boolean)) continue;
    const version = `${family} ${numbers.join(".")}`;
    if (!isAtLeast(numbers.join("."), oldest)) return `is ${version}, and C++20 needs ${family} ${oldest} or later`;
    for (const header of ["ranges", "omp.h"]) {
      const { ok } = await preprocess("-std=c++20", "-fopenmp", "-include", header);
      if (!ok) return `is ${version}, but lacks the header <${header}>`;
    }
    return { path, version };
  }
  return `does not compile C++ (${output.trim().split("\n")[0]})`;
}

async function describeCmake(path: string | undefined): Promise<Tool | undefined> {
  if (!path) return undefined;
  const { ok, stdout } = await runProgram(path, ["--version"]);
  return ok ? { path, version: /\d+\.\d+(\.\d+)?/.exec(stdout)?.[0] ?? "unknown" } : undefined;
}

/** Returns the system's, if it is new enough and has a build tool to drive; else an earlier install. */
export async function findCmake(): Promise<Tool | undefined> {
  const system = await describeCmake(findProgram("cmake"));
  if (system && isAtLeast(system.version, OLDEST_CMAKE) && findProgram("ninja", "make")) return system;
  const folder = installedAt(CMAKE);
  const places = folder ? ["cmake/data/bin/cmake", "bin/cmake"].map((name) => join(folder, name)) : [];
  return describeCmake(places.find(existsSync));
}

export async function ensureToolchain(watcher: Watcher): Promise<Toolchain> {
  const compiler = await requireCompiler();
  const remedy = `Or install CMake ${OLDEST_CMAKE} or later and make.`;
  if (!(await findCmake())) await install(CMAKE, watcher, remedy);
  const cmake = await findCmake();
  const folder = installedAt(CMAKE);
  if (!cmake) throw new GelatoError("SETUP_FAILED", `The CMake in ${folder} does not run. Delete it. ${remedy}`);
  return { compiler: compiler.path, cmake: cmake.path, toolFolder: folder && join(folder, "bin") };
}
