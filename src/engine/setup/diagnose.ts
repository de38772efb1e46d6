import { existsSync } from "node:fs";
import { cacheFolder } from "../../support/disk/cache.js";
import { describeError, GelatoError } from "../../support/errors.js";
import { counted, formatBytes } from "../../support/units.js";
import type { Gpu } from "../addons.js";
import { askOnce } from "../ranks/process.js";
import { freeHostBytes, usableCores } from "../resources.js";
import type { Installation } from "./build.js";
import { driverFault, hasNvidiaDriver, wantsCuda } from "./driver.js";
import type { Libtorch } from "./inspect.js";
import { installObstacle, type Recipe } from "./install.js";
import { locateInstallation } from "./installation.js";
import { findLibtorch, OWN_LIBTORCH, requirePin } from "./libtorch.js";
import { LEAST_CUDNN } from "./pins.js";
import { cudnnVersion, findHeader, findMissingFiles } from "./requirements.js";
import { isAtLeast } from "./system.js";
import { CMAKE, findCmake, requireCompiler } from "./toolchain.js";

export interface Check {
  subject: string;
  /** "later" is something that set-up will see to. A run works in spite of a "warning". */
  state: "ok" | "later" | "warning" | "broken";
  detail: string;
}

const ORIGINS = { LIBTORCH: "from LIBTORCH", Python: "from the active Python", cache: "installed by set-up" };

/** Reports what this machine has, and how to mend what it lacks. It installs and builds nothing. */
export async function diagnose(): Promise<Check[]> {
  const limits = `${counted(usableCores(), "core")} and ${formatBytes(freeHostBytes())} of free memory`;
  const tools = [...(await orBroken("Compiler", diagnoseCompiler)), await diagnoseCmake()];
  const engine = await orBroken("libtorch", diagnoseLibtorch);
  const isBuilt = engine.some(({ subject, state }) => subject === "Engine" && state === "ok");
  const unneeded = { state: "ok", detail: "none, which a built engine does not need" } as const;
  return [
    { subject: "Node", state: "ok", detail: `${process.version} on ${process.platform} ${process.arch}` },
    { subject: "Limits", state: "ok", detail: limits },
    { subject: "Cache", state: "ok", detail: cacheFolder() },
    ...tools.map((tool) => (isBuilt && tool.state !== "ok" ? { ...tool, ...unneeded } : tool)),
    ...engine,
  ];
}

function orBroken(subject: string, examine: () => Promise<Check[]>): Promise<Check[]> {
  return examine().catch((error) => [{ subject, state: "broken", detail: describeError(error) }]);
}

async function toInstall(subject: string, recipe: Recipe, otherwise: string): Promise<Check> {
  const obstacle = await installObstacle(recipe);
  return obstacle
    ? { subject, state: "broken", detail: `not found, and cannot be installed. ${obstacle} Or ${otherwise}.` }
    : { subject, state: "later", detail: `not found; "gelato-eval setup" installs it. Or ${otherwise}.` };
}

async function diagnoseCompiler(): Promise<Check[]> {
  const { path, version } = await requireCompiler();
  return [{ subject: "Compiler", state: "ok", detail: `${path}, ${version}` }];
}

async function diagnoseCmake(): Promise<Check> {
  const cmake = await findCmake();
  if (!cmake) return toInstall("CMake", CMAKE, "install CMake and make");
  return { subject: "CMake", state: "ok", detail: `${cmake.path} ${cmake.version}` };
}

async function diagnoseLibtorch(): Promise<Check[]> {
  const checks: Check[] = [];
  const libtorch = await findLibtorch((detail) => checks.push({ subject: "Python", state: "warning", detail }));
  if (!libtorch) {
    const pinned = async (): Promise<Check[]> => [await toInstall("libtorch", await requirePin(), OWN_LIBTORCH)];
    return [...checks, ...(await orBroken("libtorch", pinned))];
  }
  const { version, hasCuda, cudaMajor, origin, root } = libtorch;
  const cuda = hasCuda ? `with CUDA ${cudaMajor ?? ""}`.trim() : "without CUDA";
  checks.push({ subject: "libtorch", state: "ok", detail: `${version} ${cuda}, ${ORIGINS[origin]}: ${root}` });
  const installation = locateInstallation(libtorch);
  const isBuilt = existsSync(installation.engineAddon) && existsSync(installation.imageAddon);
  // A node that only runs the engine needs no headers.
  for (const { what, remedy } of isBuilt ? [] : await findMissingFiles(libtorch))
    checks.push({ subject: "libtorch", state: "broken", detail: `lacks ${what}. ${remedy}` });
  if (hasCuda) checks.push(...(await diagnoseCuda(libtorch)));
  if (isBuilt) return [...checks, ...(await diagnoseEngine(installation))];
  const detail = 'not built; "gelato-eval setup" or the first run builds it.';
  return [...checks, { subject: "Engine", state: "later", detail }];
}

async function diagnoseCuda(libtorch: Libtorch): Promise<Check[]> {
  const checks: Check[] = [];
  const nccl = findHeader(libtorch, "nccl.h");
  if (nccl) checks.push({ subject: "NCCL", state: "ok", detail: nccl });
  const { cudaMajor } = libtorch;
  if (!cudaMajor) return checks; // its runtime is missing, which has been said
  const cudnn = await cudnnVersion(libtorch);
  if (cudnn && isAtLeast(cudnn, LEAST_CUDNN)) checks.push({ subject: "cuDNN", state: "ok", detail: cudnn });
  else {
    const detail =
      `${cudnn ?? "of no known version"}. Before ${LEAST_CUDNN}, most screenshots get the slower vision attention on a ` +
      `GPU. To upgrade a wheel's: pip install --upgrade --no-deps nvidia-cudnn-cu${cudaMajor}`;
    checks.push({ subject: "cuDNN", state: "warning", detail });
  }
  const fault = wantsCuda() && (await driverFault(cudaMajor));
  const remedy = `Update the driver, or ${libtorch.origin === "LIBTORCH" ? "unset LIBTORCH" : OWN_LIBTORCH}.`;
  if (fault) checks.push({ subject: "Driver", state: "broken", detail: `this libtorch ${fault}. ${remedy}` });
  return checks;
}

async function diagnoseEngine(installation: Installation): Promise<Check[]> {
  const loads: Check = { subject: "Engine", state: "ok", detail: "built, and loads" };
  try {
    const gpus = await askOnce(installation, "gpus", undefined);
    return [loads, ...(gpus.length > 0 ? gpus.map(describeGpu) : [noGpu(installation.libtorch)])];
  } catch (error) {
    const cause = describeError(error).split("\n")[0];
    if (error instanceof GelatoError && error.code === "ENGINE_FAILED")
      return [loads, { subject: "GPU", state: "broken", detail: `${cause}` }];
    const remedy = `Delete ${cacheFolder()}/addons to rebuild it, or set LIBTORCH to another libtorch.`;
    return [{ subject: "Engine", state: "broken", detail: `${cause}. ${remedy}` }];
  }
}

function describeGpu({ name, freeBytes, totalBytes, fault }: Gpu, index: number): Check {
  const subject = `GPU ${index}`;
  if (fault) return { subject, state: "warning", detail: `${name}, which runs pass over: ${fault}` };
  return { subject, state: "ok", detail: `${name}, ${formatBytes(freeBytes)} of ${formatBytes(totalBytes)} free` };
}

function noGpu({ hasCuda }: Libtorch): Check {
  if (!hasNvidiaDriver()) return { subject: "GPU", state: "ok", detail: "no NVIDIA driver, so models run on the CPU" };
  if (!hasCuda && !wantsCuda()) return { subject: "GPU", state: "ok", detail: "unused, because GELATO_CUDA is 0" };
  const detail = hasCuda
    ? "there is a driver, but CUDA sees no GPU. Check CUDA_VISIBLE_DEVICES."
    : "there is a driver, but this libtorch has no CUDA. Unset LIBTORCH, or point it at a CUDA build.";
  return { subject: "GPU", state: "broken", detail };
}
