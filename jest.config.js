import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const suites = readdirSync(new URL("test", import.meta.url), { recursive: true })
  .filter((name) => name.endsWith(".test.ts"))
  .map((name) => join("test", name));

/** A suite asks to be in `npm run test:quick` by its first line. Its tests that need the engine then skip. */
const isQuick = (path) => readFileSync(new URL(path, import.meta.url), "utf8").startsWith("// @quick");
const isSlow = (path) => path.endsWith(".slow.test.ts");

function isChosen(path) {
  if (process.env.GELATO_QUICK) return isQuick(path);
  return isSlow(path) === Boolean(process.env.GELATO_SLOW);
}

export default {
  roots: ["test"],
  testMatch: suites.filter(isChosen).map((path) => `**/${path}`),
  extensionsToTreatAsEsm: [".ts"],
  // Tests name the sources, and run what tsc made of them, as rank processes and users do.
  moduleNameMapper: { "^(?:\\.\\./)+src/(.*)$": "<rootDir>/dist/$1" },
  transform: {
    "\\.ts$": [
      "ts-jest",
      { useESM: true, tsconfig: { target: "ES2023", module: "ESNext", isolatedModules: true, esModuleInterop: true } },
    ],
  },
  testEnvironment: "./test/programs/jest-environment.js",
  maxWorkers: 3, // on two cores, since some tests wait for a retry or a process
  setupFilesAfterEnv: ["./test/helpers/end-processes.ts"],
  testTimeout: 300_000,
  globalSetup: "./test/programs/scratch-setup.js",
  globalTeardown: "./test/programs/scratch-teardown.js",
};
