import { delimiter, join } from "node:path";
import { engineBuild, runCmakeJs } from "../../src/engine/setup/build.js";
import { findLibtorch } from "../../src/engine/setup/libtorch.js";
import { ARCHITECTURES, toyModel } from "../helpers/files";
import { expectReferenceAnswers, referenceAnswers, start } from "../helpers/runs";
import { onSharedRanks } from "../helpers/sweeps";

const libtorch = await findLibtorch();
const build = engineBuild(libtorch);
const testWithCuda = libtorch.cudaLibraries.length > 0 ? test : test.skip;

beforeAll(() => runCmakeJs(["build", "--target", "kernel_tests"], build), 1_800_000);

/** Calls a function of test/native/kernel_tests.cpp, in a process that can load libtorch. */
async function native(name, argument) {
  const addon = JSON.stringify(join(build.workFolder, "Release/kernel_tests.node"));
  const env = { LD_LIBRARY_PATH: libtorch.libraryFolders.join(delimiter) };
  const script = `JSON.stringify(require(${addon}).${name}(${JSON.stringify(argument)}))`;
  const { stdout, ...result } = await start(process.execPath, ["-p", script], { env }).ended;
  expect(result).toMatchObject({ status: 0 });
  return JSON.parse(stdout);
}

describe.each(["float32", "bfloat16"])("in %s", (dtype) => {
  test("every kernel agrees with its reference op when its warps are emulated", async () => {
    expect(await native("checkEmulated", dtype)).toEqual({
      add_rms_norm: ["fused"],
      add_layer_norm: ["fused"],
      route: ["fused"],
      attend: ["dense stand-in or packed stand-in with split keys"],
      place_heads: ["fused"],
      swiglu: ["fused"],
      merge_attention: ["fused"],
      mix_experts: ["grouped"],
      convolve: ["fused"],
      delta_rule: ["chunked"],
      gated_rms_norm: ["fused"],
    });
  });

  test("the CPU's kernels agree with the reference ops, for every instruction set that is here or modelled", async () => {
    const outcomes = await native("checkCpu", dtype);
    const sets = ["128-bit vectors", "modelled AVX-512"];
    if (dtype === "bfloat16") sets.push("modelled AVX-512 BF16", "modelled AMX");
    const ops = ["swiglu", "linear", "large linear", "mix_experts", "attend", "long attention", "attend_patches"];
    ops.push("convolve", "delta_rule", "gated_rms_norm");
    const wanted = [...sets.flatMap((set) => ops.map((op) => `${set}: ${op}`)), ...Object.keys(outcomes)];
    expect(outcomes).toEqual(Object.fromEntries(wanted.map((name) => [name, [name.split(": ")[0]]])));
  });

  test("a wrong fast op is caught and replaced", async () => {
    const off = (name) => expect.stringMatching(new RegExp(`^${name}: output \\d+ is off by`));
    expect(await native("checkWrong", dtype)).toEqual({
      swiglu: [off("one NaN"), "throws: fails: no kernel image", "plain"],
      add_rms_norm: [off("one convention"), "plain"],
      delta_rule: [off("uncopied"), "plain"],
      route: [off("unscaled"), "plain"],
      add_layer_norm: [off("uncentred"), "plain"],
      attend: [off("unmasked"), "right"],
      place_heads: [off("unturned at 72"), "plain"],
      mix_experts: [off("unsharded"), "plain"],
      replaced: true,
    });
  });
});

test.each([
  ["throws", /^attend(_patches)?: dense stand-in failed on queries of \[.*\]: no execution plan$/, 7],
  ["wrong", /^attend(_patches)?: dense stand-in failed on queries of \[.*\]: its result is off by/, 7],
  ["slow", /./, 0],
])("where cuDNN's stand-in is %s, the packed kernel runs, and a failure is logged", async (fault, failure, count) => {
  const { log, ...outcomes } = await native("checkDenseFault", fault);
  expect(outcomes).toEqual({
    attend: ["dense stand-in or packed stand-in with split keys"],
    attend_patches: ["dense stand-in or packed stand-in"],
  });
  // It is given up length by length, and the two trials have seven long sequences between them.
  expect(log.filter((line) => line.includes("dense"))).toEqual(Array(count).fill(expect.stringMatching(failure)));
  expect(log).toEqual(expect.arrayContaining(["attend: packed stand-in ran", "attend_patches: packed stand-in ran"]));
});

test("of the candidates that pass, all ranks take the one that is fastest over them all", async () => {
  const wrong = expect.stringMatching(/^wrong: output 0 is off by/);
  expect(await native("checkTimed", "float32")).toEqual({ alone: [wrong, "quick"], outvoted: [wrong, "slow"] });
});

testWithCuda.each([80, 89, 90, 120])("NVRTC compiles every kernel for sm_%i", async (capability) => {
  const rowKernels = [
    ...["AddRmsNorm", "AddLayerNorm", "PlaceHeads", "MergeAttention", "SplitKeys", "JoinParts"],
    ...["Route", "SortByExpert", "GatherRows", "SwiGlu", "CombineExperts"],
    ...["Convolve", "DeltaSteps", "GatedRmsNorm"],
  ];
  const entries = rowKernels.flatMap((name) => [`${name}_float`, `${name}_Bfloat16`]);
  entries.push(...["GroupedMatmul", "DeltaPrepare", "DeltaScan"].map((name) => `${name}_Bfloat16`));
  const sections = new Set((await native("compile", capability)).match(/(?<=\.text\.)\w+/g));
  expect([...sections].sort()).toEqual(entries.sort());
});

testWithCuda("a card that is newer than NVRTC gets PTX for the newest that it knows", async () => {
  expect(await native("compile", 999)).toMatch(/^\.target sm_1\d\d$[\s\S]*\.entry GroupedMatmul_Bfloat16/m);
});

const REHEARSED = {
  add_rms_norm: "fused",
  add_layer_norm: "fused",
  place_heads: "fused",
  swiglu: "fused",
  merge_attention: "fused",
  route: "fused",
  attend: "dense stand-in + packed stand-in + packed stand-in with split keys",
  attend_patches: expect.stringMatching(/^dense stand-in( \+ packed stand-in)?$/),
  linear: "GELU epilogue + plain",
  mix_experts: "libtorch's grouped matmul",
  convolve: "fused",
  delta_rule: "token by token",
  gated_rms_norm: "fused",
  upload: "direct + staged",
};

describe.each([
  ["plain", 1],
  ["rehearsal", 1],
  ["rehearsal", 2],
])("with the %s ops on %i ranks", (ops, tensorParallel) => {
  const testOnRanks = onSharedRanks({ ops, tensorParallel, maxBatchTokens: 900 });
  for (const name of ARCHITECTURES) {
    testOnRanks(
      `${name} gives the reference's answers`,
      () => toyModel(name),
      (log) => {
        expectReferenceAnswers(log, referenceAnswers(name));
        expect(log.metadata.ops).toEqual(ops === "plain" ? {} : REHEARSED);
      },
    );
  }
});

test.each([
  ["CUDA error: out of memory", true],
  ["CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", true],
  ["CUDA error: an illegal memory access was encountered", false],
])("whether %j is a lack of memory", async (message, expected) => {
  expect(await native("isOutOfMemory", message)).toBe(expected);
});
