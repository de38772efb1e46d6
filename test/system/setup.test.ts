import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "../../src/engine/setup/inspect.js";
import { LEAST_CUDNN, pinnedLibtorch } from "../../src/engine/setup/pins.js";
import { isAtLeast } from "../../src/engine/setup/system.js";
import {
  cliWithVariables,
  cmake,
  fakeMachine,
  fakeTorch,
  gcc,
  installing,
  python,
  testOnBareMachine,
  writeTree,
} from "../helpers/fake-machine";
import { scratch } from "../helpers/files";
import { CLI, expectRefusal, start } from "../helpers/runs";

const ENGINE_BUILDS = /^cmake --build \S+gelato_engine/;
const INSTALLS = /^(micromamba create|uv pip|python3 \S+ (pip )?install)/;
const failingFor = (torch, words) => cmake(`case "$torch" in *${torch}*) echo "${words}"; exit 1 ;; esac`);
const driverFor = (cuda) => `echo "| NVIDIA-SMI 550.54    Driver Version: 550.54    CUDA Version: ${cuda} |"`;

describe("a libtorch that was only found", () => {
  testOnBareMachine.each([
    ["compile", "x.cpp:1:2: error: no such member", /failed to compile \(see \S+\.log\):\n.*no such member/],
    ["load", undefined, /failed to load:\n.*gelato_engine\.node/],
  ])("and fails to %s gives way to the pinned one, and is not compiled again", async (_, words, reason) => {
    const torch = fakeTorch();
    const machine = fakeMachine({ python3: python({ torch }), ...(words && { cmake: failingFor(torch, words) }) });
    for (const { status, stdout, stderr } of [await machine.run("setup"), await machine.run("setup")]) {
      expect(stderr).toMatch(`Using the pinned libtorch, because Python's torch 2.16.0 in ${torch}`);
      expect(stderr).toMatch(reason);
      expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining("libtorch 2.14.1") });
    }
    expect(machine.calls(ENGINE_BUILDS)).toHaveLength(2);

    const { stdout } = await machine.run("doctor");
    expect(stdout).toMatch(/^warning Python +Using the pinned libtorch/m);
    rmSync(/To try it again, delete (\S+)/.exec(stdout)[1]);
    await machine.run("setup");
    expect(machine.calls(ENGINE_BUILDS)).toHaveLength(3);
  });

  testOnBareMachine.each([
    ["c++: fatal error: Killed signal terminated program cc1plus", "Memory ran out"],
    ["fatal error: error writing to x.s: No space left on device", "The disk is full"],
  ])("is not blamed for: %s", async (words, remedy) => {
    const torch = fakeTorch();
    const machine = fakeMachine({ python3: python({ torch }), cmake: failingFor(torch, words) });
    expectRefusal(await machine.run("setup"), remedy);
    expect(machine.calls(INSTALLS)).toEqual([]);
    expect((await machine.run("doctor")).stdout).toMatch(/^ok +libtorch +2\.16\.0 .* from the active Python/m);
  });

  testOnBareMachine.each([
    [{ version: "2.9.1" }, "is older than 2.10"],
    [{ cuda: 13, without: ["nccl.h"] }, "lacks nccl.h"],
    [{ cuda: 13, without: ["libnvrtc.so.13", "host_defines.h"] }, "lacks libnvrtc, crt/host_defines.h"],
    [{ cuda: 13, without: ["ProcessGroupNCCL.hpp"] }, "lacks ProcessGroupNCCL.hpp"],
  ])("is passed over without a compile: %j", async (kind, reason) => {
    const machine = fakeMachine({ python3: python({ torch: fakeTorch(kind) }) });
    expect(await machine.run("setup")).toMatchObject({ status: 0, stderr: expect.stringContaining(reason) });
    expect(machine.calls(ENGINE_BUILDS)).toHaveLength(1);
  });

  testOnBareMachine("for CUDA 13 gives way to the pinned CUDA 12 under an older driver", async () => {
    const pip = installing(fakeTorch({ version: "2.10.0", cuda: 12 }));
    const machine = fakeMachine({
      python3: python({ torch: fakeTorch({ cuda: 13 }), pip }),
      "nvidia-smi": driverFor("12.4"),
    });
    const { stdout, stderr } = await machine.run("setup");
    expect(stderr).toMatch("needs CUDA 13 (driver 580 or later), but this driver stops at CUDA 12.4");
    expect(stdout).toMatch(/libtorch 2\.10\.0 in \S+cuda12/);
    expect(machine.calls(ENGINE_BUILDS)).toHaveLength(1);

    machine.put("nvidia-smi", driverFor("13.0"));
    expect((await machine.run("doctor")).stdout).toMatch("2.16.0 with CUDA 13, from the active Python");
  });
});

describe("LIBTORCH is never replaced", () => {
  test("when it fails to compile", async () => {
    const torch = fakeTorch();
    const machine = fakeMachine({ cmake: failingFor(torch, "error: no such member") }, { LIBTORCH: torch });
    expectRefusal(await machine.run("setup"), "Compiling gelato_engine failed", "no such member");
    expect(machine.calls(INSTALLS)).toEqual([]);
  });

  testOnBareMachine("when it lacks nccl.h, which doctor and set-up both say before any compile", async () => {
    const machine = fakeMachine({}, { LIBTORCH: fakeTorch({ cuda: 12, without: ["nccl.h"] }) });
    const message = /lacks nccl\.h\. .* set NCCL_HOME/;
    expect(await machine.run("doctor")).toMatchObject({ status: 1, stdout: expect.stringMatching(message) });
    expectRefusal(await machine.run("setup"), message);
    expect([...machine.calls(ENGINE_BUILDS), ...machine.calls(INSTALLS)]).toEqual([]);

    machine.env.NCCL_HOME = writeTree(scratch(), { "include/nccl.h": "" });
    expect(await machine.run("setup")).toMatchObject({ status: 0 });
  });

  testOnBareMachine("when the driver is too old for it", async () => {
    const machine = fakeMachine({ "nvidia-smi": driverFor("12.4") }, { LIBTORCH: fakeTorch({ cuda: 13 }) });
    expect((await machine.run("doctor")).stdout).toMatch(/^broken +Driver .* stops at CUDA 12\.4.* unset LIBTORCH/m);
  });
});

describe("doctor", () => {
  test.each([
    [{ "c++": gcc(9) }, {}, /^broken +Compiler .*c\+\+ is GCC 9\.4, and C\+\+20 needs GCC 11/m],
    [{ "c++": gcc(9), "g++": gcc(13) }, {}, /^ok +Compiler .*g\+\+, GCC 13\.4/m],
    [{ "c++": `case "$*" in *omp.h*) exit 1 ;; esac; ${gcc(12)}` }, {}, /^broken +Compiler .* lacks .*<omp\.h>/m],
    [{ "c++": null }, {}, /^broken +Compiler +No C\+\+ compiler/m],
    [{}, { CXX: "g++-99" }, /^broken +Compiler +CXX is "g\+\+-99", which is no program/m],
  ])("judges the compiler: %#", async (programs, variables, line) => {
    expect((await fakeMachine(programs, variables).run("doctor")).stdout).toMatch(line);
  });

  test("warns of the cuDNN that would be loaded, and names a library that would not be", async () => {
    const other = writeTree(scratch(), { "libcudnn.so.9.10.2": "" });
    const ldd = `printf '\\tlibcudnn.so.9 => ${other}/libcudnn.so.9.10.2 (0x7f00)\\n\\tlibcuda.so.1 => not found\\n'`;
    const machine = fakeMachine({ ldd }, { LIBTORCH: fakeTorch({ cuda: 12 }) });
    expect(await machine.run("doctor")).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^warning cuDNN +9\.10\.2\. .* nvidia-cudnn-cu12$/m),
    });
    machine.put("ldd", "printf '\\tlibcudnn.so.9 => not found\\n'");
    expect((await machine.run("doctor")).stdout).toMatch(/^broken +libtorch +lacks libcudnn\.so\.9\./m);
  });
});

test("a cache that is copied elsewhere needs no compiler, even beside a Python that has torch", async () => {
  const [login, copy] = [fakeMachine(), join(scratch(), "cache")];
  await login.run("setup");
  cpSync(login.cache, copy, { recursive: true });
  const programs = { "c++": null, cmake: null, micromamba: null, python3: python({ torch: fakeTorch() }) };
  expect(await fakeMachine(programs, { GELATO_CACHE: copy }).run("setup")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(copy),
    stderr: expect.not.stringContaining("Compiling"),
  });
});

test("doctor passes without a compiler once the engine is built", async () => {
  const { status, stdout } = await cliWithVariables(["doctor"], { CXX: "g++-99" });
  expect(stdout).toMatch(/^ok +Compiler +none, which a built engine does not need/m);
  expect(status).toBe(0);
});

test("an old compiler stops set-up before it downloads anything", async () => {
  const machine = fakeMachine({ "c++": gcc(9) });
  expectRefusal(await machine.run("setup"), "is GCC 9.4");
  expect(machine.calls(INSTALLS)).toEqual([]);
});

test("wheels left over from another CUDA are not taken for this torch's", () => {
  const packages = writeTree(fakeTorch({ cuda: 12 }), {
    "nvidia/cu13/lib/libcudart.so.13": "",
    "nvidia/cu13/include/cuda.h": "",
  });
  const libtorch = inspect(packages, "Python");
  expect(libtorch.cudaMajor).toBe(12);
  expect(libtorch.includeFolders.filter((folder) => folder.includes("/cu13/"))).toEqual([]);
});

test("a toolkit is used only for what the libtorch lacks, so nodes without one share the build", async () => {
  const toolkit = writeTree(scratch(), { "include/crt/host_defines.h": "" });
  const whole = fakeMachine({}, { LIBTORCH: fakeTorch({ cuda: 12 }) });
  await whole.run("setup");
  whole.env.CUDA_HOME = toolkit;
  await whole.run("setup");
  expect(whole.calls(ENGINE_BUILDS)).toHaveLength(1);

  const partial = fakeMachine(
    {},
    { LIBTORCH: fakeTorch({ cuda: 12, without: ["host_defines.h"] }), CUDA_HOME: toolkit },
  );
  expect(await partial.run("setup")).toMatchObject({ status: 0 });
  expect(partial.calls(/TORCH_INCLUDE_DIRS/)).toEqual([expect.stringContaining(`${toolkit}/include`)]);
});

describe("installing", () => {
  const pinned = () => installing(fakeTorch({ version: "2.10.0" }));

  test("takes uv where Python has no pip", async () => {
    const machine = fakeMachine({ micromamba: null, python3: python({}), uv: pinned() });
    expect(await machine.run("setup")).toMatchObject({ status: 0 });
    expect(machine.calls(INSTALLS)).toEqual([expect.stringMatching(/^uv pip install .*--target .* torch==/)]);
  });

  test("says that Python has no pip, where there is nothing else", async () => {
    const machine = fakeMachine({ micromamba: null, python3: python({}) });
    const advice = /python3 has no pip\. .* uv or micromamba/;
    expect(await machine.run("doctor")).toMatchObject({ status: 1, stdout: expect.stringMatching(advice) });
    expectRefusal(await machine.run("setup"), advice);
  });

  test("tries each installer, names each one's cause, and leaves nothing behind", async () => {
    const machine = fakeMachine({
      micromamba: 'echo "error libmamba Could not solve for environment specs"; exit 1',
      python3: python({ pip: 'touch "$TMPDIR/half"; echo "ERROR: [Errno 28] No space left on device"; exit 1' }),
      uv: 'echo "error: error sending request for url"; exit 2',
    });
    const causes = [/micromamba failed:\n.*\n.*no such build/, /pip failed:\n.*\nThe disk is full/, "not be reached"];
    expectRefusal(await machine.run("setup"), ...causes);
    expect(readdirSync(join(machine.cache, "tools")).filter((name) => !name.endsWith(".lock"))).toEqual([]);
  });

  test("does not take the earlier CUDA pin, with its older cuDNN, for this one", async () => {
    const machine = fakeMachine({ python3: python({ pip: pinned() }) }, { GELATO_CUDA: "1" });
    const earlier = join(machine.cache, "tools/libtorch-cuda");
    writeTree(earlier, {
      ".complete": "",
      "lib/libtorch_cpu.so": "",
      "include/torch/headeronly/version.h": ["MAJOR 2", "MINOR 10", "PATCH 0"]
        .map((part) => `#define TORCH_VERSION_${part}\n`)
        .join(""),
    });
    expect(inspect(earlier, "cache").version).toBe("2.10.0");
    expect((await machine.run("setup")).stdout).not.toContain(`${earlier}\n`);
    const [, cudnn] = /nvidia-cudnn-cu12==(\S+)/.exec(machine.calls(INSTALLS)[0]);
    expect(isAtLeast(cudnn, LEAST_CUDNN)).toBe(true);
    expect(pinnedLibtorch(true, "x64").conda.packages).toContain(`libcudnn>=${LEAST_CUDNN}`);
  });

  describe("on another processor", () => {
    const setUpAs = (arch, { env }) => {
      const disguise = `data:text/javascript,Object.defineProperty(process,"arch",{value:"${arch}"})`;
      // Only set-up's own modules, since sharp would look for that processor's binary.
      const installation = join(CLI, "../../engine/setup/installation.js");
      const script = `import("${installation}").then((m) => m.ensureInstallation({ notify() {} })).catch((e) => console.log(e.message))`;
      return start(process.execPath, ["--import", disguise, "-e", script], { env }).ended;
    };

    testOnBareMachine("aarch64 gets no MKL, and a CUDA build or a refusal", async () => {
      const machine = fakeMachine();
      expect((await setUpAs("arm64", machine)).stdout).toBe("");
      expect(machine.calls(INSTALLS)).toEqual([expect.stringMatching(/-arm64 .*cpu_generic/)]);

      machine.put("python3", python({ pip: installing(fakeTorch({ cuda: 13 })) }));
      machine.put("nvidia-smi", driverFor("12.8"));
      expect((await setUpAs("arm64", machine)).stdout).toMatch(/for arm64 needs CUDA 13 .* 12\.8.* GELATO_CUDA=0/);
      expect(machine.calls(INSTALLS)).toHaveLength(1);

      machine.put("nvidia-smi", driverFor("13.0"));
      expect((await setUpAs("arm64", machine)).stdout).toBe("");
      expect(existsSync(join(machine.cache, "tools", `${pinnedLibtorch(true, "arm64").name}-arm64`))).toBe(true);
    });

    test("one without a pin is told to bring its own", async () => {
      expect((await setUpAs("ppc64", fakeMachine())).stdout).toMatch(/No libtorch is pinned for ppc64.* set LIBTORCH/);
    });
  });
});
