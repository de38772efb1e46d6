import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { copyFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { delimiter, dirname, join } from "node:path";
import { cacheFolder, makeCacheFolder } from "../../support/disk/cache.js";
import { withLock } from "../../support/disk/lock.js";
import { writeWhole } from "../../support/disk/write.js";
import { GelatoError } from "../../support/errors.js";
import { PACKAGE_ROOT } from "../../support/package.js";
import { GIB } from "../../support/units.js";
import { UNWATCHED, type Watcher } from "../../support/watcher.js";
import { freeHostBytes, usableCores } from "../resources.js";
import type { Libtorch } from "./inspect.js";
import { machineFault, pickErrorLines, runStep, stepFailure } from "./step.js";
import type { ProgramResult } from "./system.js";
import { ensureToolchain } from "./toolchain.js";

/** An addon, for these sources and this libtorch. */
export interface AddonBuild {
  name: "gelato_image" | "gelato_engine";
  path: string;
  /** CMake's folder is kept, so that a changed source file recompiles alone. */
  workFolder: string;
  artifact: string;
  /** A compile that fails leaves its output here. */
  logPath: string;
  /** Says why it could not be built, where that is remembered. */
  failurePath: string;
  definitions: Record<string, string>;
}

/** A rank process needs all this in order to start. */
export interface Installation {
  libtorch: Libtorch;
  engineAddon: string;
  imageAddon: string;
  storeServer: string;
}

const IMAGE_SOURCES = /^(image\/|scheduler\/|binding\/(image_addon|fields|requests|dry_scheduler))/;

function digest(...parts: (string | Buffer)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part).update("\0"), createHash("sha256"))
    .digest("hex")
    .slice(0, 16);
}

function plan(name: AddonBuild["name"], definitions: Record<string, string>, linkedTo: string): AddonBuild {
  const native = join(PACKAGE_ROOT, "native");
  const sources = readdirSync(native, { recursive: true, encoding: "utf8" })
    .filter((file) => /\.(h|cpp|cuh?)$/.test(file) && (name === "gelato_engine" || IMAGE_SOURCES.test(file)))
    .sort()
    .flatMap((file) => [file, readFileSync(join(native, file))]);
  const setting = digest(process.arch, JSON.stringify(definitions), linkedTo);
  // It leaves out where the cache lies, so that a copy of it serves on a machine with no compiler.
  const anywhere = JSON.stringify(definitions).replaceAll(JSON.stringify(cacheFolder()).slice(1, -1), "");
  const content = digest(
    process.arch,
    anywhere,
    linkedTo,
    readFileSync(join(PACKAGE_ROOT, "CMakeLists.txt")),
    ...sources,
  );
  const stem = join(cacheFolder(), "addons", `${name}-${content}`);
  const workFolder = join(cacheFolder(), "builds", `${name}-${digest(setting, PACKAGE_ROOT)}`);
  return {
    name,
    path: `${stem}.node`,
    workFolder,
    artifact: join(workFolder, "Release", `${name}.node`),
    logPath: `${workFolder}.log`,
    failurePath: `${stem}.failed`,
    definitions,
  };
}

export function imageBuild(): AddonBuild {
  return plan("gelato_image", {}, "");
}

export function engineBuild(libtorch: Libtorch): AddonBuild {
  const definitions = {
    TORCH_INCLUDE_DIRS: [...libtorch.includeFolders, join(libtorch.root, "include/torch/csrc/api/include")].join(";"),
    TORCH_LIBRARY_DIRS: libtorch.libraryFolders.join(";"),
    CUDA_LIBRARIES: libtorch.cudaLibraries.join(";"),
  };
  // The size tells apart two builds of one version that were installed to the same place.
  return plan(
    "gelato_engine",
    definitions,
    `${libtorch.version} ${statSync(join(libtorch.root, "lib/libtorch_cpu.so")).size}`,
  );
}

/** Returns the program that is built with an engine addon, and kept beside it. */
export function locateStoreServer(engineAddon: string): string {
  return engineAddon.replace(/gelato_engine([^/]*)\.node$/, "gelato_store$1");
}

/**
 * Builds the addon unless the cache has it, and returns its path. With `findFault`, an addon that fails to compile or
 * to pass that check leaves a record at its `failurePath`, rather than an error.
 */
export async function ensureBuilt(
  build: AddonBuild,
  watcher: Watcher,
  findFault?: () => Promise<string | undefined>,
): Promise<string> {
  const { name, path, artifact, failurePath, logPath } = build;
  if (existsSync(path)) return path;
  const copy = (from: string, to: string): Promise<boolean> => writeWhole(to, (temp) => copyFile(from, temp));
  const work = async (): Promise<void> => {
    if (existsSync(path) || (findFault && existsSync(failurePath))) return; // another node was first
    const { ok, output } = await tryCmakeJs(["build"], build, watcher);
    if (!ok && (!findFault || machineFault(output))) throw compileError(build, output);
    const fault = ok ? await findFault?.() : `failed to compile (see ${logPath}):\n  ${pickErrorLines(output)[0]}`;
    if (fault) return writeFile(failurePath, fault);
    if (name === "gelato_engine") await copy(locateStoreServer(artifact), locateStoreServer(path));
    await copy(artifact, path); // the addon comes last, since it stands for the whole
  };
  for (const folder of ["addons", "builds"]) makeCacheFolder(folder);
  await withLock(`${build.workFolder}.lock`, work, watcher.signal);
  return path;
}

export async function runCmakeJs(command: readonly string[], build: AddonBuild): Promise<void> {
  const { ok, output } = await tryCmakeJs(command, build, UNWATCHED);
  if (!ok) throw compileError(build, output);
}

function compileError({ name, logPath }: AddonBuild, output: string): GelatoError {
  const remedy = machineFault(output) ?? `The whole output is in ${logPath}. Run: gelato-eval doctor`;
  return new GelatoError("SETUP_FAILED", stepFailure(`Compiling ${name}`, output, remedy));
}

/** Throws only for want of tools, or on an abort. */
async function tryCmakeJs(command: readonly string[], build: AddonBuild, watcher: Watcher): Promise<ProgramResult> {
  const { compiler, cmake, toolFolder } = await ensureToolchain(watcher);
  watcher.notify(
    `Compiling ${build.name === "gelato_engine" ? "the engine, which takes a few minutes" : "the image addon"}. This happens once.`,
  );
  if (isStale(build.workFolder, compiler)) await rm(build.workFolder, { recursive: true });
  const resolve = createRequire(import.meta.url).resolve;
  const jobs = Math.max(1, Math.min(usableCores(), Math.floor(freeHostBytes() / GIB)));
  const definitions = { ...build.definitions, NODE_ADDON_API_DIR: dirname(resolve("node-addon-api")) };
  const outcome = await runStep(
    process.execPath,
    [
      ...[resolve("cmake-js/bin/cmake-js"), ...command, "--directory", PACKAGE_ROOT, "--out", build.workFolder],
      ...["--cmake-path", cmake, "--parallel", String(jobs)],
      ...["--cxx", compiler, "--cc", compiler], // nothing is C, but without both it demands a g++ on the PATH
      ...Object.entries(definitions).flatMap(([name, value]) => (value ? `--CD${name}=${value}` : [])),
    ],
    { PATH: [process.env.PATH, toolFolder].filter(Boolean).join(delimiter) },
    watcher.signal,
  );
  // A full disk has no room for the log either, and the output says so.
  if (!outcome.ok) await writeFile(build.logPath, outcome.output).catch(() => {});
  return outcome;
}

/**
 * cmake-js never configures a folder twice: not after a configuration that was cut short, nor for another compiler, nor
 * after the cache has moved, when CMake would go on writing to the old place.
 */
function isStale(workFolder: string, compiler: string): boolean {
  const cache = join(workFolder, "CMakeCache.txt");
  if (!existsSync(cache)) return false;
  if (!["build.ninja", "Makefile"].some((name) => existsSync(join(workFolder, name)))) return true;
  const variables = readFileSync(cache, "utf8");
  const paths = { CMAKE_CXX_COMPILER: compiler, CMAKE_LIBRARY_OUTPUT_DIRECTORY: join(workFolder, "Release") };
  return Object.entries(paths).some(([name, now]) => {
    const before = new RegExp(`^${name}:\\w+=(.+)$`, "m").exec(variables)?.[1];
    return !before || ![before, now].every(existsSync) || realpathSync(before) !== realpathSync(now);
  });
}
