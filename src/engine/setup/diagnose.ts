import { existsSync } from "node:fs";
import { cacheFolder } from "../../support/cache.js";
import { causeOf } from "../../support/errors.js";
import { formatBytes } from "../../support/units.js";
import { askOnce } from "../ranks/process.js";
import { engineBuild, imageBuild } from "./build.js";
import { findLibtorch, type Libtorch, OLDEST_LIBTORCH } from "./libtorch.js";
import { findProgram, hasNvidiaDriver } from "./system.js";
import { COMPILER_REMEDY, findCmake, findCompiler } from "./toolchain.js";

export interface Finding {
  subject: string;
  /** "later" is something that set-up will see to. */
  state: "ok" | "later" | "broken";
  detail: string;
}

const ORIGINS = { LIBTORCH: "from LIBTORCH", Python: "from the active Python", cache: "installed by set-up" };

/** What this machine has, and how to mend what it lacks. Installs and builds nothing. */
export async function diagnose(): Promise<Finding[]> {
  const [compiler, cmake] = await Promise.all([findCompiler(), findCmake()]);
  const installer = findProgram("micromamba", "python3", "python");
  const toInstall = (subject: string, otherwise: string): Finding =>
    installer
      ? { subject, state: "later", detail: `not found; "gelato-eval setup" installs it. Or ${otherwise}.` }
      : { subject, state: "broken", detail: `not found. Install micromamba or pip, or ${otherwise}.` };
  const findings: Finding[] = [
    { subject: "Node", state: "ok", detail: `${process.version} on ${process.platform} ${process.arch}` },
    { subject: "Cache", state: "ok", detail: cacheFolder() },
    compiler
      ? { subject: "Compiler", state: "ok", detail: `${compiler.path} ${compiler.version}` }
      : { subject: "Compiler", state: "broken", detail: `not found. ${COMPILER_REMEDY}` },
    cmake
      ? { subject: "CMake", state: "ok", detail: `${cmake.path} ${cmake.version}` }
      : toInstall("CMake", "install CMake and make"),
  ];
  try {
    const libtorch = await findLibtorch();
    if (libtorch) return [...findings, ...(await diagnoseEngine(libtorch))];
    return [...findings, toInstall("libtorch", `set LIBTORCH to version ${OLDEST_LIBTORCH} or later`)];
  } catch (error) {
    return [...findings, { subject: "libtorch", state: "broken", detail: causeOf(error) }];
  }
}

async function diagnoseEngine(libtorch: Libtorch): Promise<Finding[]> {
  const hasCuda = libtorch.cudaLibraries.length > 0;
  const detail = `${libtorch.version} ${hasCuda ? "with" : "without"} CUDA, ${ORIGINS[libtorch.origin]}: ${libtorch.root}`;
  const found: Finding = { subject: "libtorch", state: "ok", detail };
  const installation = { libtorch, engineAddon: engineBuild(libtorch).path, imageAddon: imageBuild().path };
  if (!existsSync(installation.engineAddon) || !existsSync(installation.imageAddon)) {
    return [
      found,
      { subject: "Engine", state: "later", detail: 'not built; "gelato-eval setup" or the first run builds it.' },
    ];
  }
  try {
    const gpus = await askOnce(installation, "gpus", undefined);
    const cards = gpus.map(({ name, freeBytes, totalBytes }, index): Finding => {
      return {
        subject: `GPU ${index}`,
        state: "ok",
        detail: `${name}, ${formatBytes(freeBytes)} of ${formatBytes(totalBytes)} free`,
      };
    });
    return [
      found,
      { subject: "Engine", state: "ok", detail: "built, and loads" },
      ...(cards.length > 0 ? cards : [noGpu(hasCuda)]),
    ];
  } catch (error) {
    const remedy = `Delete ${cacheFolder()}/addons to rebuild it, or set LIBTORCH to another libtorch.`;
    return [found, { subject: "Engine", state: "broken", detail: `${causeOf(error).split("\n")[0]}. ${remedy}` }];
  }
}

function noGpu(hasCuda: boolean): Finding {
  if (!hasNvidiaDriver()) return { subject: "GPU", state: "ok", detail: "no NVIDIA driver, so models run on the CPU" };
  const detail = hasCuda
    ? "there is a driver, but CUDA sees no GPU. Check CUDA_VISIBLE_DEVICES, and that the driver is new enough for this libtorch."
    : "there is a driver, but this libtorch has no CUDA. Unset LIBTORCH, or point it at a CUDA build.";
  return { subject: "GPU", state: "broken", detail };
}
