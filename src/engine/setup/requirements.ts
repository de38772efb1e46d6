/** What the engine needs of a libtorch is checked in a moment, rather than by a compile of minutes. */
import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { CUDA_HEADERS, type Libtorch, libraryPath, versionIn } from "./inspect.js";
import { CONDA_CUDA_HEADERS } from "./pins.js";
import { findProgram, runProgram } from "./system.js";

export interface MissingFiles {
  what: string;
  remedy: string;
}

const C10D = "torch/csrc/distributed/c10d";
const C10D_HEADERS = ["Backend", "FileStore", "TCPStore", "ProcessGroupGloo"].map((name) => `${C10D}/${name}.hpp`);
const NCCL_BACKENDS = [`${C10D}/ProcessGroupNCCL.hpp`, `${C10D}/nccl2/ProcessGroupNCCL.hpp`];

const OTHER_BUILD = "Use a build from PyPI, conda-forge or pytorch.org.";
const CUDA_REMEDY = `Set CUDA_HOME to a CUDA toolkit, or in a conda environment install: ${CONDA_CUDA_HEADERS.join(" ")}`;
const NCCL_REMEDY =
  "No CUDA toolkit brings it. Install NCCL's headers (libnccl-dev, or nccl in conda), or set NCCL_HOME to the folder " +
  "that holds include/nccl.h.";
const LIBRARY_REMEDY = "Reinstall it with its dependencies, or add their folder to LD_LIBRARY_PATH.";

/** Looks in libtorch's own folders, and in those that the compiler searches unasked. */
export function findHeader({ includeFolders }: Libtorch, name: string): string | undefined {
  const { CPATH = "", CPLUS_INCLUDE_PATH = "" } = process.env;
  const given = [CPATH, CPLUS_INCLUDE_PATH].flatMap((list) => list.split(delimiter)).filter(Boolean);
  return [...includeFolders, ...given, "/usr/local/include", "/usr/include"]
    .map((folder) => join(folder, name))
    .find(existsSync);
}

/** Lists what would stop the engine from compiling against it, or from loading. */
export async function findMissingFiles(libtorch: Libtorch): Promise<MissingFiles[]> {
  const absent = (headers: string[]): string[] => headers.filter((name) => !findHeader(libtorch, name));
  // The driver's library is rightly absent from a login node.
  const unresolved = [...(await listDependencies(libtorch))].flatMap(([name, path]) =>
    path || name.startsWith("libcuda.so") ? [] : name,
  );
  const lacks: [string[], string][] = [
    [absent(C10D_HEADERS), OTHER_BUILD],
    [unresolved, LIBRARY_REMEDY],
  ];
  if (libtorch.hasCuda) {
    const libraries = ["libcudart", "libnvrtc"].filter(
      (name) => !libtorch.cudaLibraries.some((path) => path.includes(`/${name}`)),
    );
    lacks.push(
      [absent(NCCL_BACKENDS).length === NCCL_BACKENDS.length ? ["ProcessGroupNCCL.hpp"] : [], OTHER_BUILD],
      [[...libraries, ...absent(CUDA_HEADERS)], CUDA_REMEDY],
      [absent(["nccl.h"]), NCCL_REMEDY],
    );
  }
  return lacks.flatMap(([names, remedy]) => (names.length > 0 ? { what: names.join(", "), remedy } : []));
}

/** Returns the cuDNN that it would load, which need not be the one that it was built with. */
export async function cudnnVersion(libtorch: Libtorch): Promise<string | undefined> {
  const loaded = [...(await listDependencies(libtorch))].find(([name]) => name.startsWith("libcudnn.so"))?.[1];
  const inName = loaded && /\.so\.(\d+\.\d+\.\d+)/.exec(realpathSync(loaded))?.[1];
  const header = loaded ? join(dirname(loaded), "../include/cudnn_version.h") : findHeader(libtorch, "cudnn_version.h");
  return inName ?? versionIn(header ? [header] : [], ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"]);
}

/** Returns each shared library that it needs, with the path that the loader finds for it. */
async function listDependencies(libtorch: Libtorch): Promise<Map<string, string | undefined>> {
  const ldd = findProgram("ldd");
  if (!ldd) return new Map();
  const library = join(libtorch.root, "lib", libtorch.hasCuda ? "libtorch_cuda.so" : "libtorch_cpu.so");
  const { stdout } = await runProgram(ldd, [library], { LD_LIBRARY_PATH: libraryPath(libtorch), LC_ALL: "C" });
  const lines = stdout.matchAll(/^\s*(\S+) => (?:not found|(.+) \(0x\w+\))$/gm);
  return new Map([...lines].map(([, name = "", path]) => [name, path]));
}
