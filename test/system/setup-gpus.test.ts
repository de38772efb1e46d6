/** Cards that are full or taken, and drivers that are too old, with native/ops/gpus.cpp on a mock of CUDA's runtime. */
import { join } from "node:path";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { chooseLayout } from "../../src/engine/layout.js";
import { findGpus } from "../../src/engine/placement.js";
import { requireCompiler } from "../../src/engine/setup/toolchain.js";
import { writeTree } from "../helpers/fake-machine";
import { ROOT, scratch, scratchFile, toyModel } from "../helpers/files";
import { start } from "../helpers/runs";

// Each letter of `cards` is one that is free (.), full (F) or held exclusively (X).
const RUNTIME = `
#include <string>
#define CUDART_VERSION 13020
enum cudaError_t { cudaSuccess, full, taken, oldDriver, cudaErrorNoDevice, cudaErrorStubLibrary };
struct cudaDeviceProp { const char* name; int major; size_t totalGlobalMem; };
inline std::string cards;
inline int driver = 0, contexts = 0;
inline const char* cudaGetErrorString(cudaError_t e) { return e == full ? "out of memory" : e == taken ? "busy" : "driver is insufficient"; }
inline cudaError_t cudaDriverGetVersion(int* version) { *version = driver; return cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) {
  if (driver < 13000) return oldDriver;
  *count = cards.size();
  return cards.empty() ? cudaErrorNoDevice : cudaSuccess;
}
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int) { *out = {"H100", 9, 80UL << 30}; return cudaSuccess; }
inline cudaError_t cudaSetDevice(int i) { return cards[i] == 'F' ? full : cards[i] == 'X' ? taken : (++contexts, cudaSuccess); }
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { *free = 79UL << 30; *total = 80UL << 30; return cudaSuccess; }
inline cudaError_t cudaDeviceReset() { --contexts; return cudaSuccess; }`;

const MAIN = `
#include <cstdio>
#include "ops/gpus.cpp"
int main(int, char** argv) try {
  driver = std::stoi(argv[1]);
  cards = argv[2];
  for (const auto& gpu : gelato::ops::visible_gpus())
    printf("%s,%ld,%s\\n", gpu.name.c_str(), gpu.free_bytes, gpu.fault.value_or("").c_str());
  if (contexts != 0) throw std::logic_error("a context was left open");
} catch (const std::exception& error) {
  fputs(error.what(), stderr);
  return 1;
}`;

const folder = writeTree(scratch(), { "cuda_runtime_api.h": RUNTIME, "main.cpp": MAIN });

beforeAll(async () => {
  const flags = ["-std=c++20", "-DGELATO_CUDA", "-I.", `-I${join(ROOT, "native")}`, "main.cpp", "-o", "gpus"];
  expect(await start((await requireCompiler()).path, flags, { cwd: folder }).ended).toMatchObject({ status: 0 });
});

/** `findGpus`, through a real rank process whose addon asks the mock. */
function find(driver, cards, notify = (_message) => {}) {
  const addon = scratchFile(
    "addon.cjs",
    `exports.gpus = async () => {
      const { status, stdout, stderr } = require("node:child_process").spawnSync("${folder}/gpus", ["${driver}", "${cards}"]);
      if (status !== 0) throw new Error(stderr);
      const rows = String(stdout).split("\\n").filter(Boolean).map((line) => line.split(","));
      return rows.map(([name, free, fault]) => ({ name, freeBytes: Number(free), fault: fault || undefined }));
    };`,
  );
  const libtorch = { hasCuda: true, libraryFolders: [] };
  return findGpus({ libtorch, engineAddon: addon, imageAddon: addon }, "auto", notify);
}

test("a full card and a taken one are passed over, and the others keep their numbers", async () => {
  const notices = [];
  const gpus = await find(13000, "F.X.", (message) => notices.push(message));
  expect(notices).toEqual(["Passing over GPU 0 (H100): out of memory", "Passing over GPU 2 (H100): busy"]);
  const config = await readModelConfig(toyModel());
  const workload = { config, dtype: "bfloat16", imageTokens: 100, textTokens: 100, batchTokens: 512, newTokens: 32 };
  const replicas = (distributedMode) => chooseLayout(workload, { gpus }, { distributedMode }).replicas;
  expect(replicas("auto")).toEqual([["cuda:1"], ["cuda:3"]]);
  expect(replicas("sharded")).toEqual([["cuda:1", "cuda:3"]]);
});

test.each([
  [13000, "FX", /Every GPU is full or busy\.\nGPU 0 .*out of memory\nGPU 1 .*busy/],
  [12040, "..", /driver is insufficient\. This libtorch is for CUDA 13\.2, and the driver for 12\.4.* --device cpu/],
])("driver %i with cards %s is an error, not a run on the CPU", async (driver, cards, message) => {
  await expect(find(driver, cards)).rejects.toThrow(message);
});

test.each([
  ["no driver", 0],
  ["all cards hidden", 13000],
])("%s means the CPU", async (_, driver) => {
  expect(await find(driver, "")).toEqual([]);
});
