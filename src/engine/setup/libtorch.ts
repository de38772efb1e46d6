import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { GelatoError } from "../../support/errors.js";
import type { Notify } from "../../support/watcher.js";
import { install, installedAt, type Recipe } from "./install.js";
import { findProgram, hasNvidiaDriver, isAtLeast, runProgram } from "./system.js";

export const OLDEST_LIBTORCH = "2.10";

export interface Libtorch {
  root: string;
  version: string;
  origin: "LIBTORCH" | "Python" | "cache";
  includeFolders: string[];
  libraryFolders: string[];
  /** Empty in a build without CUDA. */
  cudaLibraries: string[];
}

const CPU_BUILD: Recipe = {
  name: "libtorch-cpu",
  conda: { packages: ["libtorch=2.14.1=cpu_mkl*"], size: "230 MB to download, 1.3 GB on disk" },
  pip: { packages: ["torch==2.10.0"], size: "up to 4 GB to download, 7 GB on disk" },
};

const CONDA_CUDA_HEADERS = [
  "cuda-cudart-dev",
  "cuda-nvrtc-dev",
  "cuda-crt-dev_linux-64",
  "cuda-cccl",
  "libcublas-dev",
  "libcusparse-dev",
  "libcusolver-dev",
];

// CUDA 12 rather than 13, because it runs on the older drivers that clusters keep.
const CUDA_BUILD: Recipe = {
  name: "libtorch-cuda",
  conda: {
    packages: ["libtorch=2.10.0=cuda129_mkl*", ...CONDA_CUDA_HEADERS],
    size: "about 4 GB to download, 7 GB on disk",
    env: { CONDA_OVERRIDE_CUDA: "12.9" },
  },
  pip: { ...CPU_BUILD.pip },
};

/** From LIBTORCH, else the active Python, else an earlier install. Installs nothing. */
export async function findLibtorch(): Promise<Libtorch | undefined> {
  const { LIBTORCH } = process.env;
  if (LIBTORCH) return requireLibtorch(resolve(LIBTORCH), "LIBTORCH");
  const python = inspect(await pythonTorchFolder(), "Python");
  const suits =
    python && isAtLeast(python.version, OLDEST_LIBTORCH) && (python.cudaLibraries.length > 0 || !wantsCuda());
  return suits ? python : inspect(installedAt(pinnedBuild()), "cache");
}

export async function ensureLibtorch(notify: Notify): Promise<Libtorch> {
  const remedy = `Or set LIBTORCH to the folder of libtorch or PyTorch ${OLDEST_LIBTORCH} or later.`;
  return (await findLibtorch()) ?? requireLibtorch(await install(pinnedBuild(), notify, remedy), "cache");
}

/** A cluster's login node has no driver, but builds for nodes that do. */
function wantsCuda(): boolean {
  return process.env.GELATO_CUDA === "1" || hasNvidiaDriver();
}

function pinnedBuild(): Recipe {
  return wantsCuda() ? CUDA_BUILD : CPU_BUILD;
}

function requireLibtorch(folder: string, origin: Libtorch["origin"]): Libtorch {
  const found = inspect(folder, origin);
  if (found && isAtLeast(found.version, OLDEST_LIBTORCH)) return found;
  const fault = found ? `holds libtorch ${found.version}` : "holds no lib/libtorch_cpu.so with its headers";
  const remedy =
    origin === "LIBTORCH" ? "Correct LIBTORCH, or unset it to have one installed" : "Delete it and run again";
  throw new GelatoError("SETUP_FAILED", `${folder} ${fault}, and ${OLDEST_LIBTORCH} or later is needed. ${remedy}.`);
}

/** Without importing it, which takes seconds. */
async function pythonTorchFolder(): Promise<string | undefined> {
  const python = findProgram("python3", "python");
  if (!python) return undefined;
  const { ok, stdout } = await runProgram(python, [
    "-c",
    "import importlib.util as u; print(u.find_spec('torch').origin)",
  ]);
  return ok ? dirname(stdout.trim()) : undefined;
}

/** `folder` is a libtorch download, a conda prefix, Python's `torch` package or the folder that holds it. */
function inspect(folder: string | undefined, origin: Libtorch["origin"]): Libtorch | undefined {
  const root = folder && [folder, join(folder, "torch")].find((path) => existsSync(join(path, "lib/libtorch_cpu.so")));
  const version = root && versionOf(root);
  if (!root || !version) return undefined;
  const libtorch = {
    root,
    version,
    origin,
    includeFolders: [join(root, "include")],
    libraryFolders: [join(root, "lib")],
  };
  // conda's Python package links to libraries and headers in its environment, four folders up.
  const prefix = [root, resolve(root, "../../../..")].find(
    (path) => existsSync(join(path, "conda-meta")) && existsSync(join(path, "lib/libtorch_cpu.so")),
  );
  if (prefix && prefix !== root) {
    libtorch.includeFolders.push(join(prefix, "include"));
    libtorch.libraryFolders.push(join(prefix, "lib"));
  }
  return existsSync(join(root, "lib/libtorch_cuda.so"))
    ? withCuda(libtorch, prefix)
    : { ...libtorch, cudaLibraries: [] };
}

function versionOf(root: string): string | undefined {
  const headers = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"]
    .map((name) => join(root, "include", name))
    .filter((path) => existsSync(path));
  const text = headers.map((path) => readFileSync(path, "utf8")).join("\n");
  const parts = ["MAJOR", "MINOR", "PATCH"].map((part) => new RegExp(`TORCH_VERSION_${part} (\\d+)`).exec(text)?.[1]);
  return parts.every(Boolean) ? parts.join(".") : undefined;
}

function entries(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

/** Adds the CUDA headers and libraries that came with this libtorch, or else the system's. */
function withCuda(libtorch: Omit<Libtorch, "cudaLibraries">, condaPrefix: string | undefined): Libtorch {
  const packages = dirname(libtorch.root);
  const homes = [
    ...(condaPrefix ? entries(join(condaPrefix, "targets")) : []),
    ...entries(join(packages, "nvidia")),
    join(packages, "triton/backends/nvidia"), // has the crt/ headers that NVIDIA's runtime wheels lack
    process.env.CUDA_HOME || "/usr/local/cuda",
  ];
  const libraries = [libtorch.root, ...homes].flatMap((home) => [
    ...entries(join(home, "lib")),
    ...entries(join(home, "lib64")),
  ]);
  const cudaLibraries = [/\/libcudart(-\w+)?\.so\.\d+$/, /\/libnvrtc(-\w+)?\.so\.\d+$/].flatMap(
    (pattern) => libraries.find((path) => pattern.test(path)) ?? [],
  );
  const headers = homes.map((home) => join(home, "include")).filter((path) => existsSync(path));
  if (cudaLibraries.length < 2 || !headers.some((path) => existsSync(join(path, "crt/host_defines.h")))) {
    throw new GelatoError(
      "SETUP_FAILED",
      `${libtorch.root} is a CUDA build, but the CUDA runtime, NVRTC or their headers are not beside it. Set CUDA_HOME ` +
        `to a CUDA toolkit, or in a conda environment install: ${CONDA_CUDA_HEADERS.join(" ")}`,
    );
  }
  return {
    ...libtorch,
    includeFolders: [...libtorch.includeFolders, ...headers],
    libraryFolders: [...new Set([...libtorch.libraryFolders, ...cudaLibraries.map(dirname)])],
    cudaLibraries,
  };
}
