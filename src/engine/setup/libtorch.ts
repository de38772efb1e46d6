import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { GelatoError } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import { engineBuild } from "./build.js";
import { driverFault, wantsCuda } from "./driver.js";
import { inspect, type Libtorch } from "./inspect.js";
import { install, installedAt } from "./install.js";
import { type Pin, pinnedLibtorch } from "./pins.js";
import { findMissingFiles } from "./requirements.js";
import { findProgram, isAtLeast, runProgram } from "./system.js";
import { requireCompiler } from "./toolchain.js";

const OLDEST_LIBTORCH = "2.10";
export const OWN_LIBTORCH = `set LIBTORCH to the folder of libtorch or PyTorch ${OLDEST_LIBTORCH} or later`;

/** Looks in LIBTORCH, the active Python and the cache. `notify` hears why Python's was passed over. */
export async function findLibtorch(notify: (message: string) => void = () => {}): Promise<Libtorch | undefined> {
  const { LIBTORCH } = process.env;
  if (LIBTORCH) return requireLibtorch(resolve(LIBTORCH), "LIBTORCH");
  const python = inspect(await pythonTorchFolder(), "Python");
  if (python) {
    const objection = await objectionTo(python);
    if (!objection) return python;
    notify(`Using the pinned libtorch, because Python's torch ${python.version} in ${python.root} ${objection}`);
  }
  return findPinned();
}

function findPinned(): Libtorch | undefined {
  const pin = pinnedLibtorch(wantsCuda());
  return inspect(pin && installedAt(pin), "cache");
}

export async function ensureLibtorch(watcher: Watcher): Promise<Libtorch> {
  const found = await findLibtorch(watcher.notify);
  return found ?? requireLibtorch(await install(await requirePin(), watcher, `Or ${OWN_LIBTORCH}.`), "cache");
}

/** Returns the build to install, and throws rather than download gigabytes that cannot run here. */
export async function requirePin(): Promise<Pin> {
  const pin = pinnedLibtorch(wantsCuda());
  if (!pin) throw new GelatoError("SETUP_FAILED", `No libtorch is pinned for ${process.arch}, so ${OWN_LIBTORCH}.`);
  const fault = pin.cudaMajor && (await driverFault(pin.cudaMajor));
  if (!fault) return pin;
  throw new GelatoError(
    "SETUP_FAILED",
    `The pinned libtorch for ${process.arch} ${fault}. Update the driver, set LIBTORCH to a build that it can run, ` +
      "or set GELATO_CUDA=0 to do without the GPU.",
  );
}

/** Returns the end of a sentence that says why a libtorch which we only found will not do. */
async function objectionTo(libtorch: Libtorch): Promise<string | undefined> {
  if (!isAtLeast(libtorch.version, OLDEST_LIBTORCH)) return `is older than ${OLDEST_LIBTORCH}.`;
  if (wantsCuda()) {
    if (!libtorch.hasCuda) return "has no CUDA.";
    const fault = libtorch.cudaMajor && (await driverFault(libtorch.cudaMajor));
    if (fault) return `${fault}.`;
  }
  const { path, failurePath } = engineBuild(libtorch);
  if (existsSync(path)) return undefined;
  if (existsSync(failurePath))
    return `${readFileSync(failurePath, "utf8").trim()}\nTo try it again, delete ${failurePath}`;
  const pinned = findPinned();
  const hasCompiler = (): Promise<boolean> => requireCompiler().then(Boolean, () => false);
  if (pinned && existsSync(engineBuild(pinned).path) && !(await hasCompiler())) return "would need a compiler.";
  const [lack] = await findMissingFiles(libtorch);
  return lack && `lacks ${lack.what}.`;
}

function requireLibtorch(folder: string, origin: Libtorch["origin"]): Libtorch {
  const found = inspect(folder, origin);
  if (found && isAtLeast(found.version, OLDEST_LIBTORCH)) return found;
  const fault = found ? `holds libtorch ${found.version}` : "holds no lib/libtorch_cpu.so with its headers";
  const remedy =
    origin === "LIBTORCH" ? "Correct LIBTORCH, or unset it to have one installed" : "Delete it and run again";
  throw new GelatoError("SETUP_FAILED", `${folder} ${fault}, and ${OLDEST_LIBTORCH} or later is needed. ${remedy}.`);
}

/** It does not import torch, which would take seconds. */
async function pythonTorchFolder(): Promise<string | undefined> {
  const python = findProgram("python3", "python");
  if (!python) return undefined;
  const { ok, stdout } = await runProgram(python, [
    "-c",
    "import importlib.util as u; print(u.find_spec('torch').origin)",
  ]);
  return ok ? dirname(stdout.trim()) : undefined;
}
