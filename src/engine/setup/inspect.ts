/** This finds what a folder holds of libtorch, and where its CUDA is. Nothing is loaded or run. */
import { existsSync, readFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { namesIn } from "../../support/disk/files.js";

export interface Libtorch {
  root: string;
  version: string;
  origin: "LIBTORCH" | "Python" | "cache";
  includeFolders: string[];
  libraryFolders: string[];
  hasCuda: boolean;
  /** The CUDA runtime and NVRTC, as far as they were found. */
  cudaLibraries: string[];
  /** This is the major version of that runtime. */
  cudaMajor?: number;
}

/** The engine includes these, itself or through ATen. */
export const CUDA_HEADERS = [
  "cuda.h",
  "cuda_runtime_api.h",
  "crt/host_defines.h",
  "nvrtc.h",
  "cublas_v2.h",
  "cusparse.h",
  "cusolverDn.h",
];

/** `folder` is a libtorch download, a conda prefix, Python's `torch` package or the folder that holds it. */
export function inspect(folder: string | undefined, origin: Libtorch["origin"]): Libtorch | undefined {
  const root = folder && [folder, join(folder, "torch")].find((path) => existsSync(join(path, "lib/libtorch_cpu.so")));
  const headers = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
  const version =
    root &&
    versionIn(
      headers.map((name) => join(root, "include", name)),
      ["MAJOR", "MINOR", "PATCH"].map((part) => `TORCH_VERSION_${part}`),
    );
  if (!root || !version) return undefined;
  // conda's Python package links to libraries and headers in its environment, four folders up.
  const prefix = [root, resolve(root, "../../../..")].find(
    (path) => existsSync(join(path, "conda-meta")) && existsSync(join(path, "lib/libtorch_cpu.so")),
  );
  const homes = [...new Set([root, prefix ?? root])];
  const libtorch = {
    root,
    version,
    origin,
    includeFolders: homes.map((home) => join(home, "include")),
    libraryFolders: homes.map((home) => join(home, "lib")),
    hasCuda: existsSync(join(root, "lib/libtorch_cuda.so")),
    cudaLibraries: [],
  };
  return libtorch.hasCuda ? withCuda(libtorch, prefix) : libtorch;
}

export function libraryPath({ libraryFolders }: Libtorch): string {
  return [...libraryFolders, process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter);
}

/** Returns the dotted version that `macros` spell in those of `headers` that exist. */
export function versionIn(headers: readonly string[], macros: readonly string[]): string | undefined {
  const text = headers.map((path) => (existsSync(path) ? readFileSync(path, "utf8") : "")).join("\n");
  const parts = macros.map((macro) => new RegExp(`#define ${macro} +(\\d+)`).exec(text)?.[1]);
  return parts.every(Boolean) ? parts.join(".") : undefined;
}

function entries(folder: string): string[] {
  return namesIn(folder)
    .sort()
    .map((name) => join(folder, name));
}

/** Adds the CUDA headers and libraries that came with this libtorch, and the system's only if those fall short. */
function withCuda(libtorch: Libtorch, condaPrefix: string | undefined): Libtorch {
  const packages = dirname(libtorch.root);
  // An environment that changed its torch keeps the wheels of the other CUDA. From 13 on they share a folder, which
  // sorts before those of 12.
  const major = cudaMajorOfWheel(libtorch.root) ?? "\\d+";
  const isForOtherCuda = (home: string): boolean => new RegExp(`/cu(?!${major}$)\\d+$`).test(home);
  const homes = [
    ...(condaPrefix ? entries(join(condaPrefix, "targets")) : []),
    ...entries(join(packages, "nvidia")).filter((home) => !isForOtherCuda(home)),
    join(packages, "triton/backends/nvidia"), // has the crt/ headers that NVIDIA's runtime wheels lack
  ];
  const includeFolders = (): string[] => [
    ...libtorch.includeFolders,
    ...homes.map((home) => join(home, "include")).filter(existsSync),
  ];
  const hasHeader = (name: string): boolean => includeFolders().some((folder) => existsSync(join(folder, name)));
  const library = (name: string): string | undefined =>
    [libtorch.root, ...homes]
      .flatMap((home) => [...entries(join(home, "lib")), ...entries(join(home, "lib64"))])
      .find((path) => new RegExp(`/lib${name}(-\\w+)?\\.so\\.${major}$`).test(path));
  // These folders are part of an addon's key, and a toolkit on the login node alone must not set the others compiling.
  const { CUDA_HOME, NCCL_HOME } = process.env;
  if (NCCL_HOME && !hasHeader("nccl.h")) homes.push(NCCL_HOME);
  if (!CUDA_HEADERS.every(hasHeader) || !library("cudart") || !library("nvrtc"))
    homes.push(CUDA_HOME || "/usr/local/cuda");
  const runtime = library("cudart");
  const cudaLibraries = [runtime ?? [], library("nvrtc") ?? []].flat();
  return {
    ...libtorch,
    includeFolders: includeFolders(),
    libraryFolders: [...new Set([...libtorch.libraryFolders, ...cudaLibraries.map(dirname)])],
    cudaLibraries,
    cudaMajor: runtime ? Number(runtime.split(".").at(-1)) : undefined,
  };
}

function cudaMajorOfWheel(root: string): string | undefined {
  const path = join(root, "version.py");
  return existsSync(path) ? /^cuda\b.*= *['"](\d+)\./m.exec(readFileSync(path, "utf8"))?.[1] : undefined;
}
