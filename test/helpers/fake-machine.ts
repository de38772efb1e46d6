/** A machine whose whole PATH is shell scripts, so that set-up runs in moments and fails on request. */
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratch } from "./files";
import { cliInProcess } from "./in-process";
import { family } from "./processes";
import { startCli } from "./runs";

export function writeTree(root, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), String(text));
  }
  return root;
}

const empty = (folder, names) => Object.fromEntries(names.split(" ").map((name) => [`${folder}/${name}`, ""]));
const defines = (names, version) => version.split(".").map((part, index) => `#define ${names[index]} ${part}\n`);

/** A folder laid out like site-packages. */
export function fakeTorch({ version = "2.16.0", cuda = 0, cudnn = "9.28.1", without = [] } = {}) {
  const c10d = "torch/include/torch/csrc/distributed/c10d";
  const torchMacros = ["MAJOR", "MINOR", "PATCH"].map((part) => `TORCH_VERSION_${part}`);
  const cudnnMacros = ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"];
  const files = {
    "torch/lib/libtorch_cpu.so": "",
    "torch/include/torch/headeronly/version.h": defines(torchMacros, version).join(""),
    ...empty(c10d, "Backend.hpp FileStore.hpp TCPStore.hpp ProcessGroupGloo.hpp nccl2/ProcessGroupNCCL.hpp"),
    ...(cuda && {
      "torch/lib/libtorch_cuda.so": "",
      "torch/version.py": `cuda: Optional[str] = '${cuda}.0'\n`,
      "nvidia/nccl/include/nccl.h": "",
      "nvidia/cudnn/include/cudnn_version.h": defines(cudnnMacros, cudnn).join(""),
      ...empty("nvidia/cuda_runtime/lib", `libcudart.so.${cuda} libnvrtc.so.${cuda}`),
      ...empty("nvidia/cuda_runtime/include", "cuda.h cuda_runtime_api.h crt/host_defines.h nvrtc.h"),
      ...empty("nvidia/cublas/include", "cublas_v2.h cusparse.h cusolverDn.h"),
    }),
  };
  const kept = Object.entries(files).filter(([name]) => !without.some((ending) => name.endsWith(ending)));
  return writeTree(scratch(), Object.fromEntries(kept));
}

export const gcc = (major) => `printf '#define __GNUC__ ${major}\\n#define __GNUC_MINOR__ 4\\n'`;

/** A CMake whose build runs `hook`, with the libtorch's folders in $torch, and then writes files that do not load. */
export const cmake = (hook = ":") => `
case "$1" in
  --version) echo "cmake version 3.30.0" ;;
  -E) echo '{"generators": []}' ;;
  --build)
    torch=$(grep -o 'TORCH_LIBRARY_DIRS=.*' "$2/arguments")
    ${hook}
    mkdir -p "$2/Release" && cd "$2/Release" && touch gelato_image.node gelato_engine.node gelato_store ;;
  *) printf '%s\\n' "$@" > arguments ;;
esac`;

/** An installer that puts `packages` where --target or --prefix says. */
export const installing = (packages) =>
  `while [ "$1" != --target ] && [ "$1" != --prefix ]; do shift; done; cp -r ${packages} "$2"`;

/** `pip` is the script that runs as its pip, if it has one. */
export const python = ({ torch = "", pip = "" }) => `
case "$2" in
  *torch*) ${torch ? `echo ${torch}/torch/__init__.py` : "exit 1"} ;;
  *ensurepip*) ${pip ? `printf -- '-m\\npip\\n'` : "exit 1"} ;;
  pip) ${pip || "exit 1"} ;;
esac`;

/** Runs a command in this process, with these variables. An undefined one is unset. */
export async function cliWithVariables(args, variables) {
  const before = process.env;
  process.env = Object.fromEntries(
    Object.entries({ ...before, ...variables }).filter(([, value]) => value !== undefined),
  );
  try {
    return await cliInProcess(args);
  } finally {
    process.env = before;
  }
}

/** It starts with a compiler, CMake and micromamba. A program given as null is absent. */
export function fakeMachine(programs = {}, variables = {}) {
  const [bin, cache, processes] = [scratch(), scratch(), family()];
  const log = join(scratch(), "calls");
  const put = (name, script) => {
    const text = `#!/bin/sh\nPATH=/usr/bin:/bin\necho "${name} $*" >> ${log}\n${script}\n`;
    rmSync(join(bin, name), { force: true });
    if (script !== null) writeFileSync(join(bin, name), text, { mode: 0o755 });
  };
  const usual = {
    "c++": gcc(12),
    cmake: cmake(),
    ninja: ":",
    flock: 'exec flock "$@"',
    micromamba: installing(fakeTorch({ version: "2.14.1" })),
  };
  for (const [name, script] of Object.entries({ ...usual, ...programs })) put(name, script);
  const unset = Object.fromEntries(["LIBTORCH", "CXX", "MAMBA_EXE", "NCCL_HOME"].map((name) => [name, undefined]));
  const own = { PATH: bin, GELATO_CACHE: cache, GELATO_CUDA: "", CUDA_HOME: scratch() };
  const env = { ...unset, ...own, ...processes.env, ...variables };
  return {
    cache,
    env,
    processes,
    put,
    run: (...args) => cliWithVariables(args, env),
    start: (...args) => startCli(args, { env }),
    calls: (pattern) =>
      (existsSync(log) ? readFileSync(log, "utf8") : "").split("\n").filter((line) => pattern.test(line)),
  };
}

/** A real driver, or NCCL's headers among the system's, would show through the fakes. */
export const testOnBareMachine = ["/proc/driver/nvidia", "/usr/include/nccl.h"].some(existsSync) ? test.skip : test;
