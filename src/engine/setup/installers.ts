/** These package managers can fill a folder of the cache. None touches the user's own environment. */
import { findProgram, findPrograms, runProgram } from "./system.js";

export interface Installer {
  name: "micromamba" | "pip" | "uv";
  program: string;
  /** These arguments come before the packages. */
  args(folder: string): string[];
  env?: NodeJS.ProcessEnv;
}

// Prints the arguments that run pip. An environment made by uv has none, but most Pythons keep its wheel for ensurepip.
const FIND_PIP = `
import glob, importlib.util as u, os
if u.find_spec("pip"): print("-m\\npip")
else: print(glob.glob(os.path.dirname(u.find_spec("ensurepip").origin) + "/_bundled/pip-*.whl")[0] + "/pip")`;

export function findConda(): Installer | undefined {
  const program = findProgram("micromamba") ?? process.env.MAMBA_EXE;
  if (!program) return undefined;
  const channel = ["--override-channels", "--channel", "conda-forge"];
  return { name: "micromamba", program, args: (folder) => ["create", "--yes", "--prefix", folder, ...channel] };
}

/** Lists the installers of wheels, the user's own first. PEP 668 does not forbid --target. */
export async function findWheelInstallers(): Promise<Installer[]> {
  const flags = (folder: string): string[] => ["install", "--only-binary", ":all:", "--target", folder];
  const pythons = findPrograms("python3", "python");
  const program = findProgram("uv");
  const python = pythons[0] ? ["--python", pythons[0]] : [];
  const uv: Installer[] = program
    ? [{ name: "uv", program, args: (folder) => ["pip", ...flags(folder), ...python] }]
    : [];
  for (const [index, program] of pythons.entries()) {
    const { ok, stdout } = await runProgram(program, ["-c", FIND_PIP]);
    if (!ok) continue;
    const command = stdout.trim().split("\n");
    const pip: Installer = {
      name: "pip",
      program,
      args: (folder) => [...command, ...flags(folder), "--no-compile"],
      env: { PIP_REQUIRE_VIRTUALENV: "0", PIP_USER: "0" }, // a pip.conf that sets either would refuse --target
    };
    return index === 0 && command[0] === "-m" ? [pip, ...uv] : [...uv, pip];
  }
  return uv;
}

/** Returns why there is no installer, and how to get one. */
export function noInstaller(condaWouldDo: boolean): string {
  const python = findProgram("python3", "python");
  const others = condaWouldDo ? "uv or micromamba" : "uv";
  return python
    ? `${python} has no pip. Install pip (on Debian or Ubuntu: apt install python3-pip), or put ${others} on the PATH.`
    : `There is no installer on the PATH. Install Python with pip, or ${others}.`;
}
