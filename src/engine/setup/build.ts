import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { copyFile, rename, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { availableParallelism, freemem } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { cacheFolder, makeCacheFolder } from "../../support/cache.js";
import { withLock } from "../../support/lock.js";
import { PACKAGE_ROOT } from "../../support/package.js";
import { GIB } from "../../support/units.js";
import type { Notify } from "../../support/watcher.js";
import { ensureLibtorch, type Libtorch } from "./libtorch.js";
import { runProgram, setupFailure } from "./system.js";
import { ensureToolchain } from "./toolchain.js";

/** An addon, for these sources and this libtorch. */
export interface AddonBuild {
  name: "gelato_image" | "gelato_engine";
  /** Where it is once built. */
  path: string;
  /** CMake's folder, kept so that a changed source file recompiles alone. */
  workFolder: string;
  definitions: Record<string, string>;
}

/** All that a rank process needs in order to start. */
export interface Installation {
  libtorch: Libtorch;
  engineAddon: string;
  imageAddon: string;
}

const IMAGE_SOURCES = /^(image\/|binding\/(image_addon|fields))/;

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
  const content = digest(setting, readFileSync(join(PACKAGE_ROOT, "CMakeLists.txt")), ...sources);
  return {
    name,
    path: join(cacheFolder(), "addons", `${name}-${content}.node`),
    workFolder: join(cacheFolder(), "builds", `${name}-${digest(setting, PACKAGE_ROOT)}`),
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

/** Builds the addon unless the cache has it, and returns its path. */
export async function ensureBuilt(build: AddonBuild, notify: Notify): Promise<string> {
  if (existsSync(build.path)) return build.path;
  makeCacheFolder("addons");
  makeCacheFolder("builds");
  return withLock(`${build.workFolder}.lock`, async () => {
    if (existsSync(build.path)) return build.path;
    await runCmakeJs(["build"], build, notify);
    const draft = `${build.path}.${process.pid}`;
    await copyFile(join(build.workFolder, "Release", `${build.name}.node`), draft);
    await rename(draft, build.path);
    return build.path;
  });
}

export async function runCmakeJs(
  command: readonly string[],
  build: AddonBuild,
  notify: Notify = () => {},
): Promise<void> {
  const { cmake, toolFolder } = await ensureToolchain(notify);
  notify(
    `Compiling ${build.name === "gelato_engine" ? "the engine, which takes a few minutes" : "the image addon"}. This happens once.`,
  );
  const resolve = createRequire(import.meta.url).resolve;
  const jobs = Math.max(1, Math.min(availableParallelism(), Math.floor(freemem() / GIB)));
  const definitions = { ...build.definitions, NODE_ADDON_API_DIR: dirname(resolve("node-addon-api")) };
  const { ok, output } = await runProgram(
    process.execPath,
    [
      ...[resolve("cmake-js/bin/cmake-js"), ...command, "--directory", PACKAGE_ROOT, "--out", build.workFolder],
      ...["--cmake-path", cmake, "--parallel", String(jobs)],
      ...Object.entries(definitions).flatMap(([name, value]) => (value ? `--CD${name}=${value}` : [])),
    ],
    { PATH: [process.env.PATH, toolFolder].filter(Boolean).join(delimiter) },
  );
  if (ok) return;
  const logPath = `${build.workFolder}.log`;
  await writeFile(logPath, output);
  throw setupFailure(`Compiling ${build.name}`, output, `The whole output is in ${logPath}. Run: gelato-eval doctor`);
}

/** Finds or installs libtorch, and builds both addons. */
export async function ensureInstallation(notify: Notify): Promise<Installation> {
  const imageAddon = await ensureBuilt(imageBuild(), notify);
  const libtorch = await ensureLibtorch(notify);
  return { libtorch, imageAddon, engineAddon: await ensureBuilt(engineBuild(libtorch), notify) };
}
